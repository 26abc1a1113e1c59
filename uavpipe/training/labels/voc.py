"""Pascal VOC, as LabelImg writes it: an XML file a picture."""

import re
from pathlib import Path
from xml.etree import ElementTree

from uavpipe.errors import InputError
from uavpipe.support.files import read_text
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


def read_voc(path: Path, pictures: Pictures) -> Labelled | None:
    """Read a Pascal VOC file. None for XML of another kind."""
    text = read_text(path, "label file", MAX_FILE_MB)
    try:
        root = ElementTree.fromstring(re.sub(r"^(\s*)<\?xml.*?\?>", r"\1", text))
    except ElementTree.ParseError as error:
        raise InputError(f"{path}, line {error.position[0]}: this is not valid XML.") from error
    if root.tag == "annotations":
        raise InputError(f"{path} is in CVAT's own format. Export the task as COCO, YOLO or Pascal VOC.")
    if root.tag != "annotation":
        return None
    with blaming(path, 1):
        canvas = pictures.canvas(path, root.findtext("filename"))
        canvas.check_size(*numbers([root.findtext(f"size/{side}") or "0" for side in ("width", "height")]))
    labels, line, offset = [], 1, 0
    for item, tag in zip(root.iter("object"), re.finditer(r"<object\b", text), strict=False):
        line, offset = line + text.count("\n", offset, tag.start()), tag.start()
        with blaming(path, line):
            labels.append(_label(item, canvas))
    return canvas.with_labels(labels, path)


def _label(item: ElementTree.Element, canvas: Canvas) -> Label:
    """Roboflow adds outlines, as <polygon><x1/><y1/>..."""
    name = item.findtext("name") or ""
    if points := [each.text or "" for each in item.findall("polygon/*") if re.fullmatch(r"[xy]\d+", each.tag)]:
        return canvas.label(name, polygon(numbers(points)), is_box=False)
    corners = [item.findtext(f"bndbox/{side}") or "" for side in ("xmin", "ymin", "xmax", "ymax")]
    if not all(corners):
        raise LabelError("the object needs a bndbox with xmin, ymin, xmax and ymax")
    return canvas.label(name, box(numbers(corners)), is_box=True)
