"""MAVLink messages, sorted by the system that sent them. A ground station passes on all that it hears."""

from collections import deque
from dataclasses import dataclass
from typing import Any

from pymavlink.dialects.v20 import common as mavlink

from uavpipe.sources.telemetry.record import Record, fix

FIX_3D = 3
MESSAGES = ["HEARTBEAT", "GPS_RAW_INT", "GLOBAL_POSITION_INT"]
_NO_VEHICLES = (mavlink.MAV_TYPE_ANTENNA_TRACKER, mavlink.MAV_TYPE_GCS)
_NO_HEADING = 65535


@dataclass
class SystemTrack:
    """The positions of one system."""

    records: deque[Record]
    component: int
    north_east_m_s: tuple[float, float] = (0, 0)


class Systems:
    """The tracks of all systems on a link or in a log."""

    def __init__(self, kept_records: int | None = None, min_step_s: float = float("-inf")) -> None:
        self.tracks: dict[int, SystemTrack] = {}
        self._kept_records, self._min_step_s = kept_records, min_step_s
        self._has_fix: dict[int, bool] = {}
        self._on_the_ground: set[tuple[int, int]] = set()

    def take(self, message: Any, time_s: float) -> None:
        """Take any message."""
        kind, system, component = message.get_type(), message.get_srcSystem(), message.get_srcComponent()
        if kind == "HEARTBEAT" and message.type in _NO_VEHICLES:
            self._on_the_ground.add((system, component))
        elif kind == "GPS_RAW_INT":
            self._has_fix[system] = message.fix_type >= FIX_3D
        elif kind == "GLOBAL_POSITION_INT":
            track = self.tracks.setdefault(system, SystemTrack(deque(maxlen=self._kept_records), component))
            if not track.records or time_s - track.records[-1].time_s >= self._min_step_s:
                track.records.append(_record(message, time_s, self._has_fix.get(system, True)))
                track.north_east_m_s = message.vx / 100, message.vy / 100

    def vehicles(self) -> list[int]:
        """List the systems that send positions, but for antenna trackers and ground stations."""
        return sorted(n for n, track in self.tracks.items() if (n, track.component) not in self._on_the_ground)


def _record(message: Any, time_s: float, has_fix: bool) -> Record:
    place = fix(message.lat / 1e7, message.lon / 1e7) if has_fix else (None, None)
    yaw_deg = None if message.hdg == _NO_HEADING else message.hdg / 100
    return Record(time_s, *place, message.relative_alt / 1e3, message.alt / 1e3, body_yaw_deg=yaw_deg)
