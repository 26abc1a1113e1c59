"""What the box losses share: their place in Ultralytics' loss, and a running mean of how well boxes fit."""

from typing import Any

import torch
from ultralytics.utils.loss import BboxLoss
from ultralytics.utils.metrics import bbox_iou

_MEMORY = 0.99
"""Of the running mean, from one step to the next."""


def iou_loss(predicted_xyxy: torch.Tensor, true_xyxy: torch.Tensor, *, complete: bool = False) -> torch.Tensor:
    """Give (n, 1) losses: one less the IoU, or the CIoU."""
    return 1 - bbox_iou(predicted_xyxy, true_xyxy, xywh=False, CIoU=complete)


class BoxLoss(BboxLoss):
    """A subclass gives `of_pairs`, which takes the place of the CIoU loss. The distribution focal loss stays."""

    mean_loss: torch.Tensor

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("mean_loss", torch.ones(()))

    def of_pairs(self, predicted_xyxy: torch.Tensor, true_xyxy: torch.Tensor, outlier: torch.Tensor) -> torch.Tensor:
        """Give (n, 1) losses.

        `outlier` is each pair's IoU loss over the running mean of that loss, with no gradient.
        """
        raise NotImplementedError

    def forward(self, *arguments: Any) -> tuple[torch.Tensor, torch.Tensor]:
        """Give the weighted box loss, and Ultralytics' own distribution loss."""
        _, predicted_xyxy, _, true_xyxy, scores, total_score, assigned, *_ = arguments
        predicted_xyxy, true_xyxy = predicted_xyxy[assigned], true_xyxy[assigned]
        plain = iou_loss(predicted_xyxy.detach(), true_xyxy)
        losses = self.of_pairs(predicted_xyxy, true_xyxy, plain / self.mean_loss)
        if self.training and len(plain):
            self.mean_loss.lerp_(plain.mean(), 1 - _MEMORY)
        return (losses * scores[assigned].sum(-1, keepdim=True)).sum() / total_score, super().forward(*arguments)[1]
