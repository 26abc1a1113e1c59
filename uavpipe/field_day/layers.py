"""Lays the recordings' layers and rows side by side. Where they overlap, the earlier part's stand.

Each recording's greenness is against its own crop, so the light of one battery is never held against another's.
"""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from uavpipe.field_day.merge import Part
from uavpipe.geometry.grid import Grid
from uavpipe.geometry.polygons import polygonal
from uavpipe.models.catalogue import ROWS
from uavpipe.store.layers import CropRows, Layer, read_crop_rows, read_layers

_MAX_CELLS = 30e6
_ROWS_REACH_M = 1.5
"""A recording has measured the ground this near to its rows. Elsewhere, a later one may have seen rows."""


def joined_layers(parts: Sequence[Part]) -> dict[str, Layer]:
    """Give each layer that any part has, over the ground of all."""
    own = [(part, read_layers(part.run.folder)) for part in parts]
    return {
        name: _pasted([(part, layers[name]) for part, layers in own if name in layers])
        for name in dict.fromkeys(name for _, layers in own for name in layers)
    }


def _pasted(layers: Sequence[tuple[Part, Layer]]) -> Layer:
    box_m = shapely.box(*shapely.total_bounds([part.laid(layer.grid.outline_m) for part, layer in layers]))
    cell_m = max(min(layer.grid.cell_m for _, layer in layers), np.sqrt(box_m.area / _MAX_CELLS))
    grid = Grid.around(box_m.buffer(-cell_m / 10).bounds, cell_m)
    values = np.full(grid.shape, np.nan, np.float32)
    for part, layer in layers:
        to_px = grid.to_px @ part.to_whole @ layer.grid.to_ground
        laid = cv2.warpAffine(layer.values, to_px[:2], grid.shape[::-1], flags=cv2.INTER_NEAREST, borderValue=(np.nan,))
        np.copyto(values, laid, where=np.isnan(values))
    return Layer(grid, values)


def joined_rows(parts: Sequence[Part]) -> CropRows | None:
    """Give the rows and gaps of all parts, each stretch once. None if none looked for rows."""
    measured_m, pieces = shapely.Polygon(), []
    for part in parts:
        if rows := read_crop_rows(part.run.folder, part.run.ground):
            laid_m = part.laid(rows.rows_m)
            (rows_m, of_row), (gaps_m, _) = (_outside(each, measured_m) for each in (laid_m, part.laid(rows.gaps_m)))
            pieces.append((rows_m, rows.spacings_m[of_row], gaps_m))
            near_m = shapely.union_all(shapely.buffer(shapely.simplify(laid_m, 0.2), _ROWS_REACH_M, cap_style="flat"))
            measured_m = polygonal(measured_m | (near_m & part.coverage(ROWS).on_map_m))
    return CropRows(*map(np.concatenate, zip(*pieces, strict=True))) if pieces else None


def _outside(lines_m: np.ndarray, ground_m: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    """Give the pieces of lines that are outside some ground, and the line that each is of."""
    shapely.prepare(ground_m)
    crossing, lines_m = shapely.intersects(ground_m, lines_m), lines_m.copy()
    lines_m[crossing] = shapely.difference(lines_m[crossing], ground_m)
    pieces_m, of_line = shapely.get_parts(lines_m, return_index=True)
    is_kept = shapely.length(pieces_m) > 0.01
    return pieces_m[is_kept], of_line[is_kept]
