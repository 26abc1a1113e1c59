"""What every log reader gives."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path


@dataclass(frozen=True, slots=True)
class Record:
    """What a log says at one moment. None is "not logged"."""

    time_s: float
    lat: float | None = None
    lon: float | None = None
    rel_alt_m: float | None = None
    """Above the take-off point, not above the crop."""
    abs_alt_m: float | None = None
    gimbal_yaw_deg: float | None = None
    gimbal_pitch_deg: float | None = None
    body_yaw_deg: float | None = None
    focal_35mm: float | None = None
    digital_zoom: float | None = None
    further_zoom: float | None = None
    """The part of the digital zoom that `focal_35mm` leaves out."""
    is_video: bool | None = None


@dataclass(frozen=True, kw_only=True)
class LogFile:
    path: Path
    kind: str
    records: list[Record]
    in_video_time: bool = False
    """Its times count from the start of one video."""
    zero_clocks: tuple[datetime, ...] = ()
    """The wall clock at the log's time 0, in UTC if it has a zone. Two, if day and month can't be told apart."""
    camera: str = ""
    """The drone's name, as the log has it."""
    colour_mode: str = ""


def fix(lat: float | None, lon: float | None) -> tuple[float | None, float | None]:
    """Give a position if it is a real one. Receivers write 0, 0 while they have none."""
    if lat is None or lon is None or not (abs(lat) <= 90 and abs(lon) <= 180) or max(abs(lat), abs(lon)) < 1e-4:
        return None, None
    return lat, lon
