"""A watch's looking, driven frame by frame on a clock of its own, so that a busy machine changes nothing."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from pathlib import Path

import av
import numpy as np

from uavpipe.analyses.yolo.model import Model
from uavpipe.apps.live.aerial import AerialFeed
from uavpipe.apps.live.annotator import Marks
from uavpipe.apps.live.context import FeedContext, WatchContext
from uavpipe.apps.live.event_log import Clock, EventLog
from uavpipe.apps.live.in_picture import PictureFeed
from uavpipe.apps.live.metrics import Metrics
from uavpipe.apps.live.positions import Position
from uavpipe.apps.live.state_store import StateStore
from uavpipe.settings import Settings
from uavpipe.sources.intrinsics import Intrinsics
from uavpipe.sources.video.frame import Frame
from uavpipe.store.names import LIVE_STATE


class SetClock(Clock):
    """A clock that stands until it is set."""

    now_s = 0.0

    def __call__(self) -> float:
        """Read the clock."""
        return self.now_s


def play_feed(
    folder: Path,
    timed_pictures: Iterable[tuple[float, np.ndarray]],
    models: list[Model],
    settings: Settings,
    *,
    position: Position = None,
    in_picture: bool = False,
    look_every: int = 1,
) -> list[Marks]:
    """Watch pictures into a folder, with a chance to look after every so many. Give what is drawn on each."""
    clock, drawn = SetClock(0), []
    (folder / LIVE_STATE).parent.mkdir(parents=True, exist_ok=True)
    with closing(StateStore(folder / LIVE_STATE)) as state:
        event_log = EventLog(folder, state, clock, False)
        context = FeedContext(
            "feed", position, WatchContext(settings, Intrinsics(), models, state, event_log, clock, Metrics())
        )
        feed = PictureFeed(context, models) if in_picture else AerialFeed(context)

        def ticks() -> Iterator[None]:
            for number, (clock.now_s, rgb) in enumerate(timed_pictures):
                picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), "rgb24")
                drawn.append(feed.follow(Frame(0, clock.now_s, picture, source="feed")))
                if number % look_every == 0:
                    yield

        feed.run(ticks())
        context.pause(clock.now_s)
    return drawn
