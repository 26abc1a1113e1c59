"""`uavpipe eval`: a model's scores on labelled pictures."""

import csv
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from uavpipe.analyses.yolo.model import Model
from uavpipe.errors import InputError, OutputError
from uavpipe.models.weights import load_model
from uavpipe.support.files import check_new_folder, read_text, sha256_of
from uavpipe.support.yaml_files import read_section
from uavpipe.training.bootstrap import MIN_PICTURES, differences, drawn_means, intervals
from uavpipe.training.data_set import PLAN, DataSet, read_data_set
from uavpipe.training.error_analysis import KINDS, look_and_count
from uavpipe.training.grad_cam import write_grad_cam
from uavpipe.training.labels.labelled import MAX_FILE_MB, Labelled
from uavpipe.training.metrics import Scores, leading, score
from uavpipe.training.plan import Plan
from uavpipe.training.plots import write_plots
from uavpipe.training.prepare import for_model
from uavpipe.training.sample import Sample
from uavpipe.training.split import SPLIT_CSV, given_part

METRICS, GRAD_CAM = "metrics.json", "grad-cam"


@dataclass(frozen=True)
class Candidate:
    origin: Path
    """Where the model came from."""
    model: Model

    def gsd_m(self, given_m: float | None) -> float | None:
        """Give the metres a pixel of the test pictures."""
        if given_m or self.model.card.is_closeup:
            return given_m
        plan = read_section(Plan, self.origin / PLAN, "training plan") if (self.origin / PLAN).exists() else None
        return plan.gsd_m if plan and plan.gsd_m else self.model.card.train_gsd_m

    def samples(self, pictures: Iterable[Labelled], gsd_m: float | None) -> Iterator[Sample]:
        """Yield pictures at the model's scale."""
        card = self.model.card
        zoom = gsd_m / card.train_gsd_m if gsd_m else None
        return (for_model(picture, card, zoom) for picture in pictures)


