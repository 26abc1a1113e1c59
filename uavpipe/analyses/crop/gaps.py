"""Measures the gaps along rows, by Stolf's method: only those longer than half a metre count."""

from collections.abc import Iterator

import numpy as np
import shapely
from scipy import ndimage

from uavpipe.geometry.grid import Grid
from uavpipe.geometry.homography import project
from uavpipe.store.layers import CropRows

MIN_GAP_M = 0.5
_BAND_SHARES = np.linspace(-0.14, 0.14, 5)
"""Of the spacing, to each side of the line. Plants further out are weeds, or the next row's leaves."""
_MIN_PLANT_SHARE, _SHARE_OF_USUAL = 0.08, 0.42
"""Of that band, and of what the row usually has. Less is the tip of a leaf that hangs over a gap."""
_BETWEEN_SHARES, _WEED_STEPS, _MAX_WEED_SHARE = np.array([0.4, 0.5, 0.6]), 9, 0.75
"""Weeds that grow between the rows grow in their gaps too, and are taken off. More of them hide a gap."""
_TRACK_SPACINGS, _MAX_TRACK_SHARE, _MIN_TRACK_M = np.linspace(-5, 5, 81), 0.01, 2
"""A long gap that all the rows to both sides have too is a track, and no part of the row."""


def measure_gaps(lines_m: np.ndarray, spacings_m: np.ndarray, grid: Grid, plant_map: np.ndarray) -> CropRows:
    """Cut each line down to where its row is, and find the gaps in it."""
    rows_m, row_spacings_m, gaps_m = [], [], []
    for line_m, spacing_m in zip(lines_m, spacings_m, strict=True):
        for row_m, own_gaps_m in _rows_on(line_m, spacing_m, grid, plant_map):
            rows_m.append(row_m)
            row_spacings_m.append(spacing_m)
            gaps_m += own_gaps_m
    return CropRows(np.array(rows_m, object), np.array(row_spacings_m), np.array(gaps_m, object))


def _rows_on(
    line_m: shapely.LineString, spacing_m: float, grid: Grid, plant_map: np.ndarray
) -> Iterator[tuple[shapely.LineString, list[shapely.LineString]]]:
    """Yield the pieces of a line that tracks and unseen ground leave, each with its gaps."""
    corners_m, step_m = shapely.get_coordinates(line_m), grid.cell_m
    at_corners_m = np.append(0, np.cumsum(np.hypot(*np.diff(corners_m, axis=0).T)))
    along_m = np.arange(0, at_corners_m[-1], step_m)
    points_m = np.column_stack([np.interp(along_m, at_corners_m, axis) for axis in corners_m.T])
    across_m = np.gradient(points_m, axis=0)[:, ::-1] * (1, -1) * spacing_m / step_m

    def plants_beside(rows: slice | int, shares: np.ndarray) -> np.ndarray:
        places_px = project(grid.to_px, points_m[rows, None] + shares[:, None] * across_m[rows, None])
        x, y = np.moveaxis(np.rint(places_px).astype(int).clip(0, np.array(grid.shape[::-1]) - 1), -1, 0)
        return np.where(plant_map[y, x], (plant_map[y, x] - 1.0) / 254, np.nan)

    def piece(start: int, end: int) -> shapely.LineString:
        inner = (along_m[start] < at_corners_m) & (at_corners_m < along_m[end])
        return shapely.LineString([points_m[start], *corners_m[inner], points_m[end]])

    shares = plants_beside(slice(None), _BAND_SHARES).mean(1)
    is_row = np.isfinite(shares)
    if not (shares > _MIN_PLANT_SHARE).any():
        return
    usual = np.median(shares[shares > _MIN_PLANT_SHARE])
    least = max(_MIN_PLANT_SHARE, _SHARE_OF_USUAL * usual)
    between = [np.nan_to_num(plants_beside(slice(None), side * _BETWEEN_SHARES)).mean(1) for side in (-1, 1)]
    weeds = ndimage.uniform_filter1d(between, _WEED_STEPS).min(0)
    is_plant = ndimage.uniform_filter1d(np.nan_to_num(shares), 3) > weeds + least * np.maximum(1 - weeds / usual, 0)
    is_plant |= weeds > _MAX_WEED_SHARE * usual

    def has_neighbours(start: int, end: int) -> bool:
        """Tell whether the rows to both sides go on beside an empty end, which is then a gap and not a headland."""
        sides = [plants_beside(slice(start, end), side + _BAND_SHARES) for side in (-1, 1)]
        return end > start and all(np.nan_to_num(each, nan=least).mean() >= least for each in sides)

    for start, end in _runs(is_row & ~is_plant, _MIN_TRACK_M / step_m):
        if np.nanmean(plants_beside((start + end) // 2, _TRACK_SPACINGS)) < _MAX_TRACK_SHARE:
            is_row[start:end] = False
    for start, end in _runs(is_row, 2):
        plants = start + np.flatnonzero(is_plant[start:end])
        if len(plants) and (plants[-1] - plants[0]) * step_m > spacing_m:
            first = start if has_neighbours(start, plants[0]) else plants[0]
            last = end - 1 if has_neighbours(plants[-1] + 1, end) else plants[-1]
            gaps = _runs(~is_plant[first:last], MIN_GAP_M / step_m) + first
            yield piece(first, last), [piece(*gap) for gap in gaps]


def _runs(is_on: np.ndarray, min_length: float) -> np.ndarray:
    """Give the (n, 2) starts and ends of the runs that are longer than so many steps."""
    runs = np.flatnonzero(np.diff(is_on, prepend=False, append=False)).reshape(-1, 2)
    return runs[runs[:, 1] - runs[:, 0] > min_length]
