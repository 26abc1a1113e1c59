"""How a field changed between two visits, on the ground that both measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import Literal

import cv2
import numpy as np
import shapely

from uavpipe.geometry.grid import Grid
from uavpipe.geometry.polygons import polygonal
from uavpipe.products.colours import as_rgb
from uavpipe.products.fields.fields import Field
from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.store.run import StoredRun
from uavpipe.support.files import fingerprint
from uavpipe.support.pages import data_url

MIN_SHARED_M2 = 25
"""Less shared ground than a zone's corner gives no change."""
_OUTLINE_NOISE, _FALSE_SHARE = 0.2, 0.003
"""Of the affected area, what light and outlines move it by; and of the ground, what may be flagged though healthy."""
_MIN_SHARED_FRACTION = 0.5
"""Of the ground that either visit measured in the field. With less in common, only `worse` is stated."""
_MIN_REMEASURED_FRACTION = 0.8
"""Of the ground that the earlier visit measured. The rest may hide a decline, so `better` needs this much."""
_MAP_PX = 160
MAP_COLOURS = {"measured on both days": "#dfe8d8", "as before": "#8a8a8a", "gone": "#0072b2", "new": "#d55e00"}
Trend = Literal["worse", "better", "no change"]
_PRECEDENCE = (None, "no change", "better", "worse")


@dataclass(frozen=True)
class Change:
    """Of one class or series."""

    name: str
    since: date
    both_saw_m2: float
    before_m2: float
    after_m2: float
    change_m2: float
    noise_m2: float
    trend: Trend | None
    """None if it is not worse, but the comparison can't show that it is better or the same."""

    @classmethod
    def from_areas(
        cls,
        name: str,
        since: date,
        shared_m2: float,
        areas_m2: tuple[float, float],
        noise_m2: float,
        trend: Trend | None,
    ) -> "Change":
        """Return a change with rounded values. `areas_m2` are the earlier and the later area."""
        before_m2, after_m2 = areas_m2
        values = (round(each, 2) for each in (shared_m2, before_m2, after_m2, after_m2 - before_m2, noise_m2))
        both_saw_m2, before_m2, after_m2, change_m2, noise_m2 = values
        return cls(name, since, both_saw_m2, before_m2, after_m2, change_m2, noise_m2, trend)


@dataclass(frozen=True)
class SharedGround:
    """The ground of a field that two visits both measured."""

    region_m: shapely.Geometry
    now_m2: float
    """All that the later visit measured in the field."""
    before_m2: float

    @classmethod
    def from_regions(cls, now_m: shapely.Geometry, before_m: shapely.Geometry, field: Field | None) -> "SharedGround":
        """Intersect two measured regions and `field`, all in the later run's ground metres."""
        if field:
            now_m, before_m = (polygonal(each & field.outline_m) for each in (now_m, before_m))
        return cls(polygonal(now_m & before_m), now_m.area, before_m.area)

    def classify_change(self, worsening_m2: float, noise_m2: float) -> Trend | None:
        """Return the trend for a change of `worsening_m2` on this ground, or None if too little ground is shared."""
        if worsening_m2 > noise_m2:
            return "worse"
        if self.region_m.area < _MIN_SHARED_FRACTION * max(self.now_m2, self.before_m2):
            return None
        if worsening_m2 >= -noise_m2:
            return "no change"
        return "better" if self.region_m.area >= _MIN_REMEASURED_FRACTION * self.before_m2 else None


@dataclass(frozen=True)
class Comparison:
    """One class on two days, in the later run's ground metres."""

    name: str
    since: date
    shared: SharedGround
    before_m: shapely.Geometry
    after_m: shapely.Geometry
    other_classes_m: shapely.Geometry
    """Under the later findings of other classes. Pale crop that turned yellow has not recovered."""
    doubtful_m: shapely.Geometry
    """Under the findings of either day that are near the threshold, and may come or go."""
    error_m: float
    """How far apart the two runs may put one patch."""

    @cached_property
    def change(self) -> Change:
        """Give the change in area, and how much of it chance may give."""
        before_m2, after_m2, both_m = self.before_m.area, self.after_m.area, self.shared.region_m
        change_m2 = after_m2 - before_m2
        more_m, less_m = (self.after_m, self.before_m) if change_m2 > 0 else (self.before_m, self.after_m)
        doubtful_m = self.doubtful_m | both_m.boundary.buffer(self.error_m, 2)
        doubtful_m2 = (_beyond(more_m, less_m, self.error_m) & doubtful_m).area
        noise_m2 = _OUTLINE_NOISE * (before_m2 + after_m2) / 2 + _FALSE_SHARE * both_m.area + doubtful_m2
        trend = self.shared.classify_change(change_m2, noise_m2)
        if trend == "better":
            replaced_m2 = ((self.before_m - self.after_m) & self.other_classes_m.buffer(self.error_m / 2, 2)).area
            trend = trend if change_m2 + replaced_m2 < -noise_m2 else None
        return Change.from_areas(self.name, self.since, both_m.area, (before_m2, after_m2), noise_m2, trend)


