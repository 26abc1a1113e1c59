"""Trains a `leaf` model from random weights and real photos, with DINOv2 as its labeller and teacher."""

import multiprocessing
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch

from bundled.command_line import (
    LEAF_PHOTOS,
    MORE_LEAF_PHOTOS,
    MORE_REAL_GROUND,
    OTHER_LEAVES,
    REAL_GROUND,
    SIMULATOR,
    parse_arguments,
    publish,
)
from bundled.leaf.backgrounds import other_leaves
from bundled.leaf.labels import get_class_name
from bundled.leaf.learner import DistillingLearner
from bundled.leaf.photos import list_cut_leaves, list_first_source, list_healthy_plants, load_training_photos
from bundled.leaf.real_checks import describe_tests, measure_unseen_farms
from bundled.leaf.scenes import CLASSES, Scenes
from bundled.leaf.scores import PhotoEvidence
from bundled.leaf.teacher import TEACHER, load_teacher
from bundled.leaf.unseen import in_unseen_settings
from uavpipe.analyses.yolo.model import Model, load_models
from uavpipe.device import choose_device
from uavpipe.models.architectures import build
from uavpipe.models.card import CLOSEUP_SHORT_SIDE_M, DataSource, ModelCard, gsd_range_m, write_card
from uavpipe.models.catalogue import WEIGHTS
from uavpipe.models.weights import load_weights, save_weights
from uavpipe.settings import ModelSettings, Settings
from uavpipe.sources.pictures import read_rgb
from uavpipe.training.fit import fit
from uavpipe.training.input_ranges import save_with_input_ranges
from uavpipe.training.recipe import Augmentation, Recipe

RECIPE = Recipe(
    architecture="ef-yolov8s",
    closeup=True,
    classes=CLASSES,
    tile_px=256,
    epochs=8,
    batch=48,
    learning_rate=0.002,
    seed=1,
    class_gain=2,
    augment=Augmentation(hue_deg=6, saturation=0.3, exposure_stops=1.2, white_balance=0.14, contrast=0.35, gamma=0.35),
)
GSD_M = round(CLOSEUP_SHORT_SIDE_M / RECIPE.tile_px, 5)
_MIN_MOSAIC_MOTTLE = 0.035
"""The 5th percentile on 99 training and validation photos of mosaic. It does not depend on the network."""
DRAFT = ModelCard(
    name="leaf",
    architecture=RECIPE.architecture,
    classes=CLASSES,
    silent_classes=("healthy",),
    causes_to_check={"other_damage": "a disease that the model doesn't know, a pest, scorch or injury"},
    lesion_maps=True,
    fallback_class="other_damage",
    min_mottle={"mosaic": _MIN_MOSAIC_MOTTLE},
    midrib_lesion_class="red_rot",
    train_gsd_m=GSD_M,
    gsd_range_m=gsd_range_m(GSD_M, RECIPE.tile_px, 1.65),
    tile_px=RECIPE.tile_px,
    min_confidence=0.17,
    data=(
        LEAF_PHOTOS,
        MORE_LEAF_PHOTOS,
        OTHER_LEAVES,
        *REAL_GROUND,
        *MORE_REAL_GROUND,
        SIMULATOR,
        DataSource(source=f"Teacher: {TEACHER}", licence="Apache-2.0"),
    ),
)
_LOW_RESOLUTION_PX = 256


def train_network(tiles: Scenes, work_directory: Path, device: str) -> None:
    """Train from random weights, and write the result with its 8-bit input ranges to `work_directory`."""
    recipe = tiles.recipe
    torch.manual_seed(recipe.seed)
    network = build(str(recipe.architecture), recipe.classes, lesion_maps=True)
    learner = DistillingLearner(network, recipe, load_teacher(device))
    for epoch in fit(learner, tiles, work_directory / "checkpoint.pt", device, progress=sys.stderr.isatty()):
        save_weights(epoch.network, work_directory / WEIGHTS)
        print(f"Epoch {epoch.number} of {recipe.epochs}: loss {epoch.loss:.2f}", flush=True)
    save_with_input_ranges(load_weights(network, work_directory / WEIGHTS), tiles, work_directory / WEIGHTS)


