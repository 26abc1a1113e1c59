"""Follows objects through a picture that fits no ground plane, so that each is counted once.

Between observations, each track's box rides on the optical flow under it. At an observation, ByteTrack matches the
detections with those boxes. Boxes and outlines are in the view.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import shapely
import supervision as sv

from uavpipe.detections.association import best_matches
from uavpipe.detections.lesions import Lesions
from uavpipe.detections.observation import Observation
from uavpipe.detections.overlap import Overlap
from uavpipe.fusion.bytetrack import ByteTracker
from uavpipe.fusion.findings import new_finding, with_lesions
from uavpipe.fusion.scores import is_reported, mean_confidence
from uavpipe.geometry.camera import view_corners
from uavpipe.localise.views import PictureView
from uavpipe.models.card import ModelCard
from uavpipe.results import Finding

_MIN_TRACKING_IOU = 0.2
"""Lower than on the ground, since a leaf that enters or leaves the picture changes its size fast."""
_MAX_UNSEEN_S, _MAX_OUTSIDE_S = 10.0, 1.5
"""A leaf can be hidden for long. Outside the picture, its box soon drifts from it."""
MIN_LOOKS = 3
"""Blur and seams give false boxes that last one or two looks."""
_BEST_SHARE = 0.5
"""Only the better half of the looks counts. In the others a neighbour, a seam or blur is in the way."""
_LIVE_LOOKS = 30
"""A feed's tracks remember this many, so that a robot that stands takes no more memory."""
_RECENT_TRACKS = 30
"""Only these can have been in view together with a track that ends."""
_TRACKER_PX = 1000
"""The width that the view is scaled to, since ByteTrack's noise is in pixels."""


@dataclass(frozen=True)
class TrackedDetection:
    """A detection on a track."""

    observation: Observation
    outline: shapely.Geometry
    scores: np.ndarray
    weight: float
    """A look counts for as much of the object as it shows, and for its sharpness."""
    lesions: Lesions | None = None


@dataclass(eq=False)
class PictureTrack:
    """One object in the picture."""

    card: ModelCard
    first_frame: int
    boxes: list[np.ndarray]
    """One a frame."""
    detections: list[TrackedDetection] = field(default_factory=list)
    missed_weight: float = 0
    """Of the observations that showed its place and saw nothing there."""

    @property
    def class_id(self) -> int:
        """Give the class with the most support."""
        return int(np.sum([each.weight * each.scores for each in self.detections], axis=0).argmax())

    @property
    def confidence(self) -> float:
        """Give the mean of the better half of its looks."""
        confidences, weights = zip(*((each.scores.max(), each.weight) for each in self.detections), strict=True)
        return mean_confidence(confidences, weights, self.missed_weight, _BEST_SHARE)

    @property
    def best(self) -> TrackedDetection:
        """Give the detection that shows it best, among those whose frame was stored if there are any."""
        class_id = self.class_id
        return max(
            self.detections, key=lambda d: (d.observation.stored_frame is not None, d.scores[class_id] * d.weight)
        )

    @property
    def last_seen(self) -> Observation:
        """Give the latest observation that saw it."""
        return self.detections[-1].observation

    def is_confirmed(self, min_looks: int = MIN_LOOKS) -> bool:
        """Tell whether the evidence supports it, be it only as a healthy leaf."""
        return len(self.detections) >= min_looks and self.confidence >= self.card.min_confidence

    def is_finding(self, min_looks: int = MIN_LOOKS) -> bool:
        """Tell whether the evidence supports it, and its class gives findings."""
        return len(self.detections) >= min_looks and is_reported(self.card, self.class_id, self.confidence)

    def finding(self) -> Finding:
        """Describe it, with no id or place yet."""
        best, seen_s = self.best.observation, [each.observation.time_s for each in self.detections]
        finding = new_finding(self.card, self.class_id, self.confidence, best.source, best.time_s, seen_s)
        return with_lesions(finding, self.best.lesions)


