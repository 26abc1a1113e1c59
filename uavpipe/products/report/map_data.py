"""What the pages' scripts draw. A shape is rings of steps east and north, in whole centimetres of the run's ground."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np
import shapely

from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import polygonal
from uavpipe.products.fields.prescription import Prescription
from uavpipe.products.fields.zones import Zone
from uavpipe.products.report.backdrop import backdrop
from uavpipe.products.report.data import ReportData
from uavpipe.products.report.layer_pictures import layer_picture
from uavpipe.results import Finding
from uavpipe.store.names import MOSAIC
from uavpipe.store.run import StoredRun
from uavpipe.store.views import read_stored_views

_MAX_POINTS, _FINEST_M, _COARSEST_M = 250_000, 0.01, 10
"""A phone's browser still draws this many. Outlines are simplified until they fit."""
_MAX_LINES = 40_000
_NOT_SHOWN = ("first_seen_s", "last_seen_s", "model", "picture", "geometry")
"""The pages have no use for these of a finding's fields, or get them once and not for each finding."""
_DEGREE_DECIMALS, _SMALL_STEP_DEG = 6, 1e-3


def findings_table(findings: Sequence[Finding], run: StoredRun, **more: list[Any]) -> dict[str, Any]:
    """Give the findings a column at a time, with `more` columns. That takes less than half the room of rows."""
    shown = [each.name for each in fields(Finding) if each.name not in _NOT_SHOWN]
    columns = {name: [getattr(finding, name) for finding in findings] for name in shown}
    for name in ("lat", "lon"):
        columns[name] = [value and round(value, _DEGREE_DECIMALS) for value in columns[name]]
    shapes = {"rings": rings_cm([run.shapes_m.get(finding.id) for finding in findings])} | more
    packed = {name: _packed(values) for name, values in columns.items()}
    return {"count": len(findings), "columns": packed | {name: {"values": values} for name, values in shapes.items()}}


def _packed(values: list[Any]) -> dict[str, list[Any]]:
    """Give a column with few distinct values as those, and as which of them each row has."""
    rows = {value: row for row, value in enumerate(dict.fromkeys(values))}
    if len(rows) <= 1:
        return {"values": list(rows)}
    return (
        {"values": list(rows), "which": [rows[v] for v in values]}
        if len(rows) < len(values) / 4
        else {"values": values}
    )


def video_spots(findings: Sequence[Finding], run: StoredRun) -> list[list[int] | None]:
    """Give where each finding is in its best frame: from the middle, and its radius, in thousandths of the width."""
    spots = {}
    for view in read_stored_views(run.folder):
        if view.to_view is not None and view.best_for:
            shown_px = [polygonal(view.outlines_px[number]) & view.window_px.envelope for number in view.best_for]
            for number, box in zip(
                view.best_for, 1000 * shapely.bounds(warp(view.to_view, np.array(shown_px))), strict=True
            ):
                if np.isfinite(box).all():
                    spots[number] = np.rint([*(box[:2] + box[2:]) / 2, max(box[2:] - box[:2]) / 2]).astype(int).tolist()
    return [spots.get(finding.id) for finding in findings]


def base_map(report: ReportData) -> dict[str, Any] | None:
    """Give what every map of a run has, or None if nothing has a place."""
    reviewed = report.reviewed
    run = reviewed.run
    healthy_positions = report.leaves.healthy_positions
    if run.seen_m.is_empty and run.path_m.is_empty and not (run.shapes_m or healthy_positions):
        return None
    lat, lon = run.ground.origin
    north_m = run.ground.to_ground(lat + _SMALL_STEP_DEG, lon)[1] / _SMALL_STEP_DEG
    east_m = run.ground.to_ground(lat, lon + _SMALL_STEP_DEG)[0] / _SMALL_STEP_DEG
    return {
        "origin": {"lat": lat, "lon": lon, "north_m": north_m, "east_m": east_m},
        "backdrop": backdrop(run.folder / MOSAIC, run.ground),
        "path": rings_cm([run.path_m])[0],
        "coverages": rings_cm([run.seen_m]),
        "healthy": healthy_positions,
        "fields": [
            {"name": field.name, "rings": rings_cm([field.outline_m])[0], "label_at": _label_at(_top(field.outline_m))}
            for field in reviewed.fields
        ],
    }


