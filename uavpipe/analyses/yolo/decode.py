"""A network's raw outputs for one tile, as `sv.Detections` in its pixels."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
import supervision as sv

from uavpipe.detections.columns import detections_of
from uavpipe.geometry.masks import mask_to_polygon
from uavpipe.models.lesion_maps import MAP_OUTPUTS, MAPS, as_maps

NMS_IOU = 0.5
"""A network's own copies of one box overlap by more."""
MAX_BOXES = 3000
"""More than a tile holds objects, and it bounds the time of the suppression."""


def decode(outputs: list[np.ndarray], classes: int, tile_px: int, min_score: float) -> sv.Detections:
    """Suppress duplicate boxes, and outline the rest.

    Suppression ignores the class: one object gets one outline, and the evidence settles what it is.
    """
    best = outputs[0][4 : 4 + classes].max(0)
    rows = np.flatnonzero(best >= min_score)
    rows = rows[np.argsort(-best[rows])[:MAX_BOXES]]
    anchors = outputs[0].T[rows]
    boxes_xywh = np.hstack([anchors[:, :2], anchors[:, 2:4] - anchors[:, :2]])
    kept = anchors[np.array(cv2.dnn.NMSBoxes(boxes_xywh.tolist(), best[rows].tolist(), 0, NMS_IOU), int)]
    boxes_xyxy, scores, weights = np.split(kept, [4, 4 + classes], axis=1)
    boxes_xyxy = boxes_xyxy.clip(0, tile_px)
    if len(outputs) == 1:
        return with_maps(detections_in_masks(boxes_xyxy, scores, None), outputs[0][4 + classes :], tile_px)
    masks = [_mask(box, own, outputs[1], tile_px) for box, own in zip(boxes_xyxy, weights, strict=True)]
    return detections_in_masks(boxes_xyxy, scores, masks)


def with_maps(detections: sv.Detections, further_outputs: np.ndarray, tile_px: int) -> sv.Detections:
    """Put a tile's maps of blade and lesions in its detections' metadata, if the network gives any."""
    if len(further_outputs) == MAP_OUTPUTS:
        detections.metadata[MAPS] = as_maps(further_outputs, tile_px)
    return detections


def detections_in_masks(
    boxes_xyxy: np.ndarray, scores: np.ndarray, masks: Sequence[np.ndarray] | None
) -> sv.Detections:
    """Outline the boxes or, if there are any, the masks. Each mask fills its rounded box."""
    if masks is None:
        return detections_of(shapely.box(*(boxes_xyxy - 0.5).T), scores)
    return detections_of(list(map(_outline, np.rint(boxes_xyxy[:, :2]), masks)), scores)


def _mask(box_xyxy: np.ndarray, weights: np.ndarray, prototypes: np.ndarray, tile_px: int) -> np.ndarray:
    """Outline a mask, which is built only inside its box."""
    stride = tile_px // prototypes.shape[1]
    left, top, right, bottom = np.rint(box_xyxy).astype(int)
    if right <= left or bottom <= top:
        return np.zeros((0, 0), bool)
    x0, y0 = max(left // stride - 1, 0), max(top // stride - 1, 0)
    logits = np.einsum("k,kyx->yx", weights, prototypes[:, y0 : bottom // stride + 2, x0 : right // stride + 2])
    logits = cv2.resize(logits, None, fx=stride, fy=stride, interpolation=cv2.INTER_LINEAR)
    return logits[top - y0 * stride : bottom - y0 * stride, left - x0 * stride : right - x0 * stride] > 0


def _outline(corner_px: np.ndarray, mask: np.ndarray) -> shapely.Polygon:
    """Where the mask is empty, its box stands in, as a diamond."""
    if not mask.size:
        return shapely.Polygon()
    outline = mask_to_polygon(mask)
    if outline.is_empty:
        outline = shapely.Polygon(np.array([(0.5, 0), (1, 0.5), (0.5, 1), (0, 0.5)]) * mask.shape[::-1] - 0.5)
    return shapely.transform(outline, lambda points: points + corner_px)
