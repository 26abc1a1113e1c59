"""Sorts a model's errors by their cause, at its threshold and an IoU of 0.5 between boxes."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import shapely
import supervision as sv

from uavpipe.analyses.yolo.detector import detect_in_picture
from uavpipe.analyses.yolo.model import Backend, Model
from uavpipe.detections.columns import detections_of
from uavpipe.tiling.tiles import covering_tiles
from uavpipe.training.metrics import IOUS, MIN_SCORE, Comparison
from uavpipe.training.sample import Sample

KINDS = ("background", "wrong_class", "duplicate", "missed", "suppressed")


class _Tap(Backend):
    """A backend that keeps what another says, as it is before any suppression."""

    def __init__(self, model: Model) -> None:
        self._backend, self._card = model.backend(), model.card
        self.class_names, self.method = self._backend.class_names, self._backend.method
        self.sure: list[np.ndarray] = []

    def infer(self, atlases: Iterable[np.ndarray]) -> Iterator[list[np.ndarray]]:
        for outputs in self._backend.infer(atlases):
            anchors = outputs[0][: 4 + len(self._card.classes)].T
            self.sure.append(anchors[anchors[:, 4:].max(1) >= self._card.min_confidence])
            yield outputs


def look_and_count(model: Model, sample: Sample, counts: Counter[str]) -> sv.Detections:
    """Give what the model detects, and add its errors to `counts`."""
    tap, (height, width) = _Tap(model), sample.rgb.shape[:2]
    seen = detect_in_picture(Model(model.card, lambda: tap), sample.rgb, 1, MIN_SCORE)
    tiles = covering_tiles(shapely.box(-0.5, -0.5, width - 0.5, height - 0.5), model.card.tile_px)
    corners_px = np.repeat([tile.corner_px for tile in tiles], list(map(len, tap.sure)), axis=0)
    anchors, rows = np.concatenate(tap.sure), seen.confidence >= model.card.min_confidence
    boxes_px = shapely.box(*(anchors[:, :4].clip(0, model.card.tile_px) + np.tile(corners_px, 2) - 0.5).T)
    kept, raw = seen[rows], detections_of(boxes_px, anchors[:, 4:])
    counts.update(error_causes(Comparison.of(kept, sample, boxes=True), Comparison.of(raw, sample, boxes=True)))
    return seen


def error_causes(kept: Comparison, raw: Comparison) -> Iterator[str]:
    """Yield a cause for each false prediction, and for each label that no prediction lies on."""
    matches = kept.matches(IOUS[0])
    answered = set(matches)
    for row in np.flatnonzero(matches < 0):
        labels = [label for iou, label in kept.overlaps[row] if iou >= IOUS[0]]
        yield (
            "background"
            if not labels
            else "duplicate"
            if kept.class_ids[row] in kept.true_ids[labels]
            else "wrong_class"
        )
        answered.update(label for label in labels[:1] if kept.true_ids[label] != kept.class_ids[row])
    proposed = {
        label
        for class_id, overlaps in zip(raw.class_ids, raw.overlaps, strict=True)
        for iou, label in overlaps
        if iou >= IOUS[0] and raw.true_ids[label] == class_id
    }
    for label in sorted(set(range(len(kept.true_ids))) - answered):
        yield "suppressed" if label in proposed else "missed"
