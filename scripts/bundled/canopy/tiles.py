"""Makes a new training tile for every step, and teaches the network where the leaves are as well as the patches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import cv2
import numpy as np
import shapely
import torch
from torch import nn

from bundled.canopy import crops
from bundled.canopy.camera import photograph
from bundled.canopy.ground import bare_ground, filled, landscape, with_roof
from bundled.canopy.lookalikes import struggling_crop
from bundled.canopy.symptoms import CLASSES, paint_patches
from bundled.real_ground import RealGround
from uavpipe.geometry.polygons import largest_part
from uavpipe.quality.light import STANDARD_CROP_RGB
from uavpipe.tiling.resampling import PADDING_RGB
from uavpipe.training.augment import degrade, random_crop
from uavpipe.training.batches import Tensors, Tiles, as_tensors
from uavpipe.training.fit import Learner
from uavpipe.training.recipe import Augmentation, Recipe
from uavpipe.training.sample import Sample

GSD_M = 0.06
SHARES = {"simulated cane": 0.5, "rows of real foliage": 0.16, "real plants": 0.1, "landscape": 0.19, "bare": 0.05}
"""Of the tiles whose symptoms are painted on."""
FINISHING_SHARES = {kind: 0.55 * share for kind, share in SHARES.items()} | {"struggling crop": 0.45}
_GROWN_SHARE, _GROWN_CROPS = 0.2, Augmentation(rotate_deg=45, zoom=(0.7, 1.5))
_MAP_STRIDE_PX, _MAP_GAIN = 8, 20
_MIN_SHOWN_PX = 100


@dataclass(frozen=True)
class Scenery:
    """What tiles are made of."""

    stands: Sequence[np.ndarray]
    fields: Sequence[Sample]
    real: RealGround
    shares: Mapping[str, float] = field(default_factory=SHARES.copy)

    def tile(self, recipe: Recipe, rng: np.random.Generator) -> tuple[Sample, np.ndarray]:
        """Make a tile in the standard light, with maps of its cover and each symptom's part; NaN if not known."""
        if rng.random() < _GROWN_SHARE:
            return self._grown_tile(recipe, rng), np.full((recipe.tile_px, recipe.tile_px, 1 + len(CLASSES)), np.nan)
        side_px = recipe.tile_px
        kind = str(rng.choice(list(self.shares), p=list(self.shares.values())))
        crop = self._crop(kind, side_px, rng)
        has_patches = crop.cover.any() and rng.random() < (0.25 if kind == "struggling crop" else 0.8)
        painted = paint_patches(crop, rng.poisson(5.5) if has_patches else 0, rng)
        rgb = degrade(photograph(painted.crop.rgb, crop.rgb, rng), recipe.augment, rng)
        window_px = _window(side_px, rng)
        shown = filled(window_px, side_px)
        rgb[shown == 0] = PADDING_RGB
        outlines_px = np.array([largest_part(each & window_px) for each in painted.outlines_px], object)
        kept = shapely.area(outlines_px) >= _MIN_SHOWN_PX
        maps = np.dstack([shown, painted.strengths * shown[..., None]]) * crop.cover[..., None]
        return Sample(rgb, outlines_px[kept], np.array(painted.class_ids, int)[kept]), maps

    def _grown_tile(self, recipe: Recipe, rng: np.random.Generator) -> Sample:
        grown, size_px = self.fields[int(rng.integers(len(self.fields)))], (recipe.tile_px, recipe.tile_px)
        y, x = np.mgrid[: len(grown.rgb) : 2, : len(grown.rgb) : 2]
        is_healthy = ~shapely.contains_xy(shapely.union_all(grown.outlines_px), x, y)
        healthy = grown.rgb[::2, ::2][is_healthy] if is_healthy.mean() > 0.03 else STANDARD_CROP_RGB[None]
        rgb = photograph(grown.rgb / np.float32(255), (healthy[None] / 255).astype(np.float32), rng)
        grown = replace(grown, rgb=degrade(rgb, recipe.augment, rng))
        return grown.warped(random_crop((len(rgb), len(rgb)), size_px, _GROWN_CROPS, rng), size_px)

    def _crop(self, kind: str, side_px: int, rng: np.random.Generator) -> crops.Crop:
        if kind in ("landscape", "bare"):
            nothing = np.zeros((side_px, side_px), np.float32)
            ground = (landscape if kind == "landscape" else bare_ground)(self.real, side_px, rng)
            return crops.Crop(
                nothing, np.zeros_like(ground), nothing, with_roof(ground, rng) if rng.random() < 0.1 else ground
            )
        if kind == "struggling crop":
            return struggling_crop(self.stands, self.real, side_px, GSD_M, rng)
        if kind == "real plants":
            return crops.real_plants(self.real, side_px, rng)
        if kind == "simulated cane":
            crop = crops.simulated_cane(self.stands, self.real, side_px, GSD_M, rng)
        else:
            crop = crops.rows_of_real_foliage(self.real, side_px, rng)
        return crops.with_neighbour(crop, self.real, rng) if rng.random() < 0.35 else crop


def _window(side_px: int, rng: np.random.Generator) -> shapely.Polygon:
    """Choose the part of a tile that the frame shows. A tile at the frame's edge is padded."""
    cuts_px = side_px * rng.uniform(0, 0.45, 4) * (rng.random(4) < 0.12)
    return shapely.box(*np.rint(cuts_px[:2]) - 0.5, *side_px - np.rint(cuts_px[2:]) - 0.5)


class FreshTiles(Tiles):
    """An epoch of `count` tiles, none of which comes twice."""

    def __init__(self, scenery: Scenery, count: int, recipe: Recipe) -> None:
        super().__init__((), recipe)
        self._scenery, self._count = scenery, count

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, key: tuple[int, int]) -> Tensors:
        tile, maps = self._scenery.tile(self.recipe, np.random.default_rng([self.recipe.seed, *key]))
        maps = cv2.resize(maps, None, fx=1 / _MAP_STRIDE_PX, fy=1 / _MAP_STRIDE_PX, interpolation=cv2.INTER_AREA)
        return as_tensors(tile, self.recipe.mask_ratio) | {
            "maps": torch.from_numpy(maps.clip(0, 1)).float().permute(2, 0, 1)
        }


class CropLearner(Learner):
    """It must also say where the crop's leaves are, which outlines alone would teach slowly. That head is dropped."""

    def __init__(self, network: Any, recipe: Recipe) -> None:
        super().__init__(network, recipe)
        self.read_out = nn.Conv2d(network.model[-1].cv2[0][0].conv.in_channels, 1 + len(CLASSES), 1)

    def loss(self, predictions: dict, batch: Tensors) -> torch.Tensor:
        """Add the loss of the per-pixel maps to the segmenter's own."""
        logits = self.read_out(predictions["feats"][0])
        known = batch["maps"].isfinite()
        lesson = nn.functional.binary_cross_entropy_with_logits(logits, batch["maps"].nan_to_num(), known.float())
        return super().loss(predictions, batch) + _MAP_GAIN * lesson
