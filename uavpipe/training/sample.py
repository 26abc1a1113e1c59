"""A picture with its objects."""

from dataclasses import dataclass, field

import cv2
import numpy as np
import shapely

from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import polygonal
from uavpipe.tiling.resampling import PADDING_RGB

_MIN_AREA_PX = 4
"""A smaller label falls between a mask's cells."""
_MIN_KEPT_SHARE = 0.1
"""Of an object that the edge cuts, or of the picture for an object larger than that."""


@dataclass(frozen=True)
class Sample:
    rgb: np.ndarray
    outlines_px: np.ndarray = field(default_factory=lambda: np.empty(0, object))
    """Polygons; pixel centres are at whole coordinates."""
    class_ids: np.ndarray = field(default_factory=lambda: np.empty(0, int))

    def warped(self, matrix: np.ndarray, size_px: tuple[int, int]) -> "Sample":
        """Map it through a 3 x 3 affine matrix that shrinks by no more than about half."""
        rgb = cv2.warpAffine(self.rgb, matrix[:2], size_px, borderValue=PADDING_RGB)
        window = shapely.box(-0.5, -0.5, size_px[0] - 0.5, size_px[1] - 0.5)
        whole = warp(matrix, self.outlines_px)
        cut = np.array([polygonal(shape) for shape in shapely.intersection(whole, window)], object)
        least_px = np.maximum(_MIN_AREA_PX, _MIN_KEPT_SHARE * np.minimum(shapely.area(whole), 0.1 * window.area))
        kept = shapely.area(cut) >= least_px
        return Sample(rgb, cut[kept], self.class_ids[kept])
