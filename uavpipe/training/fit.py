"""The training loop. Networks, losses and weight averaging are Ultralytics'.

Its trainer is not used: it reaches for the network even when set offline, and its checkpoints hold code.
"""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import torch
from tqdm import tqdm
from ultralytics.utils.torch_utils import ModelEMA

from uavpipe.errors import UavpipeError
from uavpipe.support.files import replacing
from uavpipe.support.machine import usable_cores
from uavpipe.training.batches import Tensors, Tiles, collate
from uavpipe.training.muon import Muon
from uavpipe.training.recipe import Recipe

_WARM_UP_SHARE, _DECAY_SHARE, _LAST_RATE = 0.02, 0.7, 0.02
"""The rate rises, holds, and then falls in a straight line to this share of itself."""
_AVERAGED_SHARE = 0.03
"""The weights that are kept are a running mean over about this share of all steps."""
_WEIGHT_DECAY = 0.03
_MUON_RATE = 6
"""Times the recipe's learning rate, which is AdamW's."""
_MAX_GRADIENT = 10
"""One odd batch then can't undo the training."""
_MAX_LOADERS = 16
_NORM_BATCHES = 5
"""Batch norm's statistics are taken anew from this many, since the averaged weights have none of their own."""


class Learner(torch.nn.Module):
    """A network with the loss that it is trained on."""

    def __init__(self, network: Any, recipe: Recipe) -> None:
        super().__init__()
        self.network = network
        network.args = SimpleNamespace(box=7.5, cls=recipe.class_gain, dfl=1.5, overlap_mask=True)

    def forward(self, batch: Tensors) -> torch.Tensor:
        """Give a batch's loss."""
        return self.loss(self.network(to_network_input(batch["img"])), batch)

    def loss(self, predictions: dict, batch: Tensors) -> torch.Tensor:
        """Give the loss of predictions, by picture."""
        return self.network.loss(batch, predictions)[0].sum() / len(batch["img"])

    def update_batch_norms(self, averaged: torch.nn.Module, batches: Iterable[torch.Tensor]) -> None:
        """Measure the batch norms of `averaged` on `batches` of RGB bytes. Its own statistics don't fit it."""
        torch.optim.swa_utils.update_bn(map(to_network_input, batches), averaged)


@dataclass(frozen=True)
class Epoch:
    number: int
    """From 1."""
    loss: float
    network: torch.nn.Module
    """The running mean of the weights."""


def fit(learner: Learner, tiles: Tiles, checkpoint: Path, device: str, progress: bool) -> Iterator[Epoch]:
    """Train from the checkpoint if there is one. An epoch is saved once the caller has dealt with it."""
    recipe = tiles.recipe
    learner.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    steps = max(len(tiles) // recipe.batch, 1)
    averaged = ModelEMA(learner.network, decay=1 - 1 / max(_AVERAGED_SHARE * steps * recipe.epochs, 1))
    optimizers = _optimizers(learner, recipe)
    parts = [learner, averaged.ema, *optimizers]
    done = 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, device, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
        averaged.updates = done * steps

    worker_count = 0 if device == "cpu" else min(usable_cores() - 1, _MAX_LOADERS, steps)
    all_batches = load_batches(tiles, range(done, recipe.epochs), steps, worker_count)
    for epoch in range(done, recipe.epochs):
        total = 0.0
        recent = deque[torch.Tensor](maxlen=_NORM_BATCHES * (4 if epoch + 1 == recipe.epochs else 1))
        label = f"Epoch {epoch + 1} of {recipe.epochs}"
        batches = tqdm(islice(all_batches, steps), label, steps, disable=not progress, leave=False, mininterval=1)
        for step, batch in enumerate(batches):
            rate = _rate((epoch * steps + step + 0.5) / (recipe.epochs * steps))
            total += _step(learner, optimizers, {key: value.to(device) for key, value in batch.items()}, rate)
            averaged.update(learner.network)
            recent.append(batch["img"])
        learner.update_batch_norms(averaged.ema, (rgb.to(device) for rgb in recent))
        yield Epoch(epoch + 1, total / steps, averaged.ema)
        with replacing(checkpoint) as draft, draft.open("wb") as file:
            torch.save((epoch + 1, [part.state_dict() for part in parts]), file)


def _optimizers(learner: Learner, recipe: Recipe) -> list[torch.optim.Optimizer]:
    """Muon takes the hidden convolutions: those that a batch norm follows, and so have no bias."""
    convolutions = [layer for layer in learner.modules() if isinstance(layer, torch.nn.Conv2d) and layer.bias is None]
    hidden = [layer.weight for layer in convolutions if layer.weight.requires_grad]
    rest = [weight for weight in learner.parameters() if not any(weight is other for other in hidden)]
    if recipe.optimizer == "muon":
        first: torch.optim.Optimizer = Muon(hidden, _MUON_RATE * recipe.learning_rate, _WEIGHT_DECAY)
    else:
        first = torch.optim.AdamW(hidden, recipe.learning_rate, weight_decay=_WEIGHT_DECAY)
    return [first, torch.optim.AdamW(rest, recipe.learning_rate, weight_decay=0)]


def load_batches(tiles: Tiles, epochs: range, step_count: int, worker_count: int) -> Iterator[Tensors]:
    """Yield `step_count` batches for each of `epochs`. The `worker_count` processes start once, which takes seconds."""

    def generate_keys() -> Iterator[list[tuple[int, int]]]:
        for epoch in epochs:
            order = np.random.default_rng([tiles.recipe.seed, epoch]).permutation(len(tiles))
            for indices in np.resize(order, (step_count, tiles.recipe.batch)).tolist():
                yield [(epoch, index) for index in indices]

    yield from torch.utils.data.DataLoader(
        tiles, batch_sampler=generate_keys(), collate_fn=collate, num_workers=worker_count
    )


def to_network_input(rgb: torch.Tensor) -> torch.Tensor:
    """Convert (n, y, x, RGB) bytes to (n, RGB, y, x) values from 0 to 1."""
    return rgb.permute(0, 3, 1, 2) / 255


def _rate(share_done: float) -> float:
    return min(share_done / _WARM_UP_SHARE, 1, _LAST_RATE + (1 - share_done) / _DECAY_SHARE)


def has_mixed_precision(device: str) -> bool:
    """Tell whether to train in bfloat16. It has the range of 32 bits, so the loss needs no scaling."""
    return device == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def _step(learner: Learner, optimizers: list[torch.optim.Optimizer], batch: Tensors, rate: float) -> float:
    device = batch["img"].device.type
    with torch.autocast(device, torch.bfloat16, enabled=has_mixed_precision(device)):
        loss = learner(batch)
    if not loss.isfinite():
        raise UavpipeError("The training diverged. Lower learning_rate in the recipe, and start anew.")
    learner.zero_grad()
    loss.backward()
    torch.nn.utils.clip_grad_norm_(learner.parameters(), _MAX_GRADIENT)
    for optimizer in optimizers:
        for group in optimizer.param_groups:
            group["lr"] = rate * optimizer.defaults["lr"]
        optimizer.step()
    return loss.item()
