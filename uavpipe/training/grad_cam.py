"""Grad-CAM (Selvaraju et al., 2017): where in a tile the features lie that raise a model's scores."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import shapely
import torch

from uavpipe.geometry.homography import translation
from uavpipe.models.card import ModelCard
from uavpipe.training.sample import Sample

_HEAT_SHARE = 0.55


def heat_map(network: Any, rgb: np.ndarray, min_confidence: float) -> np.ndarray:
    """Give the heat from 0 to 1, summed over the levels that reach the head.

    It explains the sure boxes, or else the surest one.
    """
    levels: list[torch.Tensor] = []
    with network.model[-1].register_forward_pre_hook(lambda _, inputs: levels.extend(inputs[0])), torch.enable_grad():
        predictions = network((torch.from_numpy(rgb).permute(2, 0, 1)[None] / 255).requires_grad_())[1]
        logits = predictions.get("one2many", predictions)["scores"][0, : len(network.names)].amax(0)
        gradients = torch.autograd.grad(
            logits[(logits.sigmoid() >= min_confidence) | (logits == logits.max())].sum(), levels
        )
    maps = [
        (slope.mean((2, 3), keepdim=True) * level).sum(1)[0].relu()
        for slope, level in zip(gradients, levels, strict=True)
    ]
    # A mean over a finer level's many positions is smaller, so each is brought back to a sum.
    heat = np.sum([cv2.resize(each.detach().numpy() * each.numel(), rgb.shape[1::-1]) for each in maps], axis=0)
    return heat / max(heat.max(), 1e-12)


def write_grad_cam(path: Path, network: Any, card: ModelCard, sample: Sample) -> None:
    """Write the tile around the picture's largest object with its labels, and beside it the heat."""
    size_px = np.array(sample.rgb.shape[1::-1])
    largest = max(sample.outlines_px, key=shapely.area, default=shapely.Point(size_px / 2))
    corner_px = (shapely.get_coordinates(largest.centroid)[0] - card.tile_px / 2).clip(
        0, (size_px - card.tile_px).clip(0)
    )
    tile = sample.warped(translation(*-np.rint(corner_px)), (card.tile_px, card.tile_px))
    heat = cv2.applyColorMap(
        np.rint(255 * heat_map(network, tile.rgb, card.min_confidence)).astype(np.uint8), cv2.COLORMAP_INFERNO
    )
    bgr = cv2.cvtColor(tile.rgb, cv2.COLOR_RGB2BGR)
    heated = cv2.addWeighted(heat, _HEAT_SHARE, bgr, 1 - _HEAT_SHARE, 0)
    rings = shapely.get_rings(shapely.get_parts(tile.outlines_px))
    cv2.polylines(bgr, [np.rint(shapely.get_coordinates(ring)).astype(np.int32) for ring in rings], False, (255,) * 3)
    path.write_bytes(cv2.imencode(".png", np.hstack([bgr, heated]))[1].tobytes())