def load_as_in_run(card: ModelCard, model_directory: Path) -> Model:
    """Write `card` beside the weights in `model_directory`, and load them as a run on a CPU does by default."""
    write_card(model_directory, card)
    return load_models(Settings(models=(ModelSettings(weights=model_directory),)), choose_device("cpu").open_backend)[0]


def collect_evidence(model: Model, paths: Sequence[Path], photos: Iterable[np.ndarray] | None = None) -> PhotoEvidence:
    """Run `model` on the photos at `paths`, or on `photos` that were made from them."""
    return PhotoEvidence.collect(model, photos or map(read_rgb, paths), list(map(get_class_name, paths)))


def collect_validation_evidence(model: Model, data: Path) -> PhotoEvidence:
    """Run `model` on the validation photos of both sources. Half of the first source's get a low resolution."""
    first = list_first_source(data, validation=True)
    paths = first + list_cut_leaves(data, validation=True) + list_healthy_plants(data, validation=True)
    small_paths, size_px = set(first[::2]), (_LOW_RESOLUTION_PX, _LOW_RESOLUTION_PX)
    photos = (
        cv2.resize(read_rgb(path), size_px, interpolation=cv2.INTER_AREA) if path in small_paths else read_rgb(path)
        for path in paths
    )
    return collect_evidence(model, paths, photos)


def measure_test_photos(model: Model, data: Path, work_directory: Path) -> dict[str, Any]:
    """Measure `model` on the test photos, on their leaves in unseen settings, and on other plants."""
    paths, plants = sorted(data.glob("cane-leaves/test/*/*.jpg")), other_leaves(data, held_back=True)
    relocated = in_unseen_settings(paths, data, work_directory / "test")
    is_flagged = collect_evidence(model, plants).list_verdicts(model.card) != "healthy"
    return {
        "test": collect_evidence(model, paths).tabulate(model.card),
        "test_in_unseen_settings": collect_evidence(model, paths, relocated).tabulate(model.card),
        "other_plants": {"photos": len(plants), "flagged_photos": int(is_flagged.sum())},
    }


def describe_training(photo_count: int) -> str:
    """Return the `trained_on` text of the card."""
    return (
        f"{photo_count:,} real close-up photos of cane leaves from two public data sets, with model-labelled blades "
        "and lesions, also in other shades of green and on other backgrounds. Ring spots and other damage were drawn "
        "on real leaves, and one photo has real ring spots. Other plants, soil, sky and fields were examples of no "
        "cane leaf."
    )


def main() -> None:
    """Train `leaf`, measure it, and write it into the package."""
    arguments = parse_arguments(__doc__, RECIPE.epochs)
    data, work_directory = arguments.data, arguments.work
    recipe, device = RECIPE.model_copy(update={"epochs": arguments.epochs}), choose_device(arguments.device).name
    if sys.platform == "linux":  # forked workers share the 4 GB of photos, where other workers get a copy each
        multiprocessing.set_start_method("fork")
    photos = load_training_photos(data, work_directory, device)
    plants = list(map(read_rgb, list_healthy_plants(data, validation=False)))
    train_network(Scenes(photos, plants, data, recipe), work_directory, device)

    validation = collect_validation_evidence(load_as_in_run(DRAFT, work_directory), data)
    card = DRAFT.model_copy(
        update={
            "min_probabilities": validation.calibrate_names(DRAFT),
            "trained_on": describe_training(len(photos)),
            "recipe": recipe.model_dump(mode="json"),
        }
    )
    results = measure_test_photos(load_as_in_run(card, work_directory), data, work_directory)
    results["validation"] = validation.tabulate(card)
    publish(card.model_copy(update={"results": results}), work_directory / WEIGHTS, arguments.output)
    if not arguments.output:  # the checks run the bundled model
        results = measure_unseen_farms(data, work_directory / "real-checks") | results
        card = card.model_copy(update={"tested_on": describe_tests(results), "results": results})
        publish(card, work_directory / WEIGHTS, None)


if __name__ == "__main__":
    main()
