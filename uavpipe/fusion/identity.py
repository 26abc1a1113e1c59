"""Which detections, from different observations in one plane, are the same object."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import shapely
import supervision as sv

from uavpipe.detections.association import Groups, associate
from uavpipe.detections.columns import EDGE_PX
from uavpipe.detections.overlap import are_alike_in_size
from uavpipe.fusion.bytetrack import ByteTracker
from uavpipe.fusion.outline import UNSURE_EDGE_PX
from uavpipe.fusion.projection import Projected
from uavpipe.localise.trajectory import NEIGHBOUR_KEYFRAMES

_MEMORY_OBSERVATIONS = 10
"""A little longer than ground stays in view."""
_MARGIN_WIDTHS = 0.001
"""The least by which two frames' cameras disagree. Boxes are widened by it, so that small ones still overlap."""
_MAX_GAP_PX = 2 * UNSURE_EDGE_PX
"""The widest strip that the vote on an outline bridges."""
_PASS_SHIFT_WIDTHS = 0.02
"""Seen from another pass, a plant's top leans another way, however well the ground itself is registered."""


def group_detections(projected: Projected) -> list[np.ndarray]:
    """List the rows of each object.

    ByteTrack links the outlines that are whole. Association then adds truncated ones, and those of later passes.
    """
    detections = projected.detections
    groups, window = Groups(detections), detections["window"]

    def join(pairs: Iterable[Sequence[int]]) -> None:
        groups.join(pair for pair in pairs if projected.registered(window[pair[0]], window[pair[1]]))

    if len(projected.observations) > 1:
        join(_tracked_pairs(projected))
        join(associate(detections, projected.windows, groups.labels))
        join(_pieces_across_gaps(projected))
        join(_near_on_another_pass(projected, groups.labels))
    return groups.rows()


def _tracked_pairs(projected: Projected) -> Iterator[tuple[int, int]]:
    """Pair each whole detection with the one before it on its ByteTrack track."""
    detections, tracker = projected.detections, ByteTracker(projected.card.min_confidence)
    window, boxes = detections["window"], detections.xyxy
    margins = projected.view_widths * (_MARGIN_WIDTHS + projected.misregistrations)
    widened_px = (boxes + margins[window, None] * (-1, -1, 1, 1)) / projected.model_px
    starts = np.searchsorted(window, np.arange(len(projected.observations) + 1))
    latest: dict[int, int] = {}
    for row, shown in enumerate(projected.windows):
        rows = starts[row] + np.flatnonzero(~detections["truncated"][starts[row] : starts[row + 1]])
        latest = {track: last for track, last in latest.items() if row - window[last] <= _MEMORY_OBSERVATIONS}
        before = list(latest.values())
        is_shown = shapely.contains_xy(shown, *(boxes[before, :2] + boxes[before, 2:]).T / 2)
        expected = {
            track: widened_px[latest[track]] if yes else None for track, yes in zip(latest, is_shown, strict=True)
        }
        ids = tracker.update(widened_px[rows], detections.confidence[rows], expected)
        for own, track in zip(rows[ids >= 0], ids[ids >= 0], strict=True):
            if track in latest:
                yield latest[track], own
            latest[track] = own


def _pieces_across_gaps(projected: Projected) -> np.ndarray:
    """Pair truncated outlines that face each other over a thin strip of ground that neither observation showed."""
    outlines, window = projected.detections["outline"], projected.detections["window"]
    cut = np.flatnonzero(projected.detections["truncated"])
    pairs = _same_class_pairs(projected.detections, cut, outlines[cut], _MAX_GAP_PX * projected.model_px)
    middles = shapely.centroid(shapely.shortest_line(*outlines[pairs.T]))
    inner_windows = shapely.buffer(projected.windows, -EDGE_PX * projected.model_px)
    return pairs[~shapely.contains(inner_windows[window[pairs.T]], middles).any(0)]


def _near_on_another_pass(projected: Projected, labels: np.ndarray) -> np.ndarray:
    """Pair whole outlines of like size that lie close without overlapping enough, nearest first."""
    outlines, window = projected.detections["outline"], projected.detections["window"]
    whole, centres = np.flatnonzero(~projected.detections["truncated"]), shapely.centroid(outlines)
    reach = _PASS_SHIFT_WIDTHS * projected.view_widths[window[whole]]
    pairs = _same_class_pairs(projected.detections, whole, centres[whole], reach)
    key_a, key_b = projected.keyframes[window[pairs.T]]
    alike = are_alike_in_size(*shapely.area(outlines[pairs.T]))
    pairs = pairs[(key_b - key_a > NEIGHBOUR_KEYFRAMES) & alike & np.not_equal(*labels[pairs.T])]
    return pairs[np.argsort(shapely.distance(*centres[pairs.T]), kind="stable")]


def _same_class_pairs(
    detections: sv.Detections, rows: np.ndarray, shapes: np.ndarray, within: np.ndarray | float
) -> np.ndarray:
    """Find the (n, 2) of `rows` whose `shapes` are near each other, the earlier observation first."""
    a, b = rows[shapely.STRtree(shapes).query(shapes, "dwithin", distance=within)]
    class_ids, window = detections.class_id, detections["window"]
    return np.column_stack([a, b])[(window[a] < window[b]) & (class_ids[a] == class_ids[b])]
