"""Fine-tunes a leaf model on a few photos of each class, without losing the classes that have no photos."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import cv2
import numpy as np
import torch
from torch import nn

from uavpipe.tiling.resampling import PADDING_RGB
from uavpipe.training.augment import degrade
from uavpipe.training.batches import Tensors, Tiles
from uavpipe.training.fit import to_network_input
from uavpipe.training.leaves.labels import BLADE
from uavpipe.training.leaves.learner import LeafLearner
from uavpipe.training.leaves.scene import Scene, crop_photo
from uavpipe.training.recipe import Recipe

FROZEN_LAYER_COUNT = 10
"""The backbone of a YOLOv8."""
_RETENTION_GAIN = 1
_TILES_PER_PHOTO = 2
_ZOOM_RANGE = (0.6, 2.8)
"""From the whole photo to the tiles that a run takes along the blade."""
_NEW_BACKGROUND_PROBABILITY = 0.5


class PhotoTiles(Tiles):
    """Random tiles of labelled photos. Half show the blade before another photo, so the background names no class."""

    def __init__(self, photos: Iterable[tuple[np.ndarray, str]], directory: Path, recipe: Recipe) -> None:
        """`photos` are (y, x, 5) planes with their class. They are stored in `directory`, to bound the memory."""
        self.recipe, self._entries = recipe, list[tuple[Path, str]]()
        directory.mkdir(parents=True, exist_ok=True)
        for index, (planes, class_name) in enumerate(photos):
            np.save(path := directory / f"{index}.npy", planes)
            self._entries.append((path, class_name))

    @property
    def class_names(self) -> set[str]:
        """The classes that have photos."""
        return {class_name for _, class_name in self._entries}

    def __len__(self) -> int:
        return _TILES_PER_PHOTO * len(self._entries)

    def __getitem__(self, key: tuple[int, int]) -> Tensors:
        recipe, rng = self.recipe, np.random.default_rng([self.recipe.seed, *key])
        path, class_name = self._entries[key[1] % len(self._entries)]
        planes, opacity = crop_photo(np.load(path), recipe.tile_px, _ZOOM_RANGE, rng)
        background = np.full_like(planes[..., :BLADE], PADDING_RGB[0])
        if rng.random() < _NEW_BACKGROUND_PROBABILITY:
            other_photo = np.load(self._entries[rng.integers(len(self._entries))][0])
            background, opacity = _make_background(other_photo, recipe.tile_px, rng), planes[..., BLADE]
        scene = Scene(background, recipe.classes)
        scene.add_leaf(planes, class_name, opacity)
        return scene.to_tensors(lambda rgb: degrade(rgb, recipe.augment, rng))


class FineTuningLearner(LeafLearner):
    """The backbone and the batch norms are frozen. Classes without photos are held to the scores of `start`."""

    def __init__(self, network: Any, recipe: Recipe, start: Any, trained_classes: Collection[str]) -> None:
        """Wrap `network`, whose first classes are those of `start`."""
        super().__init__(network, recipe)
        self.start = start.requires_grad_(False)
        network.model[:FROZEN_LAYER_COUNT].requires_grad_(False)
        self._retained_ids: Sequence[int] = [i for i, name in start.names.items() if name not in trained_classes]

    def train(self, mode: bool = True) -> Self:
        """Set the training mode, except in the batch norms."""
        super().train(mode)
        for module in self.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()
        return self

    def update_batch_norms(self, averaged: nn.Module, batches: Iterable[torch.Tensor]) -> None:
        """Keep the statistics of `start`, which were measured on far more photos."""

    def find_ignored_classes(self, batch: Tensors) -> torch.Tensor:
        """Ignore the classes that have no photos."""
        is_ignored = super().find_ignored_classes(batch)
        is_ignored[:, self._retained_ids] = True
        return is_ignored

    def loss(self, predictions: dict, batch: Tensors) -> torch.Tensor:
        """Add the squared change in the logits of the classes that have no photos."""
        total = super().loss(predictions, batch)
        if not self._retained_ids:
            return total
        with torch.no_grad():
            expected = self.start(to_network_input(batch["img"]))["scores"][:, self._retained_ids]
        change = predictions["scores"][:, self._retained_ids].float() - expected.float()
        return total + _RETENTION_GAIN * change.square().sum(1).mean()


def _make_background(photo: np.ndarray, tile_px: int, rng: np.random.Generator) -> np.ndarray:
    """Return a blurred tile of `photo` in which its blade has the mean colour of its background."""
    planes = crop_photo(photo, tile_px, (0.99, 1.5), rng)[0]
    rgb, on_blade = planes[..., :BLADE].copy(), planes[..., BLADE] > 0
    rgb[on_blade] = cv2.mean(rgb, (~on_blade).astype(np.uint8))[:BLADE]
    return cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.5, 6))
