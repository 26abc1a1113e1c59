"""Sun, sky, shadows and the camera's white balance."""

import cv2
import numpy as np
from scipy.special import expit

from simulate.noise import smooth_noise

_GAMMA = 2.2
_SHADOW_STEPS_M = np.geomspace(0.04, 3, 14)
_SKY_TINT = np.array([0.86, 1, 1.18], np.float32)


def light_up(
    albedo: np.ndarray, height_m: np.ndarray, slope: np.ndarray, gsd_m: float, rng: np.random.Generator
) -> np.ndarray:
    """Light colours between 0 and 1, and give RGB bytes. `slope` is each pixel's uphill gradient, as x + iy."""
    elevation, bearing = np.radians(rng.uniform(35, 85)), np.exp(1j * rng.uniform(0, 2 * np.pi))
    to_sun = np.sin(elevation) - np.cos(elevation) * (slope * bearing.conjugate()).real
    facing = (np.abs(to_sun) / np.sqrt(1 + np.abs(slope) ** 2)).astype(np.float32)
    sunshine = rng.choice([0.15, 1, 1]) * rng.uniform(0.7, 1.2) * _unshaded(height_m, bearing, elevation, gsd_m)
    if rng.random() < 0.3:
        sunshine *= expit(4 * smooth_noise(height_m.shape, rng.uniform(6, 20) / gsd_m, rng) + 1)  # clouds
    reach_px = max(round(0.7 / gsd_m), 1)
    canopy_top_m = cv2.blur(cv2.dilate(height_m, np.ones((reach_px,) * 2, np.uint8)), (reach_px,) * 2)
    skylight = 0.4 * (0.12 + np.exp(-rng.uniform(1, 2.2) * np.maximum(canopy_top_m - height_m, 0)))
    sheen = rng.uniform(0, 0.12) * (height_m > 0) * (sunshine * facing**12 + 0.15 * skylight)
    linear = albedo**_GAMMA * ((sunshine * facing)[..., None] + skylight[..., None] * _SKY_TINT) + sheen[..., None]
    exposure = rng.uniform(0.11, 0.22) / linear.mean()
    balance = rng.normal(1, (0.08, 0.02, 0.1))
    return (255 * (linear * (exposure * balance).astype(np.float32)).clip(0, 1) ** (1 / _GAMMA)).astype(np.uint8)


def _unshaded(height_m: np.ndarray, bearing: complex, elevation: float, gsd_m: float) -> np.ndarray:
    """Each leaf that stands between a pixel and the sun takes some of its light."""
    light = np.ones_like(height_m)
    for step_m in _SHADOW_STEPS_M:
        shift_px = -bearing * step_m / gsd_m
        sunward_m = np.roll(height_m, (round(shift_px.imag), round(shift_px.real)), (0, 1))
        light[sunward_m > height_m + 0.03 + step_m * np.tan(elevation)] *= 0.55
    return light
