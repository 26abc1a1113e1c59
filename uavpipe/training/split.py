"""Splits pictures 7:2:1, so that no photo or flight has copies on two sides."""

import csv
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from uavpipe.errors import InputError
from uavpipe.support.files import replacing, sha256_of
from uavpipe.training.data_set import DataSet
from uavpipe.training.labels.labelled import Labelled

PARTS = ("train", "valid", "test")
SPLIT_CSV = "split.csv"
_CUTS = (0.7, 0.9)
"""The papers' 7:2:1."""
_MIN_PICTURES_IN_RUNS = 20
"""Fewer leave too few for the test, so each is cut into strips."""
_TRAIN_SHARES = (0.5, 0.85)
"""Groups so uneven that training gets more or less are not used for the split."""
_FOLDER_NAMES = re.compile(r"(?:obj_|instances_)?(?:(train)(?:ing)?|(val)(?:id|idation)?|(test)(?:ing)?)\d*(?:_data)?")
_ROBOFLOW_MARK = re.compile(r"(?:[_.](?:jpe?g|png|tiff?|bmp|webp))?\.rf\.[0-9a-z]+$")
_COPY_MARKS = re.compile(
    r"[ _-]+(?:aug(?:mented)?|[hv]?flip(?:ped)?|mirror(?:ed)?|rot(?:ated?)?|blur(?:red)?|bright(?:ness)?|contrast"
    r"|gamma|hue|noise|copy|tile|crop|patch|r\d+_?c|x\d+_?y)(?![a-z])"
)
_FRAME_MARKS = re.compile(r"[ _-]*frame[ _-]*\d+$|[_.](mp4|mov|mkv|avi)[_#=t-]+[\d.]+$|[_-]f\d+$")
Groups = list[list[Labelled]]


@dataclass(frozen=True)
class Split:
    parts: dict[str, list[Labelled]]
    how: str
    hashes: dict[Path, str]

    def rows(self, folder: Path) -> list[list[str]]:
        """List each picture with its part, hash and window."""
        return [
            [part, f"./{each.picture.relative_to(folder).as_posix()}", self.hashes[each.picture], window_text(each)]
            for part, pictures in self.parts.items()
            for each in pictures
        ]

    def write(self, path: Path, folder: Path) -> None:
        """Write the split as CSV."""
        with replacing(path) as draft, draft.open("w", encoding="utf-8", errors="replace", newline="") as file:
            csv.writer(file).writerows([["part", "picture", "sha256", "window_px"], *self.rows(folder)])


def window_text(picture: Labelled) -> str:
    """Write a picture's window, or nothing if it is used whole."""
    return " ".join(map(str, picture.window_px or ()))


def split_data_set(data: DataSet) -> Split:
    """Split a data set in the first way that gives every part some objects, and the training part every class."""
    hashes = {each.picture: sha256_of(each.picture) for each in data.pictures}
    for how, parts in _ways(data, hashes):
        classes = {part: {name for each in pictures for name in _classes(each)} for part, pictures in parts.items()}
        if all(classes.values()) and classes["train"] >= set().union(*classes.values()):
            return Split(parts, how, hashes)
    raise InputError(
        f"The labels in {data.folder} are too few to split: training needs every class, and validation and test "
        "need some objects too."
    )


def given_part(picture: Labelled, folder: Path) -> str | None:
    """Give the part that the picture's folder, or its COCO file, is named after."""
    names = list(picture.picture.relative_to(folder).parent.parts)
    if picture.label_file and picture.label_file.stem != picture.picture.stem:
        names.append(picture.label_file.stem)
    match = next(filter(None, (_FOLDER_NAMES.fullmatch(name.lower()) for name in names)), None)
    return PARTS[match.lastindex - 1] if match and match.lastindex else None


def is_part_name(directory_name: str) -> bool:
    """Tell whether `directory_name` names a part of a split, such as train or val2017."""
    return bool(_FOLDER_NAMES.fullmatch(directory_name.lower()))


