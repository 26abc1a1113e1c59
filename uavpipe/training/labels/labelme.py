"""LabelMe: a JSON file a picture."""

import base64
from typing import Any

import cv2
import numpy as np
import shapely

from uavpipe.geometry.masks import mask_to_polygon
from uavpipe.training.labels.json_text import JsonText
from uavpipe.training.labels.labelled import Label, LabelError, Labelled, Pictures, blaming, box, class_key, polygon


def read_labelme(file: JsonText, pictures: Pictures) -> Labelled:
    """Read a LabelMe file.

    Shapes of one class and group are parts of one object.
    """
    with blaming(file.path, 1):
        canvas = pictures.canvas(file.path, file.values.get("imagePath"))
        canvas.check_size(file.values.get("imageWidth"), file.values.get("imageHeight"))
    objects: dict[tuple, Label] = {}
    for index, shape in enumerate(file.values["shapes"]):
        with blaming(file.path, file.line("shapes", index)):
            kind = (shape.get("shape_type") or "polygon").strip().lower()
            label = canvas.label(shape["label"], _outline(kind, shape), is_box=kind == "rectangle")
            group = shape.get("group_id")
            key = (index,) if group is None else (class_key(label.class_name), group)
            if part := objects.get(key):
                label = Label(part.class_name, part.outline_px | label.outline_px, part.is_box and label.is_box)
            objects[key] = label
    return canvas.with_labels(list(objects.values()), file.path)


def _outline(kind: str, shape: dict[str, Any]) -> shapely.Geometry:
    points_px = np.array(shape["points"], float)
    if kind in ("polygon", "oriented_rectangle"):
        return polygon(points_px)
    if kind == "rectangle":
        return box(points_px)
    if kind == "circle":
        return shapely.Point(points_px[0]).buffer(np.linalg.norm(points_px[1] - points_px[0]))
    if kind == "mask":
        png = np.frombuffer(base64.b64decode(shape["mask"]), np.uint8)
        if (mask := cv2.imdecode(png, cv2.IMREAD_GRAYSCALE) if len(png) else None) is None:
            raise LabelError("the mask is damaged")
        return shapely.transform(mask_to_polygon(mask > 0), lambda points: points + points_px[0] + 0.5)
    raise LabelError(f"a {kind!r} has no area; use polygons, rectangles, circles or masks")
