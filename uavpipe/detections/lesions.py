"""The lesions of one leaf, read from a model's maps of blade and lesions."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from uavpipe.geometry.homography import translation, warp
from uavpipe.geometry.masks import whole_mask_to_polygon
from uavpipe.models.lesion_maps import MAP_CELL_PX

MIN_BLADE_PROBABILITY = 0.5
_MIN_LESION_PROBABILITY = 0.35
"""Of a cell. A pustule is smaller than a cell, so it never fills one."""
MIN_BLADE_AREA_PX = 100
"""A share of less would be noise."""


@dataclass(frozen=True)
class Lesions:
    """The damaged parts of one leaf in one image."""

    percent: float
    """Of the part of the blade that the image shows."""
    packed_mask: np.ndarray
    """Eight pixels a byte, since a long video has many."""
    mask_to_view: np.ndarray

    def outline(self) -> shapely.Geometry:
        """Outline them in the image's view."""
        return warp(self.mask_to_view, whole_mask_to_polygon(np.unpackbits(self.packed_mask, axis=1)))


@dataclass(frozen=True)
class LeafMaps:
    """A model's maps of one image, tile by tile."""

    corners_px: Sequence[tuple[float, float]]
    """Of each tile, on the model's grid."""
    tiles: Sequence[np.ndarray]
    """(blade and lesion, y, x): the share of each cell that they cover."""

    def blade_sureness(self, outline_px: shapely.Geometry) -> float:
        """Give how sure the map is, from 0 to 1, of what it takes for a blade in the box of an outline on the grid."""
        blade, _ = self.crop(outline_px)
        return float((blade**2).sum() / (blade.sum() + 1))

    def crop(self, outline_px: shapely.Geometry) -> np.ndarray:
        """Return the (blade and lesion, y, x) maps in the box of `outline_px`, for each pixel of the grid."""
        return self._cut(*_box_px(outline_px))

    def lesions_in(self, outline: shapely.Geometry, view_to_grid: np.ndarray) -> Lesions | None:
        """Find the lesions of the largest blade in the box of an outline in the view. None if it has no blade."""
        low_px, high_px = _box_px(warp(view_to_grid, outline))
        blade, lesion = self._cut(low_px, high_px)
        _, parts = cv2.connectedComponents((blade > MIN_BLADE_PROBABILITY).astype(np.uint8))
        areas_px = np.bincount(parts.ravel(), minlength=2)[1:]
        if areas_px.max() < MIN_BLADE_AREA_PX:
            return None
        mask = (parts == areas_px.argmax() + 1) & (lesion > _MIN_LESION_PROBABILITY)
        percent = round(100 * float(mask.sum() / areas_px.max()), 1)
        return Lesions(percent, np.packbits(mask, axis=1), np.linalg.inv(view_to_grid) @ translation(*low_px))

    def _cut(self, low_px: np.ndarray, high_px: np.ndarray) -> np.ndarray:
        """Give both maps within a box of the grid, pixel by pixel. Where tiles overlap, they are averaged."""
        size_px = (high_px - low_px).tolist()
        sums = np.zeros((size_px[1], size_px[0], 3), np.float32)
        for corner_px, maps in zip(self.corners_px, self.tiles, strict=True):
            if (corner_px < high_px).all() and (np.add(corner_px, MAP_CELL_PX * maps.shape[1]) > low_px).all():
                shift_px = corner_px - low_px + (MAP_CELL_PX - 1) / 2
                to_box = np.column_stack([MAP_CELL_PX * np.eye(2), shift_px])
                sums += cv2.warpAffine(np.dstack([*maps, np.ones_like(maps[0])]), to_box, size_px)
        return (sums[..., :2] / np.maximum(sums[..., 2:], 1e-6)).transpose(2, 0, 1)


def measure_width_px(blade: np.ndarray) -> float:
    """Return the diameter of the largest disc inside the mask `blade`, which is 0 or 255."""
    return 2 * float(cv2.distanceTransform(np.pad(blade > 127, 1).astype(np.uint8), cv2.DIST_L2, 3).max())


def _box_px(outline_px: shapely.Geometry) -> np.ndarray:
    """Give the first pixel of an outline's box, and the one past its last."""
    return np.rint(np.reshape(shapely.bounds(outline_px), (2, 2))).astype(int) + np.array([[0], [1]])
