"""A small picture of each finding, cut from the stored frame that shows it best."""

from collections.abc import Mapping
from pathlib import Path

import cv2
import numpy as np
import shapely

from uavpipe.detections.lesions import Lesions
from uavpipe.geometry.camera import px_to_view
from uavpipe.geometry.homography import resizing, translation, warp
from uavpipe.geometry.polygons import rings_of
from uavpipe.products.colours import WHITE, as_rgb
from uavpipe.store.frames import as_jpeg, read_bgr
from uavpipe.store.names import picture_name
from uavpipe.store.views import StoredView
from uavpipe.support.files import replacing

_MAX_PX, _MIN_MARGIN_PX, _MARGIN_SHARE = 480, 48, 0.25
"""Large enough to judge a finding by, with some of its surroundings."""
_LESION_BGR = (255, 0, 255)
_QUALITY = 85


def write_pictures(run_folder: Path, view: StoredView, colours: Mapping[int, str]) -> None:
    """Write the missing pictures of the findings that this stored frame shows best. `colours` are by finding."""
    missing = [number for number in view.best_for if not (run_folder / picture_name(number)).exists()]
    if not missing or (bgr := read_bgr(view.picture(run_folder))) is None:
        return
    for finding_id in missing:
        outline_px, lesions_px = view.outlines_px[finding_id], view.lesions_px.get(finding_id)
        write_picture(
            run_folder, finding_id, outlined_jpeg(bgr, outline_px, colours.get(finding_id, WHITE), lesions_px)
        )


def write_picture(run_folder: Path, finding_id: int, jpeg: bytes) -> None:
    """Write one finding's picture."""
    with replacing(run_folder / picture_name(finding_id), durable=False) as draft:
        draft.write_bytes(jpeg)


def outlined_jpeg(
    bgr: np.ndarray, outline_px: shapely.Geometry, colour: str, lesions_px: shapely.Geometry | None = None
) -> bytes:
    """Cut an outline's surroundings out of a picture, and draw the outline and any lesions on them."""
    crop, to_crop = _crop_around(bgr, outline_px, _MAX_PX)
    if lesions_px:  # the line runs just outside them, so that it hides none
        around_px = shapely.buffer(shapely.get_parts(warp(to_crop, lesions_px)), 1.5, quad_segs=2)
        _draw(crop, shapely.union_all(around_px), _LESION_BGR, 1)
    _draw(crop, warp(to_crop, outline_px), (0, 0, 0), 4)  # the class has the colour of what is outlined
    _draw(crop, warp(to_crop, outline_px), as_rgb(colour)[::-1], 2)
    return as_jpeg(crop, _QUALITY)


def outlined_view_jpeg(
    bgr: np.ndarray, outline: shapely.Geometry, colour: str, lesions: Lesions | None = None
) -> bytes:
    """Make a finding's picture from a whole frame, and an outline and lesions in its view."""
    to_px = np.linalg.inv(px_to_view(bgr.shape[1::-1]))
    return outlined_jpeg(bgr, warp(to_px, outline), colour, lesions and warp(to_px, lesions.outline()))


def cut_out(bgr: np.ndarray, outline_px: shapely.Geometry, max_px: int) -> tuple[np.ndarray, shapely.Geometry]:
    """Give a copy of the picture around an outline, and the outline in the copy's pixels."""
    crop, to_crop = _crop_around(bgr, outline_px, max_px)
    return crop, warp(to_crop, outline_px)


def _draw(bgr: np.ndarray, shape_px: shapely.Geometry, colour: tuple[int, ...], width_px: int) -> None:
    rings_px = [np.rint(ring).clip(-1e6, 1e6).astype(np.int32) for ring in rings_of(shape_px)]
    cv2.polylines(bgr, rings_px, False, colour, width_px, cv2.LINE_AA)


def _crop_around(bgr: np.ndarray, outline_px: shapely.Geometry, max_px: int) -> tuple[np.ndarray, np.ndarray]:
    size_px = np.array(bgr.shape[1::-1])
    low, high = np.reshape(outline_px.bounds, (2, 2)).clip(0, size_px - 1)
    margin_px = max(_MARGIN_SHARE * (high - low).max(), _MIN_MARGIN_PX)
    (left, top), (right, bottom) = np.array([low - margin_px, high + margin_px]).clip(0, size_px).astype(int)
    zoom = min(max_px / max(right - left, bottom - top), 1)
    shown_px = [max(round(zoom * side), 1) for side in (right - left, bottom - top)]
    crop = cv2.resize(bgr[top:bottom, left:right], shown_px, interpolation=cv2.INTER_AREA)
    return crop, resizing(zoom, zoom) @ translation(-left, -top)
