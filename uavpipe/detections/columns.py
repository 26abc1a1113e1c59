"""The columns that uavpipe keeps in `sv.Detections`, beside its boxes, confidences and classes.

outline     A polygon, or several for a mask in parts. All outlines of one `sv.Detections` lie in one plane.
scores      (n, classes). Fusion votes on the class, so the best score alone would not do.
truncated   Whether the edge of its window cuts the outline.
window      The index of the tile or the observation that showed it.
"""

from collections.abc import Sequence

import numpy as np
import shapely
import supervision as sv
from numpy.typing import ArrayLike

EDGE_PX = 5.0
"""In a model's pixels. Masks stop a little short of an edge, so an outline this near to one may go on beyond it."""


def detections_of(
    outlines: Sequence[shapely.Geometry] | np.ndarray,
    scores: np.ndarray,
    truncated: ArrayLike = False,
    window: ArrayLike = 0,
) -> sv.Detections:
    """Build detections from their outlines and (n, classes) scores."""
    outlines = np.array(outlines, object)
    columns = {
        "outline": outlines,
        "scores": scores,
        "truncated": np.full(len(outlines), truncated, bool),
        "window": np.full(len(outlines), window, int),
    }
    return sv.Detections(shapely.bounds(outlines), confidence=scores.max(1), class_id=scores.argmax(1), data=columns)


def with_outlines(detections: sv.Detections, outlines: np.ndarray) -> sv.Detections:
    """Give the same detections with other outlines, as in another plane."""
    return detections_of(outlines, detections["scores"], detections["truncated"], detections["window"])


def stacked(by_window: Sequence[sv.Detections], classes: int) -> sv.Detections:
    """Join the detections of several windows, and number those windows in order."""
    parts = [detections_of([], np.zeros((0, classes), np.float32)), *by_window]
    outlines, scores, truncated = (
        np.concatenate([part[column] for part in parts]) for column in ("outline", "scores", "truncated")
    )
    return detections_of(outlines, scores, truncated, np.repeat(range(len(by_window)), list(map(len, by_window))))


def is_truncated(outlines_px: np.ndarray, window_px: shapely.Geometry) -> np.ndarray:
    """Tell which outlines, in a model's pixels, reach the edge of their window."""
    return shapely.dwithin(outlines_px, window_px.boundary, EDGE_PX)
