"""A backend that holds the card to the CPU's answer, and goes on another way when the card fails."""

import logging
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import supervision as sv
import torch

from uavpipe.analyses.yolo.model import Backend, NotFiniteError
from uavpipe.analyses.yolo.torch_backend import TorchBackend
from uavpipe.cuda.backend import CudaBackend
from uavpipe.cuda.health import cause_of, is_out_of_memory, note_failure
from uavpipe.geometry.raster import HostRaster, Raster
from uavpipe.quality.light import Light
from uavpipe.tiling.atlas import Atlas
from uavpipe.tiling.resampling import paint_atlas

logger = logging.getLogger(__name__)

_MAX_TILE_GAP = 3
"""In grey levels, on average. The two ways to resample differ by less than 1."""
_MAX_SCORE_GAP, _MAX_OUTPUT_GAP = 0.1, 0.02
"""Of any class score; and of each output's usual size, on average. Rounding to 16 bits stays far below."""


class DisagreementError(RuntimeError):
    """The card's answer is not the CPU's."""


class GuardedBackend(Backend):
    """Tries the card in 16 bits, then in 32, and then the CPU. Each way on the card must first prove itself."""

    def __init__(
        self, load: Callable[[], torch.nn.Module], device: str, tile_px: int, half: bool, on_cpu: Callable[[], Backend]
    ) -> None:
        """`load` gives a fresh copy of the network."""
        self._load, self._on_cpu = load, on_cpu
        self.notes: list[str] = []
        precisions = (True, False) if half else (False,)
        self._ways = [partial(self._on_card, device, tile_px, each) for each in precisions]
        self._backend: Backend | None = None
        self._proven = set[str]()
        """The methods in which the present way has agreed with the CPU."""
        self.class_names = self._guarded(lambda backend: backend.class_names)

    def infer(self, atlases: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
        """Yield the network's outputs for each atlas."""
        for atlas in atlases:
            yield self._guarded(partial(self._infer_one, atlas))

    def detect(
        self, raster: Raster, atlases: Sequence[Atlas], min_score: float, light: Light | None
    ) -> Iterator[sv.Detections]:
        """Yield the detections on each atlas, all from one way that worked."""

        def detect_with(backend: Backend) -> list[sv.Detections]:
            if not isinstance(backend, CudaBackend):
                return list(backend.detect(_on_host(raster), atlases, min_score, light))
            if atlases and "detect" not in self._proven:
                painted = paint_atlas(_on_host(raster).rgb, atlases[0], light)
                on_card = backend.painted(raster, atlases[:1], light)[0].cpu().numpy()
                if np.abs(on_card - painted.astype(int)).mean() > _MAX_TILE_GAP:
                    self._ways.clear()
                    raise DisagreementError("its tiles differ from the CPU's")
                self._prove(backend, painted)
                self._proven.add("detect")
            return list(backend.detect(raster, atlases, min_score, light))

        return iter(self._guarded(detect_with))

    def _infer_one(self, atlas: np.ndarray, backend: Backend) -> list[np.ndarray]:
        if isinstance(backend, CudaBackend) and not self._proven:
            self._prove(backend, atlas)
            self._proven.add("infer")
        return next(backend.infer([atlas]))

    def _on_card(self, device: str, tile_px: int, half: bool) -> Backend:
        return CudaBackend(self._load(), device, tile_px, half)

    def _prove(self, backend: Backend, atlas: np.ndarray) -> None:
        found, wanted = (next(each.infer([atlas])) for each in (backend, TorchBackend(self._load(), "cpu")))
        scores = slice(4, 4 + len(backend.class_names))
        gaps = [np.abs(a - b).mean() / (np.abs(b).mean() + 1e-6) for a, b in zip(found, wanted, strict=True)]
        if max(gaps) > _MAX_OUTPUT_GAP or np.abs(found[0][scores] - wanted[0][scores]).max() > _MAX_SCORE_GAP:
            raise DisagreementError("its outputs differ from the CPU's")

    def _guarded[T](self, action: Callable[[Backend], T]) -> T:
        """Run an action on the best way that is left, and on the next after each failure of the card."""
        while self._ways or isinstance(self._backend, CudaBackend):
            try:
                return self._with(self._backend or self._ways.pop(0)(), action)
            except (RuntimeError, NotFiniteError) as error:
                self._step_down(error)
        return self._with(self._backend or self._on_cpu(), action)

    def _with[T](self, backend: Backend, action: Callable[[Backend], T]) -> T:
        self._backend, self.method = backend, backend.method
        return action(backend)

    def _step_down(self, error: Exception) -> None:
        logger.debug("The card failed", exc_info=error)
        if is_out_of_memory(error) and isinstance(self._backend, CudaBackend) and self._backend.halve_batch():
            return
        if not isinstance(error, DisagreementError | NotFiniteError):
            self._ways.clear()  # 32 bits need more memory, and after any other error the card is of no more use
            note_failure(error)
        self._backend, self._proven = None, set()
        cause = "its outputs are not finite" if isinstance(error, NotFiniteError) else cause_of(error)
        self.notes.append(
            f"The GPU failed ({cause}), so the model went on {'in 32 bits' if self._ways else 'on the CPU'}."
        )


def _on_host(raster: Raster) -> Raster:
    return HostRaster(raster.rgb.cpu().numpy()) if isinstance(raster.rgb, torch.Tensor) else raster
