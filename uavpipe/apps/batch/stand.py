"""A visit's row gaps and crop cover as series of the season, and their change between two visits."""

from dataclasses import dataclass
from datetime import date
from functools import cached_property

import shapely

from uavpipe.apps.batch.changes import MIN_SHARED_M2, Change, SharedGround
from uavpipe.geometry.polygons import polygonal
from uavpipe.models.catalogue import COVER, ROWS
from uavpipe.products.fields.crop_figures import (
    MIN_ROW_M,
    find_cover_region,
    measure_lengths_m,
    select_layer_values,
)
from uavpipe.products.fields.fields import Field
from uavpipe.products.fields.figures import compute_measured_percent, get_seen_coverage
from uavpipe.results import ClassFigures
from uavpipe.store.coverage import Coverage
from uavpipe.store.layers import CropRows, Layer, read_crop_rows, read_layers
from uavpipe.store.run import StoredRun

ROW_GAPS, CROP_COVER = "row_gaps", "crop_cover"
_ANALYSES = {ROW_GAPS: ROWS, CROP_COVER: COVER}
_RELATIVE_NOISE = {ROW_GAPS: 0.2, CROP_COVER: 0.1}
"""Fraction of the mean value by which light and height move it between flights."""
_ABSOLUTE_NOISE = {ROW_GAPS: 0.012, CROP_COVER: 0.02}
"""Fraction of the shared ground that is added to the noise."""


@dataclass(frozen=True)
class Stand:
    """The row gaps and the crop cover of one run. Its files are read on first use."""

    run: StoredRun

    @cached_property
    def methods(self) -> dict[str, str]:
        """Return the method hash of each series whose analysis ran."""
        used = {
            model.name: model.method for model in self.run.manifest.models if model.tiles and model.is_crop_analysis
        }
        return {name: used[analysis] for name, analysis in _ANALYSES.items() if analysis in used}

    @cached_property
    def _cover(self) -> Layer | None:
        return read_layers(self.run.folder).get(COVER)

    @cached_property
    def _rows(self) -> CropRows | None:
        return read_crop_rows(self.run.folder, self.run.ground)

    @cached_property
    def _seen(self) -> Coverage:
        return get_seen_coverage(self.run)

    @cached_property
    def regions(self) -> dict[str, Coverage]:
        """Return the measured region of each series in `methods`."""
        return {
            name: find_cover_region(self._cover) if name == CROP_COVER else self.run.coverages[ROWS]
            for name in self.methods
        }

    def measure_fraction(self, name: str, region_m: shapely.Geometry) -> float | None:
        """Return the value of the series `name` in `region_m`, from 0 to 1. None if too little was measured."""
        if name == CROP_COVER:
            values = select_layer_values(self._cover, region_m)
            return float(values.mean()) if len(values) else None
        if self._rows is None or (row_m := measure_lengths_m(self._rows.rows_m, region_m).sum()) < MIN_ROW_M:
            return None
        return float(measure_lengths_m(self._rows.gaps_m, region_m).sum() / row_m)

    def compute_figures(self, field: Field | None) -> list[ClassFigures]:
        """Return each series in `field`, or in the whole run, with the values of crop.csv."""
        all_figures = []
        for name, region in self.regions.items():
            fraction = self.measure_fraction(name, field.outline_m if field else region.seen_m)
            seen_m2, measured_m2 = (
                (each_m & field.outline_m if field else each_m).area for each_m in (region.seen_m, region.on_map_m)
            )
            if fraction is None:
                all_figures.append(ClassFigures(name, 0, 0, seen_m2, None, None, 0.0))
            else:
                values = fraction * measured_m2, 100 * fraction, compute_measured_percent(region, field, self._seen)
                all_figures.append(ClassFigures(name, 0, 0, seen_m2, *values))
        return all_figures


def compare_stands(name: str, field: Field | None, now: Stand, before: Stand, since: date) -> Change | None:
    """Return the change in the series `name`, if both runs measured it in the same way on enough shared ground."""
    if before.methods.get(name) != now.methods[name]:
        return None
    before_m = polygonal(now.run.ground.from_other(before.run.ground, before.regions[name].on_map_m))
    shared = SharedGround.from_regions(now.regions[name].on_map_m, before_m, field)
    if (shared_m2 := shared.region_m.area) < MIN_SHARED_M2:
        return None
    earlier = before.measure_fraction(name, polygonal(before.run.ground.from_other(now.run.ground, shared.region_m)))
    later = now.measure_fraction(name, shared.region_m)
    if earlier is None or later is None:
        return None
    noise_m2 = (_RELATIVE_NOISE[name] * (earlier + later) / 2 + _ABSOLUTE_NOISE[name]) * shared_m2
    worsening_m2 = (earlier - later if name == CROP_COVER else later - earlier) * shared_m2
    trend = shared.classify_change(worsening_m2, noise_m2)
    return Change.from_areas(name, since, shared_m2, (earlier * shared_m2, later * shared_m2), noise_m2, trend)
