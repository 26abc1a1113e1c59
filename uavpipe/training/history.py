"""history.csv: a row an epoch."""

import csv
from pathlib import Path

from uavpipe.support.files import replacing

_COLUMNS = ("epoch", "loss", "valid_map50", "valid_map50_95")


class History:
    """An epoch that was cut short before its checkpoint is trained again, and replaces its row."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "history.csv"
        lines = self._path.read_text().splitlines()[1:] if self._path.exists() else []
        self._rows = [list(map(float, row)) for row in csv.reader(lines)]

    def is_best(self, epoch: int, map50_95: float) -> bool:
        """Tell whether no earlier epoch scored higher."""
        return all(map50_95 >= row[-1] for row in self._rows[: epoch - 1])

    def add(self, epoch: int, loss: float, map50: float, map50_95: float) -> None:
        """Write an epoch's row, in place of it and any later ones."""
        self._rows[epoch - 1 :] = [[epoch, round(loss, 4), map50, map50_95]]
        with replacing(self._path) as draft, draft.open("w", newline="") as file:
            csv.writer(file).writerows([_COLUMNS, *([f"{value:g}" for value in row] for row in self._rows)])
