"""coverage.geojson and unmeasured.geojson: the ground that each analysis measured, and the reasons for the rest."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from functools import cached_property
from pathlib import Path

import shapely

from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.polygons import polygonal, polygons_of
from uavpipe.store.checks import damage_as_error, writable
from uavpipe.store.geojson import read_features, write_features
from uavpipe.store.names import COVERAGE, UNMEASURED

_MIN_UNMEASURED_PART_M2 = 0.01
"""Smaller parts are slivers from polygon overlays."""


class Reason(Enum):
    """Why an analysis could not measure ground that it saw. The value is a noun phrase for messages."""

    POOR_IMAGE = "overexposed, dark or hazy imagery"
    COLOUR_SHIFT = "no green crop to compare with"
    NO_CROP = "bare ground, water, trees or buildings"
    NOT_EMERGED = "a crop that has not emerged, or is much younger than its neighbour"
    NO_REFERENCE = "no comparable sound crop"
    DISCOLOURED = "yellow or purple plants"
    CLOSED_CANOPY = "a closed canopy"
    NO_ROWS = "no visible rows"

    @property
    def code(self) -> str:
        """The identifier that is stored in unmeasured.geojson."""
        return self.name.lower()

    @property
    def description(self) -> str:
        """The noun phrase for messages."""
        return self.value


@dataclass(frozen=True)
class Coverage:
    """The measured region of one model or analysis. Geometries are in the run's ground metres."""

    model: str
    on_map_m: shapely.Geometry = field(default_factory=shapely.Polygon)
    """The measured region: ground on which the absence of a finding means that there is no symptom."""
    area_m2: float | None = None
    """The measured area, including ground that has no position on the map."""
    unmeasured_m: Mapping[Reason, shapely.Geometry] = field(default_factory=dict)
    """Ground that was seen but not measured, by reason. It does not overlap `on_map_m`."""

    @cached_property
    def seen_m(self) -> shapely.Geometry:
        """All ground that was seen, whether measured or not."""
        return polygonal(shapely.union_all([self.on_map_m, *self.unmeasured_m.values()]))

    def exclude_regions(self, regions_m: Iterable[tuple[Reason, shapely.Geometry]]) -> "Coverage":
        """Return a copy with `regions_m` moved from `on_map_m` to `unmeasured_m`. The first reason takes precedence."""
        measured_m, unmeasured_m = self.on_map_m, dict(self.unmeasured_m)
        for reason, region_m in regions_m:
            if excluded_m := _remove_slivers(measured_m & region_m):
                unmeasured_m[reason] = polygonal(shapely.union_all([excluded_m, unmeasured_m.get(reason)]))
                measured_m = _remove_slivers(measured_m - region_m)
        excluded_m2 = self.on_map_m.area - measured_m.area
        area_m2 = self.area_m2 and max(0.0, round(self.area_m2 - excluded_m2, 2))
        return replace(self, on_map_m=measured_m, area_m2=area_m2, unmeasured_m=unmeasured_m)


def _remove_slivers(region_m: shapely.Geometry) -> shapely.Geometry:
    parts_m = polygons_of(polygonal(region_m))
    parts_m = parts_m[shapely.area(parts_m) >= _MIN_UNMEASURED_PART_M2]
    return shapely.multipolygons(parts_m) if len(parts_m) > 1 else next(iter(parts_m), shapely.Polygon())


def joint_coverage(coverages: Sequence[Coverage]) -> Coverage:
    """Return the ground that at least one of `coverages` measured, with the reasons for the rest that any saw."""
    on_map_m = polygonal(shapely.union_all([coverage.on_map_m for coverage in coverages]))
    areas_m2 = [coverage.area_m2 for coverage in coverages if coverage.area_m2 is not None]
    known = len(areas_m2) == len(coverages)
    unmeasured_m, assigned_m = {}, on_map_m
    for reason in Reason:
        regions_m = [coverage.unmeasured_m[reason] for coverage in coverages if reason in coverage.unmeasured_m]
        if regions_m and (region_m := _remove_slivers(shapely.union_all(regions_m) - assigned_m)):
            unmeasured_m[reason], assigned_m = region_m, assigned_m | region_m
    return Coverage("", on_map_m, max([on_map_m.area, *areas_m2]) if known else None, unmeasured_m)


def write_coverage(run_directory: Path, coverages: Sequence[Coverage], ground: LocalGround | None) -> None:
    """Write one feature per model to coverage.geojson, and one per model and reason to unmeasured.geojson.

    A model with no measured ground on the map has a null geometry. With no unmeasured ground, there is no second file.
    """
    unmeasured_features = [
        (
            ground.to_lonlat(region_m),
            {"model": coverage.model, "reason": reason.code, "area_m2": round(region_m.area, 2)},
        )
        for coverage in coverages
        for reason, region_m in coverage.unmeasured_m.items()
        if ground
    ]
    if unmeasured_features:
        write_features(run_directory / UNMEASURED, unmeasured_features)
    else:
        (run_directory / UNMEASURED).unlink(missing_ok=True)
    features = [
        (
            ground.to_lonlat(coverage.on_map_m) if ground and not coverage.on_map_m.is_empty else None,
            {"model": coverage.model, "area_m2": coverage.area_m2},
        )
        for coverage in coverages
    ]
    write_features(run_directory / COVERAGE, features)


def read_unmeasured(run_directory: Path, ground: LocalGround) -> Mapping[str, dict[Reason, shapely.Geometry]]:
    """Return each model's unmeasured regions by reason. A model that has none maps to an empty dict."""
    regions_m = defaultdict[str, dict[Reason, shapely.Geometry]](dict)
    if (path := run_directory / UNMEASURED).exists():
        with damage_as_error(path):
            for geometry, properties in read_features(path):
                region_m = polygonal(ground.from_lonlat(geometry or shapely.Polygon()))
                regions_m[writable(properties["model"])][Reason[properties["reason"].upper()]] = region_m
    return regions_m


def looked_at_m2(run_folder: Path) -> dict[str, float | None]:
    """Read how much ground each model of a run measured."""
    with damage_as_error(run_folder / COVERAGE):
        return {values["model"]: values["area_m2"] for _, values in read_features(run_folder / COVERAGE)}
