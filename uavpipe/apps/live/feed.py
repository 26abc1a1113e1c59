"""One feed, on three threads: one reads and follows the camera, one looks, and one draws.

Only the reader must keep up. The other two take the newest that there is when they are ready.
"""

import queue
import sqlite3
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from enum import Enum

from uavpipe.apps.live.aerial import AerialFeed
from uavpipe.apps.live.annotator import FeedAnnotator, Marks
from uavpipe.apps.live.context import BEHIND, FAULT, OFFLINE, FeedContext
from uavpipe.apps.live.in_picture import PictureFeed
from uavpipe.apps.live.positions import Vehicle
from uavpipe.apps.live.segments import Recorder
from uavpipe.cuda.health import card_failure, is_of_the_card, note_failure
from uavpipe.sources.addresses import Address
from uavpipe.sources.stream import FeedError, live_frames
from uavpipe.sources.video.frame import Frame
from uavpipe.sources.video.reader import Decoder
from uavpipe.surveys.view import (
    has_climbed,
    models_from_any_side,
    models_from_near,
    stated_viewpoint,
    viewpoint_by_leaves,
)

_FIRST_RETRY_S, _LAST_RETRY_S = 0.25, 2.0
"""A feed that is back is seen within seconds, and a server that is down is not flooded."""
_MAX_FRAME_GAP_S, _STALE_S = 1.0, 5.0
"""A longer wait for a frame is a gap, and a still longer one makes the feed count as down."""
_IDLE_S = 0.02
"""Less than the time between two frames."""
_VIEW_EVERY_S, _VIEW_VOTES, _LEAF_VOTES = 5.0, 6, 2
"""As for a file: leaves in two of six pictures make a close-up."""
_WAITING_TO_DRAW = 3
"""A slow encoder drops frames, and holds none back."""


class _View(Enum):
    AERIAL = "aerial"
    CLOSEUP = "close-ups of leaves"
    PLANELESS = "a view from the side"


