"""How the scores of several views of one object become its confidence."""

import numpy as np
from numpy.typing import ArrayLike

from uavpipe.models.card import ModelCard


def mean_confidence(
    confidences: ArrayLike, weights: ArrayLike, missed_weight: float = 0, best_share: float = 1
) -> float:
    """Average an object's confidence over the views that covered it, with 0 for those that saw nothing.

    `missed_weight` is the weight of those. Only the most confident `best_share` of all the weight counts.
    """
    confidences, weights = np.asarray(confidences), np.asarray(weights)
    order, counted = np.argsort(-confidences), best_share * (weights.sum() + missed_weight)
    shares = np.diff(np.minimum(np.cumsum(weights[order]), counted), prepend=0) / counted
    return float(shares @ confidences[order])


def is_reported(card: ModelCard, class_id: int, confidence: float) -> bool:
    """Tell whether an object of this class and confidence is a finding."""
    return confidence >= card.min_confidence and card.classes[class_id] not in card.silent_classes
