"""Pixels that tiles and stored frames are cut from, in main memory or on a card."""

from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import numpy as np


class Raster(Protocol):
    """A picture's pixels, wherever the device keeps them."""

    @property
    def size_px(self) -> tuple[int, int]:
        """Give its width and height."""

    @property
    def rgb(self) -> Any:
        """Give (y, x, 3) bytes, as an array or a tensor."""

    def shrunk(self, box_px: tuple[int, int, int, int], shrink: int) -> np.ndarray:
        """Cut out a box of left, top, right and bottom, and average each `shrink` pixels a side into one."""


@dataclass(frozen=True)
class HostRaster:
    """Pixels in main memory."""

    rgb: np.ndarray

    @property
    def size_px(self) -> tuple[int, int]:
        """Give its width and height."""
        return self.rgb.shape[1], self.rgb.shape[0]

    def shrunk(self, box_px: tuple[int, int, int, int], shrink: int) -> np.ndarray:
        """Cut out a box, and shrink it."""
        left, top, right, bottom = box_px
        size_px = (right - left) // shrink, (bottom - top) // shrink
        return cv2.resize(self.rgb[top:bottom, left:right], size_px, interpolation=cv2.INTER_AREA)