class Feed:
    def __init__(
        self, address: Address, context: FeedContext, recorder: Recorder | None, say: Callable[[str], None]
    ) -> None:
        self.name, self.context, self._address, self._recorder = address.name, context, address, recorder
        self._say, self._clock = lambda line: say(f"{self.name}: {line}"), context.shared.clock
        self._annotator = FeedAnnotator(
            [model.card for model in context.shared.models], context.shared.settings.video.full_size
        )
        self._view = _View.AERIAL
        self._mode: AerialFeed | PictureFeed = AerialFeed(context)
        self._odometry: AerialFeed | None = None
        """While the feed fits no ground plane, it is followed on, to learn when it does again."""
        self._to_draw = queue.Queue[tuple[Frame, Marks]](_WAITING_TO_DRAW)
        self._latest: tuple[Frame, Marks] | None = None
        self._tick_s = self.frame_s = self._clock()
        """The time of the latest frame. All before it is either seen or logged as a gap."""
        self._leaf_votes, self._voted_s = deque[bool](maxlen=_VIEW_VOTES), float("-inf")
        self.problem: str | None = "connecting"
        self._has_told_of_position, self._told = False, set[str]()
        context.shared.metrics.up.labels(self.name).set_function(lambda: self.is_live)

    @property
    def is_live(self) -> bool:
        """Tell whether frames are arriving."""
        return not self.problem and self._clock() - self.frame_s < _STALE_S

    @property
    def position_problem(self) -> str | None:
        """Say what the user must mend before findings get a place."""
        return self.context.position.problem if isinstance(self.context.position, Vehicle) else None

    @property
    def size_px(self) -> tuple[int, int] | None:
        """Give the latest frame's size, if there is one."""
        return self._latest and self._latest[0].size_px

    def picture(self) -> bytes | None:
        """Draw the latest frame with its findings, as a JPEG."""
        return self._latest and self._annotator.jpeg(*self._latest)

    def read(self, stop: threading.Event) -> None:
        """Read frames until the stop, and connect again whenever the feed fails."""
        retry_s, colour = _FIRST_RETRY_S, self.context.shared.settings.video.colour
        while not stop.is_set():
            try:
                has_card_failed = bool(card_failure())
                decoder = Decoder() if has_card_failed else self.context.shared.decoder
                for frame in live_frames(self._address, colour, self._clock, stop, decoder):
                    if not has_card_failed and (failure := card_failure()):
                        raise FeedError(f"the GPU failed ({failure}), so the CPU takes over")
                    self._take(frame)
                    retry_s = _FIRST_RETRY_S
            except (OSError, sqlite3.Error):
                raise
            except Exception as error:  # the other feeds must go on; and only our own errors are free of passwords
                note_failure(error)
                problem = str(error) if isinstance(error, FeedError) else f"reading failed with {type(error).__name__}"
                if problem != self.problem:
                    self._say(f"{problem}. Trying again.")
                self.problem = problem
                stop.wait(retry_s)
                retry_s = min(2 * retry_s, _LAST_RETRY_S)

    def look(self, stop: threading.Event) -> None:
        """Analyse frames until the stop, and start anew after a fault."""
        while not stop.is_set():
            try:
                self._mode.run(self._ticks(self._mode, stop))
            except (OSError, sqlite3.Error):
                raise
            except Exception as error:  # one odd picture must not end the night
                note_failure(error)
                self._say(f"a look failed with {type(error).__name__}: {error}. Going on.")
                self._switch_to(self._view)
                stop.wait(1)
                self.context.missed(FAULT, self._tick_s, self._clock())
        self.context.pause(self.frame_s)
        if self.problem:
            self.context.missed(OFFLINE, self.frame_s, self._clock())

    def draw(self, stop: threading.Event) -> None:
        """Write the annotated video until the stop."""
        was_written = True
        while self._recorder and not stop.is_set():
            try:
                frame, marks = self._to_draw.get(timeout=_MAX_FRAME_GAP_S)
            except queue.Empty:
                self._recorder.close()
                continue
            try:
                is_written = self._recorder.write(self._annotator.paint(frame, marks), frame.time_s)
            except RuntimeError as error:
                if not is_of_the_card(error):
                    raise
                note_failure(error)
                continue
            if was_written and not is_written:
                self._say("the video can't be written. Is the disk nearly full?")
            was_written = is_written
        if self._recorder:
            self._recorder.close()

    def _take(self, frame: Frame) -> None:
        metrics = self.context.shared.metrics
        if frame.time_s - self.frame_s > _MAX_FRAME_GAP_S:
            self.context.missed(OFFLINE if self.problem else BEHIND, self.frame_s, frame.time_s)
        if self.problem:
            self._say("live, at {}x{}.".format(*frame.size_px))
            self.context.delay.is_learnt = False  # a new connection may buffer more
            metrics.connections.labels(self.name).inc()
        self.frame_s, self.problem = frame.time_s, None
        if not self._has_told_of_position and (problem := self.position_problem):
            self._say(f"{problem}. Until then, findings get no place.")
            self._has_told_of_position = True
        self._latest = frame, self._mode.follow(frame)
        if odometry := self._odometry:
            odometry.follow(frame)
        metrics.frames.labels(self.name).inc()
        if self._recorder:
            with suppress(queue.Full):
                self._to_draw.put_nowait(self._latest)

    def _ticks(self, mode: AerialFeed | PictureFeed, stop: threading.Event) -> Iterator[None]:
        """Yield whenever there may be something new to look at, until a stop or a change of view."""
        while not stop.is_set():
            self._tick_s = self._clock()
            self._choose_view()
            self._tell_of_fallbacks()
            if self._mode is not mode:
                return
            yield
            stop.wait(max(self._tick_s + _IDLE_S - self._clock(), 0))

    def _tell_of_fallbacks(self) -> None:
        for note in {note for model in self.context.shared.models for note in model.notes} - self._told:
            self._say(note)
            self._told.add(note)

    def _choose_view(self) -> None:
        """Ask the pictures again every few seconds, since a robot leaves its shed and a drone takes off."""
        if not (self._latest and self.is_live) or self._clock() - self._voted_s < _VIEW_EVERY_S:
            return
        shared, position, frame = self.context.shared, self.context.position, self._latest[0]
        airborne = isinstance(position, Vehicle) and has_climbed(position.records()[-1:], is_cameras_own=False)
        stated = stated_viewpoint(shared.models, shared.settings.camera, airborne, has_crop_analyses=False)
        viewpoint = stated or viewpoint_by_leaves(shared.models, [frame.rgb()])
        self._leaf_votes.append(viewpoint.is_closeup)
        self._voted_s = self._clock()
        needed = 1 if self._view == _View.CLOSEUP else min(_LEAF_VOTES, len(self._leaf_votes))
        odometry = self._mode if isinstance(self._mode, AerialFeed) else self._odometry
        if sum(self._leaf_votes) >= needed if viewpoint.by_pictures else viewpoint.is_closeup:
            view = _View.CLOSEUP
        elif odometry and models_from_any_side(shared.models) and odometry.fits_no_plane(airborne):
            view = _View.PLANELESS
        else:
            view = _View.AERIAL
        if view != self._view:
            self._say(f"taken as {view.value} from here on. --view overrides.")
            self._switch_to(view)
            self._odometry = odometry if view == _View.PLANELESS else None

    def _switch_to(self, view: _View) -> None:
        context, self._view = self.context, view
        if view == _View.AERIAL:
            self._mode = AerialFeed(context)
        else:
            pick_models = models_from_near if view == _View.CLOSEUP else models_from_any_side
            self._mode = PictureFeed(context, pick_models(context.shared.models))
