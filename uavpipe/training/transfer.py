"""Starts a network from the weights of another."""

from pathlib import Path
from typing import Any

from uavpipe.errors import InputError
from uavpipe.models.lesion_maps import MAP_OUTPUTS
from uavpipe.training.labels.labelled import class_key

_MIN_SHARE = 0.8
"""Of the backbone and neck."""
_SIZE_BY_FIRST_WIDTH = {16: "n", 32: "s", 48: "m", 64: "l", 80: "x"}


def size_of(model: Any) -> str:
    """Give the YOLOv8 size that a model's first layer has; 'n' if it has none of them."""
    return _SIZE_BY_FIRST_WIDTH.get(next(model.parameters()).shape[0], "n")


def transfer(source: Any, target: Any, origin: Path) -> None:
    """Copy every tensor that fits. Layers keep their numbers, but for the head, which follows the attention."""
    source_head, head = (f"model.{len(model.model) - 1}." for model in (source, target))
    offered = {name.replace(source_head, head, 1): tensor for name, tensor in source.state_dict().items()}
    state = target.state_dict()
    class_layers = {
        f"{head}cv3.{scale}.2.{kind}" for scale in range(target.model[-1].nl) for kind in ("weight", "bias")
    }
    fitting = {
        name for name in state.keys() & offered.keys() - class_layers if state[name].shape == offered[name].shape
    }
    body = {name: tensor.numel() for name, tensor in state.items() if not name.startswith(head)}
    if sum(count for name, count in body.items() if name in fitting) < _MIN_SHARE * sum(body.values()):
        raise InputError(
            f"The weights {origin} don't fit this architecture: they must be of the same family and the same size."
        )
    for name in fitting:
        state[name].copy_(offered[name])
    known = {class_key(name): row for row, name in source.names.items()}
    for name in class_layers & offered.keys():
        for row, class_name in target.names.items():
            if class_key(class_name) in known and state[name].shape[1:] == offered[name].shape[1:]:
                state[name][row] = offered[name][known[class_key(class_name)]]
        if all(model.model[-1].nc == len(model.names) + MAP_OUTPUTS for model in (source, target)):
            state[name][-MAP_OUTPUTS:] = offered[name][-MAP_OUTPUTS:]
