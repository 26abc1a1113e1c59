"""Changes the green of a blade, so that its overall colour carries no information about its class."""

import colorsys

import cv2
import numpy as np

from uavpipe.training.leaves.labels import BLADE, LESION

_HUE_RANGE_DEG = (70, 150)
"""From yellow-green to blue-green."""
_SATURATION_RANGE = (0.18, 0.8)
_FIXED_COLOURS = np.array([(1, 1, 1), (0.7, 0.25, 0.2), (0.45, 0.4, 0.18)])
"""A white midrib, a red lesion and yellow tissue. The length of each is its weight in the fit."""
_RIDGE = 0.02
"""Weight of the identity matrix in the fit. It limits the gain of noise on a grey blade."""


def measure_lamina_colour(planes: np.ndarray) -> np.ndarray:
    """Return the median RGB, from 0 to 1, of the blade in `planes` outside its lesions. Grey if there is none."""
    pixels = planes[::4, ::4]
    lamina = pixels[(pixels[..., BLADE] > 127) & (pixels[..., LESION] < 64), :BLADE]
    return np.median(lamina, 0) / 255 if len(lamina) else np.full(3, 0.5)


def sample_green(palette: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return an RGB colour: a row of `palette`, or any green between yellow-green and blue-green."""
    if rng.random() < 0.5:
        return palette[rng.integers(len(palette))]
    hue_deg = rng.triangular(_HUE_RANGE_DEG[0], _HUE_RANGE_DEG[0] + 10, _HUE_RANGE_DEG[1])
    return np.array(colorsys.hsv_to_rgb(hue_deg / 360, rng.uniform(*_SATURATION_RANGE), rng.uniform(0.35, 0.85)))


def recolour_lamina(planes: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Apply the linear colour transform that maps the lamina to `target`, and keeps white, red and yellow.

    A linear transform adds no texture. A blade that is not green is returned unchanged.
    """
    source = measure_lamina_colour(planes)
    if source[1] < 1.04 * source[[0, 2]].max() or source[1] < 0.1:
        return planes
    gain = np.clip(target[1] / source[1], 0.7, 1.3)
    inputs = np.vstack([2 * source / source[1], _FIXED_COLOURS])
    change = np.zeros_like(inputs)
    change[0] = 2 * target / target[1] - inputs[0]
    matrix = np.eye(3) + np.linalg.solve(inputs.T @ inputs + _RIDGE * np.eye(3), inputs.T @ change).T
    channels = cv2.split(planes)
    return cv2.merge([*cv2.split(cv2.transform(cv2.merge(channels[:BLADE]), gain * matrix)), *channels[BLADE:]])
