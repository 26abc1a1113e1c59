"""The date of a recording: from its metadata, else from its name or path, else from --date. Never from its mtime."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Literal

from anyascii import anyascii

DateSource = Literal["metadata", "path", "option"]

_YEARS = range(2002, 2100)
"""A clock that was never set counts from 2001 or earlier."""
_DAYLIGHT_HOURS = range(5, 20)
"""In local solar time, and wide enough for summer."""
_MONTH_NAMES = (  # English, Portuguese and Spanish
    "january janeiro enero",
    "february fevereiro febrero",
    "march marco marzo",
    "april abril",
    "may maio mayo",
    "june junho junio",
    "july julho julio",
    "august agosto",
    "september setembro septiembre sept",
    "october outubro octubre",
    "november novembro noviembre",
    "december dezembro diciembre",
)
_MONTHS = {
    spelling: month
    for month, names in enumerate(_MONTH_NAMES, 1)
    for name in names.split()
    for spelling in (name, name[:3])
}
_YEAR = r"(?P<year>20\d\d)"
_MONTH_NAME = rf"(?<![a-z])(?P<month>{'|'.join(_MONTHS)})(?![a-z])"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_GAP = r"[-_., /]{0,2}(?:(?:de|of)[-_ ])?"
_SEPARATOR = r"(?P<separator>[-_. /])"
_DATE_PATTERNS = (
    rf"{_YEAR}{_SEPARATOR}(?P<month>\d\d?)(?P=separator)(?P<day>\d\d?)",
    rf"(?P<day>\d\d?){_SEPARATOR}(?P<month>\d\d?)(?P=separator){_YEAR}",
    rf"(?P<month>\d\d?){_SEPARATOR}(?P<day>\d\d?)(?P=separator){_YEAR}",
    rf"{_YEAR}(?P<month>\d\d)(?P<day>\d\d)(?:\d{{4}}|\d{{6}})?",
    rf"(?P<day>\d\d)(?P<month>\d\d){_YEAR}",
    rf"(?P<month>\d\d)(?P<day>\d\d){_YEAR}",
    rf"{_YEAR}{_GAP}{_MONTH_NAME}{_GAP}{_DAY}",
    rf"{_DAY}{_GAP}{_MONTH_NAME}{_GAP}{_YEAR}",
    rf"{_MONTH_NAME}{_GAP}{_DAY}[-_., ]{{1,2}}{_YEAR}",
    rf"{_YEAR}nian(?P<month>\d\d?)yue(?P<day>\d\d?)",  # the Chinese form, transliterated
)
_SHORT_YEAR_PATTERNS = tuple(
    rf"(?P<{first}>\d\d){_SEPARATOR}(?P<{second}>\d\d)(?P=separator)(?P<{third}>\d\d)"
    for first, second, third in (("year", "month", "day"), ("day", "month", "year"), ("month", "day", "year"))
)


@dataclass(frozen=True)
class CaptureDate:
    """The day of a recording, or None if it is unknown."""

    day: date | None
    source: DateSource | None = None
    candidates: tuple[date, ...] = ()
    """The readings of an ambiguous date in the path."""

    @property
    def midnight(self) -> datetime | None:
        """The start of `day`, which is what run.json records where no time of day is known."""
        return datetime.combine(self.day, time()) if self.day else None

    @property
    def request_message(self) -> str:
        """Why `day` is None, and how to settle it."""
        readings = " or ".join(map(str, self.candidates))
        cause = f"The date in its path may be {readings}" if readings else "It has no capture date"
        return f"{cause}: give --date YYYY-MM-DD, or put the date in its name in that form."


def parse_timestamp(text: str) -> datetime | None:
    """Parse a TIFF, EXIF or ISO 8601 timestamp, with or without a UTC offset. None if it is invalid or unset."""
    iso_text = re.sub(r"^(\d{4})[:/](\d\d)[:/](\d\d):?", r"\1-\2-\3", text.strip("\0 ").replace(" UTC", "Z"))
    try:
        timestamp = datetime.fromisoformat(re.sub(r" (?=[-+]\d\d:?\d\d$)", "", iso_text))
    except ValueError:
        return None
    return timestamp if timestamp.year in _YEARS else None


def get_local_day(clock: datetime, lon: float) -> date:
    """Return the day of `clock` at longitude `lon`.

    Cameras stamp true UTC, or local time marked as UTC. Flights are by daylight, which tells the two apart.
    """
    if (offset := clock.utcoffset()) is None:
        return clock.date()
    solar_time = clock - offset + timedelta(hours=lon / 15)
    return (solar_time if solar_time.hour in _DAYLIGHT_HOURS else clock).date()


def find_dates(text: str) -> set[date]:
    """Return every reading of the dates in `text`. "03-04-2026" has two, and "25-04-2026" has one."""
    text = anyascii(text).casefold()
    if dates := _match_dates(text, _DATE_PATTERNS):
        return dates
    dates = _match_dates(text, _SHORT_YEAR_PATTERNS)
    return dates if len(dates) > 1 else set()  # 21-05-26 is asked about, and 10-30-15 may be a time of day


def find_path_dates(path: Path) -> set[date]:
    """Return the readings of the date nearest to the end of `path`. A parent directory may settle an ambiguous one."""
    dates = set[date]()
    for found in _find_component_dates(path):
        dates = (dates & found) or dates or found
    return dates


def resolve_capture_date(clock: datetime | None, lon: float, path: Path, option_date: date | None) -> CaptureDate:
    """Return the day of `clock` at longitude `lon`, else the date in `path`, else `option_date`.

    `option_date` settles an ambiguous date in `path` only if it is one of the readings.
    """
    if clock:
        return CaptureDate(get_local_day(clock, lon), "metadata")
    candidates = sorted(find_path_dates(path))
    if len(candidates) == 1:
        return CaptureDate(candidates[0], "path")
    if option_date and (option_date in candidates or not candidates):
        return CaptureDate(option_date, "option")
    return CaptureDate(None, None, tuple(candidates))


def _match_dates(text: str, patterns: Sequence[str]) -> set[date]:
    dates = set()
    for match in (match for pattern in patterns for match in re.finditer(rf"(?<!\d){pattern}(?!\d)", text)):
        with suppress(ValueError):
            month = _MONTHS.get(match["month"]) or int(match["month"])
            dates.add(date(2000 + int(match["year"]) % 100, month, int(match["day"])))
    return {each for each in dates if each.year in _YEARS}


def _find_component_dates(path: Path) -> Iterator[set[date]]:
    """Yield the dates in each component of `path` from last to first, reading directories 2026/05/01 as one."""
    parts = path.parts
    for index in reversed(range(len(parts))):
        nested = "/".join(parts[max(index - 2, 0) : index + 1])
        yield find_dates(nested if re.fullmatch(r"20\d\d/\w{1,10}/\d\d?", nested) else parts[index])
