"""Reduces the ground that each model and crop analysis saw to the ground that it could judge."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import shapely

from uavpipe.fusion.evidence import Track
from uavpipe.fusion.projection import Projected
from uavpipe.geometry.polygons import polygonal, polygons_of
from uavpipe.quality.balance import CropColour
from uavpipe.store.coverage import Coverage, Reason

_MAX_SEAM_M = 3
"""Detections of a colour shift that are nearer to each other than this are one region."""
_MIN_SHIFTED_M2 = 50
"""A smaller region that has a symptom's colour and no contrast is soil or a roof."""
_WHOLE_FIELD_SHARE = 0.5
"""If this share of the ground is shifted, the white balance is wrong too, and the rest can't be trusted."""


@dataclass(frozen=True)
class ColourShift:
    """Ground that has a symptom's colour, with no green crop to compare it with."""

    region_m: shapely.Geometry
    shares: Mapping[str, float]
    """By class: the share of the seen ground on which the model detected it."""
    is_whole_field: bool
    """None of the ground outside the model's findings can be judged."""


def find_colour_shift(
    uncontrasted: Sequence[Track], projected: Projected, crop_colour: CropColour | None
) -> ColourShift:
    """Join the `uncontrasted` tracks of `projected` into regions. `crop_colour` is that of the footage as a whole."""
    seen_m = polygonal(shapely.union_all(projected.windows))
    seen_m2, regions_m = seen_m.area, {}
    for class_id in sorted({track.class_id for track in uncontrasted}):
        outlines_m = [track.outline for track in uncontrasted if track.class_id == class_id]
        parts_m = polygons_of(shapely.union_all(shapely.buffer(outlines_m, _MAX_SEAM_M / 2)).buffer(-_MAX_SEAM_M / 2))
        wide_parts_m = parts_m[shapely.area(parts_m) >= min(_MIN_SHIFTED_M2, _WHOLE_FIELD_SHARE * seen_m2)]
        regions_m[projected.card.classes[class_id]] = shapely.MultiPolygon(list(wide_parts_m))
    region_m = polygonal(shapely.union_all(list(regions_m.values())))
    shares = {name: min(each_m.area / seen_m2, 1) for name, each_m in regions_m.items()}
    if crop_colour is CropColour.YELLOWER or region_m.area > _WHOLE_FIELD_SHARE * seen_m2:
        return ColourShift(seen_m.buffer(_MAX_SEAM_M), shares, is_whole_field=True)
    return ColourShift(region_m, shares, is_whole_field=crop_colour is CropColour.NOT_GREEN)


def exclude_colour_shift(coverage: Coverage, shift: ColourShift, findings_m: Sequence[shapely.Geometry]) -> Coverage:
    """Return `coverage` without the ground of `shift`, except for that under the model's own `findings_m`."""
    region_m = coverage.on_map_m if shift.is_whole_field else shift.region_m
    measured = exclude_unmeasured(coverage, [(Reason.COLOUR_SHIFT, region_m)], findings_m)
    if shift.is_whole_field and coverage.area_m2:  # this also covers ground that has no position
        return replace(measured, area_m2=round(shapely.union_all(findings_m).area, 2))
    return measured


def exclude_unmeasured(
    coverage: Coverage, regions_m: Sequence[tuple[Reason, shapely.Geometry]], findings_m: Sequence[shapely.Geometry]
) -> Coverage:
    """Return `coverage` without `regions_m`, except for the ground under `findings_m`, which was measured."""
    if not any(region_m for _, region_m in regions_m):
        return coverage
    found_m = polygonal(shapely.union_all(findings_m))
    return coverage.exclude_regions((reason, polygonal(region_m - found_m)) for reason, region_m in regions_m)
