"""`uavpipe train`: from a folder of labelled pictures to a model folder."""

import copy
import hashlib
import math
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import torch
from filelock import FileLock, Timeout

from uavpipe.analyses.yolo.model import Model
from uavpipe.analyses.yolo.torch_backend import TorchBackend
from uavpipe.device import choose_device
from uavpipe.errors import InputError, OutputError
from uavpipe.models.architectures import build
from uavpipe.models.card import ModelCard, gsd_range_m, write_card
from uavpipe.models.catalogue import ARCHITECTURES, CARD, WEIGHTS
from uavpipe.models.weights import load_model, load_weights, save_weights
from uavpipe.settings import DeviceName
from uavpipe.support.files import check_new_folder, replacing
from uavpipe.support.pages import counted
from uavpipe.support.shell import format_command
from uavpipe.support.yaml_files import as_yaml, read_section
from uavpipe.training.batches import Tiles
from uavpipe.training.data_set import PLAN, DataSet, read_data_set
from uavpipe.training.fit import Learner, fit
from uavpipe.training.history import History
from uavpipe.training.input_ranges import save_with_input_ranges
from uavpipe.training.leaves.class_directories import PhotoLabeller
from uavpipe.training.leaves.fine_tuning import FineTuningLearner, PhotoTiles
from uavpipe.training.metrics import Scores, leading, score
from uavpipe.training.plan import Plan, with_class_directory_defaults, with_defaults, with_scales
from uavpipe.training.plots import write_plots
from uavpipe.training.prepare import StoredSamples, for_model, pieces
from uavpipe.training.sample import Sample
from uavpipe.training.split import PARTS, SPLIT_CSV, Split, split_data_set
from uavpipe.training.transfer import size_of, transfer

_WORK = "work"
_MIN_TEST_OBJECTS, _MIN_TEST_PICTURES = 30, 10
"""With fewer objects of a class, chance moves its recall by more than 0.15 either way."""
_MIN_STEPS_PER_EPOCH = 4
"""A tiny set would otherwise spend its time on validation."""
_UPSCALES, _KEPT_MAP_SHARE = (1.25, 1.5, 2, 2.5), 0.9
"""A model's range ends where coarser pictures lose a tenth of its mAP50."""
_LEAF_KEYS = (
    "lesion_maps",
    "fallback_class",
    "min_confidence",
    "min_probabilities",
    "min_mottle",
    "midrib_lesion_class",
)
Say = Callable[[str], None]


@dataclass(frozen=True)
class Training:
    """A plan that has passed every check."""

    plan: Plan
    data: DataSet
    split: Split
    network: torch.nn.Module
    labeller: PhotoLabeller | None
    """Set if the data is a directory of photos for each class."""


def train(plan: Plan, folder: Path, device: DeviceName, say: Say, progress: bool = False) -> ModelCard:
    """Train a model into a new folder."""
    if (folder / PLAN).exists() and not (folder / CARD).exists():
        command = format_command("uavpipe", "train", "--resume", folder)
        raise InputError(f"{folder} holds an unfinished training. Go on with: {command}")
    check_new_folder(folder)
    return _run(_checked(with_scales(plan), device), folder, device, say, progress)


def resume(folder: Path, device: DeviceName, say: Say, progress: bool = False) -> ModelCard:
    """Go on with an unfinished training."""
    if (folder / CARD).exists():
        raise InputError(
            f"The training in {folder} is finished. To train it further, use {format_command('--from', folder)}"
        )
    plan = read_section(Plan, folder / PLAN, "training plan")
    training = _checked(plan, device)
    if training.plan.labels_sha256 != plan.labels_sha256:
        raise InputError(f"The pictures or labels in {plan.data} have changed since this training began. Start anew.")
    return _run(training, folder, device, say, progress)


def as_model(network: torch.nn.Module, card: ModelCard, device: str) -> Model:
    """Wrap a copy of a network as a model that a run can use."""
    backend = TorchBackend(copy.deepcopy(network), device)
    return Model(card, lambda: backend)


