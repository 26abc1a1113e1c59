"""Scores the leaf model photo by photo, since its boxes have no ground truth, and calibrates its class names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from uavpipe.analyses.yolo.detector import detect_on_grid
from uavpipe.analyses.yolo.leaf_photos import LeafEvidence, examine_leaves, judge_leaves
from uavpipe.analyses.yolo.model import Model
from uavpipe.models.card import ModelCard
from uavpipe.tiling.whole_image import closeup_zoom

_PROBABILITY_GRID = np.arange(50, 100, 5) / 100
"""A name must at least be more probable than all other classes together."""
_KEPT_RECALL_FRACTION = 0.98
"""A class's minimum probability is the highest that keeps this fraction of its correctly named validation photos."""
_UNVALIDATED_MIN_PROBABILITY = 0.8
"""For a disease that has no validation photos."""


@dataclass(frozen=True)
class PhotoEvidence:
    """The label of each photo, and the evidence on its leaves."""

    labels: Sequence[str]
    leaves: Sequence[list[LeafEvidence]]

    @classmethod
    def collect(cls, model: Model, photos: Iterable[np.ndarray], labels: Sequence[str]) -> Self:
        """Run `model` on `photos` as `uavpipe run` does."""
        leaves = []
        for rgb in photos:
            zoom = closeup_zoom(model.card, rgb.shape[:2])
            leaves.append(examine_leaves(detect_on_grid(model, rgb, zoom)[0], rgb, zoom, model.card))
        return cls(labels, leaves)

    def list_verdicts(self, card: ModelCard) -> np.ndarray:
        """Return the class of each photo's most confident finding, or "healthy" if it has none."""
        verdicts = []
        for evidence in self.leaves:
            leaves = judge_leaves(evidence, card)
            names = [card.classes[index] for index in leaves.class_id[leaves.confidence >= card.min_confidence]]
            verdicts.append(next((name for name in names if name not in card.silent_classes), "healthy"))
        return np.array(verdicts)

    def calibrate_names(self, card: ModelCard) -> dict[str, float]:
        """Return the minimum probability of each disease of `card`."""
        diseases, labels = sorted(card.reported_classes - {card.fallback_class}), np.array(self.labels)
        is_right = np.array(
            [
                self.list_verdicts(card.model_copy(update={"min_probabilities": dict.fromkeys(diseases, value)}))
                == labels
                for value in _PROBABILITY_GRID
            ]
        )
        minima = dict.fromkeys(diseases, _UNVALIDATED_MIN_PROBABILITY)
        for name in minima.keys() & set(self.labels):
            counts = is_right[:, labels == name].sum(1)
            minima[name] = float(_PROBABILITY_GRID[counts >= _KEPT_RECALL_FRACTION * counts[0]][-1])
        return minima

    def tabulate(self, card: ModelCard) -> dict[str, Any]:
        """Return the number of photos and the fraction that is judged right, overall and by class."""
        labels = np.array(self.labels)
        is_right = self.list_verdicts(card) == labels
        groups = {"all": np.ones(len(labels), bool), "diseased": labels != "healthy"}
        groups |= {name: labels == name for name in card.classes}
        return {
            name: {"photos": int(rows.sum()), "right": round(float(is_right[rows].mean()), 3)}
            for name, rows in groups.items()
            if rows.any()
        }
