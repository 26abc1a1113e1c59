"""The small copy of each close-up photo that the report shows beside its verdict."""

import math
from collections.abc import Sequence

import cv2
import numpy as np

_LONG_SIDE_PX = 240
_WEBP_QUALITY = 50
_MIN_LONG_SIDE_PX = 32


def encode_thumbnail(rgb: np.ndarray, long_side_px: float = _LONG_SIDE_PX) -> bytes:
    """Return `rgb` as WebP, with no side longer than `long_side_px`."""
    zoom = min(long_side_px / max(rgb.shape[:2]), 1)
    size_px = [math.ceil(side * zoom) for side in rgb.shape[1::-1]]
    bgr = cv2.cvtColor(cv2.resize(rgb, size_px, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2BGR)
    return cv2.imencode(".webp", bgr, [cv2.IMWRITE_WEBP_QUALITY, _WEBP_QUALITY])[1].tobytes()


def shrink_thumbnails(thumbnails: Sequence[bytes | None], max_total_bytes: float) -> list[bytes | None]:
    """Lower the resolution of all `thumbnails` equally, until they take at most `max_total_bytes` or are 32 px wide."""
    shrunk, long_side_px = list(thumbnails), float(_LONG_SIDE_PX)
    while (total_bytes := sum(map(len, filter(None, shrunk)))) > max_total_bytes and long_side_px > _MIN_LONG_SIDE_PX:
        long_side_px = max(0.9 * long_side_px * math.sqrt(max_total_bytes / total_bytes), _MIN_LONG_SIDE_PX)
        images = (webp and cv2.imdecode(np.frombuffer(webp, np.uint8), cv2.IMREAD_COLOR_RGB) for webp in thumbnails)
        shrunk = [encode_thumbnail(rgb, long_side_px) if isinstance(rgb, np.ndarray) else None for rgb in images]
    return shrunk
