"""Tells a colour symptom from dead ground: char, ash, brown leaves and bare soil, which a model may take for purple.

Colours are chromaticities in the standard light, as complex numbers. The real part is the warmth: the red share less
the blue. The imaginary part is the green share less a third. Grey is 0, and a green leaf about 0.12 + 0.12j.
"""

from collections.abc import Sequence

import numpy as np
import shapely

from uavpipe.fusion.colour_symptoms import get_surround, sample_cells
from uavpipe.quality.colour_map import BLUE_SHARE, BRIGHTNESS, RED_SHARE, ColourMap
from uavpipe.quality.light import SOIL_SHARE_IN_FOLIAGE

_MAX_CHAR_BRIGHTNESS = 0.55
"""Of the surround's brightness. Purple leaves have two thirds of a green leaf's or more."""
_SOIL_PERCENTILE = 10
"""The least green cells of the surround give the colour of the soil."""
_MAX_SOIL_GREEN = 0.025
"""If those cells are greener than this, the canopy is closed and shows no soil."""
_LEAF_PERCENTILE = 80
"""The cells inside that differ most from the soil give the colour of the leaves."""
_MIN_LEAF_CONTRAST = 0.025
"""Two chromaticities that are nearer than this can't be told apart."""
_MAX_GREY_WARMTH = 0.04
"""Ash and char are no warmer than this. A leaf that is half green and half purple is about 0.1."""
_MIN_BROWN_WARMTH = 0.15
"""Dead leaves are warmer than this. Anthocyanin absorbs green, and leaves the warmth of a green leaf or less."""
_MIN_GREEN_STEP = 0.012
"""Cells that are this much less green than the soil hold a pigment, given `_MIN_GREEN_STEP_RATIO`."""
_MIN_GREEN_STEP_RATIO = 0.45
"""The step in green over the step in warmth. From soil to ash, the step is mostly in warmth."""
_DEAD_GREEN_RANGE = (-0.035, 0.012)
"""Grey has no pigment, and lies within this range of green. Purple is below it, and yellow and half green above."""


def has_living_leaves(outline: shapely.Geometry, maps: Sequence[ColourMap], model_px: float) -> bool:
    """Return False if most of what `maps` show of `outline` has the colour of dead matter.

    `model_px` is the length of a model's pixel in the plane of `outline`.
    """
    surround, votes = get_surround(outline, model_px), 0
    for colour_map in maps:
        inside, around = (sample_cells(shape, colour_map) for shape in (outline, surround))
        if len(inside) and len(around):
            votes += len(inside) * (-1 if _is_dead(inside, around, colour_map.grey_warmth) else 1)
    return votes >= 0


def _is_dead(inside: np.ndarray, around: np.ndarray, grey_warmth: float) -> bool:
    """Return whether the cells `inside` an outline show dead matter, given the cells `around` it.

    The standard light is estimated from the crop's hue, so the camera's grey, at `grey_warmth`, may be the true one.
    """
    colours, surround_colours = _compute_chromaticity(inside), _compute_chromaticity(around)
    soil = surround_colours[surround_colours.imag <= np.percentile(surround_colours.imag, _SOIL_PERCENTILE)].mean()
    least_green = colours[colours.imag <= np.percentile(colours.imag, 100 - _LEAF_PERCENTILE)].mean()
    if shows_soil := soil.imag < _MAX_SOIL_GREEN:
        colours = colours[colours.imag <= np.percentile(colours.imag, _LEAF_PERCENTILE)]  # without weeds and edges
        distances = np.abs(colours - soil)
        colours = colours[distances >= np.percentile(distances, _LEAF_PERCENTILE)]
    leaf = complex(np.median(colours.real), np.median(colours.imag))
    if leaf.imag > _DEAD_GREEN_RANGE[1]:
        return False
    has_no_pigment = leaf.imag > _DEAD_GREEN_RANGE[0]
    is_dark = np.median(inside[:, BRIGHTNESS]) < _MAX_CHAR_BRIGHTNESS * np.median(around[:, BRIGHTNESS])
    is_warm = leaf.real > max(_MIN_BROWN_WARMTH + max(grey_warmth, 0), soil.real - _MIN_LEAF_CONTRAST)
    green_over_blue = 1.5 * leaf.imag + leaf.real / 2
    if (is_dark and has_no_pigment) or (is_warm and green_over_blue > _MIN_LEAF_CONTRAST):
        return True
    # Sparse purple leaves on grey soil look grey too, but take away green that the soil has.
    step = soil - least_green
    if shows_soil and step.imag > max(_MIN_GREEN_STEP, _MIN_GREEN_STEP_RATIO * abs(step.real)):
        return False
    soil_warmth = SOIL_SHARE_IN_FOLIAGE * max(soil.real - leaf.real, 0) if shows_soil else 0
    is_camera_grey = -_MIN_LEAF_CONTRAST < leaf.real - grey_warmth < _MIN_LEAF_CONTRAST + soil_warmth
    is_grey = leaf.real < _MAX_GREY_WARMTH or is_camera_grey
    return bool((is_grey and has_no_pigment) or (shows_soil and abs(leaf - soil) < _MIN_LEAF_CONTRAST))


def _compute_chromaticity(cells: np.ndarray) -> np.ndarray:
    red, blue = cells[:, RED_SHARE], cells[:, BLUE_SHARE]
    return red - blue + 1j * (2 / 3 - red - blue)