def _checked(plan: Plan, device: DeviceName) -> Training:
    start, start_card = load_model(plan.start) if plan.start else None, plan.start_card
    labeller = None
    if start and start_card and start_card.lesion_maps:
        labeller = PhotoLabeller(as_model(start, start_card, choose_device(device).name))
    data = read_data_set(plan.data, plan.recipe.classes, labeller.read_data_set if labeller else None)
    if labeller and labeller.has_photos:
        plan = with_class_directory_defaults(plan)
    else:
        labeller = None
    plan = with_defaults(plan, data, size_of(start) if start else None)
    split = split_data_set(data)
    labels = [(x.class_name, b"" if labeller else x.outline_px.wkb) for each in data.pictures for x in each.labels]
    fingerprint = hashlib.sha256(repr((split.rows(data.folder), labels)).encode(errors="replace")).hexdigest()
    torch.manual_seed(plan.recipe.seed)
    network = build(str(plan.recipe.architecture), data.classes, plan.recipe.parts_off, lesion_maps=bool(labeller))
    if plan.start:
        transfer(start, network, plan.start)
    return Training(plan.model_copy(update={"labels_sha256": fingerprint}), data, split, network, labeller)


def _run(training: Training, folder: Path, device: DeviceName, say: Say, progress: bool) -> ModelCard:
    plan, split, work = training.plan, training.split, folder / _WORK
    on = choose_device(device).name
    sizes = ", ".join(f"{len(pictures)} {part}" for part, pictures in split.parts.items())
    for line in (*training.data.notes, f"Pictures: {sizes}, split {split.how}."):
        say(line)
    try:
        work.mkdir(parents=True, exist_ok=True)
        with FileLock(work / "lock", timeout=0):
            with replacing(folder / PLAN) as draft:
                draft.write_text(as_yaml(plan), encoding="utf-8")
            split.write(folder / SPLIT_CSV, training.data.folder)
            card = plan.draft_card(folder.resolve().name)
            if training.labeller:
                card = _inherit_leaf_keys(card, plan)
            samples = {part: _prepare(training, card, part, work / part) for part in PARTS[1:]}
            learner, tiles = _create_learner(training, card, work / "train")
            say(f"Training {card.architecture} on {on}, with {len(tiles)} tiles an epoch.")
            _learn(learner, tiles, card, samples["valid"], folder, on, say, progress)
            network = load_weights(training.network, folder / WEIGHTS)
            if training.labeller:
                save_with_input_ranges(network, tiles, folder / WEIGHTS)
            card = _measured_card(training, as_model(network, card, on), samples, folder)
            write_card(folder, card)
    except Timeout as error:
        raise InputError(f"Another training is running in {folder}.") from error
    except OSError as error:
        raise OutputError(f"Could not write in {folder}: {error.strerror}. Make room, then use --resume.") from error
    except torch.OutOfMemoryError as error:
        raise OutputError(f"The GPU is out of memory. Lower batch in {folder / PLAN}, then use --resume.") from error
    shutil.rmtree(work)
    return card


def _prepare(training: Training, card: ModelCard, part: str, folder: Path) -> StoredSamples:
    """Store the samples. A piece for training is drawn as often in an epoch as it has tiles."""
    recipe, stored = training.plan.recipe, StoredSamples(folder)
    for picture in training.split.parts[part]:
        sample = for_model(picture, card, training.plan.zoom)
        if part != "train":
            stored.add(sample)
            continue
        for piece in pieces(sample, recipe.tile_px):
            stored.add(piece, max(round(piece.rgb[..., 0].size / recipe.tile_px**2), 1))
    if part == "train":
        stored.repeat_up_to(_MIN_STEPS_PER_EPOCH * recipe.batch)
    return stored


def _inherit_leaf_keys(card: ModelCard, plan: Plan) -> ModelCard:
    """Copy the keys that concern lesion maps, and the thresholds, from the card of the starting model."""
    return card.model_copy(update={key: getattr(plan.start_card, key) for key in _LEAF_KEYS})


def _create_learner(training: Training, card: ModelCard, work_directory: Path) -> tuple[Learner, Tiles]:
    """Return the network with its loss, and the training tiles, whose pixels are stored in `work_directory`."""
    plan, labeller = training.plan, training.labeller
    if not (labeller and plan.start):
        samples = _prepare(training, card, "train", work_directory)
        return Learner(training.network, plan.recipe), Tiles(samples, plan.recipe)
    pictures = training.split.parts["train"]
    photos = ((labeller.read_planes(each.picture), each.labels[0].class_name) for each in pictures)
    tiles = PhotoTiles(photos, work_directory, plan.recipe)
    return FineTuningLearner(training.network, plan.recipe, load_model(plan.start), tiles.class_names), tiles


