"""YOLO: a text file a picture, with a line an object, and a list of class names."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from uavpipe.errors import InputError
from uavpipe.support.files import read_text
from uavpipe.support.yaml_files import read_yaml
from uavpipe.training.labels.labelled import (
    MAX_FILE_MB,
    Canvas,
    Label,
    LabelError,
    Labelled,
    Pictures,
    blaming,
    box,
    numbers,
    polygon,
)

_LISTS = ("classes.txt", "labels.txt", "_darknet.labels", "_classes.txt")
_MAX_SHARE = 1.5
"""Of the picture's side. A coordinate beyond it is in pixels."""


class YoloReader:
    def __init__(self, files: Sequence[Path], pictures: Pictures, fallback_names: Sequence[str]) -> None:
        self._pictures, self._fallback_names = pictures, list(fallback_names)
        self._lists = [f for f in files if f.name.lower() in _LISTS or f.suffix.lower() in (".names", ".yaml", ".yml")]
        self._names = cache(self._names_for)

    def is_label_file(self, path: Path) -> bool:
        """Tell whether a file holds YOLO labels."""
        among_labels = path.parent.name == "labels" and path not in self._lists
        return path.suffix.lower() == ".txt" and (among_labels or self._pictures.has(path.stem))

    def read(self, path: Path) -> Labelled:
        """Read a YOLO label file."""
        with blaming(path, 1):
            canvas = self._pictures.canvas(path)
        text = read_text(path, "label file", MAX_FILE_MB) if path.stat().st_size else ""
        labels = []
        for number, line in enumerate(text.splitlines(), 1):
            if words := line.partition("#")[0].split():
                with blaming(path, number):
                    labels.append(_label(numbers(words), self._names(path.parent), canvas))
        return canvas.with_labels(labels, path)

    def _names_for(self, folder: Path) -> list[str]:
        """From the nearest list in or above the folder; else from one elsewhere, such as a CVAT export's."""
        for place in (folder, *folder.parents, None):
            lists = {file: _read_names(file) for file in self._lists if place in (file.parent, None)}
            found = {tuple(names): file for file, names in lists.items() if names}
            if len(found) > 1:
                raise InputError(" and ".join(map(str, found.values())) + " list different classes. Keep one.")
            if found:
                return list(next(iter(found)))
        if not self._fallback_names:
            raise InputError(f"The labels in {folder} have no class names: add a data.yaml or a classes.txt.")
        return self._fallback_names


def _read_names(path: Path) -> list[str]:
    if not path.stat().st_size:
        return []
    if path.suffix.lower() not in (".yaml", ".yml"):
        return [line.strip() for line in read_text(path, "class list", 1).splitlines() if line.strip()]
    values = read_yaml(path, "class list", scalars_as_text=True)
    names = values.get("names") if isinstance(values, dict) else None
    if isinstance(names, dict):
        numbered = {str(number): name for number, name in names.items()}
        if set(numbered) != set(map(str, range(len(names)))):
            raise InputError(f"{path}: the names should be numbered from 0, with no gaps.")
        names = [numbered[str(number)] for number in range(len(names))]
    return ["" if name is None else str(name) for name in names] if isinstance(names, list) else []


def _label(values: np.ndarray, names: Sequence[str], canvas: Canvas) -> Label:
    class_id, shares = values[0], values[1:]
    if class_id not in range(len(names)):
        raise LabelError(f"class {class_id:g} is not among the {len(names)} names, which count from 0")
    if len(shares) < 4 or len(shares) % 2:
        raise LabelError(f"a box has 4 numbers after its class, and an outline 6, 8 or more; here are {len(shares)}")
    if np.abs(shares).max() > _MAX_SHARE:
        raise LabelError(f"{np.abs(shares).max():g} is not a share of the picture, from 0 to 1")
    points_px = shares.reshape(-1, 2) * canvas.size_px
    if len(points_px) > 2:
        return canvas.label(names[int(class_id)], polygon(points_px), is_box=False)
    centre_px, size_px = points_px
    if size_px.min() < 0:
        raise LabelError("the box has a negative width or height")
    return canvas.label(names[int(class_id)], box([centre_px - size_px / 2, centre_px + size_px / 2]), is_box=True)
