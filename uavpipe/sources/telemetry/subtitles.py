"""DJI's and Autel's subtitles, beside a video or inside it. They are read by fields, not by drone."""

import re
from collections.abc import Iterable
from datetime import datetime, timedelta
from pathlib import Path

from uavpipe.errors import InputError
from uavpipe.sources.telemetry.record import LogFile, Record, fix

_NUMBER = r"[-+]?\d{1,9}(?:[.,]\d{1,20})?"
# A number counts only if something follows it: a file can end in the middle of one.
_NAMED = re.compile(
    r"\b(latitude|longt?itude|rel_alt|abs_alt|altitude|barometer|gb_yaw|gb_pitch|drone_yaw|yaw|focal_len|dzoom_ratio"
    rf"|dzoom|h)(?:\s{{0,8}}[:=]\s{{0,8}}|\s{{1,8}})({_NUMBER})(?=[\]m<]|,?\s|,[a-z])"
)
_TUPLE = re.compile(r"\b(gps|rtk|[fg]\.pry)\s{0,8}\(([^()]{1,100})\)")
_ITEM = re.compile(rf"(?:([nsew]):\s{{0,8}})?({_NUMBER})\s{{0,2}}(m|ft)?°?")
_CLOCK = re.compile(r"(\d{4})[-./](\d\d?)[-./](\d\d?)[ t](\d\d?):(\d\d):(\d\d)(?:[.,](\d{3}))?")
_COLOUR_MODE = re.compile(r"color_md\s{0,8}:\s{0,8}([\w-]{1,20})")


def read_subtitles(path: Path, cues: Iterable[tuple[float, str]], kind: str) -> LogFile:
    """Read the telemetry in subtitles.

    `cues` are the start and the text of each subtitle.
    """
    records, zero_clocks, colour_mode = [], list[datetime](), ""
    for time_s, text in cues:
        records.append(parse_record(time_s, text))
        if not zero_clocks and (clock := _clock(text)):
            zero_clocks.append(clock - timedelta(seconds=time_s))
        if not colour_mode and (match := _COLOUR_MODE.search(text.lower())):
            colour_mode = match[1]
    if not zero_clocks and all(record == Record(record.time_s) for record in records):
        raise InputError(f"The subtitles in {path} have no fields such as [latitude: ...] or GPS(...).")
    return LogFile(
        path=path,
        kind=kind,
        records=records,
        in_video_time=True,
        zero_clocks=tuple(zero_clocks),
        colour_mode=colour_mode,
    )


def parse_record(time_s: float, text: str) -> Record:
    """Read one subtitle, in any of the makers' layouts."""
    text = text.lower()
    fields = {name: value.replace(",", ".") for name, value in _NAMED.findall(text)}
    tuples = {name: _items(inside) for name, inside in _TUPLE.findall(text)}

    def named(*names: str) -> float | None:
        return next((float(fields[name]) for name in names if name in fields), None)

    lat, lon, abs_alt_m = named("latitude"), named("longitude", "longtitude"), named("abs_alt", "altitude")
    if lat is None and (place := tuples.get("rtk") or tuples.get("gps")):
        lat, lon, abs_alt_m = _position(place, has_home="home" in text)
    # PRY is pitch, roll and yaw: of the gimbal (G), or of the airframe (F).
    gimbal, body = ([value for _, value, _ in tuples.get(name, [])] for name in ("g.pry", "f.pry"))
    focal_35mm, zoom = named("focal_len"), named("dzoom", "dzoom_ratio")
    zoom = zoom / 10_000 if zoom and zoom > 1000 else zoom
    # Older drones write 24 mm as 240, and leave the digital zoom out of it.
    in_tenths = bool(focal_35mm and focal_35mm >= 100 and "." not in fields["focal_len"])
    return Record(
        time_s,
        *fix(lat, lon),
        rel_alt_m=named("rel_alt", "h", "barometer"),
        abs_alt_m=abs_alt_m,
        gimbal_yaw_deg=gimbal[2] if len(gimbal) == 3 else named("gb_yaw"),
        gimbal_pitch_deg=gimbal[0] if len(gimbal) == 3 else named("gb_pitch"),
        body_yaw_deg=body[2] if len(body) == 3 else named("drone_yaw", "yaw"),
        focal_35mm=focal_35mm / (10 if in_tenths else 1) if focal_35mm and focal_35mm > 0 else None,
        digital_zoom=zoom,
        further_zoom=max(zoom, 1) if zoom and (in_tenths or not focal_35mm) else None,
    )


def _items(inside: str) -> list[tuple[str, float, str]]:
    """Read the compass letter, number and unit of each item. Empty if any is not a number, such as N/A."""
    parts = re.split(r",\s+" if ", " in inside and inside.count(",") > 2 else ",", inside)
    matches = [_ITEM.fullmatch(part.strip()) for part in parts]
    items = [(match[1] or "", float(match[2].replace(",", ".")), match[3] or "") for match in matches if match]
    return items if all(matches[:2]) else []


def _position(items: list[tuple[str, float, str]], has_home: bool) -> tuple[float | None, float | None, float | None]:
    """Latitude, longitude and altitude. Both orders often fall on land, so the form decides and not the values."""
    if len(items) < 2:
        return None, None, None
    (side, first, _), (_, second, _), *rest = items
    if side:  # Autel: unsigned, with compass letters and a true altitude
        signed = {s in ("n", "s"): -abs(value) if s in ("s", "w") else value for s, value, _ in items[:2]}
        altitudes_m = [value * (0.3048 if unit == "ft" else 1) for _, value, unit in rest]
        return signed.get(True), signed.get(False), next(iter(altitudes_m), None)
    latitude_first = bool(rest and rest[0][2]) and not has_home  # the Matrice 300; others end in a satellite count
    return (first, second, None) if latitude_first else (second, first, None)


def _clock(text: str) -> datetime | None:
    if not (match := _CLOCK.search(text.lower())):
        return None
    year, month, day, hour, minute, second, millisecond = map(int, match.groups("0"))
    try:
        return datetime(year, month, day, hour, minute, second, 1000 * millisecond) if 1980 < year < 3000 else None
    except ValueError:
        return None
