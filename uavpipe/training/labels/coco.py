"""COCO: one JSON file for many pictures."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import shapely
import supervision as sv

from uavpipe.geometry.masks import mask_to_polygon
from uavpipe.training.labels.json_text import JsonText
from uavpipe.training.labels.labelled import Canvas, Label, LabelError, Labelled, Pictures, blaming, box, polygon


def read_coco(file: JsonText, pictures: Pictures) -> Iterator[Labelled]:
    """Read the labels in a COCO file.

    `iscrowd` is not heeded: CVAT sets it on every object that was painted as a mask.
    """
    with blaming(file.path, 1):
        names = {str(category["id"]): str(category["name"]) for category in file.values["categories"]}
    canvases: dict[str, tuple[Canvas, list[Label]]] = {}
    for index, image in enumerate(file.values["images"]):
        with blaming(file.path, file.line("images", index)):
            if str(image["id"]) in canvases:
                raise LabelError(f"two images have the id {image['id']}")
            canvas = pictures.canvas(file.path, image["file_name"], one_picture=False)
            canvas.check_size(image.get("width"), image.get("height"))
            canvases[str(image["id"])] = canvas, []
    for index, item in enumerate(file.values["annotations"]):
        with blaming(file.path, file.line("annotations", index)):
            for key, known in (("image_id", canvases), ("category_id", names)):
                if str(item[key]) not in known:
                    raise LabelError(f"annotation {item.get('id', index + 1)} has the unknown {key} {item[key]}")
            canvas, labels = canvases[str(item["image_id"])]
            name, is_box = names[str(item["category_id"])], not item.get("segmentation")
            labels.append(canvas.label(name, _box(item) if is_box else _outline(item, canvas), is_box=is_box))
    return (canvas.with_labels(labels, file.path) for canvas, labels in canvases.values())


def _box(item: dict[str, Any]) -> shapely.Geometry:
    left, top, width, height = np.array(item["bbox"], float)
    if min(width, height) < 0:
        raise LabelError("the box has a negative width or height")
    return box([left, top, left + width, top + height])


def _outline(item: dict[str, Any], canvas: Canvas) -> shapely.Geometry:
    segmentation = item["segmentation"]
    if isinstance(segmentation, list):
        return shapely.union_all([polygon(part) for part in segmentation])
    canvas.check_size(*segmentation["size"][::-1])
    outline = mask_to_polygon(sv.rle_to_mask(segmentation["counts"], canvas.size_px))
    return shapely.transform(outline, lambda points: points + 0.5)
