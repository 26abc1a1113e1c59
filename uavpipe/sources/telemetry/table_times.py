"""The time of each row of a table, and the wall clock that it belongs to."""

import re
from datetime import UTC, datetime, timedelta

import numpy as np
from dateutil import parser

from uavpipe.errors import InputError
from uavpipe.sources.telemetry.table import Column, Table

_TIMES = ("time", "times", "timems", "t", "seconds", "elapsed", "elapsedtime", "videotime", "timestamp", "unixtime")
_CLOCKS = ("datetime", "customupdatetime", "customdatetime", "utc", "gpstime")
_UNITS_S = {"ms": 1e-3, "milli": 1e-3, "us": 1e-6, "micro": 1e-6, "ns": 1e-9, "min": 60.0}
_EPOCH, _SPREADSHEET_EPOCH = datetime(1970, 1, 1), datetime(1899, 12, 30)
_NO_DATE = datetime(1904, 1, 1)
_DAY_S = 86_400
_CLOCK_ROWS = 30
"""Enough to tie the running time to the clock. Parsing dates is slow."""
_TIME_OF_DAY = re.compile(r"(?<![\d:])(\d{1,2}):(\d\d)(?::(\d\d))?([.,]\d+)?\s*(am|pm)?", re.IGNORECASE)


def row_times(table: Table) -> tuple[np.ndarray, tuple[datetime, ...]]:
    """Give each row's seconds, with NaN for one that has none, and the clock at 0 s."""
    columns = table.columns([*_TIMES, *_CLOCKS, "osdflytime"])
    counters = [column for column in columns if column.is_numeric]
    clock = next((column for column in columns if column not in counters and _has_seconds(column)), None)
    if counters and not (clock and counters[0].name == "osdflytime"):
        times_s, zero_clocks = _counted(counters[0])
    elif clock:
        times_s, zero_clocks = _spread(_by_time_of_day(clock)), ()
    elif columns:
        raise columns[0].error(0, "has no seconds. A spreadsheet may have dropped them: use the original file")
    else:
        raise InputError(f"{table.path} has no time column. It may be a mission plan, and not a flight log.")
    if days := next((column for column in counters[1:] if column.name in _CLOCKS and not zero_clocks), None):
        since_s, zero_clocks = _counted(days)
        zero_clocks = tuple(zero + timedelta(seconds=np.nanmax(since_s - times_s)) for zero in zero_clocks)
    if clock and not zero_clocks:
        zero_clocks = _zero_clocks(clock, table.column("customdate", "date"), times_s)
    if zero_clocks and (not counters or counters[0].name == "osdflytime") and clock:  # seconds since midnight
        first_s = float(np.nanmin(times_s))
        return times_s - first_s, tuple(zero + timedelta(seconds=first_s) for zero in zero_clocks)
    return times_s, zero_clocks


def _counted(column: Column) -> tuple[np.ndarray, tuple[datetime, ...]]:
    """Read a stopwatch, Unix time in any unit, or a spreadsheet's day number."""
    values = column.numbers(strict=True)
    first, step = np.nanmin(values), np.median(np.diff(np.unique(values[np.isfinite(values)])).tolist() or [1])
    for per_second in (1, 1e3, 1e6, 1e9):
        if 1e9 < first / per_second < 4e9:
            if step / per_second > 3600:
                raise column.error(0, "was rounded by a spreadsheet: use the original file")
            return (values - first) / per_second, (datetime.fromtimestamp(first / per_second, UTC),)
    if 36_000 < first < 80_000 and step < 1e-3:
        return (values - first) * _DAY_S, (_SPREADSHEET_EPOCH + timedelta(days=float(first)),)
    unit = column.unit or ("ms" if column.name == "timems" else "")
    if not unit and step > 30:
        raise column.error(0, f"has no unit, and steps by {step:g}: name the column 'time (ms)' or 'time (s)'")
    return values * next((scale for name, scale in _UNITS_S.items() if unit.startswith(name)), 1), ()


def _has_seconds(column: Column) -> bool:
    match = _TIME_OF_DAY.search(next(filter(None, column.cells)))
    return bool(match and (match[3] or match[4]))


def _by_time_of_day(column: Column) -> np.ndarray:
    """Dates are not needed for this, and a spreadsheet's 'minutes:seconds.tenths' has none."""
    times_s, period_s = np.full(len(column.cells), np.nan), _DAY_S
    for row, cell in enumerate(column.cells):
        if match := _TIME_OF_DAY.search(cell):
            hours, minutes, seconds = map(int, match.groups("0")[:3])
            if match[3] is None and match[4]:
                hours, minutes, seconds, period_s = 0, hours, minutes, 3600
            hours = hours % 12 + 12 * (match[5].lower() == "pm") if match[5] else hours
            times_s[row] = 3600 * hours + 60 * minutes + seconds + float((match[4] or "0").replace(",", "."))
        elif cell:
            raise column.error(row, "is not a time")
    known = np.isfinite(times_s)
    times_s[known] = np.unwrap(times_s[known], period=period_s)
    return times_s


def _spread(times_s: np.ndarray) -> np.ndarray:
    """Rows that share a whole second divide it evenly. Those of the first second came at its end."""
    if np.nanmax(times_s % 1) > 0:
        return times_s
    starts = np.flatnonzero(np.diff(times_s, prepend=-np.inf))
    counts = np.diff(starts, append=len(times_s))
    rate = np.maximum(counts, np.median(counts))
    ranks = np.arange(len(times_s)) - starts.repeat(counts) * 1.0
    ranks[: counts[0]] += rate[0] - counts[0]
    return times_s + ranks / rate.repeat(counts)


def _zero_clocks(clock: Column, date: Column | None, times_s: np.ndarray) -> tuple[datetime, ...]:
    """One for each way to read the date. A clock in whole seconds is truest just after it ticks."""
    rows = [row for row, cell in enumerate(clock.cells) if cell and np.isfinite(times_s[row])][:_CLOCK_ROWS]
    texts = [f"{date.cells[row] if date else ''} {clock.cells[row]}".strip() for row in rows]
    zeros = set()
    for day_first in (False, True):
        try:
            moments = [_parse(text, day_first) for text in texts]
            zero = max(moment - timedelta(seconds=times_s[row]) for moment, row in zip(moments, rows, strict=True))
        except (ValueError, OverflowError, TypeError):
            continue
        if zero.year > _EPOCH.year:
            is_utc = clock.unit == "utc" or clock.name == "utc"
            zeros.add(zero.astimezone(UTC) if zero.tzinfo else zero.replace(tzinfo=UTC if is_utc else None))
    return tuple(sorted(zeros))


def _parse(text: str, day_first: bool) -> datetime:
    year_first = bool(re.match(r"\d{4}", text))
    return parser.parse(text, default=_NO_DATE, dayfirst=day_first and not year_first)
