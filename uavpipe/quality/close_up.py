"""Tells whether a close-up photo could show a lesion. It is judged whole, since a plain background does no harm."""

import cv2
import numpy as np

from uavpipe.quality.hindrances import Hindrance

_SHORT_SIDE_PX = 256
"""About what a close-up model sees."""
_DARK_BELOW, _MIN_RANGE = 40, 26
"""Of 255, for the brightest part and for the span from the darkest to it. A narrow leaf on black still passes."""
_CLIPPED, _MAX_CLIPPED_SHARE = 250, 0.93
"""A leaf on white paper leaves less of the picture white."""
_PROBE_PX, _MAX_KEPT_SLOPE = 2.0, 0.85
"""Blurring by this much more hardly flattens edges that are already blurred by 3 px, which hides a pustule."""


def close_up_hindrance(rgb: np.ndarray) -> Hindrance | None:
    """Say what makes a close-up unusable, if anything does."""
    zoom = min(_SHORT_SIDE_PX / min(rgb.shape[:2]), 1)
    small = cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
    darkest, brightest = np.percentile(small[::2, ::2], [1, 99])
    if brightest < _DARK_BELOW:
        return Hindrance.DARK
    if (small[..., 1] >= _CLIPPED).mean() > _MAX_CLIPPED_SHARE:
        return Hindrance.BLOWN_OUT
    if brightest - darkest < _MIN_RANGE:
        return Hindrance.HAZY
    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY).astype(np.float32)
    if _steepest(cv2.GaussianBlur(grey, (0, 0), _PROBE_PX)) >= _MAX_KEPT_SLOPE * _steepest(grey):
        return Hindrance.BLANK
    return None


def _steepest(grey: np.ndarray) -> float:
    return float(np.percentile(cv2.magnitude(cv2.Sobel(grey, -1, 1, 0), cv2.Sobel(grey, -1, 0, 1)), 99.5))
