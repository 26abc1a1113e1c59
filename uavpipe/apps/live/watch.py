"""Wires a watch: the folder, the models, a few threads for each feed, the webhook, the report and the status page."""

import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from filelock import FileLock, Timeout

from uavpipe.analyses.yolo.model import Model, load_models
from uavpipe.apps.live.context import DOWN, FeedContext, WatchContext
from uavpipe.apps.live.event_log import Clock, EventLog
from uavpipe.apps.live.feed import Feed
from uavpipe.apps.live.metrics import Metrics
from uavpipe.apps.live.positions import Location, Position, Vehicle
from uavpipe.apps.live.reporter import Reporter
from uavpipe.apps.live.segments import Recorder, SegmentStore
from uavpipe.apps.live.state_store import StateStore
from uavpipe.apps.live.status import status_app
from uavpipe.apps.live.webhook import Webhook
from uavpipe.device import Device, choose_device
from uavpipe.errors import InputError, OutputError, UavpipeError
from uavpipe.fusion.bytetrack import import_bytetrack
from uavpipe.job import start_manifest
from uavpipe.products.fields.report_options import ReportOptions, read_report_options, write_report_options
from uavpipe.settings import Settings
from uavpipe.sources.addresses import Address
from uavpipe.sources.intrinsics import choose_intrinsics
from uavpipe.store import names
from uavpipe.support.machine import return_free_memory
from uavpipe.support.serving import serving

_USUAL_PORT, _LAST_DELIVERY_S, _TRIM_EVERY_S = 8765, 2.0, 2.0
_WATCHED_UNTIL = "watched until"
"""The state store's fact that holds each feed's latest time, for as long as the watch has not ended in order."""


@dataclass(frozen=True, kw_only=True)
class WatchConfig:
    addresses: Sequence[Address]
    positions: Sequence[Position]
    folder: Path
    settings: Settings
    report_options: ReportOptions
    webhook_url: str | None
    host: str
    port: int | None


