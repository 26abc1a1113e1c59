"""CaneFocus-Net's WIoU-CIoU-inner-IoU loss."""

import torch

from uavpipe.models.losses.box import BoxLoss, iou_loss

_INNER_RATIO, _INNER_GAIN = 0.7, 1.3
"""The core's share of a box's side, and its loss's weight against CIoU."""


class WeightedInnerIou(BoxLoss):
    """The CIoU loss plus the IoU loss of the boxes' cores, with a weight that falls to 0 as the fit gets perfect."""

    def of_pairs(self, predicted_xyxy: torch.Tensor, true_xyxy: torch.Tensor, outlier: torch.Tensor) -> torch.Tensor:
        """Add the IoU loss of the boxes' cores to CIoU, and weigh easy pairs down."""
        inner = iou_loss(_core(predicted_xyxy), _core(true_xyxy))
        return (1 - (-outlier).exp()) * (iou_loss(predicted_xyxy, true_xyxy, complete=True) + _INNER_GAIN * inner)


def _core(boxes_xyxy: torch.Tensor) -> torch.Tensor:
    low, high = boxes_xyxy.chunk(2, 1)
    margin = (high - low) * (1 - _INNER_RATIO) / 2
    return torch.cat([low + margin, high - margin], 1)
