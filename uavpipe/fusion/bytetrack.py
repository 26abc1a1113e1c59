"""boxmot's ByteTrack, with the camera's motion taken out.

Plants stand still, so a track has no velocity of its own. The caller says where the camera's motion has brought each
track's box, and that takes the place of the Kalman filter's prediction.
"""

import importlib
import logging
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np

from uavpipe.detections.overlap import MIN_IOU

_HIGH_SCORE = 0.7
"""What the confidence that a finding needs is mapped to. ByteTrack scales overlaps by confidence, and its settings
suit detectors whose sure boxes score about this."""
_NEVER = 10**9
"""The caller ends tracks, since only it knows which images could have shown them."""


@cache
def import_bytetrack() -> type:
    """Import boxmot's ByteTrack, with torch left to load on first use.

    boxmot imports torch, which takes two seconds and 300 MB, and its ByteTrack never uses it.
    """
    with _lazily_imported("torch"):
        from boxmot import ByteTrack

    logging.getLogger("boxmot").setLevel(logging.WARNING)
    return ByteTrack


@contextmanager
def _lazily_imported(name: str) -> Iterator[None]:
    """Give `import` statements in the block a stand-in, which loads the module only when it is used."""

    def withdraw() -> None:
        if sys.modules.get(name) is stand_in:
            del sys.modules[name]

    class StandIn(ModuleType):
        def __getattr__(self, attribute: str) -> Any:
            withdraw()
            return getattr(importlib.import_module(name), attribute)

    sys.modules.setdefault(name, stand_in := StandIn(name))
    try:
        yield
    finally:
        withdraw()


class ByteTracker:
    """Links detections from image to image in ByteTrack's two stages.

    Those with the confidence that a finding needs are matched first, and may start tracks. Weaker ones then go to the
    tracks that are left, which carries an object through blur or a partial cover.
    """

    def __init__(self, min_confidence: float, min_iou: float = MIN_IOU) -> None:
        self._min_confidence = min_confidence
        self._tracker = import_bytetrack()(
            min_conf=0.01, track_thresh=_HIGH_SCORE - 1e-4, match_thresh=1 - min_iou * _HIGH_SCORE, track_buffer=_NEVER
        )
        self._tracks: dict[int, Any] = {}

    def update(
        self, boxes_xyxy: np.ndarray, confidences: np.ndarray, expected: Mapping[int, np.ndarray | None]
    ) -> np.ndarray:
        """Give each box its track's id, or -1 for a weak one that fits no track. Boxes are in pixels.

        `expected` has the box of each track that goes on, or None if this image does not show its place.
        """
        self._tracks = {track_id: self._tracks[track_id] for track_id in expected if track_id in self._tracks}
        tracker, followed, lost = self._tracker, list[Any](), list[Any]()
        for track_id, track in self._tracks.items():
            if (box := expected[track_id]) is not None:
                (x, y), (width, height) = (box[:2] + box[2:]) / 2, np.maximum(box[2:] - box[:2], 1e-3)
                track.mean[:] = x, y, width / height, height, 0, 0, 0, 0
                (followed if track.state == track.tracked_state else lost).append(track)
        tracker.active_tracks, tracker.lost_stracks, tracker.removed_stracks = followed, lost, []
        scores = np.interp(confidences, [0, self._min_confidence - 1e-6, 1], [0, _HIGH_SCORE, 1])
        tracker.update(np.column_stack([boxes_xyxy, scores, np.zeros(len(scores))]).astype(np.float32))
        ids = np.full(len(scores), -1)
        for track in tracker.active_tracks:
            track.is_activated = True  # the evidence confirms a track, so one miss must not end a new one
            self._tracks[track.id], ids[int(track.det_ind)] = track, track.id
        return ids