def _ways(data: DataSet, hashes: dict[Path, str]) -> Iterator[tuple[str, dict[str, list[Labelled]]]]:
    def grouped(*keys: Callable[[Path], Hashable]) -> Groups:
        return _groups(data.pictures, [hashes.__getitem__, *keys])

    names = {_upload(each.picture)[1] for each in data.pictures}
    photo, flight = partial(_photo, names=names), partial(_flight, names=names)
    given = {each.picture: given_part(each, data.folder) for each in data.pictures}
    leak_free = all(len({given[each.picture] for each in group}) == 1 for group in grouped(flight))
    if leak_free and set(given.values()) == set(PARTS):
        yield "as the folders had it", {p: [each for each in data.pictures if given[each.picture] == p] for p in PARTS}
    ways = {"by flight or source photo": grouped(flight), "into runs of consecutive frames": grouped(photo)}
    if len(grouped(_upload)) >= _MIN_PICTURES_IN_RUNS:
        ways["into runs of consecutive pictures"] = grouped(_upload)
    if not any(given.values()):
        ways = {"by folder": grouped(flight, lambda path: path.parent)} | ways
    for how, groups in ways.items():
        parts = _deal(groups)
        if _TRAIN_SHARES[0] <= len(parts["train"]) / len(data.pictures) <= _TRAIN_SHARES[1]:
            yield how, parts
    originals = [group[0] for group in grouped(photo)]  # a mirrored copy would put the same ground in two strips
    strips = [_strips(each) for each in originals]
    yield "into strips of each picture", dict(zip(PARTS, map(list, zip(*strips, strict=True)), strict=True))


def _upload(path: Path) -> tuple[tuple[str, ...], str]:
    """Give what Roboflow's copies have in common. Cameras repeat names, so the folder counts, but for a split's."""
    folders = tuple(name for name in path.parent.parts if not is_part_name(name))
    return folders, _ROBOFLOW_MARK.sub("", path.stem.casefold())


def _photo(path: Path, names: set[str]) -> tuple[tuple[str, ...], str]:
    """Take the marks of a copy off a name. They count after a number or another picture's name, not in red_rot_12."""
    folders, name = _upload(path)
    starts = (name[: mark.start()] for mark in _COPY_MARKS.finditer(name))
    return folders, next((start for start in starts if start[-1:].isdigit() or start in names), name)


def _flight(path: Path, names: set[str]) -> tuple[tuple[str, ...], str]:
    folders, name = _photo(path, names)
    return folders, _FRAME_MARKS.sub("", name)


def _groups(pictures: Sequence[Labelled], keys: Sequence[Callable[[Path], Hashable]]) -> Groups:
    """Pictures that share any of the keys, in their own order."""
    sets = DisjointSet(range(len(pictures)))
    for key in keys:
        firsts: dict[Hashable, int] = {}
        for index, each in enumerate(pictures):
            sets.merge(firsts.setdefault(key(each.picture), index), index)
    return [[pictures[index] for index in indices] for indices in sorted(map(sorted, sets.subsets()))]


def _deal(groups: Groups) -> dict[str, list[Labelled]]:
    """Each class is dealt in order, since neighbouring photos overlap. A group counts for its rarest class."""
    classes = [{name for each in group for name in _classes(each)} for group in groups]
    counts = Counter(name for names in classes for name in names)
    by_class = defaultdict(list)
    for group, names in zip(groups, classes, strict=True):
        by_class[min(sorted(names), key=counts.__getitem__, default=None)].append(group)
    placed = [((n + 0.5) / len(kind), group) for kind in by_class.values() for n, group in enumerate(kind)]
    ordered = [group for _, group in sorted(placed, key=lambda pair: pair[0])]
    ends = np.cumsum([len(group) for group in ordered])
    last_train, last_valid = (int(np.abs(ends / ends[-1] - cut).argmin()) + 1 for cut in _CUTS)
    last_valid = max(min(last_valid, len(ordered) - 1), 0)
    last_train = max(min(last_train, last_valid - 1), 0)
    dealt = ordered[:last_train], ordered[last_train:last_valid], ordered[last_valid:]
    return {part: [each for group in chosen for each in group] for part, chosen in zip(PARTS, dealt, strict=True)}


def _strips(picture: Labelled) -> list[Labelled]:
    width, height = picture.size_px
    edges = [round(share * max(width, height)) for share in (0, *_CUTS, 1)]
    spans = pairwise(edges)
    return [replace(picture, window_px=(a, 0, b, height) if width > height else (0, a, width, b)) for a, b in spans]


def _classes(picture: Labelled) -> set[str]:
    window = shapely.box(*(picture.window_px or (-1, -1, *picture.size_px)))
    return {label.class_name for label in picture.labels if window.intersects(label.outline_px)}
