"""What a feed's watch works with, and reports to."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field

import shapely

from uavpipe.analyses.observe import YoloAnalysis
from uavpipe.analyses.yolo.model import Model
from uavpipe.apps.live.event_log import Clock, EventLog, News
from uavpipe.apps.live.metrics import Metrics
from uavpipe.apps.live.positions import Location, Position, Vehicle
from uavpipe.apps.live.state_store import StateStore
from uavpipe.geometry.crs import LocalGround
from uavpipe.localise.positions import CameraPosition
from uavpipe.localise.video_delay import VideoDelay
from uavpipe.localise.views import AnyView
from uavpipe.pipeline import Branch, Planner
from uavpipe.quality.balance import WhiteBalance
from uavpipe.settings import Settings
from uavpipe.sources.intrinsics import Intrinsics
from uavpipe.sources.telemetry.log import FlightLog
from uavpipe.sources.video.reader import Decoder

OFFLINE, BEHIND, UNUSABLE, FAULT, DOWN = "offline", "behind", "unusable", "fault", "down"
REMARK = "observation of "
"""With a feed's name, the state store's fact that holds what is odd about its crop as a whole."""
_MIN_GAP_S, _SUM_EVERY_S = 1.0, 5.0
"""A shorter gap is a glitch. Sums are stored seldom, to spare the disk."""


@dataclass(frozen=True)
class WatchContext:
    """What all feeds share."""

    settings: Settings
    intrinsics: Intrinsics
    models: list[Model]
    state: StateStore
    event_log: EventLog
    clock: Clock
    metrics: Metrics
    decoder: Decoder = field(default_factory=Decoder)


@dataclass
class _Looked:
    frames: int = 0
    tiles: int = 0
    ground_m: shapely.Geometry = field(default_factory=shapely.Polygon)
    stored_s: float = float("-inf")


class FeedContext:
    def __init__(self, feed: str, position: Position, shared: WatchContext) -> None:
        self.feed, self.position, self.shared = feed, position, shared
        self.ground: LocalGround | None = None
        """The folder's, from this feed's first position on."""
        self.delay = VideoDelay(shared.settings.live.video_delay_s)
        self.findings = 0
        self.balance = WhiteBalance()
        self.unusable_since_s: float | None = None
        self._looked = {model.card.name: _Looked() for model in shared.models}

    @property
    def remembered_since_s(self) -> float:
        """Give the time before which findings are forgotten."""
        return self.shared.clock() - 3600 * self.shared.settings.live.memory_h

    def log(self) -> FlightLog:
        """Give the vehicle's last minute."""
        log = FlightLog(self.position.records() if isinstance(self.position, Vehicle) else ())
        if log.first_fix and log.first_fix.lat is not None and log.first_fix.lon is not None:
            self.place_near(log.first_fix.lat, log.first_fix.lon)
        return log

    def position_at(self, time_s: float) -> CameraPosition | None:
        """Give where the camera was when a frame of this time was taken, if that is known."""
        log = self.log()
        here = self.position if isinstance(self.position, Location) else log.at(time_s - self.delay.seconds)
        if here.lat is None or here.lon is None:
            return None
        return CameraPosition(
            here.lat, here.lon, self.shared.settings.camera.gps_error_m, self.delay.slack_m(log, time_s)
        )

    def branch[View: AnyView](self, model: Model, planner: Planner[View]) -> Branch[View]:
        """Put a model behind its planner, with no frames stored and no history kept."""
        return Branch(planner, YoloAnalysis(model, self.balance), deque(maxlen=1))

    def place_near(self, lat: float, lon: float) -> None:
        """Set the ground's origin, unless the watch has one already."""
        self.ground = self.ground or LocalGround(*self.shared.state.settled("origin", [lat, lon]))

    def announce(self, news: News, confirmed_s: float, remember: Callable[[], None]) -> None:
        """Announce new findings, and count them in the metrics. `remember` stores what they are known again by."""
        self.shared.event_log.announce(news, confirmed_s, remember)
        self.findings += len(news)
        for announced, _ in news:
            self.shared.metrics.findings.labels(self.feed, announced.finding.class_name).inc()
            self.shared.metrics.announce_s.labels(self.feed).observe(self.shared.clock() - confirmed_s)

    def missed(self, reason: str, from_s: float, to_s: float, ground_m: shapely.Geometry | None = None) -> None:
        """Log a time, or ground, that was not analysed."""
        ground = self.ground.to_lonlat(ground_m) if self.ground and ground_m else None
        self.shared.event_log.missed(self.feed, reason, from_s, to_s, ground)
        self.shared.metrics.missed_s.labels(self.feed, reason).inc(max(to_s - from_s, 0))

    def tried(self, time_s: float, *, is_usable: bool) -> None:
        """Call it for each frame that was to be looked at."""
        self.shared.metrics.delay_s.labels(self.feed).set(self.shared.clock() - time_s)
        if is_usable:
            self._end_unusable(time_s)
        elif self.unusable_since_s is None:
            self.unusable_since_s = time_s

    def looked(self, model: str, tiles: int, ground_m: shapely.Geometry | None) -> None:
        """Count one look, and the ground that it covered."""
        self.shared.metrics.tiles.labels(self.feed, model).inc(tiles)
        looked = self._looked[model]
        looked.frames, looked.tiles = looked.frames + 1, looked.tiles + tiles
        looked.ground_m = looked.ground_m | ground_m if ground_m else looked.ground_m
        if self.shared.clock() - looked.stored_s > _SUM_EVERY_S:
            self._store(model, looked)

    def pause(self, time_s: float) -> None:
        """Store all that is open."""
        self._end_unusable(time_s)
        for model, looked in self._looked.items():
            if looked.tiles:
                self._store(model, looked)

    def _end_unusable(self, time_s: float) -> None:
        if self.unusable_since_s is not None and time_s - self.unusable_since_s > _MIN_GAP_S:
            self.missed(UNUSABLE, self.unusable_since_s, time_s)
        self.unusable_since_s = None

    def _store(self, model: str, looked: _Looked) -> None:
        now_s, ground_m = self.shared.clock(), looked.ground_m.simplify(0.05)
        with self.shared.state.writing() as database:
            row = (model, now_s, looked.frames, looked.tiles, ground_m.wkb)
            database.execute("INSERT INTO looked VALUES (?, ?, ?, ?, ?)", row)
        self.shared.state.note(f"{REMARK}{self.feed}", self.balance.remark())
        self._looked[model] = _Looked(stored_s=now_s)
