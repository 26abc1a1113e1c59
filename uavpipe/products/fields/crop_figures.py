"""Cover, greenness and row gaps, for the whole run and by field."""

from dataclasses import replace

import numpy as np
import shapely
from rasterio.features import shapes

from uavpipe.geometry.polygons import polygonal
from uavpipe.models.catalogue import COVER, GREENNESS, ROWS
from uavpipe.products.fields.fields import Field
from uavpipe.products.fields.figures import compute_measured_percent, get_seen_coverage
from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.results import CropFigures
from uavpipe.store.coverage import Coverage
from uavpipe.store.layers import CropRows, Layer

MIN_ROW_M = 20
"""With less row, one gap would decide the share."""


def crop_figures(reviewed: ReviewedRun, layers: dict[str, Layer], rows: CropRows | None) -> list[CropFigures]:
    """Give the figures of the whole run and then of each field, or none if no crop analysis ran."""
    if not (layers or rows):
        return []
    seen = get_seen_coverage(reviewed.run)
    regions = {name: reviewed.run.coverages.get(name, Coverage(name, area_m2=0)) for name in (GREENNESS, ROWS)}
    regions[COVER] = find_cover_region(layers.get(COVER))
    return [_compute_figures(field, layers, rows, regions, seen) for field in (None, *reviewed.fields)]


def find_cover_region(layer: Layer | None) -> Coverage:
    """Return the ground on which the cover `layer` has values.

    The analysis's own coverage is where `thin` could be judged. Without the bare ground, cover would rise as crop dies.
    """
    if layer is None:
        return Coverage(COVER, area_m2=0)
    is_finite = np.isfinite(layer.values)
    outlines = shapes(is_finite.view(np.uint8), is_finite, transform=layer.grid.transform)
    region_m = polygonal(shapely.MultiPolygon([shapely.geometry.shape(outline) for outline, _ in outlines]))
    return Coverage(COVER, region_m, region_m.area)


def _compute_figures(
    field: Field | None, layers: dict[str, Layer], rows: CropRows | None, regions: dict[str, Coverage], seen: Coverage
) -> CropFigures:
    cover, greenness = (
        select_layer_values(layers.get(name), _clip_region(regions[name], field)) for name in (COVER, GREENNESS)
    )
    cover_percent = 100 * float(cover.mean()) if len(cover) else None
    palest = float(np.percentile(greenness, 10)) if len(greenness) else None
    figures = CropFigures(field.name if field else None, cover_percent, palest, **_row_figures(rows, field))
    values = {COVER: cover_percent, GREENNESS: palest, ROWS: figures.gap_percent}
    percents = {
        name: compute_measured_percent(regions[name], field, seen) for name in values if values[name] is not None
    }
    known_percents = [each for each in percents.values() if each is not None]
    return replace(
        figures,
        measured_percent=min(known_percents, default=None if percents else 0.0),
        cover_measured_percent=percents.get(COVER, 0.0),
        greenness_measured_percent=percents.get(GREENNESS, 0.0),
        gap_measured_percent=percents.get(ROWS, 0.0),
    )


def _clip_region(region: Coverage, field: Field | None) -> shapely.Geometry:
    return polygonal(region.on_map_m & field.outline_m) if field else region.on_map_m


def select_layer_values(layer: Layer | None, region_m: shapely.Geometry) -> np.ndarray:
    """Return the finite values of the cells of `layer` whose centres are in `region_m`."""
    if layer is None:
        return np.zeros(0)
    values = layer.values[layer.grid.mask_of(region_m)]
    return values[np.isfinite(values)]


def _row_figures(rows: CropRows | None, field: Field | None) -> dict:
    if rows is None:
        return {}
    row_m, gap_m = (measure_lengths_m(lines_m, field and field.outline_m) for lines_m in (rows.rows_m, rows.gaps_m))
    if row_m.sum() < MIN_ROW_M:
        return {}
    return {
        "row_spacing_m": float(np.average(rows.spacings_m, weights=row_m)),
        "row_m": float(row_m.sum()),
        "gaps": int(np.count_nonzero(gap_m)),
        "gap_m": float(gap_m.sum()),
        "gap_percent": float(100 * gap_m.sum() / row_m.sum()),
    }


def measure_lengths_m(lines_m: np.ndarray, region_m: shapely.Geometry | None) -> np.ndarray:
    """Return the length of each of `lines_m` inside `region_m`, or its whole length if that is None."""
    if region_m is None:
        return shapely.length(lines_m).astype(float)
    shapely.prepare(region_m)
    lengths_m = shapely.length(lines_m) * shapely.intersects(region_m, lines_m)
    crossing = (lengths_m > 0) & ~shapely.contains(region_m, lines_m)
    lengths_m[crossing] = shapely.length(shapely.intersection(lines_m[crossing], region_m))
    return lengths_m
