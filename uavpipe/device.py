"""The device, which is chosen here and nowhere else. It supplies the parts that differ between a CPU and a card."""

import ctypes
import logging
import os
from collections.abc import Sequence
from fractions import Fraction
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from uavpipe.analyses.yolo.model import Backend
from uavpipe.cuda.health import card_failure
from uavpipe.errors import InputError
from uavpipe.products.video.writer import NVENC, X264, VideoWriter, has_nvenc
from uavpipe.settings import DeviceName
from uavpipe.sources.video.reader import Decoder, VideoFile
from uavpipe.support.offline import isolate_libraries

logger = logging.getLogger(__name__)

_TRIAL_PX = (640, 360)


class Device:
    """The CPU."""

    name = "cpu"

    def __init__(self, notes: Sequence[str] = ()) -> None:
        self.notes = list(notes)
        """On what had to be fallen back on."""

    def open_backend(self, weights: Path, sha256: str, tile_px: int, half: bool) -> Backend:
        """Load a network."""
        from uavpipe.analyses.yolo.openvino_backend import OpenVinoBackend

        return OpenVinoBackend(weights, sha256, tile_px, half)

    def prepare(self, video: VideoFile) -> None:
        """Set where a file's frames are decoded and converted."""

    def feed_decoder(self) -> Decoder:
        """Give the way to decode and convert a live feed."""
        return Decoder()

    def encoder(self, size_px: tuple[int, int]) -> str:
        """Name the encoder for video of this size."""
        return X264

    def cards(self) -> dict[str, int]:
        """Give the bytes of memory of each card that workers can be given, by its name in CUDA_VISIBLE_DEVICES."""
        return {}


class Cuda(Device):
    """An NVIDIA card. Its parts are imported on first use, since they need torch."""

    name = "cuda"

    def open_backend(self, weights: Path, sha256: str, tile_px: int, half: bool) -> Backend:
        """Load a network onto the card."""
        from uavpipe.cuda.guard import GuardedBackend
        from uavpipe.models.weights import load_model

        on_cpu = partial(super().open_backend, weights, sha256, tile_px, half)
        return GuardedBackend(partial(load_model, weights), self.name, tile_px, half, on_cpu)

    def prepare(self, video: VideoFile) -> None:
        """Have a file's frames converted on the card, and decoded there if it can."""
        from uavpipe.cuda.nvdec import try_nvdec

        self.notes += filter(None, [try_nvdec(video)])
        logger.debug("%s is decoded by %s", video.path.name, video.decoder.name)

    def feed_decoder(self) -> Decoder:
        """Give the way that does for a short clip. A feed can't be read twice, to compare the card with the CPU."""
        rgb = np.dstack(
            [*np.meshgrid(*(np.linspace(30, 220, side) for side in _TRIAL_PX)), np.full(_TRIAL_PX[::-1], 90)]
        )
        with TemporaryDirectory() as folder:
            writer = VideoWriter(path := Path(folder, "trial.mp4"), _TRIAL_PX, Fraction(30), Fraction(1, 30))
            writer.write(rgb.astype(np.uint8), 0)
            writer.close()
            self.prepare(video := VideoFile(path))
        return video.decoder

    def encoder(self, size_px: tuple[int, int]) -> str:
        """Name NVENC if the card has it."""
        return NVENC if has_nvenc(size_px) else X264

    def cards(self) -> dict[str, int]:
        """Give the memory of each card that this process may use."""
        import torch

        count, allowed = torch.cuda.device_count(), os.environ.get("CUDA_VISIBLE_DEVICES")
        names = allowed.split(",")[:count] if allowed else map(str, range(count))
        return {name: torch.cuda.get_device_properties(number).total_memory for number, name in enumerate(names)}


def choose_device(name: DeviceName) -> Device:
    """Give the device that the setting asks for, with the model libraries cut off from the network."""
    isolate_libraries()
    if name != "cpu" and (failure := card_failure()):
        return Device([f"The GPU failed ({failure}), so the CPU was used."])
    if name == "cpu" or (name == "auto" and not _has_cuda_driver()):
        logger.debug("The CPU is used: %s", "it was asked for" if name == "cpu" else "there is no CUDA driver")
        return Device()
    import torch

    if torch.cuda.is_available():
        logger.debug("The CUDA card is used")
        return Cuda()
    if name == "cuda":
        raise InputError("--device cuda was asked for, but torch finds no CUDA card.")
    logger.debug("The CPU is used: torch finds no CUDA card")
    return Device()


def _has_cuda_driver() -> bool:
    """Tell whether the driver loads, which is far quicker to learn than what torch thinks."""
    try:
        ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    except OSError:
        return False
    return True
