"""Runs the crop analyses on the stored frames of some ground."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from uavpipe.analyses.crop.dead_rows import add_dead_rows
from uavpipe.analyses.crop.gaps import measure_gaps
from uavpipe.analyses.crop.grounds import emerged, find_dead_ground
from uavpipe.analyses.crop.morphology import morphed, smoothed
from uavpipe.analyses.crop.patches import PALE, THIN, GroundMasks, Patch, compare_crop
from uavpipe.analyses.crop.pixels import CropCells, measure_cells
from uavpipe.analyses.crop.rows import find_rows
from uavpipe.analyses.crop.unmeasured import EDGE_MARGIN_CELLS, ReasonMap
from uavpipe.geometry.grid import Grid
from uavpipe.geometry.homography import warp
from uavpipe.geometry.masks import whole_mask_to_polygon
from uavpipe.geometry.polygons import polygons_of
from uavpipe.models.catalogue import COVER, GREENNESS, ROWS
from uavpipe.store.coverage import Reason
from uavpipe.store.layers import GAP_SHARE, CropRows, Layer
from uavpipe.store.pasting import Piece

_WIDEST_SPACING_M = 2.5
"""The ground between rows this far apart is still part of them."""
_CLOSED_PLANT_SHARE, _CLOSED_SIGMA_M, _MIN_OPEN_WIDTH_M = 0.85, 4, 12
"""A canopy that covers more has closed over its gaps. A hole in it is no sample of its rows."""
_MIN_HIDING_PLANT_SHARE = 0.7
"""Where no rows show and plants cover this much, the reason is a closed canopy."""
_DISCOLOURED_MARGIN_M = 0.75
"""A model's outline may miss this much of a yellow or purple patch."""
_GAP_CELL_M, _MIN_CELL_ROW_M = 10, 15
"""A cell of the gap share holds about 70 m of cane row. With much less, one gap would decide it."""


@dataclass(frozen=True, kw_only=True)
class CropSurvey:
    """What the analyses found."""

    layers: dict[str, Layer]
    patches: list[Patch]
    rows: CropRows | None
    """None where the pictures are too coarse, or the ground too wide."""
    was_stopped: bool
    seen_m: shapely.Geometry
    """A little more than the ground that the pictures show."""
    unmeasured_m: dict[str, list[tuple[Reason, shapely.Geometry]]]
    """By analysis name. The regions may overlap each other and the analysis's patches, and reach beyond `seen_m`."""


def survey_crop(
    pieces: Sequence[Piece],
    fields_m: Sequence[shapely.Geometry],
    discoloured_m: shapely.Geometry,
    shifted_m: shapely.Geometry,
    must_stop: Callable[[], bool],
    *,
    is_video: bool,
) -> CropSurvey:
    """Measure cover, greenness and rows. Crop is compared within each of `fields_m`.

    `discoloured_m` is where a model found yellow or purple plants. Those are no gap, and no second finding.
    `shifted_m` is where it saw such plants with no green crop to compare with. That ground is not measured.
    """
    cells = measure_cells(pieces, must_stop, is_video=is_video)
    was_stopped = must_stop()
    grid = cells.grid
    discoloured = grid.mask_of(discoloured_m.buffer(_DISCOLOURED_MARGIN_M))
    shifted = (grid.mask_of(shifted_m) | cells.is_yellowed) & ~discoloured
    dead = find_dead_ground(cells, fields_m, discoloured | shifted)
    is_emerged = emerged(cells, fields_m)
    rows = _measure_rows(cells, is_emerged & ~(discoloured | shifted | dead))
    masks = GroundMasks(in_rows=_mask_rows(rows, grid), dead=dead, discoloured=discoloured, shifted=shifted)
    comparison = compare_crop(cells, fields_m, masks)
    if rows:
        thin_m = shapely.MultiPolygon(
            polygons_of(np.array([each.outline_m for each in comparison.patches if each.class_name == THIN], object))
        )
        rows = add_dead_rows(rows, _trace_mask(dead & grid.mask_of(thin_m), grid))
    row_reasons = _explain_missing_rows(cells, rows, discoloured, shifted, is_emerged)
    layers = {
        COVER: Layer(grid, np.where((cells.seen > 0.5) & ~shifted, cells.cover, np.nan)),
        GREENNESS: Layer(grid, np.where(shifted, np.nan, comparison.greenness)),
    }
    if rows and len(rows.rows_m):
        layers[GAP_SHARE] = _gap_share(rows, Grid.around(grid.outline_m.bounds, _GAP_CELL_M))
    reason_maps = {COVER: comparison.unmeasured[THIN], GREENNESS: comparison.unmeasured[PALE], ROWS: row_reasons}
    return CropSurvey(
        was_stopped=was_stopped,
        seen_m=_trace_mask(morphed(cells.is_painted, cv2.MORPH_DILATE, 2 * EDGE_MARGIN_CELLS), grid),
        layers=layers,
        patches=comparison.patches,
        rows=rows,
        unmeasured_m={name: reasons.trace_regions() for name, reasons in reason_maps.items()},
    )


