"""A feed from above. One thread follows the camera on every frame, while another looks at the newest keyframe."""

import threading
from collections import deque
from collections.abc import Iterable

import numpy as np

from uavpipe.apps.live.annotator import Marks
from uavpipe.apps.live.context import BEHIND, FeedContext
from uavpipe.apps.live.ground_fuser import LiveGroundFuser
from uavpipe.localise.keyframes import Keyframe, KeyframeImages, KeyframeSelector
from uavpipe.localise.live import LiveLocaliser, LiveView, NewKeyframes
from uavpipe.localise.readings import LogReader
from uavpipe.pipeline import Branch, process
from uavpipe.sources.video.frame import Frame
from uavpipe.support.progress import Timer
from uavpipe.surveys.flight import is_planeless
from uavpipe.surveys.view import USUAL_HEIGHT_M, aerial_height_m
from uavpipe.tiling.whole_image import WholeViewPlanner

_MAX_WAITING_KEYFRAMES = 100
"""Twelve views of travel. A model that is further behind starts a new segment."""
_KEYFRAMES_A_LOOK = 2
"""A look is due about this often, so fewer that pass by unseen are no gap."""
_RECENT_KEYFRAMES, _MIN_PLANELESS_SHARE = 12, 0.75
"""A few seconds of a feed decide whether it fits a ground plane."""


class AerialFeed:
    """The source, and the parts, that such a feed plugs into the pipeline."""

    def __init__(self, context: FeedContext) -> None:
        self._context, self._models = context, [model for model in context.shared.models if not model.card.is_closeup]
        self._selector, self._lock = KeyframeSelector(), threading.Lock()
        self._recent = deque[Keyframe](maxlen=_MAX_WAITING_KEYFRAMES)
        self._newest: KeyframeImages | None = None
        self._taken: Keyframe | None = None
        self._height_m = context.shared.settings.camera.height_m
        self._fuser = LiveGroundFuser(context, [model.card for model in self._models])

    def follow(self, frame: Frame) -> Marks:
        """Follow the camera to the next frame, and give what to draw on it."""
        self._selector.add(frame)
        images = self._selector.current
        assert images
        with self._lock:
            if not self._recent or self._recent[-1] is not images.keyframe:
                self._recent.append(images.keyframe)
            self._newest = images
        (shown_key, marks), to_key = self._fuser.shown, images.keyframe.to_key[-1]
        for keyframe in reversed(self._recent):
            if to_key is not None and keyframe.index == shown_key:
                return Marks(marks.outlines, np.linalg.inv(to_key))
            if to_key is None or keyframe.to_previous is None:
                break
            to_key = keyframe.to_previous @ to_key
        return Marks()

    def fits_no_plane(self, airborne: bool) -> bool:
        """Tell whether most of the latest keyframes show something, but no ground plane."""
        with self._lock:
            latest = list(self._recent)[-_RECENT_KEYFRAMES:]
        return sum(is_planeless(each, {}, airborne) for each in latest) > _MIN_PLANELESS_SHARE * _RECENT_KEYFRAMES

    def run(self, ticks: Iterable[object]) -> None:
        """Process what has come at each tick, until the ticks end."""
        context, settings = self._context, self._context.shared.settings
        localiser = LiveLocaliser(self._log_reader, self._assumed_height_m, settings.camera.gps_error_m)
        branches: list[Branch[LiveView]] = [
            context.branch(model, WholeViewPlanner(model.card, settings.looks, 1)) for model in self._models
        ]
        source = filter(None, (self._take() for _ in ticks))
        process(source, localiser, branches, self._fuser, is_due=self._fuser.is_due, timer=Timer())
        if self._taken and self._newest and self._newest.keyframe.index - self._taken.index > _KEYFRAMES_A_LOOK:
            context.missed(BEHIND, self._taken.time_s, self._newest.keyframe.time_s)

    def _take(self) -> NewKeyframes | None:
        with self._lock:
            newest, taken = self._newest, self._taken
            recent = list(self._recent)
        waiting = [keyframe for keyframe in recent if not taken or keyframe.index > taken.index]
        if not (waiting and newest):
            return None
        self._taken = waiting[-1]
        self._context.delay.learn(recent, self._log_reader(), self._context.log())
        segment = waiting[max((row for row, keyframe in enumerate(waiting) if not keyframe.edge), default=0) :]
        dropped = segment[0].index - taken.index - 1 if taken else 0
        if taken and dropped > _KEYFRAMES_A_LOOK:
            self._context.missed(BEHIND, taken.time_s, segment[0].time_s)
        return NewKeyframes(segment, newest, starts_segment=bool(dropped) or not segment[0].edge)

    def _log_reader(self) -> LogReader:
        context, settings = self._context, self._context.shared.settings
        log = context.log()  # which settles the ground
        return LogReader(log, settings.camera, context.shared.intrinsics, -context.delay.seconds, context.ground)

    def _assumed_height_m(self, newest: KeyframeImages) -> float:
        image = newest.sharpest
        if self._models and not (self._height_m or newest.keyframe.is_blank or self._context.log().first_fix):
            focal_px = self._context.shared.intrinsics.focal_px(image.size_px)
            self._height_m = aerial_height_m(self._models, focal_px, lambda: [image.pixels.rgb()])
        return self._height_m or USUAL_HEIGHT_M
