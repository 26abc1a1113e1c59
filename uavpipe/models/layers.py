"""Applies an architecture's parts to a stock layout."""

from collections.abc import Sequence
from typing import Any

from uavpipe.models.design import Layer, Name, Part


def changed_layout(stock: dict[str, Any], parts: Sequence[Part]) -> tuple[dict[str, Any], dict[int, Layer]]:
    """Give a layout that Ultralytics can build, and by number the layers whose stand-ins must be replaced by blocks.

    A new layer goes just before the first that reads it, and a layer that nothing reads is left out.
    """
    layers: dict[Name, Layer] = {}
    for number, (sources, repeats, module, args) in enumerate(stock["backbone"] + stock["head"]):
        inputs = [number - 1 if source == -1 else source for source in _as_list(sources)]
        layers[number] = Layer(
            inputs=inputs if len(inputs) > 1 else inputs[0], module=module, repeats=repeats, args=args
        )
    head = len(layers) - 1
    for name, change in (change for part in parts for change in part.layers.items()):
        layers[name] = layers.get(name, change).model_copy(update=change.model_dump(exclude_unset=True))

    needed, numbers = _needed_by(head, layers, {}), dict[Name, int]()
    for name in sorted(name for name in needed if isinstance(name, int)):
        for each in _needed_by(name, layers, {}):
            numbers.setdefault(each, len(numbers))
    width = stock["scales"][stock["scale"]][1]
    rows = [_row(layers[name], number, numbers, width, name == head) for name, number in numbers.items()]
    blocks = {number: layers[name] for name, number in numbers.items() if layers[name].block}
    return stock | {"backbone": rows, "head": []}, blocks


def _as_list(names: Any) -> list[Any]:
    return names if isinstance(names, list) else [names]


def _needed_by(name: Name, layers: dict[Name, Layer], found: dict[Name, None]) -> dict[Name, None]:
    """Itself and all that it reads, each after its inputs. The picture is -1."""
    if name != -1 and name not in found:
        for source in _as_list(layers[name].inputs):
            _needed_by(source, layers, found)
        found[name] = None
    return found


def _row(layer: Layer, number: int, numbers: dict[Name, int], width: float, is_head: bool) -> list[Any]:
    sources = [-1 if numbers.get(name, -1) == number - 1 else numbers[name] for name in _as_list(layer.inputs)]
    source = sources if isinstance(layer.inputs, list) else sources[0]
    if is_head or not layer.block:
        return [source, layer.repeats or 1, layer.module, list(layer.args or ())]
    if layer.channels:
        return [source, 1, "Conv", [layer.channels / width, 1, layer.stride or 1]]
    return [source, 1, "nn.Identity", []]
