"""The loss of a leaf model: on its boxes, and on its maps of blade and lesions."""

from typing import Any

import torch
from torch import nn

from uavpipe.models.lesion_maps import MAP_OUTPUTS, as_maps
from uavpipe.training.batches import Tensors
from uavpipe.training.fit import Learner
from uavpipe.training.recipe import Recipe

_BLADE_GAIN = 4
_LESION_GAIN = 25
_IGNORED_LOGIT = -20
"""Replaces a class score that has no label. Its loss and its gradient are zero."""


class LeafLearner(Learner):
    """Trains a network with lesion maps on the tensors of `Scene`."""

    def __init__(self, network: Any, recipe: Recipe) -> None:
        super().__init__(network, recipe)
        self.class_count = len(network.names)
        self._box_loss: Any = None

    def find_ignored_classes(self, batch: Tensors) -> torch.Tensor:
        """Return a mask that broadcasts to (tiles, classes): true where `batch` has no label for the class."""
        return torch.zeros(1, self.class_count, dtype=torch.bool, device=batch["img"].device)

    def loss(self, predictions: dict, batch: Tensors) -> torch.Tensor:
        """Return the sum of the detection loss and the map loss, per tile."""
        if self._box_loss is None:  # it takes the device that the network is on at this time
            self._box_loss = self.network.init_criterion()
            self._box_loss.nc = self._box_loss.assigner.num_classes = self.class_count
        scores, map_logits = predictions["scores"].float().split([self.class_count, MAP_OUTPUTS], 1)
        scores = scores.masked_fill(self.find_ignored_classes(batch)[..., None], _IGNORED_LOGIT)
        outputs = predictions | {"scores": scores, "boxes": predictions["boxes"].float()}
        detection_loss = self._box_loss(outputs, batch)[0].sum() / len(scores)

        maps = torch.vmap(lambda logits: as_maps(logits, batch["img"].shape[1]))(map_logits)
        entropy = nn.functional.binary_cross_entropy_with_logits(maps, batch["maps"].float(), reduction="none")
        blade_loss, lesion_loss = (entropy.mean((2, 3)) * batch["is_labelled"][:, None]).mean(0)
        return detection_loss + _BLADE_GAIN * blade_loss + _LESION_GAIN * lesion_loss
