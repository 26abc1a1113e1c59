"""CaneFocus-Net's SPPF-LSKA: pyramid pooling, weighed by Large Separable Kernel Attention (Lau et al., 2023)."""

import torch
from torch import nn
from ultralytics.nn.modules import SPPF


class LargeKernelAttention(nn.Module):
    """Multiplies the features by a map that sees `kernel` px each way, through four one-dimensional convolutions."""

    def __init__(self, channels: int, kernel: int = 41, dilation: int = 3) -> None:
        super().__init__()
        lines = [
            nn.Conv2d(channels, channels, shape, padding="same", dilation=step, groups=channels)
            for taps, step in ((2 * dilation - 1, 1), (kernel // dilation, dilation))
            for shape in ((1, taps), (taps, 1))
        ]
        self.attention = nn.Sequential(*lines, nn.Conv2d(channels, channels, 1))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Weigh the features by their wide surroundings."""
        return features * self.attention(features)


class AttentivePyramid(SPPF):
    cv2: nn.Module

    def __init__(self, input_channels: int, channels: int) -> None:
        super().__init__(input_channels, channels)
        pooled_channels = (self.n + 1) * self.cv1.conv.out_channels
        self.cv1.act = nn.SiLU()
        self.cv2 = nn.Sequential(LargeKernelAttention(pooled_channels), self.cv2)
