"""DINOv2's features of an image: one vector for each 14 px patch."""

from collections.abc import Sequence
from typing import Any

import timm
import torch

TEACHER = "vit_small_patch14_dinov2.lvd142m"
"""timm's copy of facebook/dinov2-small (Apache 2.0), fetched from Hugging Face."""
FEATURE_COUNT = 384
_PATCH_PX = 14


def load_teacher(device: str) -> torch.nn.Module:
    """Download the teacher if it is not cached, and move it to `device`."""
    teacher = timm.create_model(TEACHER, pretrained=True, dynamic_img_size=True)
    normalisation = torch.tensor([timm.data.IMAGENET_DEFAULT_MEAN, timm.data.IMAGENET_DEFAULT_STD])
    teacher.register_buffer("normalisation", normalisation[..., None, None])
    return teacher.eval().requires_grad_(False).to(device)


@torch.no_grad()
def compute_patch_features(teacher: Any, images: torch.Tensor, grid_shape: Sequence[int]) -> torch.Tensor:
    """Return (n, rows, columns, FEATURE_COUNT) features of (n, y, x, RGB) bytes. `grid_shape` is (rows, columns)."""
    (rows, columns), (mean, deviation) = grid_shape, teacher.normalisation
    pixels = images.to(mean.device).permute(0, 3, 1, 2) / 255
    pixels = torch.nn.functional.interpolate(
        pixels, (rows * _PATCH_PX, columns * _PATCH_PX), mode="bilinear", antialias=True
    )
    tokens = teacher.forward_features((pixels - mean) / deviation)
    return tokens[:, -rows * columns :].unflatten(1, (rows, columns))
