"""The ground of each prescription map, and the reasons for which it must get none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from uavpipe.geometry.patchwork import GRID_M
from uavpipe.geometry.polygons import polygonal, polygons_of
from uavpipe.products.fields.fields import Field
from uavpipe.products.fields.figures import MIN_MEASURED_PERCENT, find_main_reason
from uavpipe.products.fields.rates import Rates
from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.products.fields.zones import Zone
from uavpipe.support.pages import percent, spoken

_MIN_MEASURED_FRACTION = 0.8
"""Of a field, for a prescription without a rate for `not_seen`."""
_SURROUND_M = 5.0
"""Without a boundary, the map reaches this far beyond the zones, so that its edge has a rate too."""
_SAME_JOB_M = 200
"""Parts of a field that lie further apart are mapped each by itself."""
_MAX_SIDE_DEG = 0.08
"""About 8 km. A wider map would have tens of millions of cells."""
NEEDS_OUTLINES = "it needs outlines on the map, from above, in a field"


@dataclass(frozen=True)
class MapExtent:
    """The ground of one map."""

    field: Field | None
    outline_m: shapely.Geometry
    seen_m: shapely.Geometry
    measured_m: shapely.Geometry

    @property
    def reference_m2(self) -> float:
        """Return the area that shares are counted against: the field's or, without one, that of the seen ground."""
        return self.outline_m.area if self.field else max(self.seen_m.area, self.measured_m.area)

    @property
    def measured_percent(self) -> float:
        """Return the measured ground as a percentage of `reference_m2`."""
        return min(100 * self.measured_m.area / self.reference_m2, 100)


def find_map_extents(seen_m: shapely.Geometry, plot: Field | None, zones: Sequence[Zone]) -> Iterator[MapExtent]:
    """Yield the ground of each map of `plot`, if any of it is in `seen_m`. `zones` are its measured ones."""
    zoned_m = polygonal(shapely.union_all([zone.outline_m for zone in zones], grid_size=GRID_M))
    whole_m = plot.outline_m if plot else (zoned_m or seen_m).envelope.buffer(_SURROUND_M, join_style="mitre")
    if whole_m.intersects(seen_m):
        for near_m in polygons_of(whole_m.buffer(_SAME_JOB_M / 2, quad_segs=2)):
            outline_m = polygonal(whole_m & near_m)
            own_seen_m = polygonal(seen_m & outline_m) if plot else seen_m
            part = plot and replace(plot, outline_m=outline_m)
            yield MapExtent(part, outline_m, own_seen_m, polygonal(zoned_m & near_m))


def find_refusal_reason(reviewed: ReviewedRun, rates: Rates, extent: MapExtent) -> str | None:
    """Return why `extent` must get no map, as a clause, or None."""
    run = reviewed.run
    if extent.field and extent.field.ambiguity:
        return extent.field.ambiguity
    if np.ptp(run.ground.points_to_lonlat(shapely.get_coordinates(extent.outline_m)), axis=0).max() > _MAX_SIDE_DEG:
        return "its ground is too wide for one map"
    is_mostly_shifted = run.manifest.observations and extent.measured_m.area < extent.seen_m.area / 2
    if extent.measured_m.is_empty or is_mostly_shifted:
        return _describe_shortfall(reviewed, rates, extent) or NEEDS_OUTLINES
    if rates.rates.not_seen is not None:
        return None
    advice = "or give a rate for `not_seen`"
    # Without a boundary, the seen ground may include ground that is no crop. A colour shift, however, is crop.
    is_strict = extent.field or run.manifest.observations
    min_measured_m2 = (_MIN_MEASURED_FRACTION if is_strict else MIN_MEASURED_PERCENT / 100) * extent.reference_m2
    if extent.measured_m.area < min_measured_m2:
        if extent.seen_m.area < min_measured_m2:
            seen_percent = 100 * extent.seen_m.area / extent.reference_m2
            return f"only {percent(seen_percent)} of it was seen. Fly the rest, {advice}"
        fallback = f"only {percent(extent.measured_percent)} of it was measured. Check the rest on foot"
        advice = advice if extent.field else "or give the field's boundary with --field"
        return f"{_describe_shortfall(reviewed, rates, extent) or fallback}, {advice}"
    total_m2 = (extent.outline_m if extent.field else extent.measured_m).area
    if (extent.measured_m - run.partial_ground_m).area < _MIN_MEASURED_FRACTION * total_m2:
        return f"the run is partial. Fly the rest, {advice}"
    return None


def _describe_shortfall(reviewed: ReviewedRun, rates: Rates, extent: MapExtent) -> str | None:
    """Return which class of `rates` was measured least on `extent`, and why. None if no reason is known."""
    if (reviewed.run.unverified_heading_m & extent.outline_m).area > (1 - _MIN_MEASURED_FRACTION) * extent.seen_m.area:
        return "the drone only hovered, so its heading is unverified. Fly 10 m or more"
    coverages = {name: reviewed.classes[name] for name in rates.classes if name in reviewed.classes}
    areas_m2 = {name: (coverage.on_map_m & extent.outline_m).area for name, coverage in coverages.items()}
    name = min(areas_m2, key=areas_m2.__getitem__, default=None)
    if not (name and (reason := find_main_reason(coverages[name], extent.outline_m))):
        return None
    share = f"measured on only {percent(extent.measured_percent)} of it" if areas_m2[name] else "not measured"
    return f"{spoken(name)} was {share}, because of {reason.description}. Check the crop on foot"
