"""What every source gives the later stages: an image that is read and converted only if it is looked at."""

from collections.abc import Callable
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Protocol

import cv2
import numpy as np
import shapely

from uavpipe.geometry.raster import HostRaster, Raster
from uavpipe.quality.preview import Preview, preview_size_px
from uavpipe.sources.pictures import read_rgb

_HALVE_BELOW_ZOOM = 0.25
"""A model this coarse loses nothing on a frame of half the size."""
SHARPNESS_ROW_STEP = 16
"""One row in this many ranks frames as well as all of them do."""


class Pixels(Protocol):
    """A video frame or a photo."""

    @property
    def size_px(self) -> tuple[int, int]:
        """Give its upright width and height."""

    @property
    def can_halve(self) -> bool:
        """Tell whether `raster` has a quick way to half the size."""

    def rgb(self, size_px: tuple[int, int] | None = None) -> np.ndarray:
        """Give its pixels in main memory, at its own size or another."""

    def luma_samples(self, shrink: int, row_step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the luma shrunk by up to `shrink`, some of its rows at full size, and the rows below those."""

    def raster(self, halved: bool) -> Raster:
        """Give its pixels for a model."""


class SourceImage:
    """A frame or a photo. All models share its conversions."""

    def __init__(
        self,
        pixels: Pixels,
        number: int,
        time_s: float | None,
        source: str,
        sharpness: float | None = None,
        no_data: shapely.Geometry | None = None,
    ) -> None:
        """Wrap the pixels.

        `number` counts the frames or photos, and `source` names the file or feed. A photo has no `time_s`.
        `no_data` is given only for a window of an orthomosaic: the part of its view that the map leaves empty.
        """
        self.pixels, self.number, self.time_s, self.source = pixels, number, time_s, source
        self.size_px, self.no_data = pixels.size_px, no_data
        self._raster, self._sharpness = cache(pixels.raster), sharpness

    @property
    def aspect(self) -> float:
        """Give its height over its width."""
        return self.size_px[1] / self.size_px[0]

    @property
    def sharpness(self) -> float:
        """Give a figure that ranks pictures of the same ground."""
        if self._sharpness is None:
            _, rows, below = self.pixels.luma_samples(SHARPNESS_ROW_STEP, SHARPNESS_ROW_STEP)
            self._sharpness = sharpness_of(rows, below)
        return self._sharpness

    @cached_property
    def preview(self) -> Preview:
        """Give the small copy on which its worth is judged."""
        return Preview(self.pixels.rgb(preview_size_px(self.size_px)))

    def raster(self, zoom: float) -> Raster:
        """Give pixels that are fine enough to be resampled by `zoom`."""
        return self._raster(self.pixels.can_halve and zoom < _HALVE_BELOW_ZOOM)


def sharpness_of(rows: np.ndarray, below: np.ndarray) -> float:
    """Measure pixel-to-pixel contrast over brightness, on some rows of luma and the rows below them."""
    rows, below = np.ascontiguousarray(rows), np.ascontiguousarray(below)
    across = cv2.norm(rows[:, 1:], rows[:, :-1], cv2.NORM_L1)
    down = cv2.norm(rows, below, cv2.NORM_L1)
    return float(np.sqrt(across * down) / (cv2.norm(rows, cv2.NORM_L1) + 1))


class PhotoPixels:
    """The pixels of a photo or of a map's window, which are read on first use."""

    can_halve = False

    def __init__(self, read: Callable[[], np.ndarray], size_px: tuple[int, int]) -> None:
        self.size_px, self._read = size_px, cache(read)

    def rgb(self, size_px: tuple[int, int] | None = None) -> np.ndarray:
        """Give the pixels, at their own size or another."""
        return cv2.resize(self._read(), size_px, interpolation=cv2.INTER_AREA) if size_px else self._read()

    def luma_samples(self, shrink: int, row_step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the green channel in place of luma, some of its rows, and the rows below those."""
        green = self._read()[..., 1]
        return green, green[:-1:row_step], green[1::row_step]

    def raster(self, halved: bool) -> Raster:
        """Give the pixels for a model."""
        return HostRaster(self._read())


class PhotoFilePixels(PhotoPixels):
    """A photo's pixels. A small copy of a JPEG is decoded in a fraction of the time."""

    def __init__(self, path: Path, size_px: tuple[int, int]) -> None:
        super().__init__(partial(read_rgb, path), size_px)
        self._path = path

    def rgb(self, size_px: tuple[int, int] | None = None) -> np.ndarray:
        """Give the pixels, at their own size or another."""
        if size_px is None:
            return super().rgb()
        return cv2.resize(read_rgb(self._path, max(size_px)), size_px, interpolation=cv2.INTER_AREA)
