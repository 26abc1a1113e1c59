"""The fusers for images with no ground plane: video that is tracked in the picture, and photos that stand alone."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from uavpipe.analyses.yolo.leaf_scores import describe_candidates
from uavpipe.detections.association import best_matches
from uavpipe.detections.lesions import Lesions
from uavpipe.detections.observation import Observation
from uavpipe.fusion.evidence import find_tracks
from uavpipe.fusion.findings import Fused, at_camera, numbered, picture_view, track_finding, with_lesions
from uavpipe.fusion.picture_tracks import PictureTrack, PictureTracker
from uavpipe.fusion.projection import project_on_picture
from uavpipe.fusion.revisits import ReadFrame, group_passes
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.homography import warp
from uavpipe.localise.positions import CameraPosition, RobotPath
from uavpipe.localise.views import PictureView
from uavpipe.models.card import ModelCard
from uavpipe.quality.close_up import close_up_hindrance
from uavpipe.results import Finding
from uavpipe.store.coverage import Coverage
from uavpipe.store.leaf_thumbnails import encode_thumbnail
from uavpipe.store.leaves import LeafSample
from uavpipe.store.views import StoredView

ARMS_REACH_M = 0.5
"""A close-up's leaf is no further from the camera."""


def reach_m(observation: Observation, focal_per_width: float) -> float:
    """Give how far from the camera an object may be: where it would be as coarse as the model can use."""
    card = observation.card
    return ARMS_REACH_M if card.is_closeup else focal_per_width * observation.to_grid[0, 0] * card.gsd_range_m[1]


@dataclass(frozen=True, kw_only=True)
class TrackedFused(Fused):
    """The result of a video that was tracked in the picture."""

    passes: list[list[PictureTrack]]
    """For each finding, a track for each time that it went by."""
    path: RobotPath | None


class TrackingFuser:
    """Follows each model's objects from frame to frame, and places them at the camera."""

    def __init__(self, cards: Sequence[ModelCard], read_frame: ReadFrame) -> None:
        self._trackers, self._read_frame = {card.name: PictureTracker(card) for card in cards}, read_frame
        self._counter, self._focal_per_width = leaf_counter(cards), 1.0

    @property
    def is_following(self) -> bool:
        """Tell whether any object is in the picture, or has only just left it."""
        return any(tracker.live for tracker in self._trackers.values())

    def add(self, view: PictureView, observations: Sequence[Observation] | None) -> None:
        """Follow the tracks to the next frame, and match them with what was seen on it."""
        self._focal_per_width = view.reading.focal_per_width
        for tracker in self._trackers.values():
            tracker.follow(view)
        for observation in observations or ():
            self._trackers[observation.card.name].add(observation)

    def finish(self, path: RobotPath | None) -> TrackedFused:
        """Make the findings. Ids count from 1, across all models, in the order of first sight."""
        objects = [passes for tracker in self._trackers.values() for passes in self._objects(tracker, path)]
        findings, reported, samples = list[Finding](), [], []
        for passes in sorted(objects, key=lambda passes: passes[0].first_frame):
            whole, first = _pooled(passes), passes[0].best.observation
            position, ids = path.position_at(first.time_s or 0) if path else None, []
            if whole.is_finding(min_looks=1):
                ids = [len(findings) + 1]
                scores = np.sum([each.weight * each.scores for each in whole.detections], axis=0)
                finding = _add_candidates(whole.finding(), scores, whole.card)
                placed = at_camera(finding, position, reach_m(first, self._focal_per_width))
                findings.append(numbered(placed, ids[0]))
                reported.append(passes)
            if whole.card is self._counter:
                samples.append(_placed(LeafSample(finding_ids=tuple(ids), healthy_leaves=1 - len(ids)), position))
        passed_m = path.located_m.simplify(0.1).buffer(ARMS_REACH_M) if path else shapely.Polygon()
        return TrackedFused(
            findings=findings,
            coverages=[
                Coverage(name, passed_m) if tracker.card.is_closeup else Coverage(name)
                for name, tracker in self._trackers.items()
            ],
            stored_views=_stored_views(reported),
            ground=path.ground if path else None,
            leaf_samples=samples,
            passes=reported,
            path=path,
        )

    def _objects(self, tracker: PictureTracker, path: RobotPath | None) -> list[list[PictureTrack]]:
        """Group a model's tracks by object. Whole plants look too much alike to be known again."""
        tracks = sorted(tracker.finish(), key=lambda track: track.first_frame)
        return group_passes(tracks, self._read_frame, path) if tracker.card.is_closeup else [[each] for each in tracks]


def leaf_counter(cards: Sequence[ModelCard]) -> ModelCard | None:
    """Pick the model whose leaves are counted: the first that can, since two would count each leaf twice."""
    return next((card for card in cards if card.counts_leaves), None)


def _add_candidates(finding: Finding, scores: np.ndarray, card: ModelCard) -> Finding:
    """Set `causes_to_check` to the diseases that a leaf's class `scores` don't tell apart, if there are any."""
    candidates = describe_candidates(scores, card) if card.lesion_maps else None
    return replace(finding, causes_to_check=candidates) if candidates else finding


