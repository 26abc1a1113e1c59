"""Trains the leaf detector from random weights, with two auxiliary losses that give it dense targets."""

from typing import Any

import torch
from torch import nn

from bundled.leaf.teacher import FEATURE_COUNT, compute_patch_features
from uavpipe.training.batches import Tensors
from uavpipe.training.leaves.learner import LeafLearner
from uavpipe.training.recipe import Recipe

_CLASS_MAP_GAIN = 4
_DISTILLATION_GAIN = 6


class DistillingLearner(LeafLearner):
    """Auxiliary 1 x 1 convolutions predict the class and the teacher's features of each cell. They are not saved."""

    def __init__(self, network: Any, recipe: Recipe, teacher: nn.Module) -> None:
        super().__init__(network, recipe)
        channels = [branch[0].conv.in_channels for branch in network.model[-1].cv2[1:]]
        self.class_heads = nn.ModuleList(nn.Conv2d(count, self.class_count + 1, 1) for count in channels)
        self.feature_head = nn.Conv2d(channels[0], FEATURE_COUNT, 1)
        self._teachers = (teacher,)  # a tuple keeps it out of the optimizer and the checkpoint
        self.register_buffer("is_healthy_class", torch.tensor([name == "healthy" for name in recipe.classes]))

    def find_ignored_classes(self, batch: Tensors) -> torch.Tensor:
        """Ignore `healthy` on the tiles whose healthy leaves have no boxes."""
        return ~batch["is_labelled"][:, None] & self.get_buffer("is_healthy_class")

    def loss(self, predictions: dict, batch: Tensors) -> torch.Tensor:
        """Add the class map loss and the distillation loss."""
        total, levels = super().loss(predictions, batch), predictions["feats"][1:]
        classes = nn.functional.one_hot(batch["classes"].long(), self.class_count + 1).permute(0, 3, 1, 2).float()
        classes = classes * batch["is_labelled"][:, None, None, None]
        for head, features in zip(self.class_heads, levels, strict=True):
            expected = nn.functional.adaptive_avg_pool2d(classes, features.shape[2:])
            total = total + _CLASS_MAP_GAIN * nn.functional.cross_entropy(head(features), expected) / len(levels)

        expected = compute_patch_features(self._teachers[0], batch["img"], levels[0].shape[2:])
        actual = self.feature_head(levels[0]).permute(0, 2, 3, 1)
        return total + _DISTILLATION_GAIN * (1 - nn.functional.cosine_similarity(actual, expected, dim=-1).mean())
