"""Runs a network through torch, in batches; on CUDA in half precision."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

import numpy as np
import torch

from uavpipe.analyses.yolo.model import Backend, NotFiniteError
from uavpipe.models.tile_network import TileNetwork

BATCH_TILES = 8
"""About what one 4K frame offers at a time."""
Forward = Callable[[torch.Tensor], Sequence[torch.Tensor]]


class TorchBackend(Backend):
    def __init__(self, model: torch.nn.Module, device: str, half: bool = True) -> None:
        network = TileNetwork(model)
        self._device, self.class_names = device, network.class_names
        dtype = torch.float16 if half and device == "cuda" else torch.float32
        self._forward: Forward = network.to(device, dtype)
        self._batch_tiles = BATCH_TILES
        self.method = f"torch on {device}, {8 * dtype.itemsize}-bit"

    def infer(self, atlases: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
        """Yield the network's outputs for each atlas in order, a batch at a time."""
        waiting = iter(atlases)
        while batch := list(islice(waiting, self._batch_tiles)):
            outputs = self._outputs(torch.from_numpy(np.stack(batch)).to(self._device))
            arrays = [output.float().cpu().numpy() for output in outputs]
            yield from map(list, zip(*arrays, strict=True))

    def _outputs(self, batch: torch.Tensor) -> Sequence[torch.Tensor]:
        outputs = self._forward(batch)
        if not all(output.isfinite().all() for output in outputs):
            raise NotFiniteError
        return outputs
