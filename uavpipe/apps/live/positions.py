"""Where a live camera is: at a fixed location, or where a MAVLink stream says."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

import pyproj

from uavpipe.apps.live.mavlink_link import SILENT_S, Link
from uavpipe.errors import InputError
from uavpipe.sources.telemetry.record import Record, fix

_MAX_RECKONING_S = 1.5
"""A vehicle's last velocity holds about this long."""
_NUMBER = r"\s*([-+]?\d+(?:\.\d+)?)\s*"
_EARTH = pyproj.Geod(ellps="WGS84")


@dataclass(frozen=True)
class Location:
    lat: float
    lon: float


@dataclass(frozen=True)
class Vehicle:
    """The vehicle on a link that carries the camera."""

    link: Link
    system: int | None = None
    """Its MAVLink system id. With none, the link must have only one vehicle: a guess could be another's place."""

    def records(self) -> list[Record]:
        """List the latest positions.

        One more is added for the moment ahead, by the last velocity, since frames arrive between positions.
        """
        with self.link.lock:
            systems = self._candidates()
            if len(systems) != 1 or not (track := self.link.systems.tracks.get(systems[0])):
                return []
            records, north_east_m_s = list(track.records), track.north_east_m_s
        if (last := records[-1]).lat is None or last.lon is None:
            return records
        (lat_per_s, lon_per_s), on_s = _degrees_per_s(last, *north_east_m_s), _MAX_RECKONING_S
        return [
            *records,
            replace(last, time_s=last.time_s + on_s, lat=last.lat + lat_per_s * on_s, lon=last.lon + lon_per_s * on_s),
        ]

    @property
    def is_placed(self) -> bool:
        """Tell whether it has sent a fix lately."""
        records = self.records()
        return bool(records) and records[-1].lat is not None and self.link.clock() - records[-1].time_s < SILENT_S

    @property
    def problem(self) -> str | None:
        """Say so if the user must choose among several vehicles."""
        with self.link.lock:
            systems = self._candidates()
        if len(systems) < 2:
            return None
        return f"MAVLink has the systems {' and '.join(map(str, systems))}: choose one with --mavlink-system"

    def _candidates(self) -> list[int]:
        return [self.system] if self.system else self.link.systems.vehicles()


def _degrees_per_s(record: Record, north_m_s: float, east_m_s: float) -> tuple[float, float]:
    if record.lat is None or record.lon is None:
        return 0, 0
    lons, lats, _ = _EARTH.fwd([record.lon] * 2, [record.lat] * 2, [0, 90], [north_m_s, east_m_s])
    return lats[0] - record.lat, (lons[1] - record.lon + 180) % 360 - 180


Position = Location | Vehicle | None


def choose_positions(
    feeds: int, mavlinks: Sequence[str], locations: Sequence[str], systems: Sequence[str] = ()
) -> list[Position]:
    """Give each feed its source of positions.

    Each option is given once for all feeds, or once for each with - for none.
    """
    mavlinks, locations = _by_feed("--mavlink", mavlinks, feeds), _by_feed("--location", locations, feeds)
    if any("-" not in pair for pair in zip(mavlinks, locations, strict=True)):
        raise InputError("A feed takes --mavlink or --location, not both. Give each once a feed, with - for none.")
    if systems and set(mavlinks) == {"-"}:
        raise InputError("--mavlink-system needs --mavlink.")
    fixed = [None if text == "-" else _location(text) for text in locations]
    numbers = [None if text == "-" else _system(text) for text in _by_feed("--mavlink-system", systems, feeds)]
    links = {text: Link(text) for text in dict.fromkeys(mavlinks) if text != "-"}
    return [
        Vehicle(links[text], number) if text in links else location
        for text, number, location in zip(mavlinks, numbers, fixed, strict=True)
    ]


def _by_feed(flag: str, given: Sequence[str], feeds: int) -> Sequence[str]:
    if len(given) not in (0, 1, feeds):
        raise InputError(f"Give {flag} once, or once for each feed with - for none: {len(given)} for {feeds}.")
    return given if len(given) == feeds else [given[0] if given else "-"] * feeds


def _system(text: str) -> int:
    if not (re.fullmatch(r"\d{1,3}", text) and 0 < int(text) < 256):
        raise InputError(f"--mavlink-system should be a system id from 1 to 255, not {text}.")
    return int(text)


def _location(text: str) -> Location:
    match = re.fullmatch(rf"{_NUMBER}[,; ]{_NUMBER}", text.replace("\N{MINUS SIGN}", "-"))
    lat, lon = fix(float(match[1]), float(match[2])) if match else (None, None)
    if lat is None or lon is None:
        raise InputError(f"--location should be LAT,LON in degrees with decimal points, as -21.2,-47.8, not {text}.")
    return Location(lat, lon)
