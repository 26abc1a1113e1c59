"""A feed that fits no ground plane. Every frame that waits is followed, and the newest is looked at."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial

import cv2
import numpy as np
import shapely

from uavpipe.analyses.yolo.model import Model
from uavpipe.apps.live.annotator import Marks, as_marks
from uavpipe.apps.live.context import BEHIND, FeedContext
from uavpipe.apps.live.landmarks import InView, Landmark
from uavpipe.apps.live.state_store import AnnouncedFinding
from uavpipe.detections.association import best_matches
from uavpipe.detections.observation import Observation
from uavpipe.fusion.findings import at_camera
from uavpipe.fusion.picture_tracks import MIN_LOOKS, PictureTrack, PictureTracker
from uavpipe.fusion.pictures import reach_m
from uavpipe.geometry.camera import view_corners
from uavpipe.localise.klt import KltTracker
from uavpipe.localise.positions import FlowLocaliser, RobotPath
from uavpipe.localise.thumbnails import Thumbnail, measure_frame
from uavpipe.localise.views import PictureView
from uavpipe.models.card import ModelCard
from uavpipe.pipeline import process
from uavpipe.products.colours import class_colours
from uavpipe.products.pictures import outlined_view_jpeg
from uavpipe.sources.stream import FRAMES_PER_S
from uavpipe.sources.video.frame import Frame
from uavpipe.support.progress import Timer
from uavpipe.surveys.view import video_zoom
from uavpipe.tiling.whole_image import FlowSchedule, PicturePlanner

_MAX_WAITING_FRAMES = 2 * FRAMES_PER_S
"""A model that is further behind loses frames, and the gap is recorded."""
_MAX_SHIFT = 0.4
"""Between looks, in short sides. Beyond it, a leaf can pass without getting the looks that it needs."""
_TRUNCATED_LOOKS = 6
"""An object that the edge cuts waits for these, so that its picture is likely to show all of it."""
_EDGE, _GONE = 0.01, 0.15
"""In view widths: a box this near the edge is cut by it, and one this far beyond is forgotten."""


class PictureFeed:
    """The source, and the parts, that such a feed plugs into the pipeline."""

    def __init__(self, context: FeedContext, models: Sequence[Model]) -> None:
        self._context, self._models = context, models
        self._waiting, self._has_newer = deque[Frame](maxlen=_MAX_WAITING_FRAMES), False
        self._schedule, self._first_s, self._was_full = FlowSchedule(context.shared.settings.looks), math.inf, False
        self._fuser = LiveTrackingFuser(context, [model.card for model in models])

    def follow(self, frame: Frame) -> Marks:
        """Queue the next frame, and give what to draw on it."""
        self._first_s = min(self._first_s, frame.time_s)
        self._waiting.append(frame)
        return self._fuser.shown

    def run(self, ticks: Iterable[object]) -> None:
        """Process what has come at each tick, until the ticks end."""
        context, timer = self._context, Timer()
        branches = [context.branch(model, self._planner(model)) for model in self._models]
        source = (frame for _ in ticks for frame in self._take())
        localiser = FlowLocaliser(context.shared.intrinsics, timer)
        process(source, localiser, branches, self._fuser, is_due=self._is_due, timer=timer)

    def _take(self) -> Iterator[Frame]:
        frames = [self._waiting.popleft() for _ in range(len(self._waiting))]
        self._was_full = len(frames) == _MAX_WAITING_FRAMES
        for frame in frames:
            self._has_newer = frame is not frames[-1]
            yield frame

    def _is_due(self, view: PictureView) -> bool:
        schedule = self._schedule
        if not self._has_newer and (self._was_full or schedule.shift > _MAX_SHIFT):
            self._context.missed(BEHIND, max(schedule.looked_s, self._first_s), view.reading.time_s)
        return schedule.is_due(view, may_look=not self._has_newer)

    def _planner(self, model: Model) -> PicturePlanner:
        """Plan with a zoom that is chosen on the first picture of each size."""
        shared, zooms = self._context.shared, {}

        def zoom_for(view: PictureView) -> float:
            size_px, pixels = view.image.size_px, view.image.pixels
            if size_px not in zooms:
                focal_px = shared.intrinsics.focal_px(size_px)
                zooms[size_px] = video_zoom(model, shared.settings.camera, focal_px, size_px, lambda: [pixels.rgb()])
            return zooms[size_px]

        return PicturePlanner(model.card, shared.settings.looks, 1, zoom_for)


@dataclass(eq=False)
class _Riding:
    """An announced finding whose box rides on the optical flow, also when the model has lost it."""

    announced: AnnouncedFinding
    box: np.ndarray
    track: PictureTrack | None = None


class LiveTrackingFuser:
    """Announces each tracked object once."""

    def __init__(self, context: FeedContext, cards: Sequence[ModelCard]) -> None:
        self._context, self._trackers = context, {card.name: PictureTracker(card) for card in cards}
        self._riding: list[_Riding] = []
        self._landmark = Landmark(context)
        self._last_view: tuple[Thumbnail, InView] | None = None
        self.shown = Marks()

    def add(self, view: PictureView, observations: Sequence[Observation] | None) -> None:
        """Follow the tracks and the announced findings to the next frame, and announce what is confirmed on it."""
        assert view.flow
        if view.flow.is_cut:
            self.finish(None)
        for tracker in self._trackers.values():
            tracker.follow(view)
        for each in self._riding:
            each.box = view.flow.moved(each.box)
        reach = view_corners(view.image.aspect)[2] + _GONE
        self._riding = [each for each in self._riding if (each.box[:2] < reach).all() and (each.box[2:] > -reach).all()]
        if observations is not None:
            self._judge(view, observations)
        self.shown = as_marks(self._in_view(), view.reading.time_s)

    def finish(self, cameras: RobotPath | None) -> None:
        """Store the last view, and forget it."""
        if self._last_view:
            self._landmark.save(*self._last_view)
        self._landmark, self._riding, self._last_view = Landmark(self._context), [], None

    def _judge(self, view: PictureView, observations: Sequence[Observation]) -> None:
        context, image, news = self._context, view.image, []
        thumbnail, _ = measure_frame(image.pixels)
        is_usable = bool(observations) and not KltTracker(thumbnail).is_blank
        for announced, outline in self._landmark.recall(thumbnail) if is_usable else ():
            self._riding.append(_Riding(announced, shapely.bounds(outline)))
        bgr = cache(lambda: cv2.cvtColor(image.pixels.rgb(), cv2.COLOR_RGB2BGR))
        for observation in observations:
            tracker = self._trackers[observation.card.name]
            tracker.add(observation)
            for track in tracker.live.values():
                if track.last_seen.image_number == image.number and (new := self._if_new(track, view)):
                    box, lesions = shapely.box(*track.boxes[-1]), track.detections[-1].lesions
                    colour = class_colours(tracker.card.reported_classes)[new.finding.class_name]
                    news.append((new, outlined_view_jpeg(bgr(), box, colour, lesions)))
            tracker.forget_the_past()
            context.looked(observation.card.name, observation.tiles, None)
        context.tried(view.reading.time_s, is_usable=is_usable)
        self._last_view = thumbnail, self._in_view()
        if news:
            context.announce(news, view.reading.time_s, partial(self._landmark.save, *self._last_view))
        elif self._landmark.is_due():
            self._landmark.save(*self._last_view)

    def _if_new(self, track: PictureTrack, view: PictureView) -> AnnouncedFinding | None:
        """Give the finding of a track that is confirmed and not announced yet."""
        box, corners, time_s = track.boxes[-1], view_corners(view.image.aspect), view.reading.time_s
        is_cut = (np.abs(box.reshape(2, 2)) > corners[2] - _EDGE).any()
        is_confirmed = track.is_finding(_TRUNCATED_LOOKS if is_cut else MIN_LOOKS)
        own = [each for each in self._riding if each.announced.finding.model == track.card.name]
        same = next((each for each in own if each.track is track), None)
        if is_confirmed and not same:
            known = shapely.intersection(np.array([shapely.box(*e.box) for e in own], object), shapely.Polygon(corners))
            (row,) = best_matches(np.array([shapely.box(*box)]), known)
            same = own[row] if row >= 0 else None
        if same:
            same.box, same.track, same.announced.seen_s = box, track, time_s
        if same or not is_confirmed:
            return None
        best, context = track.best.observation, self._context
        finding = at_camera(
            track.finding(), context.position_at(best.time_s or 0), reach_m(best, view.reading.focal_per_width)
        )
        self._riding.append(_Riding(AnnouncedFinding(finding, "", shapely.Point(0, 0), time_s), box, track))
        return self._riding[-1].announced

    def _in_view(self) -> InView:
        return [(each.announced, shapely.box(*each.box)) for each in self._riding]