def _pooled(passes: Sequence[PictureTrack]) -> PictureTrack:
    """Give one track that has the evidence of all passes."""
    detections = [each for track in passes for each in track.detections]
    return replace(passes[0], detections=detections, missed_weight=sum(track.missed_weight for track in passes))


def _placed(sample: LeafSample, position: CameraPosition | None) -> LeafSample:
    if position is None:
        return sample
    place = {"lat": round(position.lat, 8), "lon": round(position.lon, 8), "along_m": position.along_m}
    return sample.model_copy(update=place)


def _stored_views(all_passes: Sequence[Sequence[PictureTrack]]) -> Iterator[StoredView]:
    """Describe each frame that shows a finding best, with all the findings of its model that are in it."""
    best_for, observations = defaultdict[tuple[str, int], dict[int, Lesions | None]](dict), {}
    for finding_id, passes in enumerate(all_passes, 1):
        best = _pooled(passes).best
        if best.observation.stored_frame:
            key = best.observation.card.name, best.observation.image_number
            best_for[key][finding_id], observations[key] = best.lesions, best.observation
    outlines = defaultdict[tuple[str, int], dict[int, shapely.Geometry]](dict)
    for finding_id, passes in enumerate(all_passes, 1):
        for track in passes:
            seen = {each.observation.image_number: each.outline for each in track.detections}
            for frame, box in enumerate(track.boxes, track.first_frame):
                if (track.card.name, frame) in observations:
                    outlines[track.card.name, frame][finding_id] = seen.get(frame) or shapely.box(*box)
    for key, observation in observations.items():
        yield picture_view(observation, outlines[key], best_for[key])


class LonePhotoFuser:
    """Weighs the observations of each photo by themselves, and places the findings where it was taken."""

    def __init__(self, cards: Sequence[ModelCard], first_id: int) -> None:
        self._cards, self._first_id, self._counter = cards, first_id, leaf_counter(cards)
        self._findings: list[tuple[Finding, int, float]] = []
        """Each with its photo's number, and how far from the camera it may be."""
        self._stored_views: list[StoredView] = []
        self._samples: dict[int, LeafSample] = {}
        """By the photo's number."""

    def add(self, view: PictureView, observations: Sequence[Observation] | None) -> None:
        """Make the findings of one photo, and count its leaves."""
        for card in self._cards:
            own = [observation for observation in observations or () if observation.card is card]
            found = self._add_findings(own, view.reading.focal_per_width) if own else {}
            if card is self._counter:
                self._samples[view.image.number] = LeafSample(
                    photo=view.image.source,
                    finding_ids=tuple(found),
                    healthy_leaves=_healthy_leaves(own[0], list(found.values())) if own else 0,
                    unusable=None if own else _why_unusable(view),
                    thumbnail=encode_thumbnail(view.image.preview.rgb),
                )

    def finish(self, positions: Sequence[CameraPosition | None]) -> Fused:
        """Place the findings."""
        findings = [at_camera(finding, positions[photo], reach) for finding, photo, reach in self._findings]
        samples = [_placed(sample, positions[photo]) for photo, sample in self._samples.items()]
        places = [(each.lat, each.lon) for each in findings] + [(each.lat, each.lon) for each in samples if each.leaves]
        return Fused(
            findings=findings,
            coverages=[Coverage(card.name) for card in self._cards],
            stored_views=self._stored_views,
            ground=next((LocalGround(lat, lon) for lat, lon in places if lat and lon), None),
            leaf_samples=samples,
        )

    def _add_findings(self, observations: Sequence[Observation], focal_per_width: float) -> dict[int, shapely.Geometry]:
        """Make one model's findings, and give their outlines in the view."""
        projected, first, outlines, lesions = project_on_picture(observations), observations[0], {}, {}
        for track in sorted(find_tracks(projected), key=lambda track: -track.confidence):
            finding_id = self._first_id + len(self._findings)
            outlines[finding_id] = warp(np.linalg.inv(first.to_grid), track.outline)
            lesions[finding_id] = first.lesions_in(outlines[finding_id])
            finding = with_lesions(numbered(track_finding(track, projected), finding_id), lesions[finding_id])
            (row,) = best_matches(np.array([outlines[finding_id]], object), first.detections["outline"])
            if row >= 0 and first.detections.class_id[row] == track.class_id:
                finding = _add_candidates(finding, first.detections["scores"][row], first.card)
            self._findings.append((finding, first.image_number, reach_m(first, focal_per_width)))
        stored = next((observation for observation in observations if observation.stored_frame), None)
        if outlines and stored:
            self._stored_views.append(picture_view(stored, outlines, lesions))
        return outlines


def _healthy_leaves(observation: Observation, findings: Sequence[shapely.Geometry]) -> int:
    """Count the leaves in a photo that none of its findings' outlines stands for."""
    return int((best_matches(observation.sure["outline"], np.array(findings, object)) < 0).sum())


def _why_unusable(view: PictureView) -> str:
    hindrance = close_up_hindrance(view.image.preview.rgb)
    return hindrance.words if hindrance else "not looked at"
