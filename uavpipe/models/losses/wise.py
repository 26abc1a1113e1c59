"""Wise-IoU v3 (Tong et al., 2023): the W of YOLOv8-LSW."""

import torch

from uavpipe.models.losses.box import BoxLoss, iou_loss

_ALPHA, _DELTA = 1.9, 3
"""The paper gives none. These are the values usually taken for Wise-IoU v3."""


class WiseIou(BoxLoss):
    """The IoU loss, raised by the distance between the centres. Boxes of middling fit teach the most."""

    def of_pairs(self, predicted_xyxy: torch.Tensor, true_xyxy: torch.Tensor, outlier: torch.Tensor) -> torch.Tensor:
        """Scale the IoU loss by the centres' distance, and focus on pairs of ordinary quality."""
        (low, high), (true_low, true_high) = predicted_xyxy.chunk(2, 1), true_xyxy.chunk(2, 1)
        gap = ((low + high - true_low - true_high) / 2).square().sum(1, keepdim=True)
        diagonal = (high.maximum(true_high) - low.minimum(true_low)).square().sum(1, keepdim=True).detach()
        focus = outlier / (_DELTA * _ALPHA ** (outlier - _DELTA))
        return focus * (gap / diagonal.clamp_min(1e-7)).exp() * iou_loss(predicted_xyxy, true_xyxy)
