"""Cuts tiles from a picture on the device, as `tiling.resampling` does with OpenCV."""

from collections.abc import Sequence

import numpy as np
import torch
from torch.nn import functional

from uavpipe.geometry.homography import scaling, translation
from uavpipe.quality.light import Light
from uavpipe.tiling.atlas import Atlas, Cell
from uavpipe.tiling.resampling import PADDING_RGB, crop_for


def paint_atlases(rgb: torch.Tensor, atlases: Sequence[Atlas], light: Light | None = None) -> torch.Tensor:
    """Cut (atlases, y, x, 3) bytes from a picture of (3, y, x)."""
    side_px = atlases[0].side_px
    painted = rgb.new_full((len(atlases), side_px, side_px, 3), PADDING_RGB[0])
    for pixels, atlas in zip(painted, atlases, strict=True):
        for cell in atlas.cells:
            x, y = cell.corner_px
            pixels[y : y + cell.side_px, x : x + cell.side_px] = _cut(rgb, cell, light).permute(1, 2, 0)
    return painted


def _cut(rgb: torch.Tensor, cell: Cell, light: Light | None) -> torch.Tensor:
    (left, top, right, bottom), zoom = crop_for(cell.px_to_cell, cell.shown)
    crop = rgb[None, :, top:bottom, left:right].float()
    height, width = crop.shape[2:]
    if zoom < 1:
        crop = functional.adaptive_avg_pool2d(crop, (max(round(zoom * height), 1), max(round(zoom * width), 1)))
    if light:
        crop = ((crop - light.veil) * crop.new_tensor(light.gains)[:, None, None]).clamp(0, 255)
    crop = crop - PADDING_RGB[0]  # so that grid_sample pads with grey
    # To grid_sample, the crop's outer edges are at -1 and 1, whatever its size.
    to_crop = translation(-1, -1) @ scaling(2 / width, 2 / height) @ translation(0.5 - left, 0.5 - top)
    (a, b, c), (d, e, f), (g, h, i) = (to_crop @ np.linalg.inv(cell.px_to_cell)).tolist()
    x = torch.arange(cell.side_px, dtype=torch.float32, device=rgb.device)
    y = x[:, None]
    grid = torch.stack([a * x + b * y + c, d * x + e * y + f], -1) / (g * x + h * y + i)[..., None]
    return (functional.grid_sample(crop, grid[None], align_corners=False)[0] + PADDING_RGB[0]).round()
