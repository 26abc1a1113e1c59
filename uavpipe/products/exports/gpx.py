"""The places to walk, for a phone or a handheld receiver."""

from collections.abc import Sequence
from pathlib import Path

from gpxpy.gpx import GPX, GPXWaypoint

from uavpipe.results import Place


def write_gpx(path: Path, places: Sequence[Place]) -> None:
    """Write places as waypoints. Receivers sort by name, so each starts with its number in the report."""
    gpx = GPX()
    gpx.creator = "uavpipe"
    for place in places:
        facts = [place.field, place.affected_m2 and f"{place.affected_m2:.0f} m2", f"within {place.radius_m:.0f} m"]
        name = f"{place.number:02} {', '.join(place.classes)}"
        description = ", ".join(fact for fact in facts if isinstance(fact, str))
        gpx.waypoints.append(GPXWaypoint(place.lat, place.lon, name=name, description=description))
    path.write_text(gpx.to_xml(), encoding="utf-8")
