"""SCS-YOLO's DSA: a conditional convolution (Yang et al., 2019), then SimAM (Yang et al., 2021)."""

import torch
from torch import nn

_SIMAM_LAMBDA = 1e-4
"""It keeps an even channel from dividing by zero."""


class ConditionalConv(nn.Module):
    """A 1 x 1 convolution whose kernel is a mixture of experts, chosen for each picture."""

    def __init__(self, channels: int, experts: int = 4) -> None:
        super().__init__()
        self.experts = nn.Parameter(torch.randn(experts, channels, channels) / channels**0.5)
        hidden = max(channels // 16, experts)
        self.router = nn.Sequential(nn.Linear(channels, hidden), nn.SiLU(), nn.Linear(hidden, experts), nn.Softmax(1))

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Mix the channels with a blend of experts that each picture chooses."""
        kernels = (self.router(features.mean((2, 3))) @ self.experts.flatten(1)).reshape(-1, *self.experts.shape[1:])
        return (kernels @ features.flatten(2)).reshape(features.shape)


def simam(features: torch.Tensor) -> torch.Tensor:
    """Weigh each value by how far it stands out in its channel. It has no parameters."""
    squares = (features - features.mean((2, 3), keepdim=True)) ** 2
    return features * (squares / (4 * (squares.mean((2, 3), keepdim=True) + _SIMAM_LAMBDA)) + 0.5).sigmoid()


class DynamicSimAM(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv = nn.Sequential(ConditionalConv(channels), nn.BatchNorm2d(channels), nn.SiLU())

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Apply the conditional convolution, and then SimAM."""
        return simam(self.conv(features))
