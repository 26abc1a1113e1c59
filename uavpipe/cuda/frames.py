"""A frame as tensors. All that is made from it on the way to the models is made on the device."""

from dataclasses import dataclass

import av
import numpy as np
import torch
from torch.nn import functional

from uavpipe.geometry.raster import Raster
from uavpipe.sources.video.colour import Profile
from uavpipe.sources.video.frame import Frame
from uavpipe.sources.video.yuv import Nv12Maker, is_full_range, yuv_to_rgb

_CODE_STEPS = {
    **dict.fromkeys(("nv12", "yuv420p", "yuvj420p"), 1),
    **dict.fromkeys(("p010le", "p016le"), 256),
    "yuv420p10le": 4,
}
"""The layouts that are taken as they are, and the size in each of one step of an 8-bit code."""


def can_hold(picture: av.VideoFrame) -> bool:
    """Tell whether a frame's layout is one that the card's code reads."""
    return _layout(picture) in _CODE_STEPS and not (picture.width % 2 or picture.height % 2)


def _layout(picture: av.VideoFrame) -> str:
    return (picture.sw_format or picture.format).name


class CudaFrame(Frame):
    """A frame that is converted on the card.

    NVDEC's planes are used where they lie. Those of a software decoder go up as YUV, half the size of RGB, and only
    if a model looks at the frame.
    """

    device = "cuda"

    @property
    def can_halve(self) -> bool:
        """Say no, since the card converts a whole frame as fast."""
        return False

    @property
    def is_on_card(self) -> bool:
        """Tell whether NVDEC decoded it. FFmpeg falls back to software without a word."""
        return self.picture.format.name == "cuda"

    def raster(self, halved: bool) -> Raster:
        """Convert it to RGB on the card."""
        return CudaRaster(self._rgb().permute(1, 2, 0)) if can_hold(self.picture) else super().raster(False)

    def luma(self) -> np.ndarray:
        """Give the brightness in main memory."""
        return _download(self._luma())[..., 0] if self.is_on_card else super().luma()

    def luma_samples(self, shrink: int, row_step: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Give the shrunk luma, some of its rows at full size, and the rows below those."""
        if not self.is_on_card:
            return super().luma_samples(shrink, row_step)
        luma = self._luma()
        samples = functional.avg_pool2d(luma, shrink), luma[:, :-1:row_step], luma[:, 1::row_step]
        small, rows, below = (_download(each)[..., 0] for each in samples)
        return small, rows, below

    def rgb(self, size_px: tuple[int, int] | None = None) -> np.ndarray:
        """Give ordinary colours in main memory."""
        if not (self.is_on_card and can_hold(self.picture)):
            return super().rgb(size_px)
        return _download(functional.adaptive_avg_pool2d(self._rgb().float(), (size_px or self.size_px)[::-1]))

    def _resized_planes(self, size_px: tuple[int, int], maker: Nv12Maker) -> list[np.ndarray]:
        if not self.is_on_card or is_full_range(self.picture):
            return super()._resized_planes(size_px, maker)
        width, height = size_px
        luma = functional.adaptive_avg_pool2d(self._luma(), (height, width))
        chroma = functional.adaptive_avg_pool2d(self._chroma(), (height // 2, width // 2))
        return [_download(luma)[..., 0], _download(chroma)]

    def _rgb(self) -> torch.Tensor:
        """Give (3, y, x) bytes."""
        yuv = torch.cat([self._luma(), functional.interpolate(self._chroma()[None], scale_factor=2)[0]])
        to_rgb = torch.from_numpy(yuv_to_rgb(self.picture)).to(yuv)
        rgb = _bytes(torch.tensordot(to_rgb[:, :3], yuv, 1) + to_rgb[:, 3, None, None])
        return _to_standard(rgb, self.profile) if self.profile else rgb

    def _luma(self) -> torch.Tensor:
        return self._plane(0)

    def _chroma(self) -> torch.Tensor:
        return torch.cat([self._plane(number) for number in range(1, len(self.picture.planes))])

    def _plane(self, number: int) -> torch.Tensor:
        """(channels, y, x), upright, from 0 to 255."""
        picture = self.picture
        # PyAV refuses the stream that torch would pass. FFmpeg and torch both work in CUDA's default one.
        codes = torch.from_dlpack(picture.planes[number].__dlpack__()).to(self.device)
        if codes.element_size() == 2:  # torch does little with uint16
            codes = codes.view(torch.int16).int() & 0xFFFF
        values = torch.atleast_3d(codes).permute(2, 0, 1) / _CODE_STEPS[_layout(picture)]
        return torch.rot90(values, self.quarter_turns, (1, 2))


@dataclass(frozen=True)
class CudaRaster:
    """Pixels on the card."""

    rgb: torch.Tensor

    @property
    def size_px(self) -> tuple[int, int]:
        """Give its width and height."""
        return self.rgb.shape[1], self.rgb.shape[0]

    def shrunk(self, box_px: tuple[int, int, int, int], shrink: int) -> np.ndarray:
        """Cut out a box, shrink it, and bring it to main memory."""
        left, top, right, bottom = box_px
        return _download(functional.avg_pool2d(self.rgb[top:bottom, left:right].permute(2, 0, 1).float(), shrink))


def _to_standard(rgb: torch.Tensor, profile: Profile) -> torch.Tensor:
    light = torch.from_numpy(profile.light).to(rgb.device, torch.float32)[rgb.int()]
    light = torch.tensordot(torch.from_numpy(profile.to_bt709).to(light), light, 1)
    return _bytes(255 * light.clamp(0, 1) ** (1 / profile.gamma))


def _bytes(values: torch.Tensor) -> torch.Tensor:
    return values.round().clamp(0, 255).byte()


def _download(values: torch.Tensor) -> np.ndarray:
    return _bytes(values).permute(1, 2, 0).contiguous().cpu().numpy()
