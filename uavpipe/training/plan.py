"""All that decides a training. It is stored in the model's folder, so that a resumed training is the same one."""

from pathlib import Path
from typing import Any

from pydantic import Field

from uavpipe.errors import InputError
from uavpipe.models.card import CLOSEUP_SHORT_SIDE_M, DataSource, ModelCard, gsd_range_m, read_card
from uavpipe.models.catalogue import ARCHITECTURES, weights_file
from uavpipe.support.yaml_files import Section
from uavpipe.training.data_set import DataSet
from uavpipe.training.labels.labelled import class_key
from uavpipe.training.recipe import Recipe

_FINE_TUNING_RATE = 0.0005
"""A quarter of the usual, so that the start is not forgotten."""
_CLASS_DIRECTORY_DEFAULTS = {"epochs": 20, "class_gain": 2.0}
_MAX_ENLARGEMENT = 4
"""Enlarging more adds only blur, and is most likely a wrong unit."""


class Plan(Section):
    data: Path
    gsd_m: float | None = Field(default=None, ge=1e-5, le=0.5)
    """Of the pictures; None for close-ups."""
    train_gsd_m: float | None = Field(default=None, ge=1e-5, le=0.5)
    start: Path | None = None
    source: DataSource
    recipe: Recipe
    labels_sha256: str = ""

    @property
    def zoom(self) -> float | None:
        """Give the factor from the pictures' scale to the model's, if both are known."""
        return self.gsd_m / self.train_gsd_m if self.gsd_m and self.train_gsd_m else None

    @property
    def start_card(self) -> ModelCard | None:
        """Read the card of the model that the training starts from, if it has one."""
        return read_card(self.start) if self.start and self.start.is_dir() else None

    def draft_card(self, name: str) -> ModelCard:
        """Make a card of what is known before the training."""
        recipe, start = self.recipe, self.start_card
        train_gsd_m = self.train_gsd_m or float(f"{CLOSEUP_SHORT_SIDE_M / recipe.tile_px:.3g}")
        causes = {class_key(name): text for name, text in start.causes_to_check.items()} if start else {}
        silent = {"healthy", *map(class_key, [*recipe.silent_classes, *(start.silent_classes if start else ())])}
        symptoms = set(map(class_key, start.colour_symptoms)) if start and not recipe.closeup else set()
        return ModelCard(
            name=name,
            architecture=recipe.architecture,
            parts_off=recipe.parts_off,
            classes=recipe.classes,
            silent_classes=tuple(name for name in recipe.classes if class_key(name) in silent),
            causes_to_check={name: causes[class_key(name)] for name in recipe.classes if class_key(name) in causes},
            standard_light=bool(start and start.standard_light and not recipe.closeup),
            colour_symptoms=tuple(name for name in recipe.classes if class_key(name) in symptoms),
            max_tilt_deg=start.max_tilt_deg if start else None,
            train_gsd_m=train_gsd_m,
            gsd_range_m=gsd_range_m(train_gsd_m, recipe.tile_px, 1),
            usual_height_m=start.usual_height_m if start else None,
            tile_px=recipe.tile_px,
            min_confidence=0.25,
            data=(self.source, *(start.data if start else ())),
            recipe=recipe.model_dump(mode="json"),
        )


def with_class_directory_defaults(plan: Plan) -> Plan:
    """Fill in the recipe of a training on a directory of photos for each class, which keeps its model's network."""
    recipe, start = plan.recipe, plan.start_card
    assert start
    if recipe.architecture not in (None, start.architecture) or plan.gsd_m:
        raise InputError(
            f"Class directories keep the architecture and scale of {start.name}: omit --architecture and --gsd."
        )
    defaults = {key: value for key, value in _CLASS_DIRECTORY_DEFAULTS.items() if key not in recipe.model_fields_set}
    return plan.model_copy(update={"recipe": recipe.model_copy(update=defaults)})


def with_scales(plan: Plan) -> Plan:
    """Settle the two scales. A wrong one spoils every later run, so none is guessed."""
    start = plan.start_card
    if plan.start:
        weights_file(plan.start)
    if plan.gsd_m is None and plan.train_gsd_m is None:
        if plan.recipe.closeup or (start and start.is_closeup):
            return plan
        raise InputError("Give --gsd, the metres of ground in one pixel of your pictures, or --closeup for leaves.")
    if plan.recipe.closeup:
        raise InputError("Close-ups have no scale: leave out --gsd and --train-gsd, or --closeup.")
    gsd_m = plan.gsd_m or plan.train_gsd_m
    train_gsd_m = plan.train_gsd_m or (start.train_gsd_m if start else gsd_m)
    assert gsd_m and train_gsd_m
    if gsd_m > _MAX_ENLARGEMENT * train_gsd_m:
        raise InputError(
            f"Pictures of {gsd_m:g} m a pixel are too coarse to train at {train_gsd_m:g}: set --train-gsd."
        )
    return plan.model_copy(update={"gsd_m": gsd_m, "train_gsd_m": train_gsd_m})


def with_defaults(plan: Plan, data: DataSet, start_size: str | None) -> Plan:
    """Fill what the recipe leaves open from the labels and from the starting weights."""
    recipe, start = plan.recipe, plan.start_card
    by_labels = f"yolov8{start_size or 'n'}-seg" if data.has_outlines else f"ef-yolov8{start_size or 's'}"
    suits = start and (data.has_outlines or not ARCHITECTURES[str(start.architecture)].segments)
    values: dict[str, Any] = {"tile_px": start.tile_px} if start else {}
    values |= {"learning_rate": _FINE_TUNING_RATE} if plan.start else {}
    values = {key: value for key, value in values.items() if key not in recipe.model_fields_set}
    architecture = recipe.architecture or (start.architecture if start and suits else by_labels)
    if architecture not in ARCHITECTURES:
        raise InputError(f"There is no {architecture}. The architectures are {', '.join(ARCHITECTURES)}.")
    if ARCHITECTURES[architecture].segments and not data.has_outlines:
        raise InputError(
            f"{architecture} learns outlines, but the labels are all boxes. Try --architecture ef-yolov8s."
        )
    ARCHITECTURES[architecture].check_parts(recipe.parts)
    if start and start.architecture == architecture:
        values["parts"] = dict.fromkeys(start.parts_off, False) | recipe.parts
    values |= {"architecture": architecture, "classes": data.classes}
    return plan.model_copy(update={"recipe": recipe.model_copy(update=values)})
