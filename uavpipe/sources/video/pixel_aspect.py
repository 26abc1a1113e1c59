"""Resampling of anamorphic video to square pixels, which the camera model and all later stages assume."""

import av

from uavpipe.sources.video.rationals import to_fraction

_MAX_PIXEL_ASPECT = 3
"""H.264's table of sample aspect ratios ends at 32:11. A ratio beyond this, or its inverse, is a corrupt tag."""


def get_pixel_aspect(stream: av.VideoStream) -> float:
    """Return the width over the height of the pixels of `stream`; 1 if the ratio is unset or corrupt."""
    aspect = float(to_fraction(stream.sample_aspect_ratio) or 1)
    return aspect if 1 / _MAX_PIXEL_ASPECT <= aspect <= _MAX_PIXEL_ASPECT else 1


def compute_display_size(width: int, height: int, pixel_aspect: float) -> tuple[int, int]:
    """Return the size in square pixels. The compressed side is enlarged, to an even length, so no detail is lost."""
    if pixel_aspect > 1:
        return 2 * round(width * pixel_aspect / 2), height
    return (width, 2 * round(height / pixel_aspect / 2)) if pixel_aspect < 1 else (width, height)


def resample_to_square_pixels(picture: av.VideoFrame, pixel_aspect: float) -> av.VideoFrame:
    """Return `picture` at its display size, with its timestamps and tags. A resampled one is in main memory."""
    if pixel_aspect == 1:
        return picture
    width, height = compute_display_size(picture.width, picture.height, pixel_aspect)
    return picture.reformat(width, height, picture.sw_format or picture.format, interpolation="BICUBIC", threads=1)
