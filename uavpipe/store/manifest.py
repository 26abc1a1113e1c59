"""run.json: what a run was given, and how it went."""

import json
from datetime import datetime
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, PlainSerializer, field_validator

from uavpipe.errors import InputError
from uavpipe.models.card import DataSource, ModelCard
from uavpipe.settings import RowSettings
from uavpipe.store import names
from uavpipe.store.checks import Text, damage_as_error
from uavpipe.support.files import fingerprint, write_json

SourceKind = Literal["flight", "oblique", "robot", "photos", "orthomosaic", "live", "unusable"]
"""`flight` is video that was placed on the ground. `oblique` and `robot` are video that was tracked in the picture,
from the air and from the ground. `unusable` is footage that was all left out."""
NO_NETWORK = "no network"
METHOD_VERSION = 2
"""Version of the rules behind the crop analyses and the colour symptoms. From 2, coverage is the measured region."""
_CARD_RULES = {"silent_classes", "standard_light", "colour_symptoms", "max_tilt_deg", "usual_height_m"}


class ModelRecord(BaseModel):
    """A model, as far as a report needs to know it."""

    name: Text
    sha256: str
    backend: str | None = None
    closeup: bool
    classes: list[Text]
    silent_classes: list[Text]
    causes_to_check: dict[Text, Text]
    train_gsd_m: float
    gsd_range_m: tuple[float, float]
    tile_px: int
    min_confidence: float
    trained_on: Text | None
    tested_on: Text | None
    data: list[DataSource]
    tiles: int = 0
    card_rules: str | None = None
    """A hash of what else on its card decides findings. Release 0.1.0 stored none."""
    method_version: int = 1
    """`METHOD_VERSION` at the time of the run, or 1 for a model that those rules don't apply to."""

    @classmethod
    def of(cls, card: ModelCard, sha256: str, backend: str | None, tiles: int = 0) -> "ModelRecord":
        """Describe a model by its card."""
        rules = fingerprint(card.model_dump(include=_CARD_RULES, exclude_defaults=True))
        own = {"sha256": sha256, "backend": backend, "closeup": card.is_closeup, "tiles": tiles, "card_rules": rules}
        if backend == NO_NETWORK or card.colour_symptoms:
            own["method_version"] = METHOD_VERSION
        return cls.model_validate(card.model_dump() | own)

    @property
    def method(self) -> str:
        """Return a hash of its weights, thresholds and rules. Findings are comparable only where it is equal."""
        weights = self.name if self.is_crop_analysis else self.sha256
        parameters = self.min_confidence, self.train_gsd_m, self.gsd_range_m, self.tile_px
        return fingerprint(weights, *parameters, *([self.method_version] if self.method_version > 1 else []))

    @property
    def is_crop_analysis(self) -> bool:
        """Tell whether it is cover, greenness or rows, which follow rules and have no network."""
        return self.backend == NO_NETWORK

    @property
    def reported_classes(self) -> list[str]:
        """List the classes that give findings."""
        return [name for name in self.classes if name not in self.silent_classes]


class RecordingRecord(BaseModel):
    """One of the recordings that a result was combined from."""

    name: Text
    folder: Text
    """The way to its own run."""


class Manifest(BaseModel):
    """The defaults are those of a run that has begun, and has no findings yet. docs/outputs.md explains the keys."""

    format_version: int = names.FORMAT_VERSION
    status: Literal["complete", "partial"] = "partial"
    frames: int = 0
    frames_leapt: int = 0
    tiles: int = 0
    findings: int = 0
    notes: list[Text] = ["The run has not finished."]
    warning: Text | None = None
    observations: list[Text] = []
    whole_footage: bool = False
    report_notes: list[Text] = []
    seconds: dict[str, float] = {}
    uavpipe_version: str = version("uavpipe")
    source: Text
    source_kind: SourceKind | None = None
    """None until the findings are stored."""
    telemetry: Text | None = None
    recorded: Annotated[datetime, PlainSerializer(lambda clock: clock.isoformat(timespec="seconds"))] | None = None
    duration_s: float | None = None
    origin: tuple[float, float] | None = None
    codecs: dict[str, str] = {}
    models: list[ModelRecord]
    settings: dict[str, Any]
    refused_log: Text | None = None
    """The note that says why the footage's log was not used."""
    recordings: list[RecordingRecord] = []
    is_drawing: bool = Field(default=False, exclude=True)
    """The annotated video is about to be written."""

    @field_validator("settings")
    @classmethod
    def _has_rows(cls, settings: dict[str, Any]) -> dict[str, Any]:
        RowSettings.model_validate(settings.get("rows"))
        return settings

    @property
    def row_step_m(self) -> float:
        """Give the length of a robot's way that its findings are summed over."""
        return RowSettings.model_validate(self.settings["rows"]).step_m

    @property
    def classes_looked_for(self) -> list[str]:
        """List the classes of the models that had something to look at."""
        return list(dict.fromkeys(name for model in self.models if model.tiles for name in model.reported_classes))

    @property
    def aerial_classes(self) -> list[str]:
        """List those of `classes_looked_for` that no close-up model reports."""
        closeup_classes = {name for model in self.models if model.closeup and model.tiles for name in model.classes}
        return [name for name in self.classes_looked_for if name not in closeup_classes]

    @property
    def has_ground_plane(self) -> bool:
        """Tell whether its findings were placed by themselves, and not merely at the camera."""
        return self.source_kind not in ("robot", "oblique")


def write_manifest(folder: Path, manifest: Manifest) -> None:
    """Write run.json."""
    write_json(folder / names.RUN_JSON, manifest.model_dump(mode="json"))


def read_manifest(folder: Path) -> Manifest:
    """Read the run.json of a run that has its findings."""
    if not (folder / names.RUN_JSON).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {names.RUN_JSON}.")
    with damage_as_error(folder / names.RUN_JSON):
        values = json.loads((folder / names.RUN_JSON).read_bytes())
        if values["format_version"] > names.FORMAT_VERSION:
            raise InputError(f"{folder} was written by a newer uavpipe. Upgrade this one.")
        values = _migrated(values)
        if not values.get("source_kind"):
            raise InputError(f"The run in {folder} has no findings: it is still going, or it died.")
        return Manifest.model_validate(values)


def _migrated(values: dict[str, Any]) -> dict[str, Any]:
    """Add the kind of source to a finished run of release 0.1.0, which did not store it."""
    if "source_kind" in values or "origin" not in values:
        return values
    used = [model for model in values["models"] if model["tiles"]]
    if values.get("live"):
        kind = "live"
    elif values["duration_s"] is None:
        kind = "photos"
    else:
        kind = "robot" if used and all(model["closeup"] for model in used) else "flight"
    return values | {"source_kind": kind}
