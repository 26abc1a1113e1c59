"""Random tiles of the training pictures, in the form that Ultralytics' losses take."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
import torch

from uavpipe.geometry.homography import translation, warp
from uavpipe.training.augment import degrade, random_crop, random_windows
from uavpipe.training.recipe import Recipe
from uavpipe.training.sample import Sample

Tensors = dict[str, torch.Tensor]
_PER_OBJECT = ("cls", "bboxes")


@dataclass(frozen=True)
class Part:
    index: int
    to_tile: np.ndarray
    window_px: tuple[int, int, int, int]


class Tiles(torch.utils.data.Dataset[Tensors]):
    """One tile for each entry of `samples`. The key (epoch, index) alone decides it, so a resumed training
    sees what an unbroken one would."""

    def __init__(self, samples: Sequence[Sample], recipe: Recipe) -> None:
        self.samples, self.recipe = samples, recipe

    def __len__(self) -> int:
        return len(self.samples)

    def __getitem__(self, key: tuple[int, int]) -> Tensors:
        return self.draw(key)[0]

    def draw(self, key: tuple[int, int]) -> tuple[Tensors, list[Part]]:
        """Draw a tile, and give where its parts came from."""
        recipe, rng = self.recipe, np.random.default_rng([self.recipe.seed, *key])
        indices = [key[1]]
        if recipe.augment.splice_share and rng.random() < recipe.augment.splice_share:
            indices.append(int(rng.integers(len(self))))
        rgb = np.empty((recipe.tile_px, recipe.tile_px, 3), np.uint8)
        parts, outlines_px, class_ids = [], [], []
        for index, (left, top, right, bottom) in zip(indices, random_windows(len(indices), len(rgb), rng), strict=True):
            sample, size_px = self.samples[index], (right - left, bottom - top)
            to_window = random_crop((sample.rgb.shape[1], sample.rgb.shape[0]), size_px, recipe.augment, rng)
            crop = sample.warped(to_window, size_px)
            rgb[top:bottom, left:right] = crop.rgb
            outlines_px.append(warp(translation(left, top), crop.outlines_px))
            class_ids.append(crop.class_ids)
            parts.append(Part(index, translation(left, top) @ to_window, (left, top, right, bottom)))
        tile = Sample(degrade(rgb, recipe.augment, rng), np.concatenate(outlines_px), np.concatenate(class_ids))
        return as_tensors(tile, recipe.mask_ratio), parts


def as_tensors(tile: Sample, mask_ratio: int) -> Tensors:
    """Turn a tile into what the loss takes.

    Masks overlap in one map of object numbers, with the smaller objects on top.
    """
    tile_px = len(tile.rgb)
    order = np.argsort(-shapely.area(tile.outlines_px), kind="stable")
    outlines_px = tile.outlines_px[order]
    low, high = np.split((shapely.bounds(outlines_px) + 0.5) / tile_px, 2, axis=1)
    numbers = np.zeros((tile_px // mask_ratio,) * 2, np.int32)
    centres_px = (np.arange(len(numbers)) + 0.5) * mask_ratio - 0.5
    for number, outline in enumerate(outlines_px, 1):
        left, top, right, bottom = np.searchsorted(centres_px, outline.bounds)
        inside = shapely.contains_xy(outline, centres_px[left:right], centres_px[top:bottom, None])
        numbers[top:bottom, left:right][inside] = number
    return {
        "img": torch.from_numpy(tile.rgb),
        "masks": torch.from_numpy(numbers),
        "cls": torch.from_numpy(tile.class_ids[order]).float(),
        "bboxes": torch.from_numpy(np.hstack([(low + high) / 2, high - low])).float(),
    }


def collate(tiles: Sequence[Tensors]) -> Tensors:
    """Stack tiles into a batch."""
    batch = {key: (torch.cat if key in _PER_OBJECT else torch.stack)([tile[key] for tile in tiles]) for key in tiles[0]}
    counts = torch.tensor([len(tile["cls"]) for tile in tiles])
    return batch | {"batch_idx": torch.arange(len(tiles)).float().repeat_interleave(counts)}