def select_change(changes: Sequence[Change]) -> Change:
    """Return the one of a series' `changes` since each earlier day that states its trend.

    `worse` since any day takes precedence, then `better`, then `no change`. Of equals, the latest day counts.
    """
    return max(changes, key=lambda change: (_PRECEDENCE.index(change.trend), change.since))


def class_methods(run: StoredRun) -> dict[str, str]:
    """Give each class that was looked for a hash of the weights and thresholds behind it."""
    used = [model for model in run.manifest.models if model.tiles]
    return {
        name: fingerprint(sorted(model.method for model in used if name in model.reported_classes))
        for name in run.manifest.classes_looked_for
    }


def compare(name: str, field: Field | None, now: ReviewedRun, before: ReviewedRun, since: date) -> Comparison | None:
    """Compare a class, if both runs looked for it in the same way on enough of the same ground."""

    def as_now(shape_m: shapely.Geometry) -> shapely.Geometry:
        return polygonal(now.run.ground.from_other(before.run.ground, shape_m))

    if class_methods(before.run).get(name) != class_methods(now.run)[name]:
        return None
    shared = SharedGround.from_regions(now.classes[name].on_map_m, as_now(before.classes[name].on_map_m), field)
    if shared.region_m.area < MIN_SHARED_M2:
        return None
    affected_m = as_now(before.affected_m([name])), now.affected_m([name]), now.affected_m(now.classes.keys() - {name})
    before_m, after_m, other_classes_m = (polygonal(each & shared.region_m) for each in affected_m)
    errors_m = [f.position_error_m for each in (now, before) for f in each.of_classes([name]) if f.position_error_m]
    doubtful_m = as_now(_doubtful_m(before, name)) | _doubtful_m(now, name)
    error_m = float(np.median(errors_m or [1]))
    return Comparison(name, since, shared, before_m, after_m, other_classes_m, doubtful_m, error_m)


def _doubtful_m(reviewed: ReviewedRun, name: str) -> shapely.Geometry:
    """Give the ground under the unchecked findings whose confidence is nearer to the threshold than to 1."""
    sure_from = {model.name: (model.min_confidence + 1) / 2 for model in reviewed.run.manifest.models}
    weak = [f for f in reviewed.of_classes([name]) if f.review == "unreviewed" and f.confidence < sure_from[f.model]]
    return polygonal(shapely.union_all(reviewed.outlines_m(weak)))


def change_map(comparisons: Sequence[Comparison]) -> str:
    """Draw what is new, gone and as before, with north up, as a data URL.

    A patch that has only moved within the position error is as before.
    """
    both_m = shapely.union_all([each.shared.region_m for each in comparisons])
    west, south, east, north = both_m.bounds
    grid = Grid.around(both_m.bounds, max(east - west, north - south) / _MAP_PX)
    layers = {
        "measured on both days": [both_m],
        "as before": [each.after_m for each in comparisons],
        "gone": [_beyond(each.before_m, each.after_m, each.error_m) for each in comparisons],
        "new": [_beyond(each.after_m, each.before_m, each.error_m) for each in comparisons],
    }
    bgra = np.zeros((*grid.shape, 4), np.uint8)
    for name, shapes_m in layers.items():
        if not (shape_m := polygonal(shapely.union_all(shapes_m))).is_empty:
            bgra[grid.mask_of(shape_m.buffer(grid.cell_m / 2, 1))] = (*as_rgb(MAP_COLOURS[name])[::-1], 255)
    return data_url("png", cv2.imencode(".png", bgra)[1].tobytes())


def _beyond(shape_m: shapely.Geometry, other_m: shapely.Geometry, error_m: float) -> shapely.Geometry:
    return polygonal(shape_m - other_m.buffer(error_m / 2, 2))
