"""Tells whether two files are parts of one recording."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from uavpipe.sources.telemetry.record import LogFile
from uavpipe.sources.video.reader import VideoFile

_MAX_BREAK_S = 1.5
"""A file's clock counts whole seconds."""
_GOPRO_NAME = re.compile(r"G(?:OPR|(?P<codec>[HXP])(?P<chapter>\d\d))(?P<recording>\d{4})", re.IGNORECASE)
"""GX010042, GX020042 and so on; or, up to HERO5, GOPR0042, GP010042 and so on."""
_MAX_CHAPTER_DELAY_S = 60


@dataclass(frozen=True)
class Extent:
    """A file's place in time."""

    size_px: tuple[int, int]
    duration_s: float
    file_clock: datetime | None
    log_clock: datetime | None

    @classmethod
    def of(cls, video: VideoFile, own_log: LogFile | None) -> "Extent":
        """Read the size, length and clocks of a video."""
        log_clock = own_log.zero_clocks[0] if own_log and own_log.zero_clocks else None
        return cls(video.size_px, video.duration_s, video.clock, log_clock)

    @property
    def clock(self) -> datetime | None:
        """Give the time of the first frame. Subtitles keep the finer time, and keep it through a re-encoding."""
        return self.log_clock or self.file_clock

    def runs_into(self, later: "Extent") -> bool:
        """Tell whether another file starts where this one ends."""
        by_logs = self.log_clock and later.log_clock
        start, next_start = (each.log_clock if by_logs else each.file_clock for each in (self, later))
        if start is None or next_start is None or self.size_px != later.size_px:
            return False
        step_s = (next_start.replace(tzinfo=None) - start.replace(tzinfo=None)).total_seconds()
        return abs(step_s - self.duration_s) < min(_MAX_BREAK_S, self.duration_s / 2)

    def could_precede_chapter(self, later: "Extent") -> bool:
        """Return whether `later` can be the next GoPro chapter, which is stamped with its own or the first's start."""
        if self.size_px != later.size_px:
            return False
        if self.file_clock is None or later.file_clock is None:
            return True
        step_s = (later.file_clock.replace(tzinfo=None) - self.file_clock.replace(tzinfo=None)).total_seconds()
        return -_MAX_BREAK_S < step_s < self.duration_s + _MAX_CHAPTER_DELAY_S


def get_chapter_index(path: Path) -> int | None:
    """Return the 0-based index of a GoPro chapter within its recording, or None if `path` is not named like one."""
    if not (match := _GOPRO_NAME.fullmatch(path.stem)):
        return None
    return int(match["chapter"] or 0) - ((match["codec"] or "").upper() in ("H", "X"))


def series_of(path: Path) -> tuple[Path, str, str]:
    """Give what the parts of a recording share. The files of a second lens have another ending."""
    if match := _GOPRO_NAME.fullmatch(path.stem):
        return path.parent, f"{match['codec'] or 'P'}{match['recording']}".casefold(), path.suffix.casefold()
    return path.parent, re.sub(r".*\d", "", path.stem).casefold(), path.suffix.casefold()


def parts_around(series: Sequence[Path], here: int, extent_of: Callable[[Path], Extent | None]) -> list[Path]:
    """Find the files that continue `series[here]` or lead into it, by their clocks or GoPro chapter numbers."""

    def runs_on(row: int) -> bool:
        earlier, later = extent_of(series[row]), extent_of(series[row + 1])
        if not (earlier and later):
            return False
        if (chapter := get_chapter_index(series[row])) is None:
            return earlier.runs_into(later)
        return get_chapter_index(series[row + 1]) == chapter + 1 and earlier.could_precede_chapter(later)

    first = last = here
    while first > 0 and runs_on(first - 1):
        first -= 1
    while last + 1 < len(series) and runs_on(last):
        last += 1
    return list(series[first : last + 1])
