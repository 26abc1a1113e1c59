"""YOLOv8-LSW's backbone: the inverted bottlenecks of LeYOLO (Hollard et al., 2024)."""

from collections.abc import Sequence

import torch
from torch import nn
from ultralytics.nn.modules import Conv


class InvertedBottleneck(nn.Module):
    """Widens, filters each channel alone, and narrows. Where the input is wide enough, the first step is left out."""

    def __init__(self, input_channels: int, expanded: int, channels: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.widen = Conv(input_channels, expanded) if expanded != input_channels else nn.Identity()
        self.filter = Conv(expanded, expanded, kernel, stride, g=expanded)
        self.narrow = Conv(expanded, channels, act=False)
        self.is_residual = stride == 1 and input_channels == channels

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Widen, filter and narrow the channels."""
        changed = self.narrow(self.filter(self.widen(features)))
        return features + changed if self.is_residual else changed


class Stage(nn.Sequential):
    def __init__(self, input_channels: int, channels: int, stride: int, kernel: int, expanded: Sequence[int]) -> None:
        first = InvertedBottleneck(input_channels, expanded[0], channels, kernel, stride)
        super().__init__(first, *(InvertedBottleneck(channels, width, channels, kernel, 1) for width in expanded[1:]))
