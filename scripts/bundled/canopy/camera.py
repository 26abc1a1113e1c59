"""Shows a scene as a run would: in some light, through a camera and its encoder, and brought to the standard light."""

import cv2
import numpy as np

from bundled.canopy.ground import spots
from uavpipe.quality.light import Light, crop_colour, read_light, warmth_of

_SHADE_RGB = np.array([0.5, 0.55, 0.64], np.float32)
_WARMTH_ERROR = 0.1
"""The white balance is the flight's, whose other plants may be trees or another variety."""


def photograph(scene: np.ndarray, healthy: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Turn a scene into bytes. `healthy` is the same without its patches, and stands for the rest of the flight."""
    exposure = rng.uniform(0.3, 0.52) / healthy.mean()
    if rng.random() < 0.2:
        scene = scene * (1 + spots(len(scene), rng)[..., None] * (_SHADE_RGB - 1) * np.float32(rng.uniform(0.4, 1)))
    levels = _levels(rng)
    shown, elsewhere = (
        cv2.LUT(cv2.convertScaleAbs(np.maximum(each, 0), alpha=255 * exposure), levels)
        for each in (scene, healthy[::3, ::3])
    )
    shown = _through_the_lens(shown, rng)
    warmth = warmth_of(crop_colour([read_light(elsewhere)])) + rng.normal(0, _WARMTH_ERROR)
    light = read_light(shown[::3, ::3] if rng.random() < 0.5 else elsewhere).light(warmth)
    return Light(
        light.veil - rng.uniform(-8, 22) / light.gains[1], light.gains * np.exp(rng.normal(-0.05, 0.14))
    ).standardise(shown)


def _levels(rng: np.random.Generator) -> np.ndarray:
    """Draw a look-up table for the colour of the light, the camera's tone curve, and dusk, glare or haze."""
    warmth, tint = rng.triangular(-0.35, 0, 0.5), rng.normal(0, 0.025)
    levels = np.linspace(0, 1, 256)[:, None] ** np.exp(rng.normal(0, 0.18)) * np.exp(
        [0.4 * warmth, tint, -0.6 * warmth]
    )
    weather = rng.random()
    if weather < 0.15:
        levels *= rng.uniform(0.3, 0.7)
    elif weather < 0.22:
        levels *= rng.uniform(1.3, 1.9)
    elif weather < 0.45:
        haze = rng.uniform(0.05, 0.7)
        levels += haze * (
            rng.uniform(0.55, 0.85) * np.array([1 - rng.uniform(0, 0.06), 1, 1 + rng.uniform(0, 0.06)]) - levels
        )
    return np.rint(255 * levels.clip(0, 1)).astype(np.uint8)[None]


def _through_the_lens(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Soften the picture as coarse footage does, or sharpen it, and smear its colours as an encoder does."""
    luma, *chroma = cv2.split(cv2.cvtColor(rgb, cv2.COLOR_RGB2YCrCb))
    softness = rng.random()
    sigma_px = rng.uniform(0.4, 1.3) if softness < 0.5 else 0.3
    luma = cv2.GaussianBlur(luma, (0, 0), sigma_px)
    if softness > 0.8:
        sharpening = rng.uniform(0.2, 1)
        luma = cv2.addWeighted(luma, 1 + sharpening, cv2.GaussianBlur(luma, (0, 0), 1.2), -sharpening, 0)
    smear_px = sigma_px * rng.uniform(1, 2)
    return cv2.cvtColor(
        cv2.merge([luma, *(cv2.GaussianBlur(each, (0, 0), smear_px) for each in chroma)]), cv2.COLOR_YCrCb2RGB
    )
