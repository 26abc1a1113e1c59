"""Suppression and masks on the device, as `yolo.decode` does with NumPy. Only the pixels in boxes come back."""

from collections.abc import Sequence

import numpy as np
import supervision as sv
import torch
from torch.nn import functional
from torchvision.ops import nms

from uavpipe.analyses.yolo.decode import MAX_BOXES, NMS_IOU, detections_in_masks, with_maps

_MASKS_AT_ONCE = 64
"""Each is as large as the tile until it is cut out."""


def decode_on_device(outputs: Sequence[torch.Tensor], classes: int, tile_px: int, min_score: float) -> sv.Detections:
    """Turn a tile's outputs into detections, with the masks made on the card."""
    anchors = outputs[0].T.float()  # the areas of boxes would overflow 16 bits
    best, rows = anchors[:, 4 : 4 + classes].amax(1).topk(min(MAX_BOXES, len(anchors)))
    rows, best = rows[best >= min_score], best[best >= min_score]
    kept = anchors[rows[nms(anchors[rows, :4], best, NMS_IOU)]]
    boxes_xyxy = kept[:, :4].clamp(0, tile_px)
    on_host = torch.cat([boxes_xyxy, kept[:, 4 : 4 + classes]], 1).cpu().numpy()
    if len(outputs) == 1:
        further_outputs = anchors.T[4 + classes :].cpu().numpy()
        return with_maps(detections_in_masks(on_host[:, :4], on_host[:, 4:], None), further_outputs, tile_px)
    if not len(kept):
        return detections_in_masks(on_host[:, :4], on_host[:, 4:], None)
    parts = zip(boxes_xyxy.round().split(_MASKS_AT_ONCE), kept[:, 4 + classes :].split(_MASKS_AT_ONCE), strict=True)
    pixels = torch.cat([_pixels_in_boxes(*part, outputs[1], tile_px) for part in parts]).cpu().numpy()
    corners_px = np.rint(on_host[:, :4]).astype(int)
    shapes = np.maximum(corners_px[:, [3, 2]] - corners_px[:, [1, 0]], 0)
    flat_masks = np.split(pixels, np.cumsum(shapes.prod(1))[:-1])
    return detections_in_masks(on_host[:, :4], on_host[:, 4:], list(map(np.reshape, flat_masks, shapes)))


def _pixels_in_boxes(
    boxes_xyxy: torch.Tensor, weights: torch.Tensor, prototypes: torch.Tensor, tile_px: int
) -> torch.Tensor:
    """Box after box, and row after row."""
    logits = torch.tensordot(weights, prototypes.float(), 1)
    masks = functional.interpolate(logits[None], (tile_px, tile_px), mode="bilinear")[0] > 0
    left, top, right, bottom = boxes_xyxy.T[..., None, None]
    x = torch.arange(tile_px, device=masks.device)
    y = x[:, None]
    return masks[(x >= left) & (x < right) & (y >= top) & (y < bottom)]
