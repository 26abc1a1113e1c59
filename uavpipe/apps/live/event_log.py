"""events.jsonl and gaps.jsonl. An event goes into the state store first, so a crash loses and repeats none."""

import json
import threading
import time
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path

import shapely

from uavpipe.apps.live.state_store import AnnouncedFinding, StateStore
from uavpipe.fusion.findings import numbered
from uavpipe.products.pictures import write_picture
from uavpipe.store.checks import damage_as_error
from uavpipe.store.findings_files import properties
from uavpipe.store.json_lines import append_lines, read_lines
from uavpipe.store.names import EVENTS, GAPS

News = Sequence[tuple[AnnouncedFinding, bytes]]
"""Findings to announce, each with its picture."""


class Clock:
    """Seconds since the folder was first used. It doesn't jump when the computer's clock is set."""

    def __init__(self, started_unix_s: float) -> None:
        self._zero_s = time.monotonic() - (time.time() - started_unix_s)

    def __call__(self) -> float:
        """Read the clock."""
        return time.monotonic() - self._zero_s

    def as_text(self, time_s: float) -> str:
        """Write a time of this clock as UTC."""
        return datetime.fromtimestamp(time.time() - (self() - time_s), UTC).isoformat(timespec="milliseconds")


class EventLog:
    def __init__(self, folder: Path, state: StateStore, clock: Clock, has_webhook: bool) -> None:
        self._folder, self._state, self._clock, self._has_webhook = folder, state, clock, has_webhook
        self._lock = threading.Lock()
        self.last_id: int = state.rows("SELECT coalesce(max(id), 0) FROM events")[0][0]
        append_lines(folder / GAPS, [])
        with damage_as_error(folder / EVENTS):
            in_file = max(
                (int(json.loads(line)["id"]) for line in read_lines(folder / EVENTS, tail_only=True)[-1:]), default=0
            )
        # The state store's own count covers a file that was moved away to start a new one.
        missing = state.rows("SELECT line FROM events WHERE id > ? ORDER BY id", max(in_file, state.fact("filed") or 0))
        self._file([line for (line,) in missing])

    def announce(self, news: News, confirmed_s: float, remember: Callable[[], None]) -> None:
        """Give each finding its id, and log its event.

        What `remember` stores is in the same transaction, or a kill between the two would announce them again.
        """
        with self._lock:
            for number, (announced, jpeg) in enumerate(news, self.last_id + 1):
                announced.finding = numbered(announced.finding, number)
                write_picture(self._folder, number, jpeg)
            rows = [
                (announced.finding.id, self._line(announced, confirmed_s), self._has_webhook) for announced, _ in news
            ]
            with self._state.writing() as database:
                database.executemany("INSERT INTO events VALUES (?, ?, ?)", rows)
                self._state.keep([announced for announced, _ in news])
                remember()
            self.last_id += len(news)
            self._file([line for _, line, _ in rows])

    def missed(self, feed: str, reason: str, from_s: float, to_s: float, ground: shapely.Geometry | None) -> None:
        """Log a gap.

        `ground` is in longitude and latitude.
        """
        times = {
            "from": self._clock.as_text(from_s),
            "to": self._clock.as_text(to_s),
            "seconds": round(to_s - from_s, 2),
        }
        line = {"feed": feed, "reason": reason, **times, "geometry": ground.__geo_interface__ if ground else None}
        with self._lock, self._state.writing() as database:
            database.execute("INSERT INTO missed VALUES (?, ?, ?, ?)", (feed, reason, to_s, to_s - from_s))
            append_lines(self._folder / GAPS, [json.dumps(line)])

    def _line(self, announced: AnnouncedFinding, confirmed_s: float) -> str:
        finding = announced.finding
        event = properties(finding) | {
            "time": self._clock.as_text(confirmed_s),
            "announced": self._clock.as_text(self._clock()),
            "lat": finding.lat,
            "lon": finding.lon,
            "geometry": finding.geometry and finding.geometry.__geo_interface__,
        }
        return json.dumps(
            {key: event[key] for key in event if key not in ("along_m", "field", "review", "renamed_from")}
        )

    def _file(self, lines: Sequence[str]) -> None:
        append_lines(self._folder / EVENTS, lines)
        self._state.note("filed", self.last_id)
