"""Scores what a model saw against the labels."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
import supervision as sv
from ultralytics.utils.metrics import compute_ap

from uavpipe.analyses.yolo.detector import detect_in_picture
from uavpipe.analyses.yolo.model import Model
from uavpipe.training.sample import Sample

IOUS = np.linspace(0.5, 0.95, 10)
MIN_SCORE = 0.02
"""Weaker boxes add almost nothing to the mAP, and much to the time."""
THRESHOLDS = np.arange(5, 96) / 100
_NEAR_BEST_F1 = 0.01
"""Smaller differences are chance on a validation set."""
SIZES_PX = {"small": (0, 32), "medium": (32, 96), "large": (96, np.inf)}
"""COCO's, by the side of a square as large as the box."""


@dataclass(frozen=True)
class Comparison:
    """One picture's predictions, the most confident first, and its labels."""

    confidences: np.ndarray
    class_ids: np.ndarray
    true_ids: np.ndarray
    overlaps: list[list[tuple[float, int]]]
    """For each prediction, the IoU and the row of each label that it touches, the best first."""
    box_areas_px: np.ndarray
    true_box_areas_px: np.ndarray

    @classmethod
    def of(cls, seen: sv.Detections, truth: Sample, *, boxes: bool) -> "Comparison":
        """Measure the overlaps of one picture's detections with its labels."""
        found, wanted = (shapely.envelope(s) if boxes else s for s in (seen["outline"], truth.outlines_px))
        rows, labels = shapely.STRtree(wanted).query(found, "intersects")
        shared = shapely.area(shapely.intersection(found[rows], wanted[labels]))
        ious = shared / (shapely.area(found[rows]) + shapely.area(wanted[labels]) - shared)
        overlaps: list[list[tuple[float, int]]] = [[] for _ in found]
        for pair in np.argsort(-ious):
            overlaps[rows[pair]].append((ious[pair], labels[pair]))
        areas_px = (shapely.area(shapely.envelope(shapes)) for shapes in (found, wanted))
        return cls(seen.confidence, seen.class_id, truth.class_ids, overlaps, *areas_px)

    def matches(self, min_iou: float, *, any_class: bool = False) -> np.ndarray:
        """Give the label that each prediction takes, or -1. A label is taken once, so a double count is false."""
        matches, taken = np.full(len(self.class_ids), -1), set()
        for row, overlaps in enumerate(self.overlaps):
            for iou, label in overlaps:
                if iou >= min_iou and label not in taken and (any_class or self.true_ids[label] == self.class_ids[row]):
                    matches[row] = label
                    taken.add(label)
                    break
        return matches


