"""The training tiles: photos as they are, blades on other backgrounds, and views with no damaged cane leaf."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np

from bundled.leaf.backgrounds import Backgrounds, draw_fingers
from bundled.leaf.blades import (
    Blade,
    crop_rows,
    cut_out,
    find_lesion_free_segment,
    measure_lesion_fraction,
    remove_mottle,
    resize_blade,
)
from bundled.leaf.colours import measure_lamina_colour, recolour_lamina, sample_green
from bundled.leaf.lesions import with_drawn, with_grafted
from simulate.noise import smooth_noise
from uavpipe.support.machine import usable_cores
from uavpipe.tiling.resampling import PADDING_RGB
from uavpipe.training.augment import degrade
from uavpipe.training.batches import Tensors, Tiles
from uavpipe.training.leaves.labels import BLADE
from uavpipe.training.leaves.scene import Scene, crop_photo, make_transform, sample_focus_px, warp_to_tile
from uavpipe.training.recipe import Recipe

CLASSES = ("red_rot", "rust", "mosaic", "yellow_leaf", "healthy", "ring_spot", "other_damage")
TILES_PER_EPOCH = 32_768
_SCENE_PROBABILITIES = {"no leaf": 0.07, "healthy plants": 0.04, "photo": 0.34, "blades": 0.55}
_BLADE_WEIGHTS = {
    ("real", "red_rot"): 8,
    ("real", "rust"): 8,
    ("real", "mosaic"): 8,
    ("real", "yellow_leaf"): 7,
    ("real", "healthy"): 13,
    ("real", "ring_spot"): 1.5,
    ("lesion-free", "healthy"): 3,
    ("smoothed", "healthy"): 4,
    ("drawn", "healthy"): 9,
    ("drawn", "ring_spot"): 8,
    ("drawn", "other_damage"): 9,
    ("drawn", "rust"): 4,
    ("drawn", "red_rot"): 7,
    ("drawn", "mosaic"): 2,
    ("drawn", "yellow_leaf"): 2,
    ("grafted", "rust"): 2.5,
    ("grafted", "red_rot"): 2.5,
    ("grafted", "ring_spot"): 2,
}
"""Relative frequency of each origin and class among the blades that are put on another background."""
_BASE_CLASSES = {
    "ring_spot": ("healthy", "healthy", "rust", "rust", "mosaic", "yellow_leaf"),
    "other_damage": ("healthy", "healthy", "mosaic"),
    "red_rot": ("healthy", "healthy", "mosaic"),
    "rust": ("healthy", "healthy", "mosaic"),
}
"""The classes of the blades that a class is drawn on. Real lesions also occur on old, flecked leaves."""
_MIN_WIDTH_PX = {"mosaic": 64, "ring_spot": 56}
"""Minimum blade width at which a class's symptom is visible."""
_RECOLOUR_PROBABILITY = 0.65
_SMOOTHED_BASE_PROBABILITY = 0.15
"""Symptoms are also drawn on smoothed blades, so that smoothing alone does not indicate a healthy leaf."""


