"""CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from uavpipe.support.files import replacing


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Write a CSV file whose texts a spreadsheet won't take for formulas."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
        csv.writer(file).writerows(map(_as_cell, row) for row in chain([header], rows))


def _as_cell(value: Any) -> Any:
    """Quote text that starts like a formula, which a spreadsheet would run."""
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