class PictureTracker:
    """Follows the objects of one model."""

    def __init__(self, card: ModelCard) -> None:
        self.card, self._bytetrack, self._looks = card, ByteTracker(card.min_confidence, _MIN_TRACKING_IOU), 0
        self.live: dict[int, PictureTrack] = {}
        """By ByteTrack's id."""
        self._ended: list[PictureTrack] = []

    def follow(self, view: PictureView) -> None:
        """Move the boxes on to the next frame, and end the tracks that are gone."""
        assert view.flow
        live, self.live, frame = self.live, {}, _frame_box(view.image.aspect)
        for track_id, track in live.items():
            box = view.flow.moved(track.boxes[-1])
            patience_s = _MAX_UNSEEN_S if _area(_clipped(box, frame)) else _MAX_OUTSIDE_S
            if view.flow.is_cut or view.reading.time_s - (track.last_seen.time_s or 0) > patience_s:
                self._end(track, MIN_LOOKS)
            else:
                track.boxes.append(box)
                self.live[track_id] = track

    def add(self, observation: Observation) -> None:
        """Match the detections of the frame that was followed last with the tracks."""
        detections, frame = observation.detections, _frame_box(observation.size_px[1] / observation.size_px[0])
        expected = {track_id: _clipped(track.boxes[-1], frame) for track_id, track in self.live.items()}
        expected_px = {track_id: box * _TRACKER_PX if _area(box) else None for track_id, box in expected.items()}
        ids = self._bytetrack.update(detections.xyxy * _TRACKER_PX, detections.confidence, expected_px)
        ids = self._associate_new(detections, ids, expected)
        lesions_in, observation = (
            observation.lesions_in,
            replace(observation, detections=detections[:0], leaf_maps=None),
        )
        for track_id in expected.keys() & self.live.keys() - set(ids):
            self.live[track_id].missed_weight += float(_area(expected[track_id])) * observation.sharpness
        for row in np.flatnonzero(ids >= 0):
            box = detections.xyxy[row]
            track = self.live.setdefault(ids[row], PictureTrack(self.card, observation.image_number, [box]))
            track.boxes[-1], weight = box, float(_area(box)) * observation.sharpness + 1e-12
            outline, scores = detections["outline"][row], detections["scores"][row]
            track.detections.append(TrackedDetection(observation, outline, scores, weight, lesions_in(outline)))
        self._looks += 1

    def finish(self) -> list[PictureTrack]:
        """End all tracks, and give those that are confirmed."""
        for track in self.live.values():
            self._end(track, min(MIN_LOOKS, self._looks))
        self.live = {}
        return self._ended

    def forget_the_past(self) -> None:
        """Drop the ended tracks and old looks, for a feed without end whose caller takes its findings from `live`."""
        self._ended = []
        for track in self.live.values():
            track.first_frame += len(track.boxes) - 1
            track.missed_weight *= min(_LIVE_LOOKS / len(track.detections), 1)
            del track.boxes[:-1], track.detections[:-_LIVE_LOOKS]

    def _associate_new(
        self, detections: sv.Detections, ids: np.ndarray, expected: Mapping[int, np.ndarray]
    ) -> np.ndarray:
        """Check the tracks that ByteTrack starts by the overlap rule.

        One that lies on a track which went unmatched carries that track on. One that lies on a matched track is a
        second piece of its object, and is dropped.
        """
        known = list(expected)
        new = np.flatnonzero((ids >= 0) & ~np.isin(ids, known))
        known_boxes = shapely.box(*np.reshape(list(expected.values()), (-1, 4)).T)
        matches = best_matches(shapely.box(*detections.xyxy[new].T), known_boxes)
        ids = ids.copy()
        for row, match in zip(new[matches >= 0], matches[matches >= 0], strict=True):
            if known[match] in self.live and known[match] not in ids:
                self.live[ids[row]] = self.live.pop(known[match])
            elif _area(detections.xyxy[row]) < _area(expected[known[match]]):
                ids[row] = -1
        return ids

    def _end(self, track: PictureTrack, min_looks: int) -> None:
        if not track.is_confirmed(min_looks):
            return
        del track.boxes[track.last_seen.image_number - track.first_frame + 1 :]
        recent = self._ended[-_RECENT_TRACKS:]
        twins = [other for other in recent if _rode_together(track, other)]
        if all(_total_weight(track) > _total_weight(twin) for twin in twins):
            self._ended[-_RECENT_TRACKS:] = [*(other for other in recent if other not in twins), track]


def _rode_together(a: PictureTrack, b: PictureTrack) -> bool:
    """Tell whether two tracks took turns at one object's detections. Their boxes then lie on each other all along."""
    first = max(a.first_frame, b.first_frame)
    pairs = np.array(list(zip(a.boxes[first - a.first_frame :], b.boxes[first - b.first_frame :], strict=False)))
    if not len(pairs):
        return False
    width_px, height_px = a.last_seen.size_px
    each = Overlap.of(*shapely.box(*_clipped(pairs, _frame_box(height_px / width_px)).T))
    return bool(Overlap(each.shared.sum(), each.area_a.sum(), each.area_b.sum()).is_nested)


def _total_weight(track: PictureTrack) -> float:
    return sum(each.weight for each in track.detections)


def _frame_box(aspect: float) -> np.ndarray:
    return view_corners(aspect)[[0, 2]].ravel()


def _clipped(boxes: np.ndarray, frame: np.ndarray) -> np.ndarray:
    return boxes.clip(np.tile(frame[:2], 2), np.tile(frame[2:], 2))


def _area(boxes: np.ndarray) -> np.ndarray:
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])
