"""Rebuilds the bundled `canopy` model, from simulated cane and the real pictures of soil, plants and buildings."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from bundled.canopy.fields import stored_fields
from bundled.canopy.real_checks import real_results, tested_on
from bundled.canopy.stands import stored_stands
from bundled.canopy.symptoms import CLASSES
from bundled.canopy.tiles import FINISHING_SHARES, GSD_M, CropLearner, FreshTiles, Scenery
from bundled.command_line import MORE_REAL_GROUND, REAL_GROUND, SIMULATOR, parse_arguments, publish
from bundled.real_ground import RealGround
from uavpipe.device import choose_device
from uavpipe.models.architectures import build
from uavpipe.models.card import ModelCard, gsd_range_m
from uavpipe.models.catalogue import WEIGHTS
from uavpipe.models.weights import load_weights, save_weights
from uavpipe.training.fit import Learner, fit
from uavpipe.training.metrics import Scores, leading, score
from uavpipe.training.recipe import Augmentation, Recipe
from uavpipe.training.train import as_model

RECIPE = Recipe(
    architecture="yolov8n-seg",
    classes=CLASSES,
    tile_px=256,
    epochs=22,
    batch=16,
    class_gain=1.5,
    augment=Augmentation(
        brightness=0,
        contrast=0.1,
        gamma=0.1,
        saturation=0.3,
        exposure_stops=0,
        white_balance=0.02,
        blur_share=0,
        compression_share=0.25,
    ),
)
FINISHING = {"epochs": 4, "learning_rate": 0.0006, "seed": 3}
TILES_PER_EPOCH, SCORED_TILES = 2000, 400
RECALL_WEIGHT = 0.5
"""A false finding is sprayed, and is worse than a missed one."""
SEEDS, HELD_BACK_SEEDS = range(300), range(300, 330)
DRAFT = ModelCard(
    name="canopy",
    architecture=RECIPE.architecture,
    classes=CLASSES,
    causes_to_check={"yellowing": "sulfur or nitrogen deficiency", "purpling": "phosphorus deficiency"},
    standard_light=True,
    colour_symptoms=CLASSES,
    max_tilt_deg=55,
    train_gsd_m=GSD_M,
    gsd_range_m=gsd_range_m(GSD_M, RECIPE.tile_px, 2.5),
    usual_height_m=20.0,
    tile_px=RECIPE.tile_px,
    min_confidence=0.25,
    trained_on="simulated cane and real seedlings and foliage, with symptoms painted on, and real soil, straw, roofs "
    "and trees with none. It has seen colours, not diagnoses, and no real cane from the air.",
    tested_on="other tiles of the same kinds. It has never been tested on a real deficiency.",
    data=(SIMULATOR, *REAL_GROUND, *MORE_REAL_GROUND),
)


def scenery_of(data: Path, work: Path, *, held_back: bool) -> Scenery:
    """Load or simulate the ground that tiles are cut from."""
    seeds = HELD_BACK_SEEDS if held_back else SEEDS
    stands, fields = stored_stands(work / "stands", seeds), stored_fields(work / "fields", seeds, GSD_M)
    return Scenery(stands, fields, RealGround(data, held_back=held_back))


def learn(learner: Learner, scenery: Scenery, recipe: Recipe, work: Path, device: str) -> Path:
    """Train, or go on from the checkpoint in `work`, and give the file of the last epoch's weights."""
    work.mkdir(exist_ok=True)
    tiles = FreshTiles(scenery, TILES_PER_EPOCH, recipe)
    for epoch in fit(learner, tiles, work / "checkpoint.pt", device, progress=False):
        save_weights(epoch.network, work / WEIGHTS)
        print(f"Epoch {epoch.number} of {recipe.epochs}: loss {epoch.loss:.2f}", flush=True)
    return work / WEIGHTS


def train(scenery: Scenery, recipe: Recipe, work: Path, device: str) -> Path:
    """Train from random weights, then finish gently on more of the ground that looks most like a symptom."""
    torch.manual_seed(recipe.seed)
    network = build(str(recipe.architecture), CLASSES)
    first = learn(CropLearner(network, recipe), scenery, recipe, work, device)
    finishing = recipe.model_copy(update=FINISHING | {"epochs": min(recipe.epochs, int(FINISHING["epochs"]))})
    learner = Learner(load_weights(build(str(recipe.architecture), CLASSES), first), finishing)
    return learn(learner, replace(scenery, shares=FINISHING_SHARES), finishing, work / "finishing", device)


def scored(weights: Path, scenery: Scenery, seed: int, device: str) -> dict[str, Scores]:
    """Score the weights on new tiles of this scenery."""
    model = as_model(load_weights(build(str(RECIPE.architecture), CLASSES), weights), DRAFT, device)
    tiles = (scenery.tile(RECIPE, np.random.default_rng([seed, number]))[0] for number in range(SCORED_TILES))
    return score(model, tiles, masks=True)


def main() -> None:
    """Train `canopy`, measure it, and write it into the package."""
    arguments = parse_arguments(__doc__, RECIPE.epochs)
    work, device = arguments.work, choose_device(arguments.device).name
    recipe = RECIPE.model_copy(update={"epochs": arguments.epochs})
    weights = train(scenery_of(arguments.data, work, held_back=False), recipe, work, device)

    held_back = scenery_of(arguments.data, work, held_back=True)
    validation, test = (scored(weights, held_back, seed, device) for seed in (1, 2))
    threshold = leading(validation).best_threshold(RECALL_WEIGHT)
    results = {"simulated": {kind: scores.table(threshold) for kind, scores in test.items()}}
    measured = {"min_confidence": threshold, "results": results, "recipe": recipe.model_dump(mode="json")}
    publish(card := DRAFT.model_copy(update=measured), weights, arguments.output)
    if not arguments.output:  # the checks run the bundled model
        real = real_results(arguments.data, work / "real-checks")
        measured = {"tested_on": tested_on(real), "results": {"real": real} | results}
        publish(card.model_copy(update=measured), weights, None)


if __name__ == "__main__":
    main()
