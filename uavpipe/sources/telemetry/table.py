"""A table of flight data as people save it: any separator, a title above the header, decimal commas."""

import csv
import io
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np

from uavpipe.errors import InputError
from uavpipe.sources.telemetry.hemispheres import COLUMN_SUFFIXES, parse_hemisphere, split_hemisphere

LAT = ("osdlatitude", "latitude", "lat", "gpslatitude", "gpslat")
LON = ("osdlongitude", "longitude", "lon", "lng", "long", "gpslongitude", "gpslon")
_HEADER_WITHIN_ROWS = 50
"""Below any title and notes."""
_FOOT_M = 0.3048
_SUMMARY = re.compile(r"\s*(totals?|sum|average|mean)\W*", re.IGNORECASE)
_UNIT = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]\s*$|[_ ](m|ft|feet|meters|metres|s|sec|ms|deg|utc)\s*$")
_NUMBER = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?)\s*°?\s*([nsew]|m|ft|feet|)")
_THOUSANDS = re.compile(r"\d{1,3}(?:[.,' \u00a0\u202f]\d{3})*")
_EMPTY = {"", "-", "--", "?", "n/a", "na", "#n/a", "nan", "null", "none"}


@dataclass(frozen=True)
class Column:
    path: Path
    title: str
    name: str
    unit: str
    cells: list[str]
    lines: list[int]

    def numbers(self, *, strict: bool = False) -> np.ndarray:
        """Read the cells as numbers, with feet as metres.

        An empty cell is NaN. Unless `strict`, so is text, such as Airdata's adverts.
        """
        cells = self.cells
        if self.unit.startswith(("ms", "milli")) and all(_THOUSANDS.fullmatch(cell) for cell in cells if cell):
            cells = [re.sub(r"\D", "", cell) for cell in cells]
        values = np.full(len(cells), np.nan)
        for row, cell in enumerate(cells):
            if match := _NUMBER.fullmatch(unicodedata.normalize("NFKC", cell).lower().replace("\u2212", "-")):
                value, unit = (
                    float(match[1].replace(",", ".")),
                    match[2] if match[2] in ("m", "ft", "feet") else self.unit,
                )
                is_negative = (match[2] or self.unit) in ("s", "w") and self.name in (*LAT, *LON)
                values[row] = -abs(value) if is_negative else value * (_FOOT_M if unit in ("ft", "feet") else 1)
            elif cell and strict:
                raise self.error(row, "is not a number")
        return values

    @property
    def is_numeric(self) -> bool:
        """Tell whether most of its cells are numbers."""
        return bool(np.isfinite(self.numbers()).sum() > sum(map(bool, self.cells)) / 2)

    def error(self, row: int, problem: str) -> InputError:
        """Make the error for one cell, with its line and column."""
        return InputError(
            f"{self.path}, line {self.lines[row]}: '{self.cells[row][:40]}' under {self.title} {problem}."
        )


class Table:
    def __init__(self, path: Path, titles: list[str], rows: list[tuple[int, list[str]]]) -> None:
        self.path, self._titles, self._rows = path, titles, rows
        self._named = [_name_and_unit(title) for title in titles]

    def columns(self, names: Sequence[str]) -> list[Column]:
        """List the columns of these names that hold anything, in the order of the names."""
        found = []
        for index in (index for name in names for index, named in enumerate(self._named) if named[0] == name):
            cells = [row[index].strip().lstrip("'") if index < len(row) else "" for _, row in self._rows]
            cells = ["" if cell.lower() in _EMPTY else cell for cell in cells]
            if hemispheres := self._get_hemisphere_column(self._named[index][0]):
                pairs = zip(cells, map(parse_hemisphere, hemispheres.cells), strict=True)
                cells = [cell + hemisphere * cell.rstrip("°")[-1:].isdigit() for cell, hemisphere in pairs]
            if any(cells):
                lines = [line for line, _ in self._rows]
                found.append(Column(self.path, self._titles[index].strip(), *self._named[index], cells, lines))
        return found

    def column(self, *names: str) -> Column | None:
        """Find the first column of these names that holds anything."""
        return next(iter(self.columns(names)), None)

    def _get_hemisphere_column(self, name: str) -> Column | None:
        """Return the column of N/S or E/W for the column `name`, if that holds coordinates."""
        if name not in (*LAT, *LON):
            return None
        prefixes, letters = (LAT, "ns") if name in LAT else (LON, "ew")
        return self.column(letters, *(prefix + suffix for prefix in prefixes for suffix in (letters, *COLUMN_SUFFIXES)))

    @property
    def names(self) -> list[str]:
        """List the columns' names."""
        return [name for name, _ in self._named]

    def has(self, name: str) -> bool:
        """Tell whether a column has this name."""
        return any(named[0] == name for named in self._named)


def read_table(path: Path, text: str, least_numbers: int = 2) -> Table | None:
    """Read separated text, from the row that names a latitude and a longitude. None if no row does.

    A row with fewer than `least_numbers` numbers is taken for a remark, and so is one with a single cell.
    """
    for separator in ",;\t|":
        reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True)
        try:
            titles = next(filter(_is_header, islice(reader, _HEADER_WITHIN_ROWS)), None)
            rows = [(reader.line_num, row) for row in reader if row != titles] if titles else []
        except csv.Error:
            continue
        if titles is None:
            continue
        if len(rows) > 1 and len(rows[-1][1]) < len(rows[-2][1]) and not text.endswith(("\n", "\r")):
            rows.pop()  # cut off, maybe in the middle of a number
        rows = [(line, row) for line, row in rows if _is_data(row, least_numbers)]
        if line := next((line for line, row in rows if sum(map(bool, row[len(titles) :]))), None):
            raise InputError(f"{path}, line {line}: it has more cells than the header. Are decimal commas unquoted?")
        return Table(path, titles, rows)
    return None


def _is_data(row: list[str], least_numbers: int) -> bool:
    numbers = sum(any(map(str.isdigit, cell)) for cell in row[:40])
    # Where rows need no numbers, the first cell may be free text, such as "Total loss".
    is_summary = row and (_SUMMARY.match if least_numbers else _SUMMARY.fullmatch)(row[0])
    return numbers >= least_numbers and any(map(str.strip, row[1:])) and not is_summary


def _is_header(row: list[str]) -> bool:
    names = {_name_and_unit(title)[0] for title in row if len(title) < 100}
    return not (names.isdisjoint(LAT) or names.isdisjoint(LON))


def _name_and_unit(title: str) -> tuple[str, str]:
    if name_and_hemisphere := split_hemisphere(title[:100], (*LAT, *LON)):
        return name_and_hemisphere
    title = unicodedata.normalize("NFKC", title[:100]).strip().lower()
    unit = _UNIT.search(title)
    return re.sub(r"[\W_]", "", _UNIT.sub("", title)), (unit[1] or unit[2] or "") if unit else ""
