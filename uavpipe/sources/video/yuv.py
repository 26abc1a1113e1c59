"""Pictures as luma and chroma, which is how decoders give them and encoders take them."""

import av
import cv2
import numpy as np
from av.video.reformatter import ColorRange, Colorspace, Interpolation, VideoReformatter

BT709, BT601 = 1, 6
"""FFmpeg's numbers for colour matrices. It reads one that isn't stated as BT.601."""
SAME_AS_BT601 = (2, 5, BT601)
_RED_AND_BLUE = {BT709: (0.2126, 0.0722), 4: (0.3, 0.11), 7: (0.212, 0.087), 9: (0.2627, 0.0593)}


def planes(picture: av.VideoFrame) -> list[np.ndarray]:
    """Give the planes of a picture of 8 bits. They share its memory. NV12's second is (y, x, U and V)."""
    arrays = []
    for number, plane in enumerate(picture.planes):
        rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)
        is_paired = number and picture.format.name == "nv12"
        arrays.append(rows[:, : 2 * plane.width].reshape(plane.height, -1, 2) if is_paired else rows[:, : plane.width])
    return arrays


def is_full_range(picture: av.VideoFrame) -> bool:
    """Tell whether a picture's luma spans 0 to 255."""
    return picture.color_range == ColorRange.JPEG


def rgb_to_yuv(picture: av.VideoFrame) -> np.ndarray:
    """Make the (3, 4) matrix that a picture's tags name, between values of 0 to 255. The last column is added."""
    red, blue = _RED_AND_BLUE.get(picture.colorspace, (0.299, 0.114))
    y = np.array([red, 1 - red - blue, blue])
    u, v = ((0, 0, 1) - y) / (2 - 2 * blue), ((1, 0, 0) - y) / (2 - 2 * red)
    black, luma_steps, chroma_steps = (0, 255, 255) if is_full_range(picture) else (16, 219, 224)
    return np.column_stack([np.array([y * luma_steps, u * chroma_steps, v * chroma_steps]) / 255, (black, 128, 128)])


def yuv_to_rgb(picture: av.VideoFrame) -> np.ndarray:
    """Make the inverse of `rgb_to_yuv`."""
    return np.linalg.inv(np.vstack([rgb_to_yuv(picture), (0, 0, 0, 1)]))[:3]


def nv12_from_planes(luma: np.ndarray, chroma: np.ndarray, colourspace: int) -> av.VideoFrame:
    """Make a frame from its luma and chroma."""
    picture = av.VideoFrame(luma.shape[1], luma.shape[0], "nv12")
    picture.colorspace, picture.color_range = BT709 if colourspace == BT709 else BT601, ColorRange.MPEG
    for target, source in zip(planes(picture), (luma, chroma), strict=True):
        target[:] = source
    return picture


class Nv12Maker:
    """Its pictures have the limited range and are BT.709 or BT.601, as browsers need. It keeps its tables."""

    def __init__(self) -> None:
        self._reformatter = VideoReformatter()

    def from_rgb(self, rgb: np.ndarray) -> av.VideoFrame:
        """Convert RGB to BT.709 in the limited range."""
        return self._reformatter.reformat(
            av.VideoFrame.from_numpy_buffer(rgb, format="rgb24"),
            format="nv12",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
            threads=1,
        )

    def resized_planes(self, picture: av.VideoFrame, size_px: tuple[int, int]) -> list[np.ndarray]:
        """Resize a picture, and give its luma and chroma with its own matrix."""
        is_halved = (picture.width, picture.height) == (2 * size_px[0], 2 * size_px[1])
        if is_halved and picture.format.name == "yuv420p" and not is_full_range(picture):  # 4K: 1.8 times as fast
            y, u, v = (cv2.resize(each, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for each in planes(picture))
            return [y, cv2.merge([u, v])]
        return planes(
            self._reformatter.reformat(
                picture,
                *size_px,
                "nv12",
                interpolation=Interpolation.AREA,
                src_color_range=picture.color_range,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
        )
