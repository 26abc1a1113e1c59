"""All that a watch must remember through a restart, in one SQLite file. Times are seconds since the folder's start."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import shapely

from uavpipe.errors import InputError
from uavpipe.results import Finding
from uavpipe.store.findings_files import attributes
from uavpipe.store.names import FORMAT_VERSION

_SCHEMA = """
CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value);
CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY, line TEXT, unsent INTEGER);
CREATE INDEX IF NOT EXISTS to_send ON events (id) WHERE unsent;
CREATE TABLE IF NOT EXISTS things (
    id INTEGER PRIMARY KEY, finding TEXT, geometry BLOB, plane TEXT, outline BLOB, seen_s REAL,
    west REAL, south REAL, east REAL, north REAL
);
CREATE INDEX IF NOT EXISTS by_place ON things (plane, west, east, south, north, seen_s);
CREATE TABLE IF NOT EXISTS looked (model TEXT, at_s REAL, frames INTEGER, tiles INTEGER, ground BLOB);
CREATE TABLE IF NOT EXISTS missed (feed TEXT, reason TEXT, at_s REAL, seconds REAL);
CREATE TABLE IF NOT EXISTS landmarks (
    name TEXT PRIMARY KEY, feed TEXT, at_s REAL, thumb BLOB, aspect REAL, things TEXT
);
"""
_SELECT = "SELECT finding, geometry, plane, outline, seen_s FROM things"
MAP = "map"


@dataclass
class AnnouncedFinding:
    """An announced finding, as it is known now."""

    finding: Finding
    plane: str
    """Outlines of one plane can be compared: MAP, or a tracking segment of a feed that has no position."""
    outline_m: shapely.Geometry
    seen_s: float


class StateStore:
    """Any thread may use it."""

    def __init__(self, path: Path) -> None:
        self._lock = threading.RLock()
        try:
            self._database = sqlite3.connect(path, timeout=30, check_same_thread=False)
            self._database.executescript(f"PRAGMA journal_mode = WAL; PRAGMA cache_size = 100; {_SCHEMA}")
            if self.settled("format_version", FORMAT_VERSION) > FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer uavpipe. Upgrade this one.")
        except sqlite3.Error as error:
            raise InputError(f"Cannot open {path}: {error}.") from error

    def close(self) -> None:
        """Close the database."""
        with self._lock:
            self._database.close()

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Open a transaction. All of it is on the disk afterwards, or none. One inside another is part of that."""
        with self._lock, nullcontext() if self._database.in_transaction else self._database:
            yield self._database

    def rows(self, query: str, *values: Any) -> list[Any]:
        """Run a query, and give all its rows."""
        with self._lock:
            return self._database.execute(query, values).fetchall()

    def fact(self, name: str) -> Any:
        """Read a stored value, or None."""
        return next(
            (json.loads(str(value)) for (value,) in self.rows("SELECT value FROM facts WHERE name = ?", name)), None
        )

    def note(self, name: str, value: Any) -> None:
        """Store a value under a name."""
        with self.writing() as database:
            database.execute("REPLACE INTO facts VALUES (?, ?)", (name, json.dumps(value)))

    def settled(self, name: str, value: Any) -> Any:
        """Give the first value that was ever given under this name."""
        with self._lock:
            if self.fact(name) is None:
                self.note(name, value)
            return self.fact(name)

    def keep(self, findings: Sequence[AnnouncedFinding]) -> None:
        """Store findings, in place of their earlier states."""
        with self.writing() as database:
            database.executemany("REPLACE INTO things VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", map(_as_row, findings))

    def findings_near(self, plane: str, area_m: shapely.Geometry, since_s: float) -> list[AnnouncedFinding]:
        """List the remembered findings whose boxes touch an area's."""
        box = "east >= ? AND north >= ? AND west <= ? AND south <= ?"
        return self._findings(f"WHERE plane = ? AND seen_s >= ? AND {box}", plane, since_s, *area_m.bounds)

    def findings_numbered(self, ids: Sequence[int]) -> list[AnnouncedFinding]:
        """List the findings with these ids."""
        return self._findings("WHERE id IN (SELECT value FROM json_each(?))", json.dumps(ids))

    def latest_findings(self, since_s: float, most: int) -> list[AnnouncedFinding]:
        """List the last findings since a time, oldest first."""
        return self._findings("WHERE seen_s >= ? ORDER BY id DESC LIMIT ?", since_s, most)[::-1]

    def _findings(self, condition: str, *values: Any) -> list[AnnouncedFinding]:
        return [
            AnnouncedFinding(
                Finding(**json.loads(told), geometry=shapely.from_wkb(shape)), plane, shapely.from_wkb(outline), seen_s
            )
            for told, shape, plane, outline, seen_s in self.rows(f"{_SELECT} {condition}", *values)
        ]


def _as_row(announced: AnnouncedFinding) -> tuple:
    finding, outline_m = announced.finding, announced.outline_m
    told = json.dumps(attributes(finding))
    return (
        finding.id,
        told,
        shapely.to_wkb(finding.geometry),
        announced.plane,
        outline_m.wkb,
        announced.seen_s,
        *outline_m.bounds,
    )
