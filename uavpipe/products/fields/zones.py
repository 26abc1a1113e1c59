"""Management zones: neighbouring cells of a grid whose affected shares are of one level."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import shapely

from uavpipe.geometry.patchwork import GRID_M, joined, owners, turned_cells_of, wider_than
from uavpipe.geometry.polygons import polygonal, polygons_of
from uavpipe.products.fields.fields import Field
from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.settings import ZoneSettings
from uavpipe.store.coverage import Coverage
from uavpipe.store.layers import CropRows

Level = Literal["high", "medium", "low", "none", "not_seen"]
LEVELS: tuple[Level, ...] = ("high", "medium", "low", "none", "not_seen")
"""The worst first."""
_MIN_GAP_M = 2.0
"""No boom section can leave out a narrower strip, so unseen ground that is this thin goes with its cell."""
_MIN_CELL_SHARE = 0.25
"""A smaller piece of a cell, at an edge, is judged together with its neighbour."""
_MIN_ROW_AGREEMENT = 0.6
"""Of 1. Rows that curve along contours by more than about 15 degrees each way agree less."""


@dataclass(frozen=True)
class Zone:
    class_name: str
    field: str | None
    level: Level
    outline_m: shapely.Polygon
    affected_m2: float = 0

    @property
    def percent(self) -> float | None:
        """Give the affected share, or None for ground that was not seen."""
        return None if self.level == "not_seen" else min(100 * self.affected_m2 / self.outline_m.area, 100)


def with_grid_heading(settings: ZoneSettings, rows: CropRows | None) -> ZoneSettings:
    """Turn the squares to the rows, if the settings ask for that and the rows mostly run one way."""
    if settings.heading_deg != "rows" or rows is None or not len(rows.rows_m):
        return settings
    points_m, of_row = shapely.get_coordinates(rows.rows_m, return_index=True)
    steps_m = (np.diff(points_m, axis=0) @ (1j, 1))[np.diff(of_row) == 0]
    # A square looks the same after each quarter turn.
    usual = np.average(np.exp(4j * np.angle(steps_m)), weights=np.abs(steps_m))
    heading_deg = round(float(np.angle(usual, deg=True)) / 4, 1) % 90
    return settings.model_copy(update={"heading_deg": heading_deg}) if abs(usual) > _MIN_ROW_AGREEMENT else settings


def class_zones(reviewed: ReviewedRun, settings: ZoneSettings) -> list[Zone]:
    """List the zones of every class, the worst first."""
    zones = [zone for name in reviewed.classes for zone in zones_for(reviewed, [name], settings)]
    return sorted(zones, key=lambda zone: (LEVELS.index(zone.level), -zone.affected_m2, -zone.outline_m.area))


def zones_for(
    reviewed: ReviewedRun, classes: Sequence[str], settings: ZoneSettings, counted_classes: Sequence[str] = ()
) -> list[Zone]:
    """Cut the ground that was measured for `classes` into zones, by the share that they or `counted_classes` affect.

    They cover the fields or, without any, the ground that was seen. There are none without outlines on the map.
    """
    seen_m = _judged_ground(reviewed, classes)
    if seen_m.is_empty:
        return []
    patches = shapely.STRtree(polygons_of(reviewed.affected_m([*classes, *counted_classes])))
    heading_deg = 0 if settings.heading_deg == "rows" else settings.heading_deg
    name, zones = " + ".join(classes), list[Zone]()
    for field in reviewed.plots:
        whole_m = field.outline_m if field else seen_m.envelope.buffer(2 * _MIN_GAP_M)
        unseen_m = polygonal(wider_than(polygonal(whole_m - seen_m), _MIN_GAP_M))
        ground_m = shapely.difference(whole_m, unseen_m, grid_size=GRID_M)
        zones += _levelled(name, field, turned_cells_of(ground_m, settings.cell_m, heading_deg), patches, settings)
        if field:
            rest_m = polygons_of(shapely.difference(whole_m, polygonal(ground_m), grid_size=GRID_M))
            zones += [Zone(name, field.name, "not_seen", part_m) for part_m in rest_m if part_m.area > _MIN_GAP_M]
    return zones


def _judged_ground(reviewed: ReviewedRun, classes: Sequence[str]) -> shapely.Geometry:
    """Return the ground that was measured from above for all of `classes`.

    Ground within the position error of a finding with no outline is excluded, and so is that of an unverified heading.
    """
    run = reviewed.run
    aerial = [model for model in run.manifest.models if not model.closeup]
    seen_m = shapely.union_all([run.coverages[model.name].on_map_m for model in aerial])
    for name in classes:
        seen_m &= reviewed.coverage_by_name.get(name, Coverage(name)).on_map_m
    points = [f for f in reviewed.of_classes(classes) if isinstance(f.geometry, shapely.Point)]
    reach_m = shapely.union_all([run.shapes_m[f.id].buffer(f.position_error_m or 0, 4) for f in points])
    return polygonal(polygonal(seen_m) - polygonal(reach_m) - run.unverified_heading_m)


def _levelled(
    name: str, field: Field | None, cells_m: np.ndarray, patches: shapely.STRtree, settings: ZoneSettings
) -> Iterator[Zone]:
    cell_rows, patch_rows = patches.query(cells_m, "intersects")
    pieces_m = shapely.intersection(cells_m[cell_rows], patches.geometries[patch_rows])
    pieces_m2 = shapely.area(pieces_m)
    owner = owners(cells_m, _MIN_CELL_SHARE * settings.cell_m**2)
    affected_m2 = np.bincount(owner[cell_rows], pieces_m2, len(cells_m))[owner]
    percents = 100 * affected_m2 / np.bincount(owner, shapely.area(cells_m), len(cells_m))[owner]
    limits = [percents >= settings.high_percent, percents >= settings.medium_percent, percents > 0]
    levels = np.select(limits, LEVELS[:3], "none")
    index = shapely.STRtree(shapely.point_on_surface(pieces_m))
    for level in LEVELS[:4]:
        for outline_m in joined(cells_m[levels == level]):
            rows = index.query(outline_m, "intersects")
            rows = rows[(levels[cell_rows[rows]] == level) & (pieces_m2[rows] > 0)]
            yield Zone(name, field.name if field else None, level, outline_m, float(pieces_m2[rows].sum()))
