"""Healthy crops, kept apart from the ground that shows between their leaves. All is RGB from 0 to 1."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from bundled.canopy import palette, stands
from bundled.canopy.ground import across, bare_ground, landscape, luminance, mixed, spots, stripes
from bundled.real_ground import RealGround, random_view
from simulate.noise import smooth_noise
from uavpipe.quality.light import greenness

_MIN_REAL_COVER = 0.2
"""Scattered seedlings are left as ground: painted, they would teach that soil is a symptom."""


@dataclass(frozen=True)
class Crop:
    """The picture is `leaf_light` times `leaf_rgb`, plus `rest`. A symptom changes only `leaf_rgb`."""

    leaf_light: np.ndarray
    leaf_rgb: np.ndarray
    cover: np.ndarray
    """The living leaves' share of each pixel."""
    rest: np.ndarray

    @property
    def rgb(self) -> np.ndarray:
        """Put the lit leaves and the rest together."""
        return self.leaf_light[..., None] * self.leaf_rgb + self.rest

    def beside(self, other_rgb: np.ndarray, share: np.ndarray) -> "Crop":
        """Give part of the picture to other ground."""
        kept = 1 - share
        return Crop(self.leaf_light * kept, self.leaf_rgb, self.cover * kept, mixed(self.rest, other_rgb, share))


def simulated_cane(
    grown: Sequence[np.ndarray],
    real: RealGround,
    side_px: int,
    gsd_m: float,
    rng: np.random.Generator,
    soil: np.ndarray | None = None,
) -> Crop:
    """Give a simulated stand its colours, and put it on real soil."""
    zoom = stands.GSD_M / gsd_m * np.exp(rng.triangular(-0.6, 0, 0.7))
    view = random_view(grown[int(rng.integers(len(grown)))], side_px, zoom, rng).astype(np.float32) / stands.FULL
    leaf, dead, ground, cover = cv2.split(view)
    rest = ground[..., None] * _weedy(bare_ground(real, side_px, rng) if soil is None else soil, rng) + dead[
        ..., None
    ] * palette.straw(rng)
    return Crop(leaf, _greens(side_px, rng), cover, rest)


def rows_of_real_foliage(
    real: RealGround, side_px: int, rng: np.random.Generator, soil: np.ndarray | None = None
) -> Crop:
    """Cut rows out of the texture of real trees and plants, so that a real texture alone doesn't mean healthy."""
    shape = (side_px, side_px)
    texture = luminance(real.view(str(rng.choice(["park", "seedlings"])), side_px, rng, (0.4, 1.5))).astype(np.float32)
    detail = cv2.GaussianBlur(texture / (cv2.blur(texture, (9, 9)) + 1) - 1, (0, 0), rng.uniform(0.3, 0.9))
    texture = (detail / (detail.std() + 1e-3)).clip(-3, 3)
    height = stripes(side_px, rng.uniform(11, 36), rng) + np.float32(rng.uniform(-0.5, 1.2))
    for cell_px, most in ((3, 0.4), (8, 0.5), (60, 0.5)):
        height += np.float32(rng.uniform(0.1, most)) * smooth_noise(shape, cell_px, rng)
    cover = ((height + 0.3 * texture) * np.float32(rng.uniform(1.2, 3))).clip(0, 1)
    light = (0.85 + np.float32(rng.uniform(0.08, 0.28)) * texture + np.float32(rng.uniform(0, 0.2)) * height).clip(
        0.1, 1.8
    )
    shadow = np.roll(cover, rng.integers(-5, 6, 2), (0, 1)) * np.float32(rng.uniform(0.1, 0.75))
    rest = ((1 - cover) * (1 - shadow))[..., None] * _weedy(
        bare_ground(real, side_px, rng) if soil is None else soil, rng
    )
    return Crop(light * cover, _greens(side_px, rng), cover, rest)


def real_plants(real: RealGround, side_px: int, rng: np.random.Generator) -> Crop:
    """Split a real view of seedlings, potatoes or trees into its green pixels and the rest."""
    kind = str(rng.choice(["seedlings", "potatoes", "park"], p=[0.65, 0.1, 0.25]))
    rgb = real.view(kind, side_px, rng, (0.3, 1.0)).astype(np.float32)
    red, green, blue = cv2.split(rgb)
    cover = ((greenness(red, green, blue) - 0.05) * 9).clip(0, 1) * (green > blue)
    cover *= cover.mean() > _MIN_REAL_COVER
    rgb /= 255
    light = luminance(rgb) / 0.45
    return Crop(light * cover, (rgb + 1e-3) / (light[..., None] + 2e-3), cover, rgb * (1 - cover)[..., None])


def with_neighbour(crop: Crop, real: RealGround, rng: np.random.Generator) -> Crop:
    """Add a track, a field's edge, or bare spots."""
    side_px, kind = len(crop.cover), rng.random()
    if kind < 0.3:
        return crop.beside(bare_ground(real, side_px, rng), spots(side_px, rng))
    distance_px = across(side_px, rng) + smooth_noise(crop.cover.shape, 5, rng) * np.float32(rng.uniform(0, 3))
    if kind < 0.55:
        return crop.beside(
            bare_ground(real, side_px, rng), (np.float32(rng.uniform(12, 50)) - np.abs(distance_px)).clip(0, 2) / 2
        )
    other = landscape(real, side_px, rng) if rng.random() < 0.6 else bare_ground(real, side_px, rng)
    return crop.beside(other, distance_px.clip(0, 2) / 2)


def _greens(side_px: int, rng: np.random.Generator) -> np.ndarray:
    """Healthy green drifts across a field, and differs from leaf to leaf and from one variety to the next."""
    shape, colour = (side_px, side_px), palette.green(rng)
    yellower = sum(
        np.float32(rng.uniform(0, most)) * smooth_noise(shape, cell_px, rng)
        for cell_px, most in ((2, 0.06), (10, 0.03), (90, 0.035))
    )
    brighter = np.float32(rng.uniform(0, 0.1)) * smooth_noise(shape, rng.uniform(20, 100), rng)
    if rng.random() < 0.4:
        other = spots(side_px, rng) if rng.random() < 0.6 else across(side_px, rng).clip(0, 1)
        yellower, brighter = (
            yellower + np.float32(rng.uniform(-0.12, 0.07)) * other,
            brighter + np.float32(rng.uniform(-0.3, 0.3)) * other,
        )
    return colour * cv2.merge([1 + brighter + yellower, 1 + brighter, 1 + brighter - yellower])


def _weedy(ground: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In some fields, add drifts of low weeds, which are often a lighter green than the crop."""
    if rng.random() > 0.3:
        return ground
    grain = smooth_noise(ground.shape, rng.uniform(1, 4), rng)
    weeds = palette.from_hsv((70, 115), (0.3, 0.65), (0.4, 0.72), rng) * (1 + 0.12 * grain[..., None])
    return mixed(ground, weeds, (2 * spots(len(ground), rng) + 0.4 * grain - 0.6).clip(0, 1))
