"""What the exports hold: tables with a shape a row, in longitude and latitude."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import shapely

from uavpipe.geometry.crs import LocalGround
from uavpipe.products.fields.noted import PlacedNote
from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.products.fields.zones import Zone
from uavpipe.results import Zone as PublishedZone
from uavpipe.store.findings_files import COLUMNS, properties

_WHOLE = ("id", "looks", "zone")
_REAL = ("confidence", "percent", "RATE")
_UNITS = ("_m", "_m2", "_s", "_percent")
_ZONE_COLUMNS = ("zone", "class", "field", "level", "area_m2", "affected_m2", "percent")
NOTE_COLUMNS = ("finding", "class", "note", "lab_result", "photo", "date")


@dataclass(frozen=True)
class Layer:
    geometry_type: str | None
    columns: Sequence[str]
    rows: list[tuple[shapely.Geometry | None, dict[str, Any]]]


def column_type(name: str) -> type:
    """Give a column's type by its name, so that an empty column has it too."""
    return int if name in _WHOLE else float if name in _REAL or name.endswith(_UNITS) else str


def make_layers(reviewed: ReviewedRun, zones: Sequence[Zone]) -> dict[str, Layer]:
    """Make the layers that the GIS exports share."""
    run, to_lonlat = reviewed.run, reviewed.run.ground.to_lonlat
    rows = [(finding.geometry, properties(finding)) for finding in reviewed.findings]
    zone_rows = [
        (z.geometry, dict(zip(_ZONE_COLUMNS, astuple(replace(z, geometry=None)), strict=False)))
        for z in published_zones(run.ground, zones)
    ]
    note_rows = [(each.note.shape, note_values(each)) for each in reviewed.notes if each.note.wkt]
    seen = [coverage for coverage in run.coverages.values() if not coverage.on_map_m.is_empty]
    return {
        "findings": Layer("MultiPolygon", COLUMNS, [row for row in rows if shapely.get_dimensions(row[0]) == 2]),
        "finding_points": Layer("Point", COLUMNS, [row for row in rows if isinstance(row[0], shapely.Point)]),
        "unplaced_findings": Layer(None, COLUMNS, [row for row in rows if row[0] is None]),
        "zones": Layer("MultiPolygon", _ZONE_COLUMNS, zone_rows),
        "field_notes": Layer("Point", NOTE_COLUMNS, [(shape.point_on_surface(), v) for shape, v in note_rows if shape]),
        "coverage": Layer("MultiPolygon", ["model"], [(to_lonlat(c.on_map_m), {"model": c.model}) for c in seen]),
        "fields": Layer(
            "MultiPolygon", ["field"], [(to_lonlat(f.outline_m), {"field": f.name}) for f in reviewed.fields]
        ),
        "path": Layer("LineString", [], [(to_lonlat(each), {}) for each in shapely.get_parts(run.path_m) if each]),
    }


def published_zones(ground: LocalGround, zones: Sequence[Zone]) -> list[PublishedZone]:
    """Give the zones with their numbers, in longitude and latitude."""
    return [
        PublishedZone(
            number=number,
            class_name=zone.class_name,
            field=zone.field,
            level=zone.level,
            area_m2=round(zone.outline_m.area, 2),
            affected_m2=None if zone.percent is None else round(zone.affected_m2, 3),
            percent=None if zone.percent is None else round(zone.percent, 3),
            geometry=ground.to_lonlat(zone.outline_m),
        )
        for number, zone in enumerate(zones, 1)
    ]


def note_values(each: PlacedNote) -> dict[str, Any]:
    """Give a field note's values by column."""
    note = each.note
    class_name = note.subject.class_name if note.subject else note.class_name
    observed = note.observed or note.at.astimezone().date().isoformat()
    values = [each.finding_id and str(each.finding_id), class_name, note.note, note.lab_result, note.photo, observed]
    return dict(zip(NOTE_COLUMNS, values, strict=True))
