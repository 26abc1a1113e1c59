"""SCS-YOLO's RFAC2f: a C2f of Receptive-Field Attention convolutions (Zhang et al., 2023)."""

import torch
from torch import nn
from ultralytics.nn.modules import C2f, Conv

_KERNEL = 3
_TAPS = _KERNEL**2


class ReceptiveFieldConv(nn.Module):
    """A convolution whose taps are weighed anew at each position, where a plain one shares its weights everywhere."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.taps = Conv(channels, channels * _TAPS, _KERNEL, g=channels, act=nn.ReLU())
        self.pool = nn.AvgPool2d(_KERNEL, 1, _KERNEL // 2)
        self.scores = nn.Conv2d(channels, channels * _TAPS, 1, groups=channels)
        self.mix = Conv(
            channels * _TAPS, channels, 1
        )  # the same as a 3 x 3 kernel of stride 3 on taps laid side by side

    def tap_weights(self, features: torch.Tensor) -> torch.Tensor:
        """Give the (pictures, channels x taps, y, x) weights. A channel's taps sum to 1 at each position."""
        scores = self.scores(self.pool(features)).permute(0, 2, 3, 1)
        return scores.reshape(-1, _TAPS).softmax(1).reshape(scores.shape).permute(0, 3, 1, 2)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Convolve with taps that are weighted anew at each position."""
        return features + self.mix(self.taps(features) * self.tap_weights(features))


class RFAC2f(C2f):
    def __init__(self, input_channels: int, channels: int, depth: int) -> None:
        super().__init__(input_channels, channels, depth)
        self.m = nn.ModuleList(ReceptiveFieldConv(self.c) for _ in range(depth))
