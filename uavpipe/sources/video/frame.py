"""A decoded frame, converted only as far as its user needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import av
import cv2
import numpy as np

from uavpipe.geometry.raster import HostRaster, Raster
from uavpipe.sources.video.colour import Profile
from uavpipe.sources.video.yuv import BT709, SAME_AS_BT601, Nv12Maker, nv12_from_planes, planes, yuv_to_rgb

_EIGHT_BIT_PLANAR = {"yuv420p", "yuvj420p", "yuv422p", "yuvj422p", "yuv444p", "yuvj444p", "nv12", "gray"}


@dataclass(frozen=True)
class GopSkip:
    """The frames after an I-frame, up to the next, that were not decoded."""

    offsets_s: Sequence[float]
    """Of each, from the I-frame."""
    measured: Any
    """What the skip policy measured on the two I-frames, which need not be measured again."""


@dataclass(frozen=True)
class Frame:
    """A frame that is converted on the CPU. Sizes and pictures are upright, as a player shows them."""

    index: int
    time_s: float
    """From the first frame."""
    picture: av.VideoFrame
    profile: Profile | None = None
    """For HLG and log footage."""
    gop_skip: GopSkip | None = None
    source: str = ""
    """The name of its file or feed."""

    @property
    def size_px(self) -> tuple[int, int]:
        """Give its width and height."""
        return self._turned((self.picture.width, self.picture.height))

    @property
    def quarter_turns(self) -> int:
        """Give the anticlockwise turns that make the stored picture upright."""
        return round(self.picture.rotation / 90) % 4

    @property
    def stands_for(self) -> int:
        """Count itself and the skipped frames after it."""
        return 1 + (len(self.gop_skip.offsets_s) if self.gop_skip else 0)

    @property
    def can_halve(self) -> bool:
        """Tell whether `raster` has a quick way to half the size."""
        is_even = not (self.picture.width % 2 or self.picture.height % 2)
        return is_even and not self.profile and self.picture.format.name in ("yuv420p", "yuvj420p")

    def luma(self) -> np.ndarray:
        """Give the brightness in 8 bits, without a copy where the decoder's layout allows."""
        picture = self.picture
        if picture.format.name not in _EIGHT_BIT_PLANAR:
            picture = picture.reformat(format="gray", threads=1)
        return np.rot90(planes(picture)[0], self.quarter_turns)

    def luma_samples(self, shrink: int, row_step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the luma shrunk by up to `shrink`, some of its rows at full size, and the rows below those."""
        luma = self.luma()
        return luma, luma[:-1:row_step], luma[1::row_step]

    def rgb(self, size_px: tuple[int, int] | None = None) -> np.ndarray:
        """Convert it to ordinary colours, at its own size or another."""
        width, height = self._turned(size_px or self.size_px)
        pixels = self.picture.to_ndarray(
            width=width, height=height, format="rgb24", src_color_range=self.picture.color_range, threads=1
        )
        upright = np.ascontiguousarray(np.rot90(pixels, self.quarter_turns))
        return self.profile.to_standard(upright) if self.profile else upright

    def raster(self, halved: bool) -> Raster:
        """Convert it for a model. Chroma has half the size already, so `halved` takes a quarter of the work."""
        if not halved:
            return HostRaster(self.rgb())
        y, u, v = planes(self.picture)
        yuv = cv2.merge([cv2.resize(y, u.shape[::-1], interpolation=cv2.INTER_AREA), u, v])
        rgb = cv2.transform(yuv, yuv_to_rgb(self.picture))
        return HostRaster(np.ascontiguousarray(np.rot90(rgb, self.quarter_turns)))

    def nv12(self, size_px: tuple[int, int], maker: Nv12Maker) -> av.VideoFrame:
        """Make a copy for an encoder. Ordinary footage doesn't go through RGB."""
        if self.profile or self.picture.colorspace not in (BT709, *SAME_AS_BT601):
            return maker.from_rgb(self.rgb(size_px))
        luma, chroma = self._resized_planes(size_px, maker)
        return nv12_from_planes(luma, chroma, self.picture.colorspace)

    def _resized_planes(self, size_px: tuple[int, int], maker: Nv12Maker) -> list[np.ndarray]:
        stored = maker.resized_planes(self.picture, self._turned(size_px))
        return [np.rot90(plane, self.quarter_turns) for plane in stored]

    def _turned(self, size_px: tuple[int, int]) -> tuple[int, int]:
        return size_px[::-1] if self.quarter_turns % 2 else size_px
