"""Parts of the potato field's strips, with their labels."""

import json
from functools import cache
from pathlib import Path

import cv2
import shapely

from uavpipe.geometry.homography import translation, warp
from uavpipe.geometry.polygons import polygonal, polygons_of

STRIP_PX = (3200, 6400)
"""The size of the test strip."""
_read = cache(cv2.imread)


def write_crop(strip: Path, window_px: tuple[int, int, int, int], path: Path) -> Path:
    """Write a window of a labelled picture.

    The window is left, top, right and bottom. The labels go beside the picture, as LabelMe's.
    """
    left, top, right, bottom = window_px
    path.parent.mkdir(parents=True, exist_ok=True)
    bgr = _read(str(strip))
    assert bgr is not None
    cv2.imwrite(str(path), bgr[top:bottom, left:right])
    shapes = []
    for shape in json.loads(strip.with_suffix(".json").read_text())["shapes"]:
        outline = warp(translation(-left, -top), polygonal(shapely.Polygon(shape["points"])))
        if len(parts := polygons_of(outline & shapely.box(0, 0, right - left - 1, bottom - top - 1))):
            shapes.append({"label": shape["label"], "points": list(max(parts, key=shapely.area).exterior.coords)[:-1]})
    path.with_suffix(".json").write_text(json.dumps({"imagePath": path.name, "shapes": shapes}))
    return path