class Scores:
    """Of boxes or of masks, over many pictures. Classes with no label are left out of every mean."""

    def __init__(self, comparisons: Sequence[Comparison], classes: Sequence[str]) -> None:
        self.classes, self.comparisons = classes, comparisons
        confidences = np.concatenate([each.confidences for each in comparisons])
        order = np.argsort(-confidences, kind="stable")
        self._confidences = confidences[order]
        self._class_ids = np.concatenate([each.class_ids for each in comparisons])[order]
        matches = [np.stack([each.matches(iou) for iou in IOUS], 1) for each in comparisons]
        self._hits = np.concatenate(matches)[order] >= 0
        self._pictures = np.repeat(np.arange(len(comparisons)), list(map(len, matches)))[order]
        areas_px = [
            np.where(own >= 0, np.append(each.true_box_areas_px, 0)[own], each.box_areas_px[:, None])
            for each, own in zip(comparisons, matches, strict=True)
        ]
        self._sides_px = np.sqrt(np.concatenate(areas_px)[order])
        """A prediction has the size of the label that it takes, or else its own."""
        self._labels = np.array([np.bincount(each.true_ids, minlength=len(classes)) for each in comparisons])
        self.objects = self._labels.sum(0)
        self.labelled_ids: list[int] = np.flatnonzero(self.objects).tolist()

    def curve(self, class_id: int, iou_index: int = 0) -> tuple[np.ndarray, np.ndarray]:
        """Give recall and precision as the threshold falls."""
        hits = np.cumsum(self._hits[self._class_ids == class_id, iou_index])
        return hits / self.objects[class_id], hits / np.arange(1, len(hits) + 1)

    def average_precisions(self, class_id: int) -> np.ndarray:
        """Give a class's average precision at each IoU."""
        hits = self._hits[self._class_ids == class_id]
        return np.array([_average_precision(column, self.objects[class_id]) for column in hits.T])

    def means(self, counts: np.ndarray) -> tuple[float, float]:
        """Give mAP50 and mAP50-95 with each picture taken so many times. NaN if those hold no label."""
        objects, times, table = counts @ self._labels, counts[self._pictures], []
        for class_id in np.flatnonzero(objects):
            hits = self._hits.repeat(times * (self._class_ids == class_id), axis=0)
            table.append([_average_precision(column, objects[class_id]) for column in hits.T])
        return (float(np.mean(table, axis=0)[0]), float(np.mean(table))) if table else (np.nan, np.nan)

    def by_size(self) -> dict[str, dict[str, float]]:
        """Give the mAP of each size of object that has labels."""
        true_ids = np.concatenate([each.true_ids for each in self.comparisons])
        true_sides_px = np.sqrt(np.concatenate([each.true_box_areas_px for each in self.comparisons]))
        sizes = {}
        for name, (low_px, high_px) in SIZES_PX.items():
            objects = np.bincount(true_ids[(low_px <= true_sides_px) & (true_sides_px < high_px)])
            columns = list(zip(self._hits.T, ((low_px <= self._sides_px) & (self._sides_px < high_px)).T, strict=True))
            table = [
                [_average_precision(hits[fits & (self._class_ids == each)], objects[each]) for hits, fits in columns]
                for each in np.flatnonzero(objects)
            ]
            if table:
                map50, map50_95 = (round(float(each), 3) for each in (np.mean(table, axis=0)[0], np.mean(table)))
                sizes[name] = {"objects": int(objects.sum()), "map50": map50, "map50_95": map50_95}
        return sizes

    def rates(self, class_id: int, threshold: float) -> tuple[float, float, float]:
        """Give precision, recall and F1, at an IoU of 0.5."""
        hits = self._hits[(self._class_ids == class_id) & (self._confidences >= threshold), 0]
        right, wanted = hits.sum(), self.objects[class_id]
        return right / max(len(hits), 1), right / wanted, 2 * right / (len(hits) + wanted)

    def best_threshold(self, recall_weight: float = 1) -> float:
        """Give the middle one of those whose mean F-score is near the best. The very best is often a fluke.

        `recall_weight` is the F-score's beta: at 0.5, precision counts twice as much as recall.
        """
        rates = np.array([[self.rates(c, threshold)[:2] for c in self.labelled_ids] for threshold in THRESHOLDS])
        precision, recall, weight = rates[..., 0], rates[..., 1], recall_weight**2
        f_score = ((1 + weight) * precision * recall / np.maximum(weight * precision + recall, 1e-12)).mean(1)
        good = THRESHOLDS[f_score >= f_score.max() - _NEAR_BEST_F1]
        return float(good[len(good) // 2])

    def table(self, threshold: float) -> dict[str, Any]:
        """Give the means under 'all', and each class under 'classes'."""
        rows = {}
        for class_id in self.labelled_ids:
            precisions = self.average_precisions(class_id)
            rows[self.classes[class_id]] = [*self.rates(class_id, threshold), precisions[0], precisions.mean()]

        def named(objects: int, values: Iterable[float]) -> dict[str, float]:
            figures = zip(("precision", "recall", "f1", "map50", "map50_95"), values, strict=True)
            return {"objects": int(objects)} | {name: round(float(value), 3) for name, value in figures}

        return {
            "all": named(self.objects.sum(), np.mean(list(rows.values()), axis=0)),
            "classes": {name: named(self.objects[self.classes.index(name)], row) for name, row in rows.items()},
        }

    def confusion(self, threshold: float) -> np.ndarray:
        """Count the confusion matrix.

        Rows are the labels and columns the predictions; the last of each is 'nothing'.
        """
        matrix = np.zeros((len(self.classes) + 1,) * 2, int)
        for each in self.comparisons:
            kept = each.confidences >= threshold
            matches = each.matches(IOUS[0], any_class=True)[kept]
            np.add.at(matrix, (np.append(each.true_ids, -1)[matches], each.class_ids[kept]), 1)
            np.add.at(matrix[:, -1], np.delete(each.true_ids, matches[matches >= 0]), 1)
        return matrix


def _average_precision(hits: np.ndarray, objects: int) -> float:
    """`hits` says of each prediction, the most confident first, whether it is right."""
    right = np.cumsum(hits)
    return float(compute_ap(right / objects, right / np.arange(1, len(hits) + 1))[0]) if hits.any() else 0.0


def _look(model: Model, sample: Sample) -> sv.Detections:
    return detect_in_picture(model, sample.rgb, 1, MIN_SCORE)


def score(
    model: Model, samples: Iterable[Sample], *, masks: bool, look: Callable[[Model, Sample], sv.Detections] = _look
) -> dict[str, Scores]:
    """Score a model by 'box', and then by 'mask' if asked.

    The samples are at the model's scale, and are tiled as in a run.
    """
    kinds: dict[str, list[Comparison]] = {"box": [], "mask": []} if masks else {"box": []}
    for sample in samples:
        seen = look(model, sample)
        for kind, comparisons in kinds.items():
            comparisons.append(Comparison.of(seen, sample, boxes=kind == "box"))
    return {kind: Scores(comparisons, model.card.classes) for kind, comparisons in kinds.items()}


def leading(scores: dict[str, Scores]) -> Scores:
    """Give the scores of the masks if there are any, or else of the boxes."""
    return scores.get("mask") or scores["box"]
