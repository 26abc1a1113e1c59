"""A picture to draw on, in RGB or in the YUV that an encoder takes."""

from collections.abc import Sequence
from dataclasses import dataclass

import av
import cv2
import numpy as np

from uavpipe.sources.video.yuv import planes, rgb_to_yuv

Colour = tuple[int, ...]
_SUBPIXEL_BITS = 4


@dataclass(frozen=True)
class _Layer:
    pixels: np.ndarray
    scale: float
    from_rgb: np.ndarray
    """(channels, 4), with the values of black last."""

    def ink(self, rgb: Colour) -> list[float]:
        return (self.from_rgb @ (*rgb, 1)).tolist()

    def thickness(self, full_px: float) -> int:
        return max(1, round(full_px * self.scale))


class Canvas:
    """It draws on the pixels that it is given."""

    def __init__(self, picture: np.ndarray | av.VideoFrame) -> None:
        """Draw on an RGB array, or on an NV12 frame."""
        if isinstance(picture, np.ndarray):
            self._layers = [_Layer(picture, 1, np.eye(3, 4))]
        else:
            (luma, chroma), matrix = planes(picture), rgb_to_yuv(picture)
            self._layers = [_Layer(luma, 1, matrix[:1]), _Layer(chroma, 0.5, matrix[1:])]
        self.pixels = self._layers[0].pixels
        """The luma, of a frame."""
        self.size_px = (self.pixels.shape[1], self.pixels.shape[0])

    def lines(self, lines_px: Sequence[np.ndarray], rgb: Colour, width_px: float) -> None:
        """Draw open lines."""
        for layer in self._layers:
            points = [
                np.rint(((line_px + 0.5) * layer.scale - 0.5) * 2**_SUBPIXEL_BITS).clip(-1e8, 1e8).astype(np.int32)
                for line_px in lines_px
            ]
            cv2.polylines(
                layer.pixels, points, False, layer.ink(rgb), layer.thickness(width_px), cv2.LINE_AA, _SUBPIXEL_BITS
            )

    def label(self, mask: np.ndarray, corner_px: Sequence[float], rgb: Colour) -> None:
        """Stamp text on a dark plate, with its upper left corner as near to `corner_px` as the picture allows."""
        margin_px = max(len(mask) // 8, 1)
        mask = np.pad(mask, margin_px)[: self.size_px[1], : self.size_px[0]]
        corner_px = np.clip(corner_px, 0, np.subtract(self.size_px, mask.shape[::-1])).tolist()
        for layer in self._layers:
            step = round(1 / layer.scale)
            (left, top), own = (int(each) // step for each in corner_px), mask[::step, ::step]
            plate = layer.pixels[top : top + own.shape[0], left : left + own.shape[1]]
            plate = plate.reshape(*plate.shape[:2], -1)
            opacity = own[: plate.shape[0], : plate.shape[1], None] * np.float32(1 / 255)
            dark = plate * np.float32(0.3) + (0.7 * layer.from_rgb[:, 3]).astype(np.float32)
            plate[:] = dark + opacity * (np.array(layer.ink(rgb), np.float32) - dark)
