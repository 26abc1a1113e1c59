"""`uavpipe export`: a model for other runtimes, in the layout that Ultralytics' own exports have."""

import tempfile
import warnings
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import openvino as ov
import torch
import yaml

from uavpipe.analyses.yolo.model import ModelFiles
from uavpipe.analyses.yolo.openvino_backend import core
from uavpipe.errors import OutputError, UavpipeError
from uavpipe.models.card import write_card
from uavpipe.models.catalogue import weights_file
from uavpipe.models.lesion_maps import MAP_OUTPUTS
from uavpipe.models.openvino_conversion import convert_to_openvino
from uavpipe.models.weights import load_model
from uavpipe.settings import Settings
from uavpipe.support.files import check_new_folder

_OPSET = 18
"""The lowest that torch's exporter writes without a version conversion."""
_TOLERANCE = 2e-3
"""Of each output's range: a score may differ by 0.002, and a box by a pixel in a tile of 500."""


class _WithoutMaps(torch.nn.Module):
    """Drops the lesion maps, which other runtimes would take for further classes."""

    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, tiles: torch.Tensor) -> torch.Tensor:
        return self.network(tiles)[:, :-MAP_OUTPUTS]


def export(settings: Settings, formats: Sequence[str], folder: Path) -> dict[str, float]:
    """Export the settings' one model, and give each file's largest difference from torch.

    Nothing is kept unless every file agrees.
    """
    check_new_folder(folder)
    weights_file(settings.models[0].weights)
    files = ModelFiles.of(settings.models[0])
    network = _for_export(load_model(files.entry.weights))
    card = files.card(list(network.names.values()), settings.looks.tile_px)
    if card.lesion_maps:
        network, card = (
            _WithoutMaps(network).eval(),
            card.model_copy(update={"lesion_maps": False, "fallback_class": None}),
        )
    tiles = list(_test_tiles(card.tile_px))
    with torch.no_grad():  # the head caches its anchors, and torch.export rejects inference tensors
        expected = [_as_list(network(tile)) for tile in tiles]
    task = "segment" if len(expected[0]) > 1 else "detect"
    size = [card.tile_px, card.tile_px]
    metadata = {"task": task, "stride": 32, "batch": 1, "imgsz": size, "names": dict(enumerate(card.classes))}
    differences = {}
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch, warnings.catch_warnings(action="ignore"):
            draft = Path(scratch, "export")
            draft.mkdir()
            for name in formats:
                file = _WRITERS[name](network, tiles[0], len(expected[0]), metadata, draft)
                differences[str(file.relative_to(draft))] = _checked(file, tiles, expected)
            write_card(draft, card)
            if folder.exists():
                folder.rmdir()
            draft.rename(folder)
    except OSError as error:
        raise OutputError(f"Could not write the export in {folder}: {error.strerror}.") from error
    return differences


def _for_export(model: Any) -> Any:
    model = model.fuse(verbose=False).eval().requires_grad_(False)
    head = model.model[-1]
    head.export, head.format, head.shape = True, "onnx", None
    return model


def _as_list(outputs: torch.Tensor | tuple[torch.Tensor, ...]) -> list[np.ndarray]:
    return [output.numpy() for output in (outputs if isinstance(outputs, tuple) else (outputs,))]


def _test_tiles(tile_px: int) -> Iterator[torch.Tensor]:
    """Make two tiles of coloured blotches, which have edges at every scale that a network responds to."""
    rng, size_px = np.random.default_rng(0), (tile_px, tile_px)
    for _ in range(2):
        layers = [cv2.resize(rng.uniform(0, 255, (cells, cells, 3)), size_px) for cells in (4, 16, 64)]
        rgb = np.mean(layers, axis=0).astype(np.uint8)
        yield torch.from_numpy(rgb).permute(2, 0, 1)[None].contiguous() / 255


def _write_onnx(network: torch.nn.Module, tile: torch.Tensor, outputs: int, metadata: dict, folder: Path) -> Path:
    file, names = folder / "model.onnx", [f"output{index}" for index in range(outputs)]
    program = torch.onnx.export(
        network, (tile,), input_names=["images"], output_names=names, opset_version=_OPSET, verbose=False
    )
    assert program is not None
    program.model.metadata_props.update({key: str(value) for key, value in metadata.items()})
    program.save(file)
    return file


def _write_openvino(network: torch.nn.Module, tile: torch.Tensor, outputs: int, metadata: dict, folder: Path) -> Path:
    file = folder / "model_openvino_model" / "model.xml"  # Ultralytics knows the format by this ending
    file.parent.mkdir()
    ov.save_model(convert_to_openvino(network, tile), file, compress_to_fp16=False)
    file.with_name("metadata.yaml").write_text(yaml.safe_dump(metadata))
    return file


_WRITERS = {"onnx": _write_onnx, "openvino": _write_openvino}


def _checked(file: Path, tiles: Sequence[torch.Tensor], expected: Sequence[list[np.ndarray]]) -> float:
    """Run the file as it was written. OpenVINO reads ONNX too."""
    compiled = core().compile_model(file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    differences = [
        np.abs(got - wanted).max(-1) / np.maximum(np.abs(wanted).max(-1), 1)
        for tile, outputs in zip(tiles, expected, strict=True)
        for got, wanted in zip(compiled(tile.numpy()).to_tuple(), outputs, strict=True)
    ]
    worst = float(np.max([each.max() for each in differences]))
    if not worst <= _TOLERANCE:
        raise UavpipeError(f"{file.name} differs from torch by {worst:.2g} of an output's range. Nothing was kept.")
    return worst
