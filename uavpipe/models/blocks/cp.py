"""CaneFocus-Net's CP block: cross-stage partial, with features from three sizes of kernel."""

import torch
from torch import nn
from ultralytics.nn.modules import C2f, Conv


class PartialScales(nn.Module):
    """All channels pass a 3 px kernel, half of them then a 5 px one, and half of those a 7 px one.

    The two larger kernels work on each channel alone, which is the cheap operation of a Ghost module.
    """

    def __init__(self, channels: int) -> None:
        super().__init__()
        half, quarter = channels // 2, channels // 4
        self.near, self.fusion = Conv(channels, channels, 3), Conv(channels, channels, 1)
        self.middle, self.far = Conv(half, half, 5, g=half), Conv(quarter, quarter, 7, g=quarter)

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        """Convolve ever fewer channels at ever wider reach, and fuse them."""
        onward, near = self.near(features).chunk(2, 1)
        onward, middle = self.middle(onward).chunk(2, 1)
        return features + self.fusion(torch.cat([self.far(onward), middle, near], 1))


class CrossStagePartial(C2f):
    """Half of the channels go through `PartialScales`, and the other half around it."""

    def __init__(self, input_channels: int, channels: int) -> None:
        super().__init__(input_channels, channels)
        self.m = nn.ModuleList([PartialScales(self.c)])
