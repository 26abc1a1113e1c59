"""Brings pictures to a standard exposure, contrast and white balance, so that a colour means the same in any light.

Exposure and contrast come from each whole picture. The white balance comes from the crop's colour in many pictures,
since one may lie wholly inside a patch.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import cv2
import numpy as np

_STANDARD_MEAN, _MAX_GAIN = 105, 8
"""Of 255, as in well-exposed footage of a crop. More gain would only enlarge the noise."""
_SHADE_SHARE = 0.22
"""In clear air the deepest shade has about this share of the mean brightness. What it has more is taken for haze."""
STANDARD_CROP_RGB = np.array([100.0, 130.0, 70.0])
"""A hue of 90 degrees."""
_WARMTH_AXIS = np.array([0.4, 0, -0.6])
"""How the logarithms of the channels move from shade to evening sun."""
_WARMTHS = np.linspace(-0.35, 0.55, 91)
"""As far as daylight goes. A crop that is further off keeps the rest of its colour."""
_MIN_GREEN = 0.08
"""Of excess green. Soil and straw stay below it."""
_PRIOR_WEIGHT = 2e-5
"""That of a picture with one green pixel in 2,000. Pictures with less have nothing to balance by."""
_MAX_LEAF_TO_SOIL_RED = 0.75
"""Chlorophyll absorbs red, so green leaves are this much darker in red than red soil. Yellow leaves are not."""
SOIL_SHARE_IN_FOLIAGE = 0.25
"""The share of the soil's colour in a pixel of narrow leaves. On red soil it makes a green crop look yellow."""


@dataclass(frozen=True)
class Light:
    """A picture's own colours, less `veil`, times `gains`, are the standard ones."""

    veil: float
    gains: np.ndarray

    def standardise(self, rgb: np.ndarray) -> np.ndarray:
        """Bring a picture to the light that the model was trained in."""
        levels = (np.arange(256)[:, None] - self.veil) * self.gains
        return cv2.LUT(rgb, np.rint(levels.clip(0, 255)).astype(np.uint8)[None])


@dataclass(frozen=True)
class LightReading:
    """Of one picture."""

    veil: float
    gain: float
    crop_rgb: np.ndarray
    """The mean colour of its green plants, with the veil and the gain applied."""
    crop_weight: float
    """It grows with their share of the picture, and with how green they are."""
    foliage_rgb: np.ndarray
    """As `crop_rgb`, but without the colour cast that the soil gives to pixels of leaves."""
    foliage_weight: float

    def light(self, warmth: float) -> Light:
        """Give the correction for this picture at a warmth."""
        return Light(self.veil, self.gain * np.exp(-warmth * _WARMTH_AXIS))


def read_light(rgb: np.ndarray) -> LightReading:
    """Measure a small RGB picture, whose pixels are about the size of a leaf."""
    red, green, blue = channels = rgb.reshape(-1, 3).T.astype(np.float32, order="C")
    darkest = np.percentile(np.minimum(np.minimum(red, green), blue), 1)
    brightest = np.percentile(np.maximum(np.maximum(red, green), blue), 98)
    mean = float(channels.mean())
    veil = float(max(darkest - _SHADE_SHARE * mean, 0) / (1 - _SHADE_SHARE))
    gain = float(min(_STANDARD_MEAN / max(mean - veil, 1), 255 / max(float(brightest) - veil, 1), _MAX_GAIN))
    channels = ((channels - veil) * gain).clip(0, 255)
    crop = _average_green_pixels(channels)
    return LightReading(veil, gain, *crop, *(_average_foliage_over_soil(channels) or crop))


def _average_foliage_over_soil(channels: np.ndarray) -> tuple[np.ndarray, float] | None:
    """Return `_average_green_pixels` without the soil's colour cast, or None if leaves aren't darker than the soil."""
    is_soil = greenness(*channels) < 0
    if not is_soil.any():
        return None
    soil_rgb = channels[:, is_soil].mean(1) + 1
    gains = (soil_rgb.mean() / soil_rgb) ** SOIL_SHARE_IN_FOLIAGE
    foliage_rgb, weight = _average_green_pixels(channels * gains[:, None])
    return (foliage_rgb, weight) if foliage_rgb[0] / gains[0] < _MAX_LEAF_TO_SOIL_RED * soil_rgb[0] else None


def _average_green_pixels(channels: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the mean of the (3, n) `channels` weighted by greenness, and the mean weight."""
    weights = np.square(np.maximum(greenness(*channels) - _MIN_GREEN, 0))
    return (channels * weights).sum(1) / max(weights.sum(), 1e-9), float(weights.mean())


def greenness(red: np.ndarray, green: np.ndarray, blue: np.ndarray) -> np.ndarray:
    """Rate how green each pixel is, in any daylight: about 0.3 for a leaf, and 0 or less for soil, straw and grey."""
    return np.minimum(green - 0.85 * red, 2 * green - red - blue) / (green + 20)


def crop_colour(readings: Iterable[LightReading]) -> np.ndarray:
    """Average the green plants of many pictures. With no plants, the result is the standard colour."""
    colours, weights = zip(
        (STANDARD_CROP_RGB, _PRIOR_WEIGHT), *((r.crop_rgb, r.crop_weight) for r in readings), strict=True
    )
    return np.average(colours, axis=0, weights=weights)


def warmth_of(crop_rgb: np.ndarray) -> float:
    """Find the light that would give the standard crop this hue. Evening sun is about 0.4, and shade -0.25."""
    red, green, blue = (crop_rgb * np.exp(-_WARMTHS[:, None] * _WARMTH_AXIS)).T
    return float(_WARMTHS[np.abs(2 * red - green - blue).argmin()])  # at 90 degrees, red is midway
