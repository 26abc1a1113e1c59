"""Turns the class scores of a picture's leaves into verdicts, with the same network's maps of blade and lesions."""

from collections.abc import Callable
from functools import partial

import numpy as np
import shapely
import supervision as sv

from uavpipe.detections.association import best_matches
from uavpipe.detections.columns import detections_of
from uavpipe.detections.lesions import LeafMaps
from uavpipe.models.card import ModelCard
from uavpipe.models.lesion_maps import LESION_FREE_CLASSES

_NO_BLADE, _SURE_BLADE = 0.55, 0.8
"""Other plants' spots get a disease's score too, but the map doubts their blade. Between these, scores fade out."""
_MIN_LESION_PERCENT = 3
"""For damage that no class claims. Healthy validation leaves stay under 1%."""
_SCORE_EXPONENT = 2.5
"""Focal loss with a gamma of 1.5 flattens class scores by about this power."""
_MIN_DAMAGE_PROBABILITY = 0.5
"""Summed over the classes that make lesions, for a leaf on which no single class reaches its own minimum."""
_MIN_CANDIDATE_PROBABILITY = 0.2
_WINNING_MARGIN = 0.01


def to_probabilities(scores: np.ndarray) -> np.ndarray:
    """Convert (..., classes) `scores` to class probabilities that sum to 1, given that there is a leaf."""
    weights = np.asarray(scores, float) ** _SCORE_EXPONENT
    return weights / np.maximum(weights.sum(-1, keepdims=True), 1e-12)


def to_scores(probabilities: np.ndarray, confidence: float) -> np.ndarray:
    """Invert `to_probabilities`, so that the highest score is `confidence`."""
    return confidence * (probabilities / probabilities.max()) ** (1 / _SCORE_EXPONENT)


def weighed_by_maps(leaves: sv.Detections, maps: LeafMaps, card: ModelCard) -> sv.Detections:
    """Scale each leaf's scores by how sure its blade is, and apply `choose_class`.

    The leaves are in the model's pixels. They come and go with the most confident first.
    """
    outlines, scores = leaves["outline"], fade_by_blade(leaves, maps)
    for row, outline_px in enumerate(outlines):
        scores[row] = choose_class(scores[row], card, partial(has_mapped_lesions, maps, outline_px, outlines[:row]))
    return sort_by_confidence(detections_of(outlines, scores, leaves["truncated"]))


def fade_by_blade(leaves: sv.Detections, maps: LeafMaps) -> np.ndarray:
    """Return the (n, classes) scores of `leaves`, scaled down where the map is unsure of their blade."""
    sureness = np.array([maps.blade_sureness(outline) for outline in leaves["outline"]], np.float32)
    return leaves["scores"] * np.interp(sureness, [_NO_BLADE, _SURE_BLADE], [0, 1])[:, None]


def has_mapped_lesions(maps: LeafMaps, outline_px: shapely.Geometry, earlier_outlines_px: np.ndarray) -> bool:
    """Tell whether `maps` show a sure blade with lesions in `outline_px`, which no earlier outline stands for."""
    if maps.blade_sureness(outline_px) < _SURE_BLADE:
        return False
    if best_matches(np.array([outline_px], object), earlier_outlines_px)[0] >= 0:
        return False
    lesions = maps.lesions_in(outline_px, np.eye(3))
    return lesions is not None and lesions.percent >= _MIN_LESION_PERCENT


def find_lesion_classes(card: ModelCard) -> np.ndarray:
    """Return a mask of the classes of `card` that make lesions."""
    return np.array([name not in (*card.silent_classes, *LESION_FREE_CLASSES) for name in card.classes])


def sort_by_confidence(leaves: sv.Detections) -> sv.Detections:
    """Drop the `leaves` that have no confidence, and put the most confident first."""
    leaves = leaves[leaves.confidence > 0]
    return leaves[np.argsort(-leaves.confidence, kind="stable")]


def choose_class(scores: np.ndarray, card: ModelCard, has_lesions: Callable[[], bool]) -> np.ndarray:
    """Return a leaf's `scores`, changed so that the highest is that of its verdict.

    A disease is named if it reaches its minimum probability on `card`. Otherwise the leaf gets the fallback class if
    it is probably damaged or `has_lesions`, and else a silent class.
    """
    if not card.fallback_class or not scores.any():
        return scores
    probabilities, name = to_probabilities(scores), card.classes[scores.argmax()]
    is_confident = scores.max() >= card.min_confidence
    is_named = name not in card.silent_classes and probabilities.max() >= card.min_probabilities.get(name, 0)
    if is_confident and is_named:
        return scores
    if (is_confident and probabilities[find_lesion_classes(card)].sum() >= _MIN_DAMAGE_PROBABILITY) or has_lesions():
        return _promote_class(scores, card.classes.index(card.fallback_class), max(scores.max(), card.min_confidence))
    if is_named or name in card.silent_classes or not card.silent_classes:
        return scores
    return _promote_class(scores, card.classes.index(card.silent_classes[0]), scores.max())


def describe_candidates(scores: np.ndarray, card: ModelCard) -> str | None:
    """Name the two most probable diseases, such as "rust or ring spot", if `scores` don't tell them apart.

    A leaf of the fallback class with one probable disease gets that, followed by the class's own causes.
    """
    is_fallback = card.classes[scores.argmax()] == card.fallback_class
    is_disease = np.array([name not in (*card.silent_classes, card.fallback_class) for name in card.classes])
    probabilities = to_probabilities(scores) * is_disease * (2 if is_fallback else 1)  # the fallback holds about half
    class_ids = [
        index for index in np.argsort(-probabilities)[:2] if probabilities[index] >= _MIN_CANDIDATE_PROBABILITY
    ]
    names = [card.classes[index].replace("_", " ") for index in sorted(class_ids)]
    if len(names) == 1 and is_fallback:
        return f"{names[0]}, or {card.causes_to_check.get(str(card.fallback_class), 'other damage')}"
    return " or ".join(names) if len(names) == 2 else None


def _promote_class(scores: np.ndarray, class_id: int, score_to_beat: float) -> np.ndarray:
    promoted = np.minimum(scores, 1 - _WINNING_MARGIN)
    promoted[class_id] = min(score_to_beat + _WINNING_MARGIN, 1)
    return promoted
