"""Small grey copies of frames with an even contrast, on which the camera's motion is measured."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from uavpipe.geometry.camera import px_to_view
from uavpipe.sources.image import SHARPNESS_ROW_STEP, Pixels, sharpness_of

THUMBNAIL_PX = 480
"""Its long side. A tenth of such a pixel is about one pixel of 4K, which is as fine as a model sees."""
CONTRAST = 32
"""Thumbnails have this mean deviation from grey everywhere, whatever the exposure."""
_FEATURES = 600
"""Enough to leave dozens of true matches between views that overlap by half."""


@dataclass(frozen=True)
class Thumbnail:
    """Grey pixels, and the height over the width of the frame that they came from."""

    pixels: np.ndarray
    aspect: float

    @property
    def to_view(self) -> np.ndarray:
        """Give the homography from its pixels to the view."""
        return px_to_view((self.pixels.shape[1], self.pixels.shape[0]), self.aspect)

    @cached_property
    def features(self) -> tuple[Sequence[cv2.KeyPoint], np.ndarray]:
        """Find its ORB keypoints and their descriptors."""
        return cv2.ORB.create(_FEATURES, nlevels=3, edgeThreshold=16).detectAndCompute(self.pixels, None)


def measure_frame(frame: Pixels) -> tuple[Thumbnail, float]:
    """Make a frame's thumbnail, and measure its sharpness."""
    luma, rows, below = frame.luma_samples(2 ** _halvings(frame.size_px), SHARPNESS_ROW_STEP)
    return make_thumbnail(luma), sharpness_of(rows, below)


def make_thumbnail(luma: np.ndarray) -> Thumbnail:
    """Shrink a grey picture, and even out its contrast."""
    height, width = luma.shape
    small = luma
    for _ in range(_halvings(luma.shape)):
        small = cv2.resize(small, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)  # OpenCV's fast path
    shrink = min(1.0, THUMBNAIL_PX / max(small.shape))
    size_px = (round(small.shape[1] * shrink), round(small.shape[0] * shrink))
    grey = cv2.GaussianBlur(cv2.resize(small, size_px, interpolation=cv2.INTER_AREA).astype(np.float32), (3, 3), 0)
    detail = grey - cv2.blur(grey, (25, 25))
    contrast = np.maximum(cv2.blur(np.abs(detail), (25, 25)), 1.0)  # the floor keeps sky from becoming texture
    return Thumbnail(np.clip(128.5 + CONTRAST * detail / contrast, 0, 255).astype(np.uint8), height / width)


def _halvings(size_px: Sequence[int]) -> int:
    can_halve = max(size_px) >= 2 * THUMBNAIL_PX and not (size_px[0] % 2 or size_px[1] % 2)
    return 1 + _halvings([side // 2 for side in size_px]) if can_halve else 0
