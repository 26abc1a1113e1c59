"""A young stand in rows, straight or curved, whose gaps and thin patches are known."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from simulate.leaves import Leaves, grow

_CLUMP_STEP_M, _STALKS_A_CLUMP = 0.15, 2
_GAP_LENGTHS_M = (0.8, 3.0)
_THIN_KEPT_SHARE = 0.1


@dataclass(frozen=True)
class YoungStand:
    """Places are metres right and down from the picture's corner."""

    leaves: Leaves
    row_m: float
    gap_m: float
    """From the last stalk before each gap to the first after it, as a tape would measure."""


def young_stand(
    size_m: tuple[float, float],
    seed: int,
    *,
    radius_m: float = 1e4,
    spacing_m: float = 1.5,
    gaps_per_m: float = 0.05,
    leaf_share: float = 0.5,
    weeds_per_m2: float = 0.1,
    thin_m: Sequence[shapely.Geometry] = (),
) -> YoungStand:
    """Plant rows on circles around a point `radius_m` from the middle. `leaf_share` shortens the leaves."""
    rng, half_m = np.random.default_rng(seed), np.hypot(*size_m) / 2
    middle = complex(*size_m) / 2
    to_middle = np.exp(1j * rng.uniform(0, 2 * np.pi))
    clumps, row_m, gap_m = [], 0.0, 0.0
    for own_radius_m in np.arange(max(radius_m - half_m, spacing_m), radius_m + half_m, spacing_m):
        reach_m = min(2 * half_m, np.pi * own_radius_m)
        along_m = np.arange(-reach_m, reach_m, _CLUMP_STEP_M)
        places = middle + to_middle * (own_radius_m * np.exp(1j * along_m / own_radius_m) - radius_m)
        is_gap = np.zeros(len(places), bool)
        for start_m in rng.uniform(-reach_m, reach_m, rng.poisson(2 * reach_m * gaps_per_m)):
            is_gap |= (start_m < along_m) & (along_m < start_m + rng.uniform(*_GAP_LENGTHS_M))
        inside = shapely.contains_xy(shapely.box(0, 0, *size_m), places.real, places.imag)
        row_m += _CLUMP_STEP_M * inside.sum()
        gap_m += _CLUMP_STEP_M * ((is_gap | np.roll(is_gap, 1)) & inside).sum()
        clumps.append(places[inside & ~is_gap])
    stalks = np.concatenate(clumps).repeat(_STALKS_A_CLUMP)
    is_thin = shapely.contains_xy(shapely.union_all(thin_m), stalks.real, stalks.imag)
    stalks = stalks[~is_thin | (rng.random(len(stalks)) < _THIN_KEPT_SHARE)]
    weeds = rng.uniform(0, size_m, (rng.poisson(weeds_per_m2 * size_m[0] * size_m[1]), 2)) @ (1, 1j)
    leaves = grow(np.append(stalks + rng.normal(0, 0.05, (len(stalks), 2)) @ (1, 1j), weeds), 0, rng)
    return YoungStand(
        replace(leaves, reach_m=leaves.reach_m * leaf_share, rise_m=leaves.rise_m * leaf_share), row_m, gap_m
    )
