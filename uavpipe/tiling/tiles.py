"""Tiles, and how to cover a region with them. All is in pixels at the model's scale."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

_OVERLAP_SHARE = 1 / 8
"""Where no setting applies: for small tiles, and in training and scoring."""
_FULL_OVERLAP_TILE_PX = 256
"""A smaller tile gets less overlap in proportion, or much of it would be looked at twice."""
_MIN_SIDE_PX = 128
"""A smaller tile gives a model too little to go by."""


@dataclass(frozen=True)
class Tile:
    corner_px: tuple[float, float]
    """The position of its top-left pixel."""
    shown: shapely.Polygon
    """The part of it that the frame shows at a usable scale."""
    halvings: int = 0
    """Of the model's tile size."""


def square_tile(x: float, y: float, tile_px: int, region_px: shapely.Polygon, halvings: int = 0) -> Tile:
    """Make the tile whose corner is at (x, y), with its side halved so many times."""
    side_px = tile_px >> halvings
    return Tile((x + 0.5, y + 0.5), shapely.box(x, y, x + side_px, y + side_px) & region_px, halvings)


def max_halvings(tile_px: int) -> int:
    """Give how often a tile's side may be halved."""
    return min(max(int(np.log2(tile_px / _MIN_SIDE_PX)), 0), 2)


def full_tiles(tiles: Iterable[Tile]) -> float:
    """Count how many tiles of the full size they amount to."""
    return sum(4.0**-tile.halvings for tile in tiles)


def covering_tiles(region_px: shapely.Polygon, tile_px: int, halvings: int = 0) -> list[Tile]:
    """Cover a region with the fewest tiles that overlap by an eighth."""
    return _grid(region_px, region_px.bounds, tile_px, halvings, _OVERLAP_SHARE * (tile_px >> halvings))


def staggered_tiles(region_px: shapely.Polygon, tile_px: int, overlap_px: int, stagger: float) -> list[Tile]:
    """Cover a region with the fewest full tiles, the first of which start `stagger` of a tile before it."""
    left, top, right, bottom = region_px.bounds
    shift_px = round(stagger * tile_px)
    bounds_px = (left - shift_px, top - shift_px, right, bottom)
    return _grid(region_px, bounds_px, tile_px, 0, overlap_px * min(tile_px / _FULL_OVERLAP_TILE_PX, 1))


def _grid(
    region_px: shapely.Polygon, bounds_px: Sequence[float], tile_px: int, halvings: int, overlap_px: float
) -> list[Tile]:
    left, top, right, bottom = bounds_px
    tiles = [
        square_tile(x, y, tile_px, region_px, halvings)
        for y in top + _corners_px(bottom - top, tile_px >> halvings, overlap_px)
        for x in left + _corners_px(right - left, tile_px >> halvings, overlap_px)
    ]
    return [tile for tile in tiles if tile.shown.area > 0]


def _corners_px(side_px: float, tile_px: int, overlap_px: float) -> np.ndarray:
    """Spread the fewest tiles that cover a side evenly. One that is larger than the side is centred on it."""
    spare_px = side_px - tile_px
    if spare_px <= 0:
        return np.rint([spare_px / 2])
    return np.rint(np.linspace(0, spare_px, int(np.ceil(spare_px / (tile_px - overlap_px))) + 1))
