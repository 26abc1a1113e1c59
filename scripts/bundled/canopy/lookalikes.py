"""Healthy crops with holes and thin spots over dark red soil, which is what purple leaves are most easily taken for."""

from collections.abc import Sequence

import cv2
import numpy as np

from bundled.canopy import crops, palette
from bundled.canopy.ground import bare_ground, luminance, mixed, spots
from bundled.real_ground import RealGround
from simulate.noise import smooth_noise


def struggling_crop(
    grown: Sequence[np.ndarray], real: RealGround, side_px: int, gsd_m: float, rng: np.random.Generator
) -> crops.Crop:
    """Make a crop that has failed in places, or is down to scattered green plants there."""
    soil = _dark_soil(real, side_px, rng)
    if rng.random() < 0.6:
        crop = crops.simulated_cane(grown, real, side_px, gsd_m, rng, soil)
    else:
        crop = crops.rows_of_real_foliage(real, side_px, rng, soil)
    if rng.random() < 0.2:
        return crop
    failed = np.maximum(spots(side_px, rng), spots(side_px, rng) * rng.integers(2)).astype(np.float32)
    spine = cv2.blur(crop.cover, (5, 5))  # the middle of a row is the last to go
    clumps = smooth_noise(failed.shape, rng.uniform(1.5, 5), rng) + 2 * spine
    gone = (2 * (np.float32(rng.uniform(1.6, 5.5)) * failed - clumps)).clip(0, 1) * (3 * failed).clip(0, 1)
    left = crop.cover * (1 - gone)
    shade = np.float32(rng.uniform(0.2, 0.7)) * np.roll(left, rng.integers(-3, 4, 2), (0, 1))
    shade += np.float32(rng.uniform(0, 1.2)) * cv2.blur(left, (25, 25))
    return crop.beside(soil * (1 - shade).clip(0.25, 1)[..., None], gone)


def _dark_soil(real: RealGround, side_px: int, rng: np.random.Generator) -> np.ndarray:
    """Make red, mauve or dark brown soil with clods and furrows, in some fields speckled with trash."""
    shape = (side_px, side_px)
    texture = luminance(bare_ground(real, side_px, rng).astype(np.float32))
    texture = (
        texture / texture.mean() * (1 + np.float32(rng.uniform(0, 0.25)) * smooth_noise(shape, rng.uniform(1, 4), rng))
    )
    soil = texture[..., None] * palette.from_hsv((-20, 26), (0.12, 0.6), (0.22, 0.6), rng)
    specks = smooth_noise(shape, 1, rng) + smooth_noise(shape, 30, rng) + np.float32(rng.uniform(-3.5, 0))
    return mixed(soil, palette.straw(rng), specks.clip(0, 0.7))