def report_map(report: ReportData) -> dict[str, Any] | None:
    """Give all that the report's map can show."""
    base = base_map(report)
    zones = zip(report.zones, rings_cm([zone.outline_m for zone in report.zones]), strict=True)
    loose = [(n, each.note.shape) for n, each in enumerate(report.reviewed.notes, 1) if not each.finding_id]
    return base and base | {
        "layers": [layer_picture(name, layer) for name, layer in report.layers.items()],
        "rows": _lines_cm(report.crop_rows.rows_m if report.crop_rows else ()),
        "gaps": _lines_cm(report.crop_rows.gaps_m if report.crop_rows else ()),
        "zones": [_zone(number, zone, rings) for number, (zone, rings) in enumerate(zones, 1)],
        "prescriptions": _prescriptions([each.prescription for each in report.maps]),
        "notes": [{"number": number, "lat": point.y, "lon": point.x} for number, point in loose if point],
    }


def _zone(number: int, zone: Zone, rings: list[list[int]]) -> dict[str, Any]:
    names = {"number": number, "class_name": zone.class_name, "level": zone.level}
    return names | {"is_affected": bool(zone.affected_m2), "rings": rings, "label_at": _label_at(zone.outline_m)}


def _prescriptions(prescriptions: Sequence[Prescription]) -> list[dict[str, Any]]:
    """Give each product's rates, on all its fields."""
    products = []
    for rates in dict.fromkeys(each.rates for each in prescriptions):
        own = [each for each in prescriptions if each.rates == rates]
        polygons_m, amounts = (
            np.concatenate(parts) for parts in zip(*((p.polygons_m, p.polygon_rates) for p in own), strict=True)
        )
        levels = np.unique(amounts).tolist()
        shapes = rings_cm([shapely.union_all(polygons_m[amounts == rate]) for rate in levels])
        by_rate = [{"rate": rate, "rings": rings} for rate, rings in zip(levels, shapes, strict=True)]
        products.append({"product": rates.product, "unit": rates.unit, "rates": by_rate})
    return products


def _top(outline_m: shapely.Geometry) -> shapely.Geometry:
    """Give a shape's northern edge, where its name hides least."""
    west, south, east, north = outline_m.bounds
    return outline_m & shapely.box(west, north - 0.08 * (north - south), east, north)


def _label_at(shape_m: shapely.Geometry) -> list[float]:
    return shapely.get_coordinates(shape_m.point_on_surface())[0, ::-1].round(1).tolist()


def _lines_cm(lines_m: Sequence[shapely.Geometry] | np.ndarray) -> list[list[int]]:
    """Give lines, or none if there are too many to draw. The gap share's layer then stands for them."""
    return [] if len(lines_m) > _MAX_LINES else [rings[0] for rings in rings_cm(list(lines_m)) if rings]


def rings_cm(shapes_m: Sequence[shapely.Geometry | None]) -> list[list[list[int]]]:
    """Give each shape's rings or lines, simplified until a phone can draw them all."""
    simple_m, tolerance_m = np.array(shapes_m, object), _FINEST_M
    while shapely.count_coordinates(simple_m := shapely.simplify(simple_m, tolerance_m)) > _MAX_POINTS:
        if (tolerance_m := 2 * tolerance_m) > _COARSEST_M or shapely.count_coordinates(simple_m) < 7 * len(simple_m):
            break
    parts_m, of_shape = shapely.get_parts(simple_m, return_index=True)
    rings_m, of_part = shapely.get_rings(parts_m, return_index=True)
    is_line = (shapely.get_dimensions(parts_m) < 2) & ~shapely.is_empty(parts_m)
    lines_m, owners = (
        np.concatenate([rings_m, parts_m[is_line]]),
        np.concatenate([of_shape[of_part], of_shape[is_line]]),
    )
    points_cm = np.rint(100 * shapely.get_coordinates(lines_m)).astype(int)
    ends = np.cumsum(counts := shapely.get_num_coordinates(lines_m))
    steps_cm = np.diff(points_cm, axis=0, prepend=np.zeros((1, 2), int))
    steps_cm[ends - counts] = points_cm[ends - counts]
    shapes: list[list[list[int]]] = [[] for _ in shapes_m]
    for owner, end, count in zip(owners.tolist(), ends.tolist(), counts.tolist(), strict=True):
        shapes[owner].append(steps_cm[end - count : end].ravel().tolist())
    return shapes
