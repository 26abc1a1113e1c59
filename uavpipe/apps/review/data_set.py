"""`uavpipe dataset`: reviewed runs become a training set."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from uavpipe.apps.review.label_files import CVAT_ZIP, TILES, LabelFiles
from uavpipe.apps.review.tiles import training_tiles
from uavpipe.errors import InputError, OutputError
from uavpipe.models.catalogue import BUNDLED, weights_file
from uavpipe.products.fields.reviewed_run import apply_review
from uavpipe.store.decisions import Decisions
from uavpipe.store.manifest import ModelRecord
from uavpipe.store.part_of import whole_result
from uavpipe.store.run import StoredRun, read_run
from uavpipe.support.files import check_new_folder, sha256_of
from uavpipe.support.shell import format_command


@dataclass(frozen=True)
class _Reviewed:
    run: StoredRun
    model: ModelRecord
    labels: dict[int, str | None]
    """The class of each decided or drawn finding, and None for a rejected one."""


def export_data_set(run_folders: Sequence[Path], folder: Path, model_name: str | None) -> str:
    """Write reviewed runs as a data set, and give what its README says."""
    check_new_folder(folder)
    reviewed = _reviewed(run_folders, model_name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".", dir=folder) as temporary:
            readme = _write(reviewed, Path(temporary), folder)
            for path in Path(temporary).iterdir():
                path.rename(folder / path.name)
    except OSError as error:
        raise OutputError(f"Could not write in {folder}: {error.strerror}.") from error
    return readme


def _reviewed(run_folders: Sequence[Path], model_name: str | None) -> list[_Reviewed]:
    reviewed = []
    for run in map(read_run, dict.fromkeys(whole_result(each).resolve() for each in run_folders)):
        latest = Decisions(run).latest
        kept = {finding.id: finding for finding in apply_review(run, latest, []).findings}
        for model in run.manifest.models:
            decided = [finding.id for finding in run.findings if finding.model == model.name and finding.id in latest]
            drawn = [f.id for f in kept.values() if f.review == "drawn" and f.class_name in model.classes]
            labels = {number: kept[number].class_name if number in kept else None for number in (*decided, *drawn)}
            if labels and model_name in (None, model.name):
                reviewed.append(_Reviewed(run, model, labels))
    if not reviewed:
        which = f"of {model_name} " if model_name else ""
        command = format_command("uavpipe", "review", run_folders[0])
        raise InputError(f"No finding {which}has been reviewed. Start with: {command}")
    if not (reviewed := [each for each in reviewed if not each.model.is_crop_analysis]):
        raise InputError(
            "Only pale and thin patches were reviewed. They come from rules, so there is nothing to train."
        )
    if len({_scale_option(each.model) for each in reviewed}) > 1:
        models = " and ".join(dict.fromkeys(each.model.name for each in reviewed))
        raise InputError(f"The reviews are of {models}, at different scales. Choose one with --model.")
    return reviewed


def _scale_option(model: ModelRecord) -> str:
    return "--closeup" if model.closeup else f"--gsd {model.train_gsd_m:g}"


def _training_command(folder: Path, reviewed: _Reviewed) -> str:
    """Write the command that fine-tunes the reviewed model, quoted for this system's shell."""
    words = ["uavpipe", "train", str(folder.absolute()), *_scale_option(reviewed.model).split()]
    if start := _weights_of(reviewed.run, reviewed.model):
        words += ["--from", start]
    return format_command(*words)


def _weights_of(run: StoredRun, model: ModelRecord) -> str | None:
    """Find the weights that a run used, if they are still where they were."""
    for path in (Path(entry["weights"]) for entry in run.manifest.settings["models"]):
        with suppress(InputError):
            if sha256_of(weights_file(path)) == model.sha256:
                return model.name if path == BUNDLED.get(model.name) else str(path.absolute())
    return model.name if model.name in BUNDLED else None


def _write(reviewed: Sequence[_Reviewed], folder: Path, final_folder: Path) -> str:
    """Write the tiles, with names that tell `uavpipe train` which are of one flight, and which of one frame."""
    files, tiles, rejected, kept, hidden = LabelFiles(folder), 0, 0, 0, 0
    for number, each in enumerate(reviewed, 1):
        flight = re.sub(r"[^a-z0-9]", "", Path(each.run.name).stem.lower())[:40]
        shown, hides = set[int](), set[int]()
        for tile in training_tiles(each.run, each.model, each.labels):
            tiles += 1
            files.add(f"run{number}{flight}_frame_{tile.view:05}_tile_{tiles:05}", tile)
            shown |= tile.shows
            hides |= tile.hides
        negatives = sum(each.labels[finding_id] is None for finding_id in shown)
        rejected, kept, hidden = rejected + negatives, kept + len(shown) - negatives, hidden + len(hides)
    if not tiles:
        raise InputError("The pictures that these runs kept in their store folders are gone, so there are no tiles.")
    files.write_archive()
    readme = (
        f"{tiles} tiles: {kept} findings are labels, and {rejected} rejected ones are background.\n"
        f"{hidden} unreviewed findings are painted out in grey.\n"
        "Outlines that were not drawn are model-labelled, and nobody has checked the ground between them.\n"
        "Draw in what the model missed, or training will teach it to miss those again.\n"
        f"Open {TILES} in LabelMe, or import {CVAT_ZIP} into CVAT as COCO 1.0.\n"
        f"Train with: {_training_command(final_folder, reviewed[0])}\n"
    )
    (folder / "README.txt").write_text(readme, encoding="utf-8")
    return readme