def _trace_mask(mask: np.ndarray, grid: Grid) -> shapely.Geometry:
    return warp(grid.to_ground, whole_mask_to_polygon(mask))


def _measure_rows(cells: CropCells, is_green_crop: np.ndarray) -> CropRows | None:
    """Return the rows and gaps in the cells of `is_green_crop` whose canopy is open, or None with no plant map."""
    if cells.plant_map is None:
        return None
    grid, plant_map = cells.plant_map
    is_open = smoothed(cells.plants, cells.seen, _CLOSED_SIGMA_M / cells.grid.cell_m) < _CLOSED_PLANT_SHARE
    is_young = is_green_crop & morphed(is_open, cv2.MORPH_OPEN, _MIN_OPEN_WIDTH_M / cells.grid.cell_m)
    plant_map *= cv2.resize(is_young.view(np.uint8), grid.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return measure_gaps(*find_rows(grid, plant_map), grid, plant_map)


def _mask_rows(rows: CropRows | None, grid: Grid) -> np.ndarray:
    """Return the mask of the cells on and between `rows`."""
    on_rows = grid.mask_of(shapely.MultiLineString(list(rows.rows_m) if rows else []))
    return morphed(on_rows, cv2.MORPH_CLOSE, _WIDEST_SPACING_M / grid.cell_m)


def _explain_missing_rows(
    cells: CropCells, rows: CropRows | None, discoloured: np.ndarray, shifted: np.ndarray, is_emerged: np.ndarray
) -> ReasonMap:
    """Return the reason for each cell that is further from `rows` than half the widest spacing."""
    reasons, cell_m = ReasonMap(cells), cells.grid.cell_m
    no_rows = ~morphed(_mask_rows(rows, cells.grid), cv2.MORPH_DILATE, _WIDEST_SPACING_M / cell_m)
    is_closed = smoothed(cells.plants, cells.seen, _CLOSED_SIGMA_M / cell_m) > _MIN_HIDING_PLANT_SHARE
    reasons.mark(Reason.DISCOLOURED, discoloured)
    reasons.mark(Reason.COLOUR_SHIFT, shifted)
    reasons.mark(Reason.CLOSED_CANOPY, no_rows & is_closed)
    reasons.mark(Reason.NOT_EMERGED, no_rows & ~is_emerged)
    reasons.mark(Reason.NO_ROWS, no_rows)
    return reasons


def _gap_share(rows: CropRows, grid: Grid) -> Layer:
    row_m, gap_m = _length_by_cell(rows.rows_m, grid), _length_by_cell(rows.gaps_m, grid)
    return Layer(grid, np.where(row_m > _MIN_CELL_ROW_M, np.minimum(gap_m / np.maximum(row_m, 1), 1), np.nan))


def _length_by_cell(lines_m: np.ndarray, grid: Grid) -> np.ndarray:
    points_m, of_line = shapely.get_coordinates(shapely.segmentize(lines_m, 1), return_index=True)
    lengths_m = np.hypot(*np.diff(points_m, axis=0).T) * (np.diff(of_line) == 0)
    east_m, north_m = ((points_m[1:] + points_m[:-1]) / 2).T
    west, south, east, north = grid.outline_m.bounds
    return np.histogram2d(north_m, east_m, grid.shape, [(south, north), (west, east)], weights=lengths_m)[0][::-1]
