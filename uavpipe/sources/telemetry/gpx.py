"""GPX tracks."""

from datetime import UTC
from pathlib import Path

import gpxpy
from gpxpy.gpx import GPX, GPXException

from uavpipe.errors import InputError
from uavpipe.sources.telemetry.record import LogFile, Record, fix


def parse_gpx(path: Path, text: str) -> GPX:
    """Parse the text of a GPX file."""
    try:
        return gpxpy.parse(text.lstrip())
    except (GPXException, ValueError) as error:
        raise InputError(f"{path} is not valid GPX: {str(error).splitlines()[0]}.") from error


def read_gpx(path: Path, text: str) -> LogFile:
    """Read a GPX track.

    By the standard, times are UTC and `ele` is an elevation, which says nothing of the height above the crop.
    """
    points = parse_gpx(path, text).walk(only_points=True)
    timed = [(p.time if p.time.tzinfo else p.time.replace(tzinfo=UTC), p) for p in points if p.time]
    if not timed:
        raise InputError(f"The flight log {path} has no track points with times. It may be a planned route.")
    zero = min(time for time, _ in timed)
    records = [
        Record((time - zero).total_seconds(), *fix(p.latitude, p.longitude), abs_alt_m=p.elevation)
        for time, p in timed
        if p.type_of_gpx_fix != "none"
    ]
    return LogFile(path=path, kind="GPX", records=records, zero_clocks=(zero.astimezone(UTC),))
