"""Prepares a network for 8-bit integers, which a CPU computes with faster. Importing this module imports torch."""

import numpy as np
import torch
from ultralytics.nn.modules import Conv

from uavpipe.models.input_ranges import InputRanges
from uavpipe.models.tile_network import TileNetwork

_KEPT_SHARE = 0.99999
"""Of a layer's inputs. The few largest are clipped, so that the rest get finer steps."""
_MAX_WEIGHT = 63
"""Without VNNI, x86 adds pairs of products in 16 bits, which weights of the full 8 bits can overflow."""


class _RoundedConv(torch.nn.Module):
    """A convolution whose input and weights are rounded. OpenVINO turns that into integer arithmetic."""

    def __init__(self, conv: torch.nn.Conv2d, low: float, high: float) -> None:
        super().__init__()
        self.conv, self._step = conv, (high - low) / 255
        self._zero = round(-low / self._step)
        self._weight_steps = conv.weight.abs().amax((1, 2, 3)).clamp_min(1e-8) / _MAX_WEIGHT
        self._weight_zeros = torch.zeros(conv.out_channels, dtype=torch.int32)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        conv = self.conv
        rounded = torch.fake_quantize_per_tensor_affine(features, self._step, self._zero, 0, 255)
        weight = torch.fake_quantize_per_channel_affine(
            conv.weight, self._weight_steps, self._weight_zeros, 0, -128, 127
        )
        return torch.conv2d(rounded, weight, conv.bias, conv.stride, conv.padding, conv.dilation, conv.groups)


def measure_input_ranges(network: TileNetwork, tiles: torch.Tensor) -> InputRanges:
    """Measure what goes into each hidden convolution, on (n, y, x, RGB) bytes like those it was trained on."""
    names, ranges = {layer: name for name, layer in _hidden_layers(network)}, {}

    def note(layer: torch.nn.Module, inputs: tuple[torch.Tensor]) -> None:
        values = inputs[0].numpy()
        ranges[names[layer]] = min(float(values.min()), 0), float(np.quantile(values, _KEPT_SHARE))

    hooks = [layer.register_forward_pre_hook(note) for layer in names]
    network(tiles)
    for hook in hooks:
        hook.remove()
    return ranges


def round_to_8_bits(network: TileNetwork, ranges: InputRanges) -> None:
    """Round the hidden convolutions that have a range."""
    for name, layer in _hidden_layers(network):
        if name in ranges:
            layer.conv = _RoundedConv(layer.conv, *ranges[name])


def _hidden_layers(network: TileNetwork) -> list[tuple[str, Conv]]:
    """Give all convolutions but the first and those that make the outputs, which cost little and need their digits."""
    return [(name, layer) for name, layer in network.model.named_modules() if isinstance(layer, Conv)][1:]
