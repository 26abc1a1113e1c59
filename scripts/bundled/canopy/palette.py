"""Random colours of leaves, soils and roofs, as RGB from 0 to 1. The ranges are chosen by eye, and wide on purpose."""

import colorsys

import numpy as np

from simulate import colours

Range = tuple[float, float]
_SOILS: list[tuple[Range, Range, Range]] = [
    ((5, 25), (0.3, 0.65), (0.35, 0.75)),  # red
    ((-45, 15), (0.08, 0.35), (0.3, 0.7)),  # mauve
    ((18, 40), (0.15, 0.5), (0.25, 0.75)),  # brown
    ((32, 52), (0.15, 0.5), (0.55, 0.92)),  # sand and straw
    ((-120, 60), (0, 0.12), (0.2, 0.8)),  # grey
]


def from_hsv(hue_deg: Range, saturation: Range, value: Range, rng: np.random.Generator) -> np.ndarray:
    """Draw a colour from these ranges."""
    hsv = rng.uniform(*hue_deg) / 360 % 1, rng.uniform(*saturation), rng.uniform(*value)
    return np.array(colorsys.hsv_to_rgb(*hsv), np.float32)


def soil(rng: np.random.Generator) -> np.ndarray:
    """Draw a soil's colour."""
    return from_hsv(*_SOILS[rng.integers(len(_SOILS))], rng)


def straw(rng: np.random.Generator) -> np.ndarray:
    """Draw the colour of dry leaves."""
    return from_hsv((24, 43), (0.15, 0.4), (0.58, 0.88), rng)


def green(rng: np.random.Generator) -> np.ndarray:
    """Draw the colour of a healthy leaf."""
    return from_hsv((76, 128), (0.22, 0.65), (0.36, 0.62), rng)


def roof(rng: np.random.Generator) -> np.ndarray:
    """Draw a roof's colour."""
    return from_hsv((-140, 65), (0.05, 0.75), (0.3, 0.95), rng)


def symptom(class_name: str, leaf_rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw the colour that a leaf of `leaf_rgb` turns to."""
    value = float(leaf_rgb.max())
    if rng.random() < 0.35:
        return colours.pick(colours.SYMPTOMS[class_name], rng) * rng.uniform(0.95, 1.2) * value / 0.54
    if class_name == "yellowing":
        return from_hsv((45, 64), (0.42, 0.8), (value, 1.5 * value), rng)
    return from_hsv((275, 355), (0.2, 0.55), (0.65 * value, 1.15 * value), rng)
