"""A model that takes whole pictures on the device, and gives back outlines."""

import time
from collections.abc import Iterator, Sequence

import supervision as sv
import torch

from uavpipe.analyses.yolo.torch_backend import BATCH_TILES, Forward, TorchBackend
from uavpipe.cuda.frames import CudaRaster
from uavpipe.cuda.masks import decode_on_device
from uavpipe.cuda.resampling import paint_atlases
from uavpipe.geometry.raster import Raster
from uavpipe.quality.light import Light
from uavpipe.tiling.atlas import Atlas

_WITH_GRAPH = ", CUDA graph"
_TRIALS = 5
"""Enough to tell which of two ways is faster."""


class CudaBackend(TorchBackend):
    def __init__(self, model: torch.nn.Module, device: str, tile_px: int, half: bool) -> None:
        super().__init__(model, device, half)
        self._tile_px, self._network = tile_px, self._forward
        if device == "cuda":
            self._try_graph()

    def detect(
        self, raster: Raster, atlases: Sequence[Atlas], min_score: float, light: Light | None
    ) -> Iterator[sv.Detections]:
        """Cut the atlases, run the network and decode its outputs, all on the device."""
        on_device = CudaRaster(torch.as_tensor(raster.rgb, device=self._device))
        for start in range(0, len(atlases), self._batch_tiles):
            outputs = self._outputs(self.painted(on_device, atlases[start : start + self._batch_tiles], light))
            for own in zip(*outputs, strict=True):
                yield decode_on_device(own, len(self.class_names), self._tile_px, min_score)

    def painted(self, raster: Raster, atlases: Sequence[Atlas], light: Light | None) -> torch.Tensor:
        """Cut atlases from a picture."""
        return paint_atlases(torch.as_tensor(raster.rgb, device=self._device).permute(2, 0, 1), atlases, light)

    def halve_batch(self) -> bool:
        """Take fewer tiles at a time, and give up the graph's memory. False if there is no smaller batch."""
        self._forward, self.method = self._network, self.method.removesuffix(_WITH_GRAPH)
        self._batch_tiles, before = max(self._batch_tiles // 2, 1), self._batch_tiles
        torch.cuda.empty_cache()
        return before > 1

    def _try_graph(self) -> None:
        """Capture a CUDA graph, since a small network spends longer on launching its kernels than on running them."""
        blank = torch.zeros((BATCH_TILES, self._tile_px, self._tile_px, 3), dtype=torch.uint8, device="cuda")
        try:
            replay = _Graph(self._forward, blank)
        except RuntimeError:  # a block that waits for the card can't be captured
            return
        if _seconds(replay, blank) < _seconds(self._forward, blank):
            self._forward, self.method = replay, self.method + _WITH_GRAPH


class _Graph:
    """It always works on `atlases`, and its outputs last until the next call."""

    def __init__(self, network: Forward, atlases: torch.Tensor) -> None:
        self._network, self._atlases = network, atlases  # the graph holds only the addresses of their tensors
        self._graph, stream = torch.cuda.CUDAGraph(), torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # it puts the default stream back even if the capture fails
            for _ in range(3):  # the head makes its anchors, and cuDNN its plans
                network(atlases)
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):  # others may decode
                self._outputs = network(atlases)

    def __call__(self, batch: torch.Tensor) -> list[torch.Tensor]:
        self._atlases[: len(batch)] = batch
        self._graph.replay()
        return [output[: len(batch)] for output in self._outputs]


def _seconds(forward: Forward, atlases: torch.Tensor) -> float:
    torch.cuda.synchronize()
    started_s = time.perf_counter()
    for _ in range(_TRIALS):
        forward(atlases)
    torch.cuda.synchronize()
    return time.perf_counter() - started_s
