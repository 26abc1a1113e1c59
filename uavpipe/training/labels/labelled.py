"""What every label reader gives, and the checks that they share."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

import numpy as np
import shapely
from numpy.typing import ArrayLike

from uavpipe.errors import InputError
from uavpipe.geometry.polygons import polygonal
from uavpipe.sources.pictures import opened, upright_size_px

MAX_FILE_MB = 1000
IGNORE = "__ignore__"
"""LabelMe's name for a region that is not labelled."""
_DRAWINGS = re.compile(r"AnnotationsVisualization|Segmentation(Class|Object)(PNG|Visualization)")
"""LabelMe's VOC export fills these folders with drawings of the labels, under the pictures' own names."""
_MIN_SHARE_INSIDE = 0.05
"""A label with less inside its picture is in other units, or of another picture."""


@dataclass(frozen=True)
class Label:
    class_name: str
    outline_px: shapely.Geometry
    """In the upright picture, with pixel centres at whole coordinates."""
    is_box: bool


@dataclass(frozen=True)
class Labelled:
    picture: Path
    size_px: tuple[int, int]
    labels: tuple[Label, ...]
    label_file: Path | None = None
    window_px: tuple[int, int, int, int] | None = None
    """Left, top, right and bottom, where only a part of the picture is meant."""
    ignored_px: shapely.Geometry | None = None
    """What the labeller left out: it shows neither an object nor the lack of one."""


class LabelError(ValueError):
    """What is wrong with a label. `blaming` adds where."""


@contextmanager
def blaming(path: Path, line: int | Callable[[], int]) -> Iterator[None]:
    """Turn a fault in a label into an error that names its file and line."""
    try:
        yield
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else "a value is of the wrong kind"
        cause = str(error) if isinstance(error, LabelError) else cause
        raise InputError(f"{path}, line {line() if callable(line) else line}: {cause}.") from error


def numbers(words: Sequence[str]) -> np.ndarray:
    """Read words as numbers.

    Tools that follow the computer's language write decimal commas.
    """
    try:
        return np.array([float(word.replace(",", ".")) for word in words])
    except ValueError as error:
        raise LabelError(f"a number was expected, not {str(error).partition(': ')[2][:40]}") from error


def class_key(name: str) -> str:
    """Give a key that is the same for 'Red rot', 'red_rot' and 'red-rot '."""
    return re.sub(r"[\s_-]+", "_", unicodedata.normalize("NFKC", name).strip().casefold())


def box(corners_px: ArrayLike) -> shapely.Geometry:
    """Make the box around some corners."""
    return shapely.envelope(shapely.MultiPoint(_finite(corners_px)))


def polygon(points_px: ArrayLike) -> shapely.Geometry:
    """Make a valid outline from points."""
    points_px = _finite(points_px)
    if len(points_px) < 3:
        raise LabelError("an outline needs three points or more")
    return polygonal(shapely.Polygon(points_px))


def _finite(points_px: ArrayLike) -> np.ndarray:
    values = np.array(points_px, float)
    if values.size % 2 or not (np.abs(values) < 1e7).all():
        raise LabelError("the coordinates are not pairs of ordinary numbers")
    return values.reshape(-1, 2)


class Canvas:
    """A picture that labels are checked against."""

    def __init__(self, picture: Path, allowed: Sequence[str]) -> None:
        self.picture, self._allowed = picture, allowed
        with opened(picture) as image:
            self.size_px = upright_size_px(image)

    def check_size(self, width: float | None, height: float | None) -> None:
        """Refuse labels that were drawn on a picture of another size."""
        if width and height and (float(width), float(height)) != self.size_px:
            raise LabelError(
                f"the labels are for {float(width):g} x {float(height):g} px, but {self.picture.name} has "
                f"{self.size_px[0]} x {self.size_px[1]} when upright: it was resized or turned after labelling"
            )

    def label(self, name: str, shape_px: shapely.Geometry, *, is_box: bool) -> Label:
        """Check a label, and cut it to the picture.

        `shape_px` is as label files have it, with (0, 0) at the picture's outer corner.
        """
        if not name.strip():
            raise LabelError("the label has no class")
        if any(unicodedata.category(letter) == "Cc" for letter in name.strip()):
            raise LabelError(f"the class {name!r} holds a control character")
        if self._allowed and name.strip() != IGNORE and class_key(name) not in map(class_key, self._allowed):
            raise LabelError(f"'{name}' is not one of the classes {', '.join(self._allowed)}")
        if not shape_px.area:
            raise LabelError("the shape has no area")
        inside = polygonal(shape_px & shapely.box(0, 0, *self.size_px))
        if inside.area < _MIN_SHARE_INSIDE * shape_px.area:
            raise LabelError(f"the shape lies outside the picture's {self.size_px[0]} x {self.size_px[1]} px")
        return Label(name.strip(), shapely.transform(inside, lambda points: points - 0.5), is_box)

    def with_labels(self, labels: Sequence[Label], label_file: Path | None) -> Labelled:
        """Give the picture with its labels."""
        objects = tuple(each for each in labels if each.class_name != IGNORE)
        if ignored_px := shapely.union_all([each.outline_px for each in labels if each.class_name == IGNORE]):
            ignored_px -= shapely.union_all([each.outline_px for each in objects])
        return Labelled(self.picture, self.size_px, objects, label_file, ignored_px=ignored_px or None)


class Pictures:
    """Finds the picture that a label file means. Paths written in such files seldom survive a copy."""

    def __init__(self, paths: Sequence[Path], allowed: Sequence[str]) -> None:
        self._allowed = allowed
        self._by_stem = defaultdict(list)
        for path in (each for each in paths if not _DRAWINGS.fullmatch(each.parent.name)):
            self._by_stem[path.stem.casefold()].append(path)

    def has(self, stem: str) -> bool:
        """Tell whether a picture has this name, without its ending."""
        return stem.casefold() in self._by_stem

    def canvas(self, label_file: Path, written: str | None = None, *, one_picture: bool = True) -> Canvas:
        """Find a label file's picture: of those with the right name, the one whose path is most like its own."""
        named = PureWindowsPath(written or label_file.stem + label_file.suffix)
        stem = label_file.stem if one_picture and self.has(label_file.stem) else named.stem
        if not self.has(stem):
            raise LabelError(f"its picture {named.name if written else named.stem} is missing")
        clues = (
            _words(label_file.parent) + _words(named) + (Counter() if one_picture else _words(Path(label_file.stem)))
        )

        def likeness(path: Path) -> tuple[bool, int, int]:
            beside = path == label_file.parent.joinpath(*named.parts) or path.parent == label_file.parent
            return beside, (_words(path) & clues).total(), -len(path.parts)

        best, *others = sorted(self._by_stem[stem.casefold()], key=likeness, reverse=True)
        if others and likeness(others[0]) == likeness(best):
            raise LabelError(f"its picture could be {best} or {others[0]}; rename one")
        return Canvas(best, self._allowed)


def _words(path: Path | PureWindowsPath) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", str(path).casefold()))
