"""How high the detected plants stand above the plane that the camera was followed on.

In an open crop that plane is the soil. Two cameras then put a plant's top in different places, apart along the line
between them, and it would be counted twice.
"""

import logging
from collections.abc import Sequence

import numpy as np
import shapely

from uavpipe.detections.overlap import are_alike_in_size
from uavpipe.fusion.projection import Projected
from uavpipe.geometry.camera import HEIGHT
from uavpipe.localise.trajectory import Trajectory

logger = logging.getLogger(__name__)

_MAX_HEIGHT_SHARE = 0.12
"""Of the camera's height. Plants that stand higher hide the soil, so the camera is followed on their tops."""
_HEIGHTS_TRIED = 97
"""Steps that are well within the agreement below."""
_AGREE_WIDTHS = 0.008
"""Wind and the outlines' own errors move a centre by up to this share of the view."""
_MIN_BASELINE_WIDTHS = 0.25
"""Nearer cameras see too little parallax to tell a height."""
_MAX_VOTERS, _MIN_VOTES = 2000, 8
"""Fewer votes can agree by chance. More voters would only cost time."""
_TIMES_CHANCE = 3
"""In a dense crop some pairs agree at any height. A peak must stand this far above them."""
_NEARLY_AS_GOOD = 0.7
"""Of the most votes. In a regular crop, a shift by a whole row fits too, so the lowest such height is taken."""


def plant_height_m(projections: Sequence[Projected], trajectory: Trajectory) -> float:
    """Find the height at which the most detections coincide with those from other places; 0 if the plane does."""
    pairs = np.concatenate([np.zeros((0, 5)), *(_pairs(projected, trajectory) for projected in projections)])
    if len(pairs) < _MIN_VOTES:
        return 0.0
    gaps_m, closing_per_m, agree_m = pairs[:, :2], pairs[:, 2:4], pairs[:, 4]
    heights_m = np.linspace(-1, 1, _HEIGHTS_TRIED) * _MAX_HEIGHT_SHARE * np.median(trajectory.poses[:, HEIGHT])
    agreeing = np.array([np.hypot(*(gaps_m - height_m * closing_per_m).T) < agree_m for height_m in heights_m])
    votes = agreeing.sum(1)
    logger.debug("%d pairs of detections agree on the plane, and %d at best", votes[_HEIGHTS_TRIED // 2], votes.max())
    good = np.flatnonzero(votes >= _NEARLY_AS_GOOD * votes.max())
    peaks = np.split(good, np.flatnonzero(np.diff(good) > 1) + 1)
    lowest = min(peaks, key=lambda peak: np.abs(heights_m[peak]).min())
    if _HEIGHTS_TRIED // 2 in lowest or votes.max() < _MIN_VOTES + _TIMES_CHANCE * np.median(votes):
        return 0.0
    own_m = (gaps_m * closing_per_m).sum(1) / np.square(closing_per_m).sum(1)
    return float(np.median(own_m[agreeing[lowest[votes[lowest].argmax()]]]))


def _pairs(projected: Projected, trajectory: Trajectory) -> np.ndarray:
    """Give rows for the detections that could be one object seen from two places.

    Each has the gap between the two, how much of it a metre of height would close, and how near counts as closed.
    """
    detections = projected.detections
    detections = detections[~detections["truncated"] & (detections.confidence >= projected.card.min_confidence)]
    centres, areas = shapely.centroid(detections["outline"]), shapely.area(detections["outline"])
    keys = projected.keyframes[detections["window"]]
    centres_m, poses, widths_m = shapely.get_coordinates(centres), trajectory.poses[keys], trajectory.width_m[keys]
    voters = np.arange(0, len(keys), len(keys) // _MAX_VOTERS + 1)
    a, b = shapely.STRtree(centres).query(centres[voters], "dwithin", distance=_MAX_HEIGHT_SHARE * widths_m[voters])
    a = voters[a]
    is_apart = np.hypot(*(poses[a, :2] - poses[b, :2]).T) > _MIN_BASELINE_WIDTHS * widths_m[a]
    is_alike = (detections.class_id[a] == detections.class_id[b]) & are_alike_in_size(areas[a], areas[b])
    a, b = (rows[(keys[a] < keys[b]) & is_apart & is_alike] for rows in (a, b))
    registered = np.array([trajectory.registered(*pair) for pair in zip(keys[a], keys[b], strict=True)], bool)
    leans = (centres_m - poses[:, :2]) / poses[:, HEIGHT, None]
    return np.column_stack([centres_m[b] - centres_m[a], leans[b] - leans[a], _AGREE_WIDTHS * widths_m[a]])[registered]
