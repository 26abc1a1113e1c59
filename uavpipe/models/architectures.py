"""Builds the networks that can be trained. Importing this module imports torch."""

import importlib
from collections.abc import Collection, Sequence
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode
from ultralytics.nn.tasks import DetectionModel, SegmentationModel, yaml_model_load
from ultralytics.utils.torch_utils import initialize_weights

from uavpipe.models.catalogue import ARCHITECTURES
from uavpipe.models.design import Layer, Part
from uavpipe.models.layers import changed_layout
from uavpipe.models.lesion_maps import MAP_OUTPUTS

_PAPER_TILE_PX = 640


class _WithParts(DetectionModel):
    def __init__(self, stock: dict[str, Any], classes: int, parts: Sequence[Part]) -> None:
        layout, blocks = changed_layout(stock, parts)
        super().__init__(layout, nc=classes, verbose=False)
        for number, channels in self._input_channels(blocks).items():
            self._swap_in(number, blocks[number], channels)
        initialize_weights(self)
        # As modules of the network, losses keep their running means through a checkpoint.
        self.box_loss = next((_named("losses", part.box_loss)() for part in parts if part.box_loss), None)
        self.class_loss = next((_named("losses", part.class_loss)() for part in parts if part.class_loss), None)

    def init_criterion(self) -> Any:
        criterion = super().init_criterion()
        for branch in (criterion.one2many, criterion.one2one) if hasattr(criterion, "one2one") else (criterion,):
            branch.bbox_loss, branch.bce = self.box_loss or branch.bbox_loss, self.class_loss or branch.bce
        return criterion

    def _input_channels(self, numbers: Collection[int]) -> dict[int, Any]:
        """Count a layer's input channels, as a list if it has several inputs."""
        found = {}

        def note(layer: Any, inputs: tuple) -> None:
            found[layer.i] = (
                [each.shape[1] for each in inputs[0]] if isinstance(inputs[0], list) else inputs[0].shape[1]
            )

        hooks = [self.model[number].register_forward_pre_hook(note) for number in numbers]
        with torch.no_grad():
            self.eval()(torch.zeros(1, 3, 64, 64))
        self.train()
        for hook in hooks:
            hook.remove()
        return found

    def _swap_in(self, number: int, layer: Layer, input_channels: Any) -> None:
        stand_in, kind = self.model[number], _named("blocks", str(layer.block))
        options = layer.options | layer.model_dump(include={"channels", "stride"}, exclude_none=True)
        if stand_in is self.model[-1]:
            block = kind(input_channels, stand_in.nc, **options)
            block.stride = stand_in.stride
            block.bias_init()
        else:
            block = kind(input_channels, **options)
        for wiring in ("i", "f", "type", "np"):
            setattr(block, wiring, getattr(stand_in, wiring))
        self.model[number] = block


class _SegmenterWithParts(_WithParts, SegmentationModel):
    pass


def _named(package: str, name: str) -> Any:
    file, _, kind = name.rpartition(".")
    return getattr(importlib.import_module(f"uavpipe.models.{package}.{file}"), kind)


def build(
    architecture: str, class_names: Sequence[str], parts_off: Collection[str] = (), *, lesion_maps: bool = False
) -> DetectionModel:
    """Build a network with random weights."""
    entry = ARCHITECTURES[architecture]
    kind = _SegmenterWithParts if entry.segments else _WithParts
    outputs = len(class_names) + (MAP_OUTPUTS if lesion_maps else 0)
    model = kind(yaml_model_load(entry.layout), outputs, entry.parts_without(parts_off))
    model.names = dict(enumerate(class_names))
    return model


def as_in_paper(architecture: str, parts_off: Collection[str] = ()) -> DetectionModel:
    """Build a network with as many classes as its paper has."""
    return build(architecture, list(map(str, range(ARCHITECTURES[architecture].design.paper_classes))), parts_off)


def count_parameters(network: torch.nn.Module) -> int:
    """Count a network's weights."""
    return sum(parameter.numel() for parameter in network.parameters())


def count_gflops(network: torch.nn.Module) -> float:
    """Count the GFLOPs of the convolutions and matrix products for one 640 px tile, with a multiply-add as two."""
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        network.eval()(torch.zeros(1, 3, _PAPER_TILE_PX, _PAPER_TILE_PX))
    return counter.get_total_flops() / 1e9
