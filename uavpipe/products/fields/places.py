"""The few places that are worth walking to."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from uavpipe.geometry.crs import LocalGround
from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.results import Place
from uavpipe.store.layers import CropRows

GAPS = "row gaps"
_IN_A_FIELD, _WITHOUT_FIELDS = 3, 5
_MIN_RADIUS_M = 5
"""What a person takes in from one spot in cane."""
_MIN_SHARE_OF_WORST = 0.1
_CANDIDATES = 300


@dataclass(frozen=True)
class _Spot:
    """A finding or a row gap."""

    point_m: tuple[float, float]
    kind: str
    field: str | None
    area_m2: float | None
    error_m: float
    finding_id: int | None = None


def places_to_walk(reviewed: ReviewedRun, rows: CropRows | None) -> list[Place]:
    """Pick the circles that hold the most in each field. They are numbered from the worst."""
    spots = [*_finding_spots(reviewed), *_gap_spots(reviewed, rows)]
    groups = [
        group
        for plot in reviewed.plots
        if plot is None or plot.kind == "field"
        for group in _worst_groups([each for each in spots if each.field == (plot and plot.name)], plot is not None)
    ]
    groups.sort(key=lambda group: -sum(map(_weight, group[0])))
    return [_place(number, *group, reviewed.run.ground) for number, group in enumerate(groups, 1)]


def _finding_spots(reviewed: ReviewedRun) -> Iterator[_Spot]:
    placed = [finding for finding in reviewed.findings if finding.geometry]
    easts_m, norths_m = reviewed.run.ground.to_ground(*np.reshape([(f.lat, f.lon) for f in placed], (-1, 2)).T)
    for each, point_m in zip(placed, zip(easts_m, norths_m, strict=True), strict=True):
        yield _Spot(point_m, each.class_name, each.field, each.area_m2, each.position_error_m or 0, each.id)


def _gap_spots(reviewed: ReviewedRun, rows: CropRows | None) -> Iterator[_Spot]:
    if rows is None or not len(rows.gaps_m):
        return
    middles_m = shapely.line_interpolate_point(rows.gaps_m, 0.5, normalized=True)
    areas_m2 = shapely.length(rows.gaps_m) * np.median(rows.spacings_m)
    for plot in reviewed.plots:
        own = shapely.STRtree(middles_m).query(plot.outline_m, "intersects") if plot else range(len(middles_m))
        yield from (_Spot(middles_m[n].coords[0], GAPS, plot.name if plot else None, areas_m2[n], 0) for n in own)


def _weight(spot: _Spot) -> float:
    return spot.area_m2 or 1


def _worst_groups(spots: Sequence[_Spot], is_field: bool) -> Iterator[tuple[list[_Spot], float]]:
    """Yield each place's spots, its middle one first, and its radius. No spot is in two."""
    if not spots:
        return
    points_m, weights = np.array([each.point_m for each in spots]), np.array(list(map(_weight, spots)))
    radii_m = np.maximum([each.error_m for each in spots], _MIN_RADIUS_M)
    cell_of = np.unique(points_m // (2 * _MIN_RADIUS_M), axis=0, return_inverse=True)[1].ravel()
    heaviest_first = np.lexsort([-weights, -np.bincount(cell_of, weights)[cell_of]])
    candidates = heaviest_first[np.sort(np.unique(cell_of[heaviest_first], return_index=True)[1])][:_CANDIDATES]
    around = KDTree(points_m).query_ball_point(points_m[candidates], radii_m[candidates])
    totals = np.array([weights[near].sum() for near in around])
    least = _MIN_SHARE_OF_WORST * totals.max()
    for _ in range(_IN_A_FIELD if is_field else _WITHOUT_FIELDS):
        if totals[best := totals.argmax()] < least:
            return
        middle = candidates[best]
        yield [spots[middle], *(spots[row] for row in around[best] if row != middle)], float(radii_m[middle])
        apart_m = np.linalg.norm(points_m[candidates] - points_m[middle], axis=1)
        totals[apart_m <= radii_m[candidates] + radii_m[middle]] = 0


def _place(number: int, spots: Sequence[_Spot], radius_m: float, ground: LocalGround) -> Place:
    ((lon, lat),) = ground.points_to_lonlat(np.array([spots[0].point_m])).round(7).tolist()
    weights = defaultdict[str, float](float)
    for spot in spots:
        weights[spot.kind] += _weight(spot)
    found_m2 = sum(spot.area_m2 or 0 for spot in spots if spot.finding_id)  # gaps may lie inside the findings
    return Place(
        number=number,
        field=spots[0].field,
        classes=sorted(weights, key=lambda kind: -weights[kind]),
        lat=lat,
        lon=lon,
        radius_m=float(np.ceil(radius_m)),
        affected_m2=round(float(max(found_m2, weights.get(GAPS, 0))), 2) or None,
        finding_ids=[spot.finding_id for spot in spots if spot.finding_id],
    )