class _Threads:
    """A thread that fails stops the watch, so that it doesn't go on half blind."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop, self.failures = stop, list[Exception]()

    def start(self, work: Callable[[threading.Event], None], until: threading.Event) -> threading.Thread:
        def guarded() -> None:
            try:
                work(until)
            except Exception as error:
                self.failures.append(error)
                self._stop.set()

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread


def watch(config: WatchConfig, stop: threading.Event, say: Callable[[str], None]) -> None:
    """Watch the feeds until `stop` is set."""
    _check_folder(config.folder)
    intrinsics, device = choose_intrinsics(config.settings, ()), choose_device(config.settings.device)
    models, decoder = _warmed_models(config.settings, device), device.feed_decoder()
    for note in device.notes:
        say(note)
    try:
        with ExitStack() as stack:
            (config.folder / names.STORE).mkdir(parents=True, exist_ok=True)
            stack.enter_context(FileLock(config.folder / names.STORE / "watch.lock", timeout=0))
            state = stack.enter_context(closing(StateStore(config.folder / names.LIVE_STATE)))
            kept = read_report_options(config.folder).fields if (config.folder / names.REPORT_OPTIONS).exists() else []
            write_report_options(
                config.folder, config.report_options.model_copy(update={"fields": config.report_options.fields or kept})
            )
            clock = Clock(state.settled("started", time.time()))
            event_log = EventLog(config.folder, state, clock, bool(config.webhook_url))
            _keep_watch(
                config,
                WatchContext(config.settings, intrinsics, models, state, event_log, clock, Metrics(), decoder),
                stop,
                say,
            )
    except Timeout as error:
        raise InputError(f"Another watch is writing in {config.folder}.") from error
    except (OSError, sqlite3.Error) as error:
        raise OutputError(f"Could not write in {config.folder}: {getattr(error, 'strerror', error)}.") from error


def _check_folder(folder: Path) -> None:
    ours = (names.EVENTS, names.GAPS, names.PICTURES, *names.WRITTEN_BY_A_RUN)
    taken = [path for pattern in ours for path in folder.glob(pattern)]
    if taken and not (folder / names.LIVE_STATE).exists():
        raise InputError(f"{taken[0]} is in the way, and is not from a watch. Choose another folder.")


def _warmed_models(settings: Settings, device: Device) -> list[Model]:
    """Load the models, and do all that is slow the first time, which the first finding should not wait for."""
    models = load_models(settings, device.open_backend)
    if not models:
        raise InputError("cover, greenness and rows need the whole flight. Run them on the recording.")
    for model in models:
        model.stays_loaded = True
        list(model.backend().infer([np.zeros((model.card.tile_px, model.card.tile_px, 3), np.uint8)]))
    import_bytetrack()
    return models


def _keep_watch(config: WatchConfig, shared: WatchContext, stop: threading.Event, say: Callable[[str], None]) -> None:
    feeds, threads, ended = list(_feeds(config, shared, say)), _Threads(stop), threading.Event()
    webhook = Webhook(config.webhook_url, shared.state, say) if config.webhook_url else None
    manifest = start_manifest(", ".join(feed.name for feed in feeds), shared.models, config.settings)
    reporter = Reporter(config.folder, manifest, shared, say)
    app, ports = status_app(config.host, config.folder, shared, feeds, webhook), (_USUAL_PORT, 0)
    with serving(app, ports if config.port is None else [config.port], config.host) as address:
        say(f"Status at {address}/\nEvents go to {config.folder / names.EVENTS}. End with Ctrl-C.")
        _log_downtime(shared, feeds)
        if webhook:
            shared.metrics.webhook_set_aside.set_function(lambda: len(webhook.set_aside()))
            shared.metrics.webhook_waiting.set_function(webhook.waiting)
            threads.start(webhook.deliver, ended)
        for link in {position.link for position in config.positions if isinstance(position, Vehicle)}:
            threads.start(partial(link.listen, shared.clock), stop)
        readers = [threads.start(feed.read, stop) for feed in feeds]
        others = [threads.start(work, stop) for feed in feeds for work in (feed.look, feed.draw)]
        others.append(threads.start(reporter.keep_current, stop))
        while not stop.wait(_TRIM_EVERY_S):
            shared.state.note(_WATCHED_UNTIL, {feed.name: feed.frame_s for feed in feeds})
            return_free_memory()
        for thread in (*others, *readers):
            thread.join()
    if not threads.failures:
        shared.state.note(_WATCHED_UNTIL, {})
    deadline_s = time.monotonic() + _LAST_DELIVERY_S
    reporter.write(threading.Event())
    while webhook and not webhook.problem and webhook.waiting() and time.monotonic() < deadline_s:
        time.sleep(0.05)
    ended.set()
    if webhook and (waiting := webhook.waiting()):
        say(f"{waiting} events wait for the webhook. They are sent at the next start.")
    for failure in threads.failures[:1]:
        if isinstance(failure, OSError | sqlite3.Error):
            raise failure
        raise UavpipeError(f"The watch failed with {type(failure).__name__}: {failure}") from failure


def _log_downtime(shared: WatchContext, feeds: Sequence[Feed]) -> None:
    """Log as a gap the time since the watch before this one was killed."""
    until_s = shared.state.fact(_WATCHED_UNTIL) or {}
    for feed in feeds:
        if (from_s := until_s.get(feed.name, feed.frame_s)) < feed.frame_s:
            feed.context.missed(DOWN, from_s, feed.frame_s)
    shared.state.note(_WATCHED_UNTIL, {feed.name: feed.frame_s for feed in feeds})


def _feeds(config: WatchConfig, shared: WatchContext, say: Callable[[str], None]) -> Iterator[Feed]:
    with_video = config.settings.video.enabled
    segment_store = (
        SegmentStore(config.folder / names.SEGMENTS, config.settings.live, len(config.addresses))
        if with_video
        else None
    )
    for address, position in zip(config.addresses, config.positions, strict=True):
        context = FeedContext(address.name, position, shared)
        if isinstance(position, Location):
            context.place_near(position.lat, position.lon)
        yield Feed(address, context, Recorder(segment_store, address.name) if segment_store else None, say)
