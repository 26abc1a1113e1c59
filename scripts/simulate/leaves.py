"""Arching leaves on rows of stalks, and which of them is on top at each pixel."""

from dataclasses import dataclass

import numpy as np
import shapely

_LEAVES_PER_STALK = 7
_POINTS_PER_CHUNK = 2_000_000
_SAMPLES_PER_PX = 1.5


@dataclass(frozen=True)
class Leaves:
    """Columns, one row a leaf. Directions are unit complex numbers, x + iy."""

    base_m: np.ndarray
    base_height_m: np.ndarray
    direction: np.ndarray
    reach_m: np.ndarray
    """Its length as seen from above."""
    rise_m: np.ndarray
    bend: np.ndarray
    width_m: np.ndarray
    age: np.ndarray
    """From 0 at the top of the stalk to 1 at the lowest leaf."""

    @property
    def middles_m(self) -> np.ndarray:
        """Give the place of each leaf's middle."""
        middles = self.base_m + 0.5 * self.reach_m * self.direction
        return np.column_stack([middles.real, middles.imag])


@dataclass(frozen=True)
class TopView:
    """Maps, one value a pixel."""

    leaf: np.ndarray
    """The row of the leaf on top, or -1 for the ground."""
    height_m: np.ndarray
    along: np.ndarray
    """From 0 at the leaf's base to 1 at its tip."""
    across: np.ndarray
    """From -1 to 1, with the midrib at 0."""


def plant_rows(crop_m: shapely.Geometry, size_m: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
    """Give stalk positions as x + iy: clumps along parallel rows, with some stretches missing."""
    half_m, spacing_m = np.hypot(*size_m) / 2 + 1, rng.uniform(0.9, 1.6)
    along_m, across_m = np.meshgrid(np.arange(-half_m, half_m, 0.45), np.arange(-half_m, half_m, spacing_m))
    missing = (rng.random(along_m.shape) < rng.uniform(0, 0.03)).astype(float)
    present = (missing + np.roll(missing, 1, 1) + np.roll(missing, 2, 1)) == 0
    clumps = (along_m + 1j * across_m)[present] * np.exp(1j * rng.uniform(0, np.pi)) + complex(*size_m) / 2
    stalks = clumps.repeat(rng.integers(3, 6))
    stalks = stalks + rng.normal(0, 0.13, len(stalks)) + 1j * rng.normal(0, 0.13, len(stalks))
    return stalks[shapely.contains_xy(crop_m, stalks.real, stalks.imag)]


def grow(stalks_m: np.ndarray, growth: float, rng: np.random.Generator) -> Leaves:
    """Grow leaves on the stalks.

    `growth` runs from 0 for a young crop with open rows to 1 for a closed canopy.
    """
    count = len(stalks_m) * _LEAVES_PER_STALK
    age = (np.arange(count) % _LEAVES_PER_STALK + rng.random(count)) / _LEAVES_PER_STALK
    stalk_height_m = ((0.7 + 2 * growth) * rng.normal(1, 0.09, len(stalks_m))).repeat(_LEAVES_PER_STALK)
    fan = rng.uniform(0, np.pi, len(stalks_m)).repeat(_LEAVES_PER_STALK)  # cane leaves alternate in one plane
    wind = rng.uniform(0, 0.6) * np.exp(1j * rng.uniform(0, 2 * np.pi))
    direction = np.exp(1j * (fan + np.pi * np.arange(count) + rng.normal(0, 0.55, count))) + wind
    length_m = (0.75 + 0.5 * growth) * rng.uniform(0.7, 1.2, count)
    return Leaves(
        base_m=stalks_m.repeat(_LEAVES_PER_STALK),
        base_height_m=stalk_height_m * (1 - 0.4 * age),
        direction=direction / np.abs(direction),
        reach_m=length_m * (0.45 + 0.55 * age),
        rise_m=length_m * (0.55 - 0.35 * age),
        bend=rng.normal(0, 0.22, count),
        width_m=rng.uniform(0.03, 0.06) * rng.uniform(0.8, 1.2, count),
        age=age,
    )


def arch_slope(along: np.ndarray) -> np.ndarray:
    """Give the slope of `_arch`."""
    return 3.2 - 5.12 * along


def _arch(along: np.ndarray) -> np.ndarray:
    """Give the height of a leaf in rises: 1 at the top of its arch, from which the tip droops."""
    return (3.2 - 2.56 * along) * along


def view_from_above(leaves: Leaves, shape: tuple[int, int], gsd_m: float) -> TopView:
    """Draw the leaves into a depth buffer.

    Each point's height leads the number that describes it, so the greatest number wins.
    """
    along, across = (
        np.linspace(0, 1, int(_SAMPLES_PER_PX * size_m.max(initial=0) / gsd_m) + 2)
        for size_m in (leaves.reach_m, leaves.width_m)
    )
    along, across = (grid.ravel() for grid in np.meshgrid(along, across))
    taper = np.minimum(0.5 + 2.5 * along, 1) * np.sqrt(1 - along**3) * (across - 0.5)
    place = (np.rint(255 * along).astype(np.int64) << 8) | np.rint(255 * across).astype(np.int64)
    top = np.full(shape[0] * shape[1], -1, np.int64)
    everything = np.arange(len(leaves.age))
    for chunk in np.array_split(everything, len(everything) * len(along) // _POINTS_PER_CHUNK + 1):
        rows = chunk[:, None]
        local_m = leaves.reach_m[rows] * (along + 1j * leaves.bend[rows] * along**2) + 1j * leaves.width_m[rows] * taper
        points_px = (leaves.base_m[rows] + local_m * leaves.direction[rows]) / gsd_m
        x, y = np.rint(points_px.real).astype(np.int64), np.rint(points_px.imag).astype(np.int64)
        height_mm = (1000 * (leaves.base_height_m[rows] + leaves.rise_m[rows] * _arch(along))).astype(np.int64)
        inside = (x >= 0) & (x < shape[1]) & (y >= 0) & (y < shape[0])
        np.maximum.at(top, (y * shape[1] + x)[inside], ((height_mm << 44) | (rows << 16) | place)[inside])
    top = top.reshape(shape)
    return TopView(
        leaf=np.where(top < 0, -1, (top >> 16) & (2**28 - 1)).astype(np.int32),
        height_m=np.maximum(top >> 44, 0).astype(np.float32) / 1000,
        along=((top >> 8) & 255).astype(np.float32) / 255,
        across=(top & 255).astype(np.float32) / 127.5 - 1,
    )