def _learn(
    learner: Learner,
    tiles: Tiles,
    card: ModelCard,
    validation_samples: StoredSamples,
    folder: Path,
    device: str,
    say: Say,
    progress: bool,
) -> None:
    """Leaves the weights of the epoch that did best on the validation pictures."""
    recipe, history = tiles.recipe, History(folder)
    for epoch in fit(learner, tiles, folder / _WORK / "checkpoint.pt", device, progress):
        means = _means(as_model(epoch.network, card, device), validation_samples)
        if history.is_best(epoch.number, means["map50_95"]):
            save_weights(epoch.network, folder / WEIGHTS)
        history.add(epoch.number, epoch.loss, means["map50"], means["map50_95"])
        say(f"Epoch {epoch.number} of {recipe.epochs}: loss {epoch.loss:.2f}, validation mAP50 {means['map50']:.3f}")


def _measured_card(training: Training, model: Model, samples: dict[str, StoredSamples], folder: Path) -> ModelCard:
    """Make the card: threshold and range from the validation pictures, and results from the test pictures."""
    card, plan, parts = model.card, training.plan, training.split.parts
    validation = leading(_score(model, samples["valid"]))
    threshold = card.min_confidence if training.labeller else validation.best_threshold()
    upscale = _tolerated_upscale(model, samples["valid"], validation.table(threshold)["all"]["map50"])
    tested = _score(model, samples["test"])
    write_plots(folder, leading(tested), threshold)
    start = plan.start_card
    origin = f"the model {start.name}" if start else plan.start.name if plan.start else "random weights"
    trained_on = f"{counted(len(parts['train']), 'picture')} from {plan.source.source}, starting from {origin}."
    if training.labeller:
        trained_on += " Their blades and lesions were model-labelled."
    if start and start.trained_on:
        trained_on += f" That was trained on {start.trained_on}"
    tested_on = f"{counted(len(parts['test']), 'other picture')} of the same data, split {training.split.how}."
    counts = Counter(label.class_name for picture in parts["test"] for label in picture.labels)
    if few := [name for name in card.classes if counts[name] < _MIN_TEST_OBJECTS]:
        tested_on += f" That test is too small to mean anything: under {_MIN_TEST_OBJECTS} objects of {', '.join(few)}."
    elif len(parts["test"]) < _MIN_TEST_PICTURES:
        tested_on += f" That test is too small to mean anything: under {_MIN_TEST_PICTURES} pictures."
    measured = {
        "min_confidence": threshold,
        "gsd_range_m": gsd_range_m(card.train_gsd_m, card.tile_px, upscale),
        "trained_on": trained_on,
        "tested_on": tested_on,
        "results": {kind: scores.table(threshold) for kind, scores in tested.items()},
    }
    return card.model_copy(update=measured)


def _tolerated_upscale(model: Model, samples: Sequence[Sample], map50: float) -> float:
    """How many times coarser the pictures can be before the score falls."""
    tolerated = _UPSCALES[0]
    for upscale in _UPSCALES[1:]:
        if not map50 or _means(model, _coarsened(samples, upscale))["map50"] < _KEPT_MAP_SHARE * map50:
            break
        tolerated = upscale
    return tolerated


def _coarsened(samples: Sequence[Sample], factor: float) -> Iterator[Sample]:
    for sample in samples:
        size_px = sample.rgb.shape[1::-1]
        small = cv2.resize(sample.rgb, [math.ceil(side / factor) for side in size_px], interpolation=cv2.INTER_AREA)
        yield replace(sample, rgb=cv2.resize(small, size_px))


def _score(model: Model, samples: Iterable[Sample]) -> dict[str, Scores]:
    return score(model, samples, masks=ARCHITECTURES[str(model.card.architecture)].segments)


def _means(model: Model, samples: Iterable[Sample]) -> dict[str, float]:
    return leading(_score(model, samples)).table(model.card.min_confidence)["all"]
