"""A folder of pictures and labels, in whatever layout a labelling tool left it."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from uavpipe.errors import InputError
from uavpipe.sources.pictures import is_picture, walk
from uavpipe.training.labels.coco import read_coco
from uavpipe.training.labels.json_text import JsonText
from uavpipe.training.labels.labelled import Canvas, Labelled, Pictures, class_key
from uavpipe.training.labels.labelme import read_labelme
from uavpipe.training.labels.voc import read_voc
from uavpipe.training.labels.yolo import YoloReader

PLAN = "training.yaml"
"""Marks a training's own folder, which may lie among the data."""
_MASK_FOLDERS = {"SegmentationClass", "SegmentationObject"}


@dataclass(frozen=True)
class DataSet:
    folder: Path
    pictures: list[Labelled]
    classes: tuple[str, ...]
    notes: list[str]

    @property
    def has_outlines(self) -> bool:
        """Tell whether any label is more than a box."""
        return any(not label.is_box for picture in self.pictures for label in picture.labels)


def read_data_set(
    path: Path, classes: Sequence[str] = (), read_unlabelled: Callable[[Path, Sequence[Path]], DataSet] | None = None
) -> DataSet:
    """Read a labelled data set.

    `path` is the folder, or its data.yaml or COCO file. With `classes`, a label of another class is an error.
    If there are no labels, `read_unlabelled` gets the directory and the paths of its pictures.
    """
    if not path.exists():
        raise InputError(f"There is no data set at {path}.")
    if path.suffix.lower() == ".zip" and path.is_file():
        raise InputError(f"Unpack {path} first, and give its folder.")
    folder = path if path.is_dir() else path.parent
    if path.is_file() and folder.name.lower() == "annotations":
        folder = folder.parent
    files = walk(folder)
    trainings = {file.parent for file in files if file.name == PLAN}
    files = [f for f in files if trainings.isdisjoint(f.parents) and _MASK_FOLDERS.isdisjoint(f.parts)]
    paths = [file for file in files if is_picture(file)]

    labelled: dict[Path, Labelled] = {}
    for each in _read_labels(files, Pictures(paths, classes), classes):
        if (first := labelled.setdefault(each.picture, each)) is not each:
            raise InputError(f"{each.picture} is labelled twice: in {first.label_file} and {each.label_file}.")
    if not any(each.labels for each in labelled.values()):
        if read_unlabelled and paths:
            return read_unlabelled(folder, paths)
        raise InputError(
            f"{folder} holds no YOLO, Pascal VOC, LabelMe or COCO labels with their pictures. To train on a directory "
            "of leaf photos for each class, use uavpipe train --from leaf."
        )
    notes = _add_backgrounds(labelled, paths, folder)

    found = sorted({label.class_name for each in labelled.values() for label in each.labels})
    spelling = {class_key(name): name for name in (classes or found)}
    pictures = [
        replace(each, labels=tuple(replace(x, class_name=spelling[class_key(x.class_name)]) for x in each.labels))
        for each in (labelled[path] for path in paths if path in labelled)
    ]
    return DataSet(folder, pictures, tuple(spelling.values()), notes)


def _read_labels(files: Sequence[Path], pictures: Pictures, classes: Sequence[str]) -> Iterator[Labelled]:
    yolo = YoloReader(files, pictures, classes)
    for file in files:
        if yolo.is_label_file(file):
            yield yolo.read(file)
        elif file.suffix.lower() == ".xml" and (voc := read_voc(file, pictures)):
            yield voc
        elif file.suffix.lower() == ".json":
            document = JsonText(file)
            if document.has_list("shapes"):
                yield read_labelme(document, pictures)
            elif document.has_list("images") and document.has_list("annotations"):
                yield from read_coco(document, pictures)


def _add_backgrounds(labelled: dict[Path, Labelled], paths: Sequence[Path], folder: Path) -> list[str]:
    """In YOLO's images/ and labels/ layout, no label file means no object. Elsewhere it means not labelled yet."""
    label_files = [each.label_file for each in labelled.values() if each.label_file]
    is_yolo = any(file.suffix.lower() == ".txt" and "labels" in file.parts for file in label_files)
    bare = [path for path in paths if path not in labelled]
    backgrounds = [path for path in bare if is_yolo and "images" in path.relative_to(folder).parts]
    labelled |= {path: Canvas(path, ()).with_labels([], None) for path in backgrounds}
    counts = {"count as showing nothing": len(backgrounds), "are left out": len(bare) - len(backgrounds)}
    return [f"{count} pictures have no label file, and {fate}." for fate, count in counts.items() if count]