def evaluate(
    first: Candidate,
    data_path: Path,
    folder: Path,
    *,
    rival: Candidate | None,
    gsd_m: float | None,
    everything: bool,
    grad_cams: int,
) -> dict[str, Any]:
    """Write the scores and plots into `folder`."""
    card = first.model.card
    check_new_folder(folder)
    data = read_data_set(data_path, card.classes)
    pictures, which = (data.pictures, "all pictures") if everything else _unseen(data, first.origin / SPLIT_CSV)
    if rival:
        pictures = _for_both(pictures, data, first, rival, everything)
    if not any(picture.labels for picture in pictures):
        raise InputError(f"There is no label among {which} in {data.folder}. Add --all to score every picture.")
    notes, is_given, gsd_m = list(data.notes), gsd_m is not None, first.gsd_m(gsd_m)
    if gsd_m and not is_given:
        notes.append(f"The pictures were taken to have {gsd_m:g} m a pixel. If they don't, give --gsd.")
    errors, masks = Counter(dict.fromkeys(KINDS, 0)), data.has_outlines and _segments(first.model)
    scores = score(
        first.model, first.samples(pictures, gsd_m), masks=masks, look=partial(look_and_count, counts=errors)
    )
    if not leading(scores).labelled_ids:
        raise InputError("At the model's scale, every label is too small to see. Check --gsd.")
    means = drawn_means(leading(scores)) if len(pictures) >= MIN_PICTURES else None
    if means is None:
        notes.append(f"There are no intervals, which need {MIN_PICTURES} pictures.")
    report = {
        "model": card.name,
        "data": str(data.folder.absolute()),
        "pictures": len(pictures),
        "which": which,
        "min_confidence": card.min_confidence,
        "notes": notes,
        "results": {kind: each.table(card.min_confidence) for kind, each in scores.items()},
        "intervals": None if means is None else intervals(means),
        "by_size": leading(scores).by_size(),
        "errors": errors,
        "against": _against(rival, rival.samples(pictures, gsd_m), scores, means) if rival else None,
        "confusion": {
            "names": [*card.classes, "nothing"],
            "labelled_by_predicted": leading(scores).confusion(card.min_confidence).tolist(),
        },
    }
    try:
        folder.mkdir(parents=True, exist_ok=True)
        write_plots(folder, leading(scores), card.min_confidence)
        (folder / METRICS).write_text(json.dumps(report, indent=2) + "\n")
        labelled = [picture for picture in pictures if picture.labels]
        _write_grad_cams(
            folder / GRAD_CAM, first, labelled[:: len(labelled) // max(grad_cams, 1) or 1][:grad_cams], gsd_m
        )
    except OSError as error:
        raise OutputError(f"Could not write the scores in {folder}: {error.strerror}.") from error
    return report


def _for_both(
    pictures: list[Labelled], data: DataSet, first: Candidate, rival: Candidate, everything: bool
) -> list[Labelled]:
    """Those of the first model's pictures that the rival was not trained on either."""
    cards = first.model.card, rival.model.card
    if {*cards[0].classes} != {*cards[1].classes} or cards[0].is_closeup != cards[1].is_closeup:
        raise InputError("Two models can be compared only if they have the same classes, and are for the same view.")
    theirs = data.pictures if everything else _unseen(data, rival.origin / SPLIT_CSV)[0]
    windows = {picture.picture: picture.window_px for picture in theirs}
    shared = [each for each in pictures if each.picture in windows and windows[each.picture] in (None, each.window_px)]
    if len(shared) < MIN_PICTURES:
        raise InputError(
            f"A comparison needs {MIN_PICTURES} pictures that neither model was trained on, not {len(shared)}."
        )
    return shared


def _against(rival: Candidate, samples: Iterable[Sample], own: dict[str, Scores], means: Any) -> dict[str, Any]:
    """By masks if both have them, and else by boxes."""
    theirs = score(rival.model, samples, masks="mask" in own and _segments(rival.model))
    kind = list(theirs)[-1]
    own_means, their_means = means if kind == list(own)[-1] else drawn_means(own[kind]), drawn_means(theirs[kind])
    return {
        "model": rival.model.card.name,
        "kind": kind,
        "intervals": intervals(their_means),
        "differences": differences(own_means, their_means),
    }


def _write_grad_cams(folder: Path, candidate: Candidate, pictures: list[Labelled], gsd_m: float | None) -> None:
    if not pictures:
        return
    folder.mkdir()
    network = load_model(candidate.origin)
    for number, (picture, sample) in enumerate(zip(pictures, candidate.samples(pictures, gsd_m), strict=True), 1):
        write_grad_cam(folder / f"{number}-{picture.picture.stem[:100]}.png", network, candidate.model.card, sample)


def _segments(model: Model) -> bool:
    blank = np.zeros((model.card.tile_px, model.card.tile_px, 3), np.uint8)
    return len(next(model.backend().infer([blank]))) > 1


def _unseen(data: DataSet, split_csv: Path) -> tuple[list[Labelled], str]:
    """Pictures that the model was trained or tuned on would flatter it."""
    rows = list(csv.DictReader(read_text(split_csv, "split", MAX_FILE_MB).splitlines())) if split_csv.exists() else []
    try:
        used = {row["sha256"] for row in rows}
        windows = {row["sha256"]: tuple(map(int, row["window_px"].split())) for row in rows if row["part"] == "test"}
    except (KeyError, ValueError, AttributeError) as error:
        raise InputError(f"{split_csv} is not as the training wrote it. Restore it, or add --all.") from error
    hashes = [sha256_of(picture.picture) for picture in data.pictures] if used else []
    if used.intersection(hashes):
        kept = [
            replace(picture, window_px=windows.get(sha256) or None)  # type: ignore[arg-type]
            for picture, sha256 in zip(data.pictures, hashes, strict=True)
            if sha256 in windows or sha256 not in used
        ]
        return kept, "the test pictures of the model's training, and any added since"
    for part in ("test", "valid"):
        if chosen := [picture for picture in data.pictures if given_part(picture, data.folder) == part]:
            return chosen, f"the pictures in the {part} folder"
    return data.pictures, "all pictures"
