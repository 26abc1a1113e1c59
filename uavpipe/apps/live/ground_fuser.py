"""The fuser for a feed from above: it decides when to look, and has each model's emitter weigh what was seen."""

from collections.abc import Iterable, Sequence
from functools import partial

import shapely

from uavpipe.apps.live.annotator import Marks, as_marks
from uavpipe.apps.live.context import BEHIND, FeedContext
from uavpipe.apps.live.event_emitter import EventEmitter
from uavpipe.apps.live.landmarks import InView, Landmark
from uavpipe.apps.live.state_store import MAP
from uavpipe.detections.observation import Observation
from uavpipe.fusion.ground import clipped_near
from uavpipe.geometry.polygons import polygonal
from uavpipe.localise.keyframes import MAX_KEYFRAME_S
from uavpipe.localise.live import LiveView
from uavpipe.localise.trajectory import Trajectory
from uavpipe.models.card import ModelCard

_LOOK_AFTER_SHARE = 0.2
"""Of the view that is new. Ground then gets several looks as it crosses."""
_REST_PER_WORK = 4
"""A view that stays the same is looked at again after this many times the length of a look."""
_FIRST_LOOKS = 3
"""A new segment gets these at once, so that a still camera doesn't wait for its first events."""
_SETTLING_KEYFRAMES, _STILL_SHARE = 6, 0.1
"""The first metres of travel teach the heading and the scale. An event can't be moved once it is out."""
_MIN_MISSED_SHARE = 0.05
"""Of a view. Less is the corners that any slanting course sweeps."""


class LiveGroundFuser:
    """Starts afresh with each tracking segment."""

    def __init__(self, context: FeedContext, cards: Sequence[ModelCard]) -> None:
        self._context, self._cards = context, cards
        self._segment: _Segment | None = None
        self.shown = -1, Marks()
        """A keyframe, and what to draw on it."""

    def is_due(self, view: LiveView) -> bool:
        """Tell whether a view is worth a look."""
        return view.starts_anew or self._segment is None or self._segment.is_due(view)

    def add(self, view: LiveView, observations: Sequence[Observation] | None) -> None:
        """Carry what is known to the new fit, and announce what the observations confirm."""
        if view.starts_anew or self._segment is None:
            self.finish(None)
            self._segment = _Segment(self._context, self._cards, view)
        self._segment.add(view, observations)
        self.shown = view.keyframe.index, as_marks(self._segment.in_view(), view.keyframe.time_s)

    def finish(self, cameras: None) -> None:
        """End the segment."""
        segment, self._segment = self._segment, None
        if segment:
            segment.end()


class _Segment:
    def __init__(self, context: FeedContext, cards: Sequence[ModelCard], view: LiveView) -> None:
        self._context, self._landmark, self._view = context, Landmark(context), view
        self._emitters = {card.name: EventEmitter(context, card) for card in cards}
        self._looked, self._looks = view.keyframe, 0
        self._began_s, self._look_s = context.shared.clock(), 0.0

    def is_due(self, view: LiveView) -> bool:
        """Tell whether the view has moved on, has waited long enough, or would decide something."""
        self._began_s = self._context.shared.clock()
        views_m, before = view.trajectory.footprints, self._looked.index - view.first
        is_eager = self._looks < _FIRST_LOOKS or any(emitter.is_undecided for emitter in self._emitters.values())
        if before < 0 or (is_eager and not _is_settling(view.trajectory)):
            return True
        has_moved = (views_m[-1] ^ views_m[before]).area > 2 * _LOOK_AFTER_SHARE * views_m[-1].area
        rest_s = max(_REST_PER_WORK * self._look_s, MAX_KEYFRAME_S)
        return has_moved or view.keyframe.time_s - self._looked.time_s >= rest_s

    def add(self, view: LiveView, observations: Sequence[Observation] | None) -> None:
        """Take the next view of the segment."""
        self._view, context = view, self._context
        for emitter in self._emitters.values():
            emitter.carry(view)
        if observations is None:
            return
        camera = view.trajectory.camera(-1)
        for announced, outline in [] if view.keyframe.is_blank else self._landmark.recall(view.thumbnail):
            if emitter_of_it := self._emitters.get(announced.finding.model):
                emitter_of_it.recall(announced, polygonal(camera.to_ground(outline)))
        for observation in observations:
            self._emitters[observation.card.name].add(observation, view.image)
        judging = [] if _is_settling(view.trajectory) else [self._emitters[each.card.name] for each in observations]
        self._announce(judging, is_last=False)
        self._note_missed(view)
        context.tried(view.image.time_s or 0, is_usable=bool(observations))
        self._looked, self._looks = view.keyframe, self._looks + 1
        self._look_s = context.shared.clock() - self._began_s

    def end(self) -> None:
        """Judge what only the last look saw, since it gets no second."""
        self._announce(self._emitters.values(), is_last=True)

    def in_view(self) -> InView:
        """Give the announced findings in the newest keyframe's view."""
        trajectory = self._view.trajectory
        near = [each for emitter in self._emitters.values() for each in emitter.near]
        clipped_m = clipped_near([each.outline_m for each in near], trajectory.footprints[-1], trajectory.width_m[-1])
        outlines = shapely.transform(clipped_m, trajectory.camera(-1).points_to_view)
        return [(each.announced, outline) for each, outline in zip(near, outlines, strict=True) if outline.area]

    @property
    def _plane(self) -> str:
        return MAP if self._view.trajectory.knows_place[-1] else self._landmark.name

    def _announce(self, emitters: Iterable[EventEmitter], *, is_last: bool) -> None:
        view = self._view
        news = [each for emitter in emitters for each in emitter.judge(view, self._plane, is_last=is_last)]
        if news:
            confirmed_s = max(announced.seen_s for announced, _ in news)
            self._context.announce(news, confirmed_s, partial(self._landmark.save, view.thumbnail, self.in_view()))
        elif is_last or self._landmark.is_due():
            self._landmark.save(view.thumbnail, self.in_view())

    def _note_missed(self, view: LiveView) -> None:
        """Record the ground that passed between two looks, and that neither shows."""
        trajectory = view.trajectory
        views_m = trajectory.footprints[max(self._looked.index - view.first, 0) :]
        missed_m = polygonal(shapely.union_all(views_m[1:-1]) - shapely.union_all(views_m[[0, -1]]))
        if self._looks and missed_m.area > _MIN_MISSED_SHARE * views_m[-1].area:
            ground_m = missed_m if trajectory.knows_outlines[-1] else None
            self._context.missed(BEHIND, self._looked.time_s, view.keyframe.time_s, ground_m)


def _is_settling(trajectory: Trajectory) -> bool:
    views_m = trajectory.footprints
    has_moved = (views_m[-1] ^ views_m[0]).area > _STILL_SHARE * views_m[-1].area
    return bool(has_moved and trajectory.knows_place[-1] and len(views_m) < _SETTLING_KEYFRAMES)