class Scenes(Tiles):
    """Random tiles of the classes in `recipe`. Besides its boxes, a tile has maps of blades, lesions and classes."""

    def __init__(
        self, photos: Sequence[tuple[np.ndarray, str]], plants: Sequence[np.ndarray], data: Path, recipe: Recipe
    ) -> None:
        """`photos` are labelled photos with their classes. `plants` are RGB photos of whole healthy plants."""
        self.recipe, self._photos = recipe, [(photo, name) for photo, name in photos if name in recipe.classes]
        with ProcessPoolExecutor(usable_cores()) as processes:
            blades = list(filter(None, processes.map(cut_out, *zip(*self._photos, strict=True), chunksize=4)))
        self._blades = defaultdict[tuple[str, str], list[Blade]](list)
        for blade in blades:
            name, fraction = blade.class_name, measure_lesion_fraction(blade.planes)
            self._blades["real", name].append(blade)
            if fraction < 0.04 or name == "rust":
                self._blades["base", name].append(blade)
            if 0.003 < fraction < 0.15 or name == "ring_spot":
                self._blades["grafted", name].append(blade)
            if name == "red_rot" and (segment := find_lesion_free_segment(blade)):
                self._blades["lesion-free", "healthy"].append(segment)
        green_blades = self._blades["real", "healthy"] + self._blades["real", "mosaic"]
        self._palette = np.array([measure_lamina_colour(blade.planes) for blade in green_blades])
        self._kinds = [
            (origin, name)
            for origin, name in _BLADE_WEIGHTS
            if name in recipe.classes and (origin in ("drawn", "smoothed") or self._blades[origin, name])
        ]
        self._backgrounds = Backgrounds(data, [photo for photo, _ in self._photos], plants, recipe.tile_px)

    def __len__(self) -> int:
        return TILES_PER_EPOCH

    def __getitem__(self, key: tuple[int, int]) -> Tensors:
        rng, classes = np.random.default_rng([self.recipe.seed, *key]), self.recipe.classes
        match rng.choice(list(_SCENE_PROBABILITIES), p=list(_SCENE_PROBABILITIES.values())):
            case "no leaf":
                scene = Scene(self._backgrounds.with_no_cane_leaf(rng), classes)
            case "healthy plants":
                scene = Scene(self._backgrounds.sample_healthy_plants(rng), classes, is_labelled=False)
            case "photo":
                scene = self._compose_photo(rng)
            case _:
                scene = self._compose_blades(rng)
        return scene.to_tensors(lambda rgb: degrade(_relight(rgb, rng), self.recipe.augment, rng))

    def _compose_photo(self, rng: np.random.Generator) -> Scene:
        """Show a photo with its own background, from whole to about a third of its short side."""
        photo, name = self._photos[rng.integers(len(self._photos))]
        planes, covered = crop_photo(photo, self.recipe.tile_px, (0.85 if name == "mosaic" else 0.6, 2.8), rng)
        if covered.all() or rng.random() < 0.5:
            scene = Scene(np.full_like(planes[..., :BLADE], PADDING_RGB[0]), self.recipe.classes)
        else:
            scene = Scene(self._backgrounds.behind_a_leaf(rng), self.recipe.classes)
        scene.add_leaf(self._recolour(planes, name, rng), name, covered)
        return scene

    def _compose_blades(self, rng: np.random.Generator) -> Scene:
        """Put one to four blades on another background."""
        tile_px, background = self.recipe.tile_px, self._backgrounds.behind_a_leaf(rng)
        scene = Scene(draw_fingers(background, rng) if rng.random() < 0.15 else background, self.recipe.classes)
        count = 1 if rng.random() < 0.68 else int(rng.integers(2, 5))
        widths, spread = ((0.16, 1.2), 0.22) if count == 1 else ((0.1, 0.7 / np.sqrt(count)), 0.45)
        angle_deg, weights = rng.uniform(0, 360), np.array([_BLADE_WEIGHTS[kind] for kind in self._kinds])
        for _ in range(count):
            origin, name = self._kinds[rng.choice(len(weights), p=weights / weights.sum())]
            width_px = max(tile_px * np.exp(rng.uniform(*np.log(widths))), _MIN_WIDTH_PX.get(name, 0))
            blade = self._sample_blade(origin, name, width_px, rng)
            target_px = tile_px * (0.5 + rng.uniform(-spread, spread, 2))
            planes = self._place_blade(blade, width_px, angle_deg + rng.normal(0, 20), target_px, rng)
            needs_lesions = origin in ("drawn", "grafted") and name != "mosaic"
            scene.add_leaf(self._recolour(planes, name, rng), name, planes[..., BLADE], needs_lesions=needs_lesions)
        return scene

    def _sample_blade(self, origin: str, name: str, width_px: float, rng: np.random.Generator) -> Blade:
        """Return a blade of the class `name`, with enough pixels to be shown `width_px` wide."""
        if origin in ("real", "lesion-free"):
            return _choose_blade(self._blades[origin, name], rng)
        if origin == "grafted":
            base = self._sample_base("healthy", width_px, rng)
            return with_grafted(
                base, resize_blade(_choose_blade(self._blades["grafted", name], rng), base.width_px), rng
            )
        if origin == "smoothed" or rng.random() < _SMOOTHED_BASE_PROBABILITY:
            base = remove_mottle(self._sample_base("mosaic", width_px, rng), rng)
        else:
            base_classes = [each for each in _BASE_CLASSES.get(name, ("healthy",)) if each in self.recipe.classes]
            base = self._sample_base(rng.choice(base_classes), width_px, rng)
        return base if origin == "smoothed" else with_drawn(base, name, rng)

    def _sample_base(self, name: str, width_px: float, rng: np.random.Generator) -> Blade:
        """Return a segment of a blade with few lesions, little longer than the tile, since drawing is slow."""
        blade = _choose_blade(self._blades["base", name], rng)
        row_count = round(blade.width_px * max(1.3 * self.recipe.tile_px / width_px, 1.5))
        start = int(rng.integers(max(len(blade.planes) - row_count, 0) + 1))
        return resize_blade(crop_rows(blade, start, start + row_count), max(1.1 * width_px, 90))

    def _place_blade(
        self, blade: Blade, width_px: float, angle_deg: float, target_px: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the planes of a tile in which `blade` is `width_px` wide, and has a lesion near `target_px`."""
        planes, focus_px = blade.planes, sample_focus_px(blade.planes, rng)
        zoom = min(width_px / blade.width_px, 2)
        focus_px[0] = (focus_px[0] + planes.shape[1] / 2) / 2
        if rng.random() < 0.85 and len(planes) * zoom < 3 * self.recipe.tile_px:  # a leaf is longer than its photo
            focus_px[1] += len(planes)
            planes = np.concatenate([planes[::-1], planes, planes[::-1]])
        if rng.random() < 0.4:
            angle_deg = 90 * round(angle_deg / 90) + rng.normal(0, 6)
        zooms = zoom * np.array([rng.choice([-1, 1]), np.exp(rng.normal(0, 0.2))])
        return warp_to_tile(planes, make_transform(focus_px, zooms, angle_deg, target_px), self.recipe.tile_px)

    def _recolour(self, planes: np.ndarray, name: str, rng: np.random.Generator) -> np.ndarray:
        """Change the green of most leaves. A yellow leaf keeps its colour, which is its symptom."""
        if name == "yellow_leaf" or rng.random() > _RECOLOUR_PROBABILITY:
            return planes
        return recolour_lamina(planes, sample_green(self._palette, rng))


def _relight(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add shadows, glare, low resolution, sharpening, denoising and noise to RGB bytes, each at random."""
    if rng.random() < 0.25:
        shade = 1 / (1 + np.exp(-smooth_noise(rgb.shape, rng.uniform(50, 200), rng) * rng.uniform(1, 12)))
        shade *= rng.uniform(0.2, 0.55)
        rgb = cv2.multiply(rgb, cv2.merge([1.08 - shade, 1.08 - shade, 1.08 - 0.88 * shade]), dtype=cv2.CV_8U)
    if rng.random() < 0.2:
        glare = smooth_noise(rgb.shape, 120, rng).clip(0, 1.5) * rng.uniform(0.1, 0.3)
        rgb = cv2.blendLinear(np.full_like(rgb, 235), rgb, glare, 1 - glare)
    if (chance := rng.random()) < 0.12:
        zoom = rng.uniform(0.5, 0.8)
        rgb = cv2.resize(cv2.resize(rgb, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA), rgb.shape[1::-1])
    elif chance < 0.37:
        gain = rng.uniform(0.3, 1.5)
        rgb = cv2.addWeighted(rgb, 1 + gain, cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.8, 2)), -gain, 0)
    elif chance < 0.45:
        rgb = cv2.bilateralFilter(rgb, 5, rng.uniform(8, 25), 2)
    if rng.random() < 0.2:
        rgb = cv2.add(rgb, rng.uniform(1, 6) * rng.standard_normal(rgb.shape, np.float32), dtype=cv2.CV_8U)
    return rgb


def _choose_blade(blades: Sequence[Blade], rng: np.random.Generator) -> Blade:
    return blades[int(rng.integers(len(blades)))]
