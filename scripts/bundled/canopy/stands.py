"""Simulated stands of cane with no colour yet. Growing one is slow, so each is stored, and coloured many times."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import shapely
from tqdm import tqdm

from simulate.field import leaf_slopes
from simulate.leaves import Leaves, grow, plant_rows, view_from_above
from simulate.light import light_up
from simulate.noise import smooth_noise, value_at
from simulate.patches import blob
from uavpipe.support.files import replacing

GSD_M = 0.05
FULL = 128
"""The stored value of ordinary light, and of full cover."""
_SIDE_M, _RENDER_GSD_M = 22, 0.025


def stored_stands(folder: Path, seeds: range) -> list[np.ndarray]:
    """Read a stand for each seed, after growing those that are not yet in the folder."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = {seed: folder / f"{seed}.npy" for seed in seeds}
    for seed in tqdm([seed for seed, path in paths.items() if not path.exists()], "Stands", mininterval=30):
        with replacing(paths[seed]) as draft, draft.open("wb") as file:
            np.save(file, grow_stand(seed))
    return [np.load(path) for path in paths.values()]


def grow_stand(seed: int) -> np.ndarray:
    """Grow a stand of any age, from shoots to a closed canopy, and give its (y, x, 4) channels.

    They are the light that living leaves, dead leaves and the ground send up, and the living cover.
    """
    rng = np.random.default_rng(seed)
    shape = (round(_SIDE_M / _RENDER_GSD_M),) * 2
    leaves = _leaves(rng)
    top = view_from_above(leaves, shape, _RENDER_GSD_M)
    grey = np.full((*shape, 3), 0.5, np.float32)
    light = light_up(grey, top.height_m, leaf_slopes(leaves, top, rng), _RENDER_GSD_M, rng)[..., 1].astype(np.float32)
    on_leaf = top.leaf >= 0
    light /= np.percentile(light[on_leaf], 60)
    light[on_leaf] *= rng.normal(1, 0.07, len(leaves.age))[top.leaf[on_leaf]]
    dead = on_leaf & (rng.random(len(leaves.age)) < rng.uniform(0, 0.4) * leaves.age**3)[top.leaf]
    living = on_leaf & ~dead
    channels = np.dstack([light * living, light * dead, light * ~on_leaf, living])
    zoom = _RENDER_GSD_M / GSD_M
    return (
        (FULL * cv2.resize(channels, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
        .clip(0, 255)
        .astype(np.uint8)
    )


def _leaves(rng: np.random.Generator) -> Leaves:
    """Plant rows with failed spots and gaps, and let some parts of them grow better than others."""
    crop_m = shapely.box(-2, -2, _SIDE_M + 2, _SIDE_M + 2)
    for _ in range(rng.poisson(rng.choice([0.5, 3, 8]))):
        crop_m -= blob(rng.uniform(0, _SIDE_M, 2), np.exp(rng.uniform(np.log(0.6), np.log(3))), rng)
    stalks_m = plant_rows(crop_m, (_SIDE_M, _SIDE_M), rng)
    sprouted = _noise_at(stalks_m, rng.uniform(0.5, 1.5), rng) + 0.5 * _noise_at(stalks_m, 6, rng) > rng.uniform(
        -4, -0.6
    )
    is_young = rng.random() < 0.55
    leaves = grow(stalks_m[sprouted], rng.uniform(0, 0.4) if is_young else rng.random(), rng)
    vigour = np.exp(rng.uniform(0, 0.25) * _noise_at(leaves.base_m, rng.uniform(2, 7), rng)).clip(0.4, 1.25)
    size = vigour * (rng.uniform(0.25, 0.9) if is_young else 1)
    return replace(
        leaves,
        base_height_m=leaves.base_height_m * size**1.5,
        reach_m=leaves.reach_m * size,
        rise_m=leaves.rise_m * size,
    )


def _noise_at(places_m: np.ndarray, cell_m: float, rng: np.random.Generator) -> np.ndarray:
    """Sample a smooth random field at places given as x + iy."""
    noise = smooth_noise((4 * _SIDE_M,) * 2, 4 * cell_m, rng)
    return value_at(noise, 4 * np.column_stack([places_m.real, places_m.imag]))
