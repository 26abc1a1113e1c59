"""Lays tiles out on atlases of the model's input size. Small ones share an atlas, and with it the cost."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from uavpipe.geometry.homography import translation, warp
from uavpipe.tiling.tiles import Tile


@dataclass(frozen=True)
class Cell:
    """A tile's square on its atlas."""

    tile: int
    """Its index."""
    corner_px: tuple[int, int]
    side_px: int
    px_to_cell: np.ndarray
    """From the picture."""
    shown: shapely.Polygon
    """In the cell's pixels."""


@dataclass(frozen=True)
class Atlas:
    """One input of the model."""

    side_px: int
    cells: list[Cell]


def lay_out(tiles: Sequence[Tile], px_to_grid: np.ndarray, atlas_px: int) -> Iterator[Atlas]:
    """Pack tiles onto the fewest atlases.

    The largest go first, and each takes the first quarter of the smallest free square, or of that quarter.
    """
    cells, free = list[Cell](), list[tuple[int, int, int]]()
    for index, tile in sorted(enumerate(tiles), key=lambda pair: pair[1].halvings):
        if not free:
            if cells:
                yield Atlas(atlas_px, cells)
            cells, free = [], [(0, 0, atlas_px)]
        x, y, side_px = free.pop()
        while side_px > atlas_px >> tile.halvings:
            side_px //= 2
            free += [(x + side_px, y + side_px, side_px), (x, y + side_px, side_px), (x + side_px, y, side_px)]
        to_cell = translation(-tile.corner_px[0], -tile.corner_px[1])
        cells.append(Cell(index, (x, y), side_px, to_cell @ px_to_grid, warp(to_cell, tile.shown)))
    if cells:
        yield Atlas(atlas_px, cells)
