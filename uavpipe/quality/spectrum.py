"""Tells natural colour from grey and from the false colours of a thermal or index picture."""

import cv2
import numpy as np

ONE_BAND, MULTISPECTRAL, GREY = "one-band", "multispectral", "grey"
THERMAL, FALSE_COLOUR = "thermal", "false-colour"
_SAMPLED_PIXELS = 8000
"""Enough for shares of a few per cent."""
_UNCLIPPED = (8, 250)
"""Black and white pixels have no colour in any picture."""
_PLAIN_LEVELS, _MIN_DETAIL_SHARE = 3, 0.25
"""A picture that is mostly one plain level, such as a title, says nothing of the camera."""
_MAX_GREY_CHROMA, _MAX_GREY_SHARE_OF_CONTRAST = 3, 0.08
"""An encoder leaves grey a level or two of colour. Dusk and fog leave little colour too, but as little contrast."""
_MIN_PALETTE_CHROMA = 80
"""The median, of 255. Real ground has 20 to 60, and red soil in evening light may reach this."""
_MIN_ALIEN_SHARE = 0.08
"""Of vivid blue, violet and pure red, which no crop or soil has."""
_HUE_BINS_DEG, _MIN_BIN_SHARE, _MIN_BINS = np.arange(-180, 61, 15), 0.025, 4
"""A palette runs through many hues besides green. A blue sheet behind a leaf has one or two."""


def unnatural_colour(rgb: np.ndarray) -> str | None:
    """Give GREY or FALSE_COLOUR, or None for a picture in natural colour or with too little in it to tell."""
    step = max(round(np.sqrt(rgb[..., 0].size / _SAMPLED_PIXELS)), 1)
    hue_deg, saturation, value = (
        cv2.cvtColor(rgb[::step, ::step].astype(np.float32), cv2.COLOR_RGB2HSV).reshape(-1, 3).T
    )
    chroma = saturation * value
    if _is_grey(chroma, value):
        return GREY
    hue_deg = (hue_deg + 180) % 360 - 180  # cyan, blue and violet are negative
    is_alien = (value > 60) & np.where(hue_deg < -15, saturation > 0.6, (hue_deg < 8) & (saturation > 0.8))
    shares = np.histogram(hue_deg[saturation > 0.5], _HUE_BINS_DEG)[0] / len(hue_deg)
    is_vivid = np.median(chroma) >= _MIN_PALETTE_CHROMA and is_alien.mean() >= _MIN_ALIEN_SHARE
    return FALSE_COLOUR if is_vivid and (shares >= _MIN_BIN_SHARE).sum() >= _MIN_BINS else None


def _is_grey(chroma: np.ndarray, value: np.ndarray) -> bool:
    """Neither a plain backdrop counts, nor a few coloured pixels: a caption, or a thermal picture's hottest spots."""
    is_detail = (value > _UNCLIPPED[0]) & (value < _UNCLIPPED[1]) & (np.abs(value - np.median(value)) > _PLAIN_LEVELS)
    if is_detail.mean() < _MIN_DETAIL_SHARE:
        return False
    contrast = np.ptp(np.percentile(value, (2, 98)))
    return bool(np.percentile(chroma[is_detail], 90) < min(_MAX_GREY_CHROMA, _MAX_GREY_SHARE_OF_CONTRAST * contrast))
