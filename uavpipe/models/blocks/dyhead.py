"""SCS-YOLO's head: Dynamic Head (Dai et al., 2021), which attends to scale, place and task in turn."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn
from ultralytics.nn.modules import Conv, Detect, DWConv

from uavpipe.models.blocks.deformable import TAPS, DeformableConv, tap_positions

_GROUPS = 16


class TaskAttention(nn.Module):
    """Each channel becomes the greater of two lines, which the whole picture sets. It starts near a ReLU."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        hidden = channels // 4
        self.lines = nn.Sequential(nn.Linear(channels, hidden), nn.ReLU(), nn.Linear(hidden, 4 * channels), nn.Tanh())

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Take the greater of two lines that the picture chooses for each channel."""
        slope_a, level_a, slope_b, level_b = self.lines(features.mean((2, 3)))[..., None, None].chunk(4, 1)
        return torch.maximum((1 + slope_a) * features + level_a / 2, slope_b * features + level_b / 2)


class DynamicBlock(nn.Module):
    """Each level gathers from itself and its neighbours, at places that it chooses, and weighs what each gives."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.where = nn.Conv2d(channels, 3 * TAPS, 3, padding=1)
        nn.init.zeros_(self.where.weight)
        self.gather = nn.ModuleList(DeformableConv(channels) for _ in ("finer", "own", "coarser"))
        self.norms = nn.ModuleList(nn.GroupNorm(_GROUPS, channels) for _ in self.gather)
        self.scale = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(channels, 1, 1), nn.Hardsigmoid())
        self.task = TaskAttention(channels)

    def forward(self, levels: Sequence[torch.Tensor]) -> list[torch.Tensor]:
        """Gather each level from itself and its neighbours, by place, scale and task."""
        outputs = []
        for number, own in enumerate(levels):
            offsets_px, strengths = self.where(own).split([2 * TAPS, TAPS], 1)
            positions, strengths = tap_positions(offsets_px), strengths.sigmoid()
            gathered = [
                norm(gather(levels[source], positions, strengths))
                for source, (gather, norm) in enumerate(zip(self.gather, self.norms, strict=True), number - 1)
                if 0 <= source < len(levels)
            ]
            outputs.append(self.task(sum(each * self.scale(each) for each in gathered) / len(gathered)))
        return outputs


class DynamicHead(Detect):
    def __init__(self, input_channels: Sequence[int], classes: int, width: int = 64) -> None:
        super().__init__(classes, ch=[width] * len(input_channels))
        self.align = nn.ModuleList(Conv(channels, width, 1) for channels in input_channels)
        self.dynamic_block = DynamicBlock(width)
        self.cv2, self.cv3 = (
            nn.ModuleList(
                nn.Sequential(DWConv(width, width, 3), Conv(width, width, 1), nn.Conv2d(width, outputs, 1))
                for _ in input_channels
            )
            for outputs in (4 * self.reg_max, classes)
        )

    def forward(self, levels: Sequence[torch.Tensor]) -> Any:
        """Align the levels, pass them through the dynamic block, and detect."""
        return super().forward(self.dynamic_block([align(x) for align, x in zip(self.align, levels, strict=True)]))
