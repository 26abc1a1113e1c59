"""A model that is ready to run: its card, and a backend that is loaded on first use."""

import threading
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
import supervision as sv

from uavpipe.analyses.yolo.decode import decode
from uavpipe.errors import InputError, UavpipeError
from uavpipe.geometry.raster import Raster
from uavpipe.models.card import ModelCard, gsd_range_m, read_card
from uavpipe.models.catalogue import BUNDLED, CARD, weights_file
from uavpipe.quality.light import Light
from uavpipe.settings import ModelSettings, Settings
from uavpipe.support.files import sha256_of
from uavpipe.tiling.atlas import Atlas
from uavpipe.tiling.resampling import paint_atlas

_MAX_UPSCALE, _MIN_CONFIDENCE = 2.5, 0.2
"""For weights that have no card. Both gave the best F1 on the reference flights."""


class NotFiniteError(UavpipeError):
    """NaN passes no threshold, so it would read as "nothing found"."""

    def __init__(self, message: str = "A model's outputs are not finite. Its weights may be damaged.") -> None:
        super().__init__(message)


class Backend(ABC):
    """A network on a device."""

    class_names: list[str]
    method: str
    """In a few words, for run.json."""
    notes: Sequence[str] = ()
    """On what it had to fall back on."""

    @abstractmethod
    def infer(self, atlases: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
        """Yield for each square RGB picture, in order, the outputs of `TileNetwork` without their first axis."""

    def detect(
        self, raster: Raster, atlases: Sequence[Atlas], min_score: float, light: Light | None
    ) -> Iterator[sv.Detections]:
        """Cut each atlas from a picture, and yield the detections on it."""
        painted = (paint_atlas(raster.rgb, atlas, light) for atlas in atlases)
        for atlas, outputs in zip(atlases, self.infer(painted), strict=True):
            if not all(np.isfinite(output).all() for output in outputs):
                raise NotFiniteError
            yield decode(outputs, len(self.class_names), atlas.side_px, min_score)


OpenBackend = Callable[[Path, str, int, bool], Backend]
"""Takes the weights, their SHA-256, the tile size, and whether half precision may be used."""


class Model:
    """Any thread may use it while holding `lock`."""

    def __init__(self, card: ModelCard, open_backend: Callable[[], Backend], sha256: str = "") -> None:
        self.card, self.sha256, self.lock = card, sha256, threading.Lock()
        self._method: str | None = None
        self._notes = list[str]()
        self.stays_loaded = False
        """For a caller that has more footage to come."""
        self._open_backend = open_backend
        self._backend: Backend | None = None

    @property
    def method(self) -> str | None:
        """Say how it runs, once it has been loaded."""
        return self._backend.method if self._backend else self._method

    @property
    def notes(self) -> list[str]:
        """Say what its backends have had to fall back on."""
        return [*self._notes, *(self._backend.notes if self._backend else ())]

    def backend(self) -> Backend:
        """Give the backend, loading it if need be."""
        if self._backend is None:
            self._backend = self._open_backend()
        return self._backend

    def release(self) -> None:
        """Free the backend's memory, unless the model stays loaded."""
        if not self.stays_loaded:
            self._method, self._notes, self._backend = self.method, self.notes, None


@dataclass(frozen=True)
class ModelFiles:
    """A model's files, after the checks that need no network."""

    entry: ModelSettings
    own_card: ModelCard | None
    sha256: str

    @classmethod
    def of(cls, entry: ModelSettings) -> "ModelFiles":
        """Read the card, if there is one, and hash the weights."""
        card = read_card(entry.weights) if entry.weights.is_dir() else None
        if card and entry.train_gsd_m is not None:
            raise InputError(f"{card.name} has a card that gives its scale, so leave out --train-gsd or train_gsd_m.")
        file = entry.weights / CARD if entry.is_crop_analysis else weights_file(entry.weights)
        if not card and entry.train_gsd_m is None:
            raise InputError(
                f"Give --train-gsd: the metres of ground in one pixel of the images that {file} was trained on."
            )
        return cls(entry, card, sha256_of(file))

    def card(self, class_names: Sequence[str], tile_px: int) -> ModelCard:
        """Give the card with the user's changes. The arguments are for weights that have none."""
        entry, card = self.entry, self.own_card
        if card is None:
            assert entry.train_gsd_m is not None
            card = ModelCard(
                name=entry.weights.stem,
                classes=tuple(class_names),
                train_gsd_m=entry.train_gsd_m,
                gsd_range_m=gsd_range_m(entry.train_gsd_m, tile_px, _MAX_UPSCALE),
                tile_px=tile_px,
                min_confidence=_MIN_CONFIDENCE,
            )
        coarsest_m = entry.max_upscale * card.train_gsd_m if entry.max_upscale else card.gsd_range_m[1]
        changes = {"gsd_range_m": (card.gsd_range_m[0], coarsest_m), "min_confidence": entry.min_confidence}
        return card.model_copy(update={key: value for key, value in changes.items() if value})


def load_models(settings: Settings, open_backend: OpenBackend) -> list[Model]:
    """Check the settings' models, and load those with a network. A bundled one is loaded on first use."""
    all_files = [ModelFiles.of(entry) for entry in settings.models]
    if len({files.sha256 for files in all_files}) < len(all_files):
        raise InputError("The same weights are given twice, which would count every finding twice.")
    models = [_load(files, settings, open_backend) for files in all_files if not files.entry.is_crop_analysis]
    taken = Counter(model.card.name for model in models)
    for model in models:
        if taken[model.card.name] > 1:  # every Ultralytics training writes a best.pt
            model.card = model.card.model_copy(update={"name": f"{model.card.name}-{model.sha256[:6]}"})
    return models


def crop_analyses(settings: Settings) -> list[tuple[ModelCard, str]]:
    """Give the card of each crop analysis that the settings name, with its hash."""
    all_files = [ModelFiles.of(entry) for entry in settings.models if entry.is_crop_analysis]
    return [(files.card((), settings.looks.tile_px), files.sha256) for files in all_files]


def _load(files: ModelFiles, settings: Settings, open_backend: OpenBackend) -> Model:
    weights, tile_px = files.entry.weights, (files.own_card or settings.looks).tile_px
    opener = partial(open_backend, weights, files.sha256, tile_px, settings.half_precision)
    model = Model(files.card(["unknown yet"], tile_px), opener, files.sha256)
    if weights not in BUNDLED.values():
        class_names = model.backend().class_names
        model.card = files.card(class_names, tile_px)
        if len(class_names) != len(model.card.classes):
            raise InputError(f"The weights in {weights} don't fit the classes in the card.")
    return model
