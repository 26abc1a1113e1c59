"""Continues the rows of a crop across ground where it has died, so that those rows count as gaps."""

import numpy as np
import shapely

from uavpipe.analyses.crop.gaps import MIN_GAP_M
from uavpipe.geometry.polygons import polygons_of
from uavpipe.store.layers import CropRows

_NEIGHBOURHOOD_M = 6
"""The living rows within this distance of a dead patch give the direction, spacing and offset of its rows."""
_MIN_NEIGHBOUR_ROW_M = 10
"""With less living row in that neighbourhood, the patch's rows are unknown."""
_SAMPLE_STEP_M = 1


def add_dead_rows(rows: CropRows, dead_m: shapely.Geometry) -> CropRows:
    """Return `rows` with straight, parallel rows across each patch of `dead_m`. Each is one whole gap."""
    row_index, lines_m, spacings_m = shapely.STRtree(rows.rows_m), [], []
    for patch_m in polygons_of(dead_m):
        neighbourhood_m = patch_m.buffer(_NEIGHBOURHOOD_M, 2)
        indices = row_index.query(neighbourhood_m, "intersects")
        neighbours_m = shapely.intersection(rows.rows_m[indices], neighbourhood_m)
        if shapely.length(neighbours_m).sum() >= _MIN_NEIGHBOUR_ROW_M:
            spacing_m = float(np.average(rows.spacings_m[indices], weights=shapely.length(neighbours_m)))
            patch_lines_m = _extrapolate_rows(neighbours_m, spacing_m, patch_m)
            lines_m += list(patch_lines_m)
            spacings_m += [spacing_m] * len(patch_lines_m)
    added_m = np.array(lines_m, object)
    return CropRows(
        np.append(rows.rows_m, added_m), np.append(rows.spacings_m, spacings_m), np.append(rows.gaps_m, added_m)
    )


def _extrapolate_rows(neighbours_m: np.ndarray, spacing_m: float, patch_m: shapely.Polygon) -> np.ndarray:
    """Return the lines within `patch_m` that are `spacing_m` apart and best aligned with the rows `neighbours_m`."""
    xy_m, line_indices = shapely.get_coordinates(
        shapely.get_parts(shapely.segmentize(neighbours_m, _SAMPLE_STEP_M)), return_index=True
    )
    centre_m = complex(*patch_m.centroid.coords[0])
    points_m = xy_m @ (1, 1j) - centre_m
    steps_m = np.diff(points_m)[np.diff(line_indices) == 0]
    direction = np.exp(0.5j * np.angle(np.square(steps_m).sum()))  # squaring ignores which way a line was drawn
    phases = np.exp(2j * np.pi * (points_m / direction).imag / spacing_m)
    offset_m = np.angle(phases.sum()) * spacing_m / (2 * np.pi)
    reach_m = np.abs(shapely.get_coordinates(patch_m) @ (1, 1j) - centre_m).max()
    line_count = int(reach_m / spacing_m) + 1
    across_m = offset_m + spacing_m * np.arange(-line_count, line_count + 1)
    ends_m = centre_m + direction * (np.array([-reach_m, reach_m]) + 1j * across_m[:, None])
    lines_m = shapely.get_parts(shapely.intersection(shapely.linestrings(ends_m.real, ends_m.imag), patch_m))
    return lines_m[shapely.length(lines_m) > MIN_GAP_M]
