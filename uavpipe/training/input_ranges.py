"""Calibrates a trained network for 8-bit inference."""

import copy
from pathlib import Path

import numpy as np
import torch

from uavpipe.models.eight_bits import measure_input_ranges
from uavpipe.models.tile_network import TileNetwork
from uavpipe.models.weights import save_weights
from uavpipe.training.batches import Tiles

_RANGE_TILE_COUNT = 64


def save_with_input_ranges(network: torch.nn.Module, tiles: Tiles, path: Path) -> None:
    """Save `network` to `path`, with the range of each layer's inputs on some of `tiles`."""
    indices = np.unique(np.linspace(0, len(tiles) - 1, _RANGE_TILE_COUNT).astype(int))
    images = torch.stack([tiles[0, index]["img"] for index in indices.tolist()])
    save_weights(network, path, measure_input_ranges(TileNetwork(copy.deepcopy(network).cpu()), images))
