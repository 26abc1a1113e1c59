"""Lays stored frames on the ground, a block at a time, for the mosaic and for the crop analyses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
import shapely

from uavpipe.geometry.grid import Grid
from uavpipe.geometry.homography import resizing, scale_at, translation, warp
from uavpipe.geometry.polygons import polygonal
from uavpipe.store.frames import read_bgr

_CACHED_PICTURES = 12
"""About those that one block touches. It bounds the memory."""
_READ_SHRUNK = {
    1: cv2.IMREAD_COLOR,
    2: cv2.IMREAD_REDUCED_COLOR_2,
    4: cv2.IMREAD_REDUCED_COLOR_4,
    8: cv2.IMREAD_REDUCED_COLOR_8,
}


@dataclass(frozen=True)
class Piece:
    """A stored frame on a plane in metres."""

    picture: Path
    to_plane: np.ndarray
    window_m: shapely.Geometry

    @cached_property
    def gsd_m(self) -> float:
        """Give the size of its pixels in the middle of its window."""
        return 1 / float(scale_at(np.linalg.inv(self.to_plane), shapely.get_coordinates(self.window_m.centroid)[0]))


class Paster:
    """Later pieces cover earlier ones."""

    def __init__(self, pieces: Sequence[Piece]) -> None:
        self._pieces, self._index = pieces, shapely.STRtree([piece.window_m for piece in pieces])
        self._read = lru_cache(_CACHED_PICTURES)(read_bgr)

    def paste(self, grid: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Give a grid's pixels as BGR, and a mask that is 255 where any piece shows the ground."""
        bgr, painted = np.zeros((*grid.shape, 3), np.uint8), np.zeros(grid.shape, np.uint8)
        near_m = grid.outline_m.buffer(grid.cell_m, join_style="mitre")
        for row in np.sort(self._index.query(near_m, "intersects")):
            piece = self._pieces[row]
            shrink = max(factor for factor in _READ_SHRUNK if factor <= max(1.2 * grid.cell_m / piece.gsd_m, 1))
            if (picture := self._read(piece.picture, _READ_SHRUNK[shrink])) is not None:
                window_px = warp(grid.to_px, polygonal(piece.window_m & near_m))
                _lay(picture, grid.to_px @ piece.to_plane @ resizing(shrink, shrink), window_px, bgr, painted)
        return bgr, painted


def _lay(
    picture: np.ndarray, to_px: np.ndarray, window_px: shapely.Geometry, bgr: np.ndarray, painted: np.ndarray
) -> None:
    if window_px.is_empty:
        return
    bounds_px = np.reshape(window_px.bounds, (2, 2)) + np.array([[0], [2]])
    (left, top), (right, bottom) = bounds_px.clip(0, bgr.shape[1::-1]).astype(int)
    if right > left and bottom > top:
        mask = np.zeros((bottom - top, right - left), np.uint8)
        rings = shapely.get_rings(shapely.get_parts(window_px))
        cv2.fillPoly(
            mask, [np.rint(shapely.get_coordinates(ring) - (left, top)).astype(np.int32) for ring in rings], 255
        )
        to_part = translation(-left, -top) @ to_px
        laid = cv2.warpPerspective(picture, to_part, mask.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
        cv2.copyTo(laid, mask, bgr[top:bottom, left:right])
        painted[top:bottom, left:right] |= mask
