"""Efficient Multi-scale Attention (Ouyang et al., 2023): the E of EF-YOLOv8."""

import torch
from torch import nn


class MultiScaleAttention(nn.Module):
    """Weighs each position of each group of channels by a factor between 0 and 1.

    One branch sees whole rows and columns, the other a 3 x 3 neighbourhood. Each branch's map is read out
    with the channel weights of the other.
    """

    def __init__(self, channels: int, groups: int = 8) -> None:
        super().__init__()
        self.width = channels // groups
        self.lines = nn.Conv2d(self.width, self.width, 1)
        self.norm = nn.GroupNorm(self.width, self.width)
        self.local = nn.Conv2d(self.width, self.width, 3, padding=1)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Weigh each place by how well a narrow and a wide branch agree on it."""
        grouped = features.reshape(-1, self.width, *features.shape[2:])
        by_row, by_column = (self.lines(grouped.mean(axis, keepdim=True)).sigmoid() for axis in (3, 2))
        wide, near = self.norm(grouped * by_row * by_column), self.local(grouped)
        agreement = _channel_weights(wide) * near + _channel_weights(near) * wide
        return (grouped * agreement.sum(1, keepdim=True).sigmoid()).reshape(features.shape)


def _channel_weights(features: torch.Tensor) -> torch.Tensor:
    return features.mean((2, 3), keepdim=True).softmax(1)
