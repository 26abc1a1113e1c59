"""Shuffle Attention (Zhang and Yang, 2021): the S of YOLOv8-LSW."""

import torch
from torch import nn


class ShuffleAttention(nn.Module):
    """In each group, half of the channels are weighed as wholes and half place by place. Then the groups are mixed."""

    def __init__(self, channels: int, groups: int = 8) -> None:
        super().__init__()
        self.half_width = channels // groups // 2
        self.gains = nn.Parameter(torch.zeros(2, self.half_width, 1, 1))
        self.biases = nn.Parameter(torch.ones(2, self.half_width, 1, 1))
        self.norm = nn.GroupNorm(self.half_width, self.half_width, affine=False)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Weigh half of each group by channel and half by place, and shuffle the halves."""
        channels, *size = features.shape[1:]
        whole, local = features.reshape(-1, 2 * self.half_width, *size).chunk(2, 1)
        whole = whole * (self.gains[0] * whole.mean((2, 3), keepdim=True) + self.biases[0]).sigmoid()
        local = local * (self.gains[1] * self.norm(local) + self.biases[1]).sigmoid()
        halves = torch.cat([whole, local], 1).reshape(-1, 2, channels // 2, *size)
        return halves.transpose(1, 2).reshape(features.shape)
