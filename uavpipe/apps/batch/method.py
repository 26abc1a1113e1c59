"""What decides a run's findings, besides its footage and its log: the weights, the thresholds and some settings."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import ValidationError

from uavpipe.analyses.yolo.model import ModelFiles
from uavpipe.settings import Settings
from uavpipe.store.manifest import NO_NETWORK, Manifest, ModelRecord
from uavpipe.support.files import fingerprint

_WITHOUT_SAY: dict[str, Any] = dict.fromkeys(("models", "device", "rows", "zones", "live", "bands"), True)
_WITHOUT_SAY["video"] = {"enabled", "full_size"}


@dataclass(frozen=True)
class Method:
    """The batch's way to make findings."""

    settings: dict[str, Any]
    models: list[ModelRecord]

    @classmethod
    def of(cls, settings: Settings) -> "Method":
        """Describe the settings' models by their files, without loading them."""
        records = []
        for files in map(ModelFiles.of, settings.models):
            backend = NO_NETWORK if files.entry.is_crop_analysis else None
            records.append(ModelRecord.of(files.card(["unknown yet"], settings.looks.tile_px), files.sha256, backend))
        return cls(_deciding(settings), records)

    @property
    def fingerprint(self) -> str:
        """Give a short hash of it all."""
        return fingerprint(self.settings, [(model.method, model.card_rules) for model in self.models])

    def made(self, run: Manifest) -> bool:
        """Tell whether a run would have the same findings if it were done now."""
        try:
            return _deciding(Settings.model_validate(run.settings)) == self.settings and self.has_models_of(run)
        except ValidationError:  # it has a setting that this release lacks
            return False

    def has_models_of(self, run: Manifest) -> bool:
        """Tell whether a run had the same weights and thresholds. Models for the other view don't count."""
        views = {model.closeup for model in run.models if model.tiles} or {False, True}
        then, now = (_rules_by_method(models, views) for models in (run.models, self.models))
        return then.keys() == now.keys() and all(rules in (None, now[method]) for method, rules in then.items())


def _deciding(settings: Settings) -> dict[str, Any]:
    """Give the settings that can change findings. Defaults are left out, so that a new setting changes nothing."""
    values = settings.model_dump(mode="json", exclude_defaults=True, exclude=_WITHOUT_SAY)
    return {name: value for name, value in values.items() if value != {}}


def _rules_by_method(models: Sequence[ModelRecord], views: set[bool]) -> dict[str, str | None]:
    return {model.method: model.card_rules for model in models if model.closeup in views}
