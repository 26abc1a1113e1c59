"""A modulated deformable convolution (Zhu et al., 2019), made of operations that export."""

import torch
from torch import nn

TAPS = 9


def tap_positions(offsets_px: torch.Tensor) -> torch.Tensor:
    """Turn (pictures, taps x 2, y, x) moves of a 3 x 3 kernel's taps, x first, into a grid for `grid_sample`."""
    height, width = offsets_px.shape[2:]
    ys, xs = (torch.arange(side, device=offsets_px.device, dtype=offsets_px.dtype) for side in (height, width))
    centres_px = torch.stack(torch.meshgrid(xs, ys, indexing="xy"), -1).reshape(-1, 1, 2) + 0.5
    taps_px = offsets_px.new_tensor([(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1)])
    moved_px = centres_px + taps_px + offsets_px.permute(0, 2, 3, 1).reshape(-1, height * width, TAPS, 2)
    return torch.stack([2 * moved_px[..., 0] / width - 1, 2 * moved_px[..., 1] / height - 1], -1)


class DeformableConv(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.mix = nn.Conv2d(channels * TAPS, channels, 1, bias=False)

    def forward(self, features: torch.Tensor, positions: torch.Tensor, strengths: torch.Tensor) -> torch.Tensor:
        """Convolve with moved and weighted taps.

        The result has the size of `strengths`, (pictures, taps, y, x). `features` may be finer or coarser.
        """
        taps = nn.functional.grid_sample(features, positions.transpose(1, 2), align_corners=False)
        return self.mix((taps * strengths.flatten(2)[:, None]).reshape(-1, self.mix.in_channels, *strengths.shape[2:]))
