"""Records, cell by cell, why a crop analysis could not measure some ground."""

import cv2
import numpy as np
import shapely

from uavpipe.analyses.crop.morphology import morphed
from uavpipe.analyses.crop.pixels import CropCells
from uavpipe.geometry.homography import warp
from uavpipe.geometry.masks import whole_mask_to_polygon
from uavpipe.store.coverage import Reason

EDGE_MARGIN_CELLS = 2
"""The imagery's outline lies within this many cells of the painted cells."""


class ReasonMap:
    """At most one reason for each painted cell. The first reason that a cell is given stands."""

    def __init__(self, cells: CropCells) -> None:
        """Start with the cells that no analysis can measure: poor imagery, water and deep shade."""
        self._cells = cells
        self._is_unmarked = cells.is_painted.copy()
        self._masks: dict[Reason, np.ndarray] = {}
        self.mark(Reason.POOR_IMAGE, cells.is_poor)
        self.mark(Reason.NO_CROP, cells.seen <= 0.5)

    def mark(self, reason: Reason, mask: np.ndarray, window: tuple[slice, slice] = np.s_[:, :]) -> None:
        """Give `reason` to the unmarked cells of `mask`, which covers `window` of the grid."""
        if (newly_marked := mask & self._is_unmarked[window]).any():
            if reason not in self._masks:
                self._masks[reason] = np.zeros_like(self._is_unmarked)
            self._masks[reason][window] |= newly_marked
            self._is_unmarked[window] &= ~newly_marked

    def trace_regions(self) -> list[tuple[Reason, shapely.Geometry]]:
        """Return each reason's region in ground metres. The regions overlap slightly, and overhang the imagery's edge.

        Both keep slivers of seemingly measured ground from remaining between them.
        """
        regions_m = []
        for reason, mask in self._masks.items():
            grown = morphed(mask, cv2.MORPH_DILATE, 4 * EDGE_MARGIN_CELLS + 2) & ~self._is_unmarked
            is_inner = self._cells.is_painted & ~morphed(mask, cv2.MORPH_DILATE, 4)
            regions_m.append((reason, warp(self._cells.grid.to_ground, whole_mask_to_polygon(grown & ~is_inner))))
        return regions_m
