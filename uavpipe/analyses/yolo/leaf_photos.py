"""Judges the leaves of a close-up photo: one verdict for each blade, from the network and from the photo's pixels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
import supervision as sv

from uavpipe.analyses.yolo.blade_evidence import measure_midrib_lesion_px, measure_mottle, resample_blade
from uavpipe.analyses.yolo.blades import group_by_blade
from uavpipe.analyses.yolo.leaf_scores import (
    choose_class,
    fade_by_blade,
    find_lesion_classes,
    has_mapped_lesions,
    sort_by_confidence,
    to_probabilities,
    to_scores,
)
from uavpipe.detections.association import without_duplicates
from uavpipe.detections.columns import detections_of
from uavpipe.models.card import ModelCard
from uavpipe.models.lesion_maps import MAPS

_MIN_MIDRIB_LESION_PX = 20
"""On a blade of `BLADE_WIDTH_PX`, which is about 45 mm wide: a spot of about 2.5 square millimetres."""
_NEUTRAL_MOTTLE_FACTOR = 1.2
"""Times a class's `min_mottle`: the mottle that is as common on healthy leaves as on leaves with mosaic."""
_MOTTLE_EXPONENT = 5
"""Slope of the likelihood ratio of mosaic to healthy, on logarithmic axes."""
_MAX_MOTTLE_RATIO = 8
"""Dust and sensor noise raise the measure too."""


@dataclass(frozen=True)
class LeafEvidence:
    """What was seen of one blade, before any threshold of a class."""

    outline_px: shapely.Geometry
    confidence: float
    probabilities: np.ndarray
    is_truncated: bool
    has_lesions: bool
    """By the network's lesion map."""
    has_midrib_lesion: bool = False
    mottle: float | None = None
    """None if it could not be measured."""

    def choose_scores(self, card: ModelCard) -> np.ndarray:
        """Return class scores whose highest is the leaf's verdict by the thresholds of `card`."""
        probabilities, confidence = self.probabilities, self.confidence
        if self.has_midrib_lesion and card.midrib_lesion_class:
            probabilities = _apply_midrib_lesion(probabilities, card)
            if card.classes[probabilities.argmax()] == card.midrib_lesion_class:
                confidence = max(confidence, min(card.min_confidence + 0.01, 1))
        if self.mottle is not None:
            probabilities = _apply_mottle(probabilities, self.mottle, card)
        return choose_class(to_scores(probabilities, confidence), card, lambda: self.has_lesions)


def judge_leaves(evidence: Sequence[LeafEvidence], card: ModelCard) -> sv.Detections:
    """Return one detection for each blade in `evidence`, the most confident first."""
    scores = np.reshape([leaf.choose_scores(card) for leaf in evidence], (-1, len(card.classes)))
    outlines_px, truncated = [leaf.outline_px for leaf in evidence], [leaf.is_truncated for leaf in evidence]
    return sort_by_confidence(detections_of(outlines_px, scores, truncated))


def examine_leaves(found: sv.Detections, rgb: np.ndarray, zoom: float, card: ModelCard) -> list[LeafEvidence]:
    """Collect the evidence on each blade among the boxes that `detect_in_tiles` `found` in `rgb`, scaled by `zoom`."""
    maps, boxes = found.metadata[MAPS], without_duplicates(found, are_leaves=True)
    boxes = sort_by_confidence(detections_of(boxes["outline"], fade_by_blade(boxes, maps), boxes["truncated"]))
    evidence: list[LeafEvidence] = []
    for blade in group_by_blade(boxes, maps):
        confidence = float(blade.boxes.confidence[0])
        own = blade.boxes[blade.boxes.confidence >= min(card.min_confidence, confidence)]
        outline_px = shapely.box(*shapely.total_bounds(own["outline"]))
        has_lesions = has_mapped_lesions(maps, outline_px, np.array([leaf.outline_px for leaf in evidence], object))
        has_midrib_lesion, mottle = False, None
        if blade.points_px is not None and (card.midrib_lesion_class or card.min_mottle):
            crop, depth_px = resample_blade(rgb, blade.points_px, blade.width_px, zoom)
            has_midrib_lesion = measure_midrib_lesion_px(crop, depth_px) >= _MIN_MIDRIB_LESION_PX
            mottle = measure_mottle(crop, depth_px)
        probabilities, is_truncated = _pool_boxes(own, card), bool(own["truncated"].any())
        evidence.append(
            LeafEvidence(outline_px, confidence, probabilities, is_truncated, has_lesions, has_midrib_lesion, mottle)
        )
    return evidence


def _pool_boxes(boxes: sv.Detections, card: ModelCard) -> np.ndarray:
    """Average the class probabilities of one blade's `boxes`. If some show lesions, the others don't count."""
    shows_lesions = find_lesion_classes(card)[boxes.class_id]
    boxes = boxes[shows_lesions] if shows_lesions.any() else boxes
    return np.average(to_probabilities(boxes["scores"]), 0, shapely.area(boxes["outline"]) * boxes.confidence)


def _apply_midrib_lesion(probabilities: np.ndarray, card: ModelCard) -> np.ndarray:
    """Move the probability of the classes without lesions to the card's `midrib_lesion_class`.

    If that is the most probable of the named classes with lesions, it takes that of the fallback class too.
    """
    class_id, is_fallback = (
        card.classes.index(str(card.midrib_lesion_class)),
        np.equal(card.classes, card.fallback_class or ""),
    )
    is_explained = ~find_lesion_classes(card)
    if (probabilities * ~(is_explained | is_fallback)).argmax() == class_id:
        is_explained |= is_fallback
    updated = probabilities * ~is_explained
    updated[class_id] += probabilities[is_explained].sum()
    return updated


def _apply_mottle(probabilities: np.ndarray, mottle: float, card: ModelCard) -> np.ndarray:
    """Scale the odds of each class in the card's `min_mottle` against its silent class by the evidence of `mottle`."""
    updated = probabilities.copy()
    for name, min_mottle in card.min_mottle.items():
        class_ids = [card.classes.index(name), card.classes.index(card.silent_classes[0])]
        ratio = min((mottle / (_NEUTRAL_MOTTLE_FACTOR * min_mottle)) ** _MOTTLE_EXPONENT, _MAX_MOTTLE_RATIO)
        weights = updated[class_ids] * (ratio * (mottle >= min_mottle), 1) + (0, 1e-12)
        updated[class_ids] = updated[class_ids].sum() * weights / weights.sum()
    return updated
