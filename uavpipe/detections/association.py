"""Association: which detections are one object, by the overlap rule.

A window is a tile or a whole observation, so joining across seams and across observations is the same step.
"""

from collections.abc import Iterable, Sequence

import numpy as np
import shapely
import supervision as sv

from uavpipe.detections.columns import EDGE_PX, detections_of, is_truncated
from uavpipe.detections.overlap import Overlap
from uavpipe.geometry.polygons import main_parts

_MOSTLY = 0.75
"""A tile that shows this share of an object, and doesn't cut it, knows better than those that show a piece."""
_MIN_VOTING_RATIO = 0.5
"""Of the stronger box's confidence. A much weaker one mostly spans two leaves, and must not join them."""


class Groups:
    """Sets of detections. Two that one window shows whole are two objects, and never share a set."""

    def __init__(self, detections: sv.Detections) -> None:
        self.labels = np.arange(len(detections))
        self._windows, self._truncated = detections["window"], detections["truncated"]
        self._members: dict[int, list[int]] = {}

    def join(self, pairs: Iterable[Sequence[int]]) -> None:
        """Join the sets of each pair of rows. Earlier pairs win where two conflict."""
        for pair in pairs:
            labels = [int(self.labels[row]) for row in pair]
            if labels[0] == labels[1]:
                continue
            small, large = sorted((self._members.get(label, [label]) for label in labels), key=len)
            if self._shown_whole_in(small).isdisjoint(self._shown_whole_in(large)):
                self._members.pop(int(self.labels[small[0]]), None)
                self.labels[small] = label = int(self.labels[large[0]])
                self._members[label] = large + small

    def rows(self) -> list[np.ndarray]:
        """List the rows of each set."""
        order = np.argsort(self.labels, kind="stable")
        return np.split(order, np.flatnonzero(np.diff(self.labels[order])) + 1) if len(order) else []

    def _shown_whole_in(self, rows: list[int]) -> set[int]:
        return {self._windows[row] for row in rows if not self._truncated[row]}


def associate(detections: sv.Detections, windows: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
    """Find the (n, 2) rows, from different windows, that are one object on the ground that both show, best first.

    Pairs that share one of the `labels` are known already, and are left out.
    """
    outlines, window = detections["outline"], detections["window"]
    a, b = shapely.STRtree(outlines).query(outlines, "intersects")
    is_open = window[a] < window[b] if labels is None else (window[a] < window[b]) & (labels[a] != labels[b])
    a, b = a[is_open], b[is_open]
    overlap = Overlap(
        shared=shapely.area(shapely.intersection(outlines[a], outlines[b])),
        area_a=shapely.area(shapely.intersection(outlines[a], windows[window[b]])),
        area_b=shapely.area(shapely.intersection(outlines[b], windows[window[a]])),
    )
    same = overlap.is_same_object(detections.class_id[a] == detections.class_id[b])
    return np.column_stack([a, b])[same][np.argsort(-overlap.iou[same], kind="stable")]


def best_matches(
    outlines: np.ndarray, known: np.ndarray, classes: tuple[np.ndarray, np.ndarray] | None = None
) -> np.ndarray:
    """Give for each outline the row of the known one that it is, or -1. Without their `classes`, any class will do."""
    new, old = shapely.STRtree(known).query(outlines, "intersects")
    overlap = Overlap.of(outlines[new], known[old])
    same = overlap.is_same_object(classes[0][new] == classes[1][old] if classes else True)
    matches = np.full(len(outlines), -1)
    for pair in np.flatnonzero(same)[np.argsort(overlap.iou[same], kind="stable")]:
        matches[new[pair]] = old[pair]
    return matches


def nested_pairs(outlines: np.ndarray, class_ids: np.ndarray) -> np.ndarray:
    """Find the (n, 2) rows of one class, of which the first lies mostly inside the second."""
    areas = shapely.area(outlines)
    part, rest = shapely.STRtree(outlines).query(outlines, "intersects")
    is_smaller = (areas[part] < areas[rest]) | ((areas[part] == areas[rest]) & (part > rest))
    pairs = np.column_stack([part, rest])[is_smaller & (class_ids[part] == class_ids[rest])]
    return pairs[Overlap.of(*outlines[pairs.T]).is_nested]


def join_seams(pieces: sv.Detections, tiles_shown: np.ndarray, faint_below: float = 0) -> sv.Detections:
    """Make one detection of the pieces that neighbouring tiles show of an object. All is in a model's pixels.

    Faint pieces join only each other, so that they don't spoil sure ones.
    """
    groups, pairs = Groups(pieces), associate(pieces, tiles_shown)
    groups.join(pairs[np.equal(*(pieces.confidence < faint_below)[pairs.T])])
    window, piece_outlines = shapely.union_all(tiles_shown), pieces["outline"]
    areas, is_whole = shapely.area(piece_outlines), ~pieces["truncated"]
    outlines, scores, truncated = [], [], []
    for rows in groups.rows():
        outline = piece_outlines[rows[0]] if len(rows) == 1 else main_parts(shapely.union_all(piece_outlines[rows]))
        complete = rows[is_whole[rows] & (areas[rows] >= _MOSTLY * outline.area)]
        if len(complete):
            rows, outline = complete, piece_outlines[complete[pieces.confidence[complete].argmax()]]
            truncated.append(False)
        elif len(rows) == 1:
            truncated.append(True)
        else:  # two tiles can both show the same sliver of an object that lies in a third
            rim = shapely.union_all(tiles_shown[pieces["window"][rows]]).boundary.buffer(EDGE_PX)
            truncated.append(rim.contains(outline) or bool(is_truncated(outline, window)))
        outlines.append(outline)
        scores.append(np.average(pieces["scores"][rows], axis=0, weights=areas[rows]))
    return detections_of(outlines, np.array(scores, np.float32).reshape(-1, pieces["scores"].shape[1]), truncated)


def without_duplicates(detections: sv.Detections, are_leaves: bool) -> sv.Detections:
    """Leave one detection for each object of a single picture, the most confident first."""
    if are_leaves:
        detections = _join_leaf_boxes(detections)
    pairs = nested_pairs(detections["outline"], detections.class_id)
    weaker = np.where(np.less(*detections.confidence[pairs.T]), *pairs.T)
    rows = np.argsort(-detections.confidence, kind="stable")
    return detections[rows[~np.isin(rows, weaker)]]


def _join_leaf_boxes(detections: sv.Detections) -> sv.Detections:
    """Join the boxes of a long leaf, which often gets two and at times of two classes, and let them vote."""
    outlines, confidences = detections["outline"], detections.confidence
    boxes = detections_of(outlines, detections["scores"], window=np.arange(len(outlines)))
    groups, everywhere = Groups(boxes), shapely.box(*shapely.total_bounds(outlines)) if len(outlines) else None
    pairs = associate(boxes, np.full(len(outlines), everywhere, object))
    groups.join(pairs[confidences[pairs].min(1) > _MIN_VOTING_RATIO * confidences[pairs].max(1)])
    weights, sets = shapely.area(outlines) * confidences, groups.rows()
    scores = [np.average(detections["scores"][rows], 0, weights[rows]) for rows in sets]
    return detections_of(
        [main_parts(shapely.union_all(outlines[rows])) for rows in sets],
        np.reshape(scores, (-1, detections["scores"].shape[1])),
        [detections["truncated"][rows].any() for rows in sets],
    )
