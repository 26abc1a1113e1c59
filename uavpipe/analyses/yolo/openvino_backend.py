"""Runs a network on the CPU through OpenVINO. Weights are converted once, and cached."""

import json
import os
import platform
import shutil
import tempfile
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np
import openvino as ov

from uavpipe.analyses.yolo.model import Backend
from uavpipe.errors import InputError
from uavpipe.models.input_ranges import InputRanges, read_input_ranges
from uavpipe.support.files import sha256_of
from uavpipe.support.offline import cache_dir

_CACHE_FORMAT = 2
"""Raise it when the converted network changes, so that old entries are not used."""
_X86 = ("x86_64", "amd64")
"""8 bits have been measured only on these processors."""
_COMPILE_OPTIONS = {"PERFORMANCE_HINT": "THROUGHPUT", "ENABLE_CPU_PINNING": False}


@cache
def core() -> ov.Core:
    """Give the one OpenVINO core of the process.

    Each core sets its own stack for signal handlers, and puts the earlier one back when it is freed. Two that are freed
    in the wrong order leave a stack that no longer exists, and the next Ctrl-C is a segmentation fault.
    """
    return ov.Core()


class OpenVinoBackend(Backend):
    def __init__(self, weights: Path, sha256: str, tile_px: int, half: bool) -> None:
        ranges = read_input_ranges(weights) if half and platform.machine().lower() in _X86 else {}
        form = f"{tile_px}{'-8-bit' if ranges else ''}"
        entry = cache_dir() / "openvino" / f"{sha256[:32]}-{form}-{version('openvino')}-{_CACHE_FORMAT}"
        try:
            model, self.class_names = _load(entry)
        except (RuntimeError, OSError, ValueError):  # not cached yet, or damaged
            model, self.class_names = _convert(weights, tile_px, ranges)
            _store(model, self.class_names, entry)
        half = half and not ranges and "BF16" in core().get_property("CPU", "OPTIMIZATION_CAPABILITIES")
        self.method = f"openvino, {8 if ranges else 16 if half else 32}-bit"
        options = {
            "INFERENCE_PRECISION_HINT": "bf16" if half else "f32",
            "INFERENCE_NUM_THREADS": int(os.environ.get("UAVPIPE_THREADS", 0)),  # 0 is all
        }
        compiled = core().compile_model(model, "CPU", _COMPILE_OPTIONS | options)
        streams = compiled.get_property("OPTIMAL_NUMBER_OF_INFER_REQUESTS")
        self._requests = [compiled.create_infer_request() for _ in range(streams + 1)]  # a spare, so none idles

    def infer(self, atlases: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
        """Yield the network's outputs for each atlas in order, with several in flight."""
        idle, busy = list(self._requests), deque[ov.InferRequest]()
        for atlas in atlases:
            request = idle.pop()
            request.start_async(atlas[None])
            busy.append(request)
            if not idle:
                idle.append(busy.popleft())
                yield _outputs(idle[0])
        yield from map(_outputs, busy)


def _outputs(request: ov.InferRequest) -> list[np.ndarray]:
    request.wait()
    return [tensor.data[0].copy() for tensor in request.output_tensors]


def _convert(weights: Path, tile_px: int, ranges: InputRanges) -> tuple[ov.Model, list[str]]:
    import torch

    from uavpipe.models.eight_bits import round_to_8_bits
    from uavpipe.models.openvino_conversion import convert_to_openvino
    from uavpipe.models.tile_network import TileNetwork
    from uavpipe.models.weights import load_model

    network = TileNetwork(load_model(weights))
    round_to_8_bits(network, ranges)
    example = torch.zeros((1, tile_px, tile_px, 3), dtype=torch.uint8)
    try:
        model = convert_to_openvino(network, example)
    except Exception as error:  # a stranger's network can fail in any way
        reason = str(error).strip().partition("\n")[0]
        raise InputError(f"The weights {weights} can't be run on {tile_px} px colour tiles: {reason}") from error
    return model, network.class_names


def _digest(entry: Path) -> str:
    return " ".join(sha256_of(entry / name) for name in ("model.xml", "model.bin", "classes.json"))


def _load(entry: Path) -> tuple[ov.Model, list[str]]:
    """Read a cached model. OpenVINO would take damaged weights as they are, and find less."""
    if (entry / "sha256").read_bytes() != _digest(entry).encode():
        raise ValueError(f"{entry} is damaged")
    return core().read_model(entry / "model.xml"), json.loads((entry / "classes.json").read_bytes())


def _store(model: ov.Model, class_names: list[str], entry: Path) -> None:
    """Store a compiled model.

    The entry appears whole or not at all. A cache that can't be written only costs time.
    """
    try:
        entry.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=entry.parent) as scratch:
            draft = Path(scratch, "entry")
            draft.mkdir()
            ov.save_model(model, draft / "model.xml", compress_to_fp16=False)
            (draft / "classes.json").write_text(json.dumps(class_names))
            (draft / "sha256").write_text(_digest(draft))
            shutil.rmtree(entry, ignore_errors=True)
            draft.rename(entry)
    except (OSError, RuntimeError):
        pass
