"""The white balance of a flight, and what the colour of its crop as a whole may mean."""

import colorsys
from collections import deque
from collections.abc import Iterable
from enum import Enum

import numpy as np

from uavpipe.quality.light import Light, LightReading, crop_colour, warmth_of

_PICTURES = 12
"""Several views of ground, so that one patch doesn't decide the white balance."""
MIN_GREEN_HUE_DEG, _MAX_GREEN_HUE_DEG = 68, 150
"""Green crops lie within these in any daylight."""
_LITTLE_GREEN_WEIGHT = 3e-4
"""That of a crop that covers 1% of the ground."""


class CropColour(Enum):
    """An unusual colour of a crop as a whole. The value describes it."""

    NOT_GREEN = "There is hardly any green crop: the ground is bare, or all is dry or discoloured"
    YELLOWER = "The whole field looks yellower than a usual crop"
    BLUER = "The whole field looks bluer than a usual crop"


def classify_crop_colour(foliage_rgb: np.ndarray, foliage_weight: float) -> CropColour | None:
    """Return what is unusual about a crop's mean colour, if anything. The arguments are as in `LightReading`."""
    if foliage_weight < _LITTLE_GREEN_WEIGHT:
        return CropColour.NOT_GREEN
    hue_deg = 360 * colorsys.rgb_to_hsv(*foliage_rgb)[0]
    if hue_deg < MIN_GREEN_HUE_DEG:
        return CropColour.YELLOWER
    return CropColour.BLUER if hue_deg > _MAX_GREEN_HUE_DEG else None


class WhiteBalance:
    """It goes by pictures from far apart, which no patch fills, and by the latest, since the light changes."""

    def __init__(self, spread: Iterable[LightReading] = ()) -> None:
        """`spread` are from all through the footage. A live feed has none, and collects them as it goes."""
        self._spread, self._recent = deque(spread, _PICTURES), deque[LightReading](maxlen=_PICTURES)
        self._added, self._crop_weight, self._crop_sum_rgb = 0, 0.0, np.zeros(3)

    def add(self, reading: LightReading) -> None:
        """Take one more picture's light into account."""
        if self._added % _PICTURES == 0:
            self._spread.append(reading)
        self._recent.append(reading)
        self._added += 1
        self._crop_weight += reading.foliage_weight
        self._crop_sum_rgb += reading.foliage_weight * reading.foliage_rgb

    def light_for(self, reading: LightReading) -> Light:
        """Give the correction of a picture, with the warmth of the whole footage."""
        return reading.light(warmth_of(crop_colour([*self._spread, *self._recent, reading])))

    def classify_crop(self) -> CropColour | None:
        """Return what is unusual about the colour of the crop in all the pictures that were added, if anything."""
        return classify_crop_colour(self._crop_sum_rgb, self._crop_weight / self._added) if self._added else None

    def remark(self) -> str | None:
        """Return the result of `classify_crop` as a sentence for the user."""
        return whole_field_remark(colour.value) if (colour := self.classify_crop()) else None


def whole_field_remark(what: str) -> str:
    """Say that a colour shift of the whole field makes no finding."""
    return (
        f"{what}. One flight can't tell a colour shift of the whole field from the light or the camera's white "
        "balance, so it makes no finding, zone or rate. Check the field on foot."
    )
