"""Classifies the cells that show no measurable crop: poor imagery, and smooth surfaces such as water and roofs."""

import cv2
import numpy as np

from uavpipe.analyses.crop.morphology import morphed, smoothed
from uavpipe.quality.legibility import MAX_CLIPPED_SHARE

_MIN_BRIGHTNESS = 54
"""Minimum sum of the three channels. Below 18 levels a channel, quantisation removes a leaf's hue."""
_EXPOSURE_SIGMA_M = 1.2
"""Smoothing of the exposure measures, so that a glint or the shadow between two rows is not poor imagery."""
_TEXTURE_SIGMA_M = 0.08
"""Finest scale of the texture measure. It suppresses sensor noise and keeps leaves and clods."""
_TEXTURE_BAND_RATIO = 4
"""Coarsest scale of the texture measure, as a multiple of the finest."""
_MAX_SMOOTH_TEXTURE = 0.012
"""Relative contrast below which a surface is smooth. Leaves and their shadows give at least twice as much."""
_MAX_SMOOTH_TEXTURE_RATIO = 0.4
"""Of the 90th percentile of all cells. Haze or blur lowers the contrast everywhere, and is not a smooth surface."""
_MIN_SURFACE_WIDTH_M = 2.5
"""A narrower smooth strip is the soil between two rows."""
_SHORE_WIDTH_M = 0.75
"""Within this distance of its edge, a smooth surface has the contrast of the edge itself."""


def measure_texture(bgr: np.ndarray, pixel_m: float) -> np.ndarray:
    """Return each pixel's band-pass contrast at the scale of leaves, summed over the channels, over the brightness."""
    shrink = max(round(_TEXTURE_SIGMA_M / pixel_m), 1)
    shrunk = cv2.resize(bgr, None, fx=1 / shrink, fy=1 / shrink, interpolation=cv2.INTER_AREA).astype(np.float32)
    sigma_px = max(_TEXTURE_SIGMA_M / pixel_m / shrink, 0.7)
    fine, coarse = (cv2.GaussianBlur(shrunk, (0, 0), factor * sigma_px) for factor in (1, _TEXTURE_BAND_RATIO))
    contrast = cv2.transform(cv2.absdiff(fine, coarse), np.ones((1, 3)))
    brightness = cv2.transform(coarse, np.ones((1, 3))) + 3
    return cv2.resize(cv2.divide(contrast, brightness), bgr.shape[1::-1], interpolation=cv2.INTER_NEAREST)


def find_poor_imagery(painted: np.ndarray, brightness: np.ndarray, clipped: np.ndarray, cell_m: float) -> np.ndarray:
    """Return the mask of the `painted` cells that are too dark, or whose `clipped` share is too high."""
    sigma_cells = max(_EXPOSURE_SIGMA_M / cell_m, 1)
    is_dark = smoothed(brightness < _MIN_BRIGHTNESS, painted, sigma_cells) > 0.6
    is_overexposed = smoothed(clipped, painted, sigma_cells) > MAX_CLIPPED_SHARE
    return painted & morphed(painted & (is_dark | is_overexposed), cv2.MORPH_DILATE, 2 * sigma_cells)


def find_smooth_surfaces(painted: np.ndarray, texture: np.ndarray, cell_m: float) -> np.ndarray:
    """Return the mask of the `painted` cells that have neither leaves nor clods: water, roofs and paving."""
    if not painted.any():
        return painted
    local_texture = smoothed(texture, painted, 1)
    limit = min(_MAX_SMOOTH_TEXTURE, _MAX_SMOOTH_TEXTURE_RATIO * np.percentile(local_texture[painted], 90))
    interior = morphed(painted & (local_texture < limit), cv2.MORPH_OPEN, max(_MIN_SURFACE_WIDTH_M / cell_m, 2))
    return painted & morphed(interior, cv2.MORPH_DILATE, 2 * max(_SHORE_WIDTH_M / cell_m, 2))
