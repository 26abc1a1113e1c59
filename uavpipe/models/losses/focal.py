"""Focal loss (Lin et al., 2017): the F of EF-YOLOv8."""

import torch
from torch import nn


class FocalLoss(nn.Module):
    """Cross-entropy times |target - p| ** gamma, for each element.

    For targets of 0 and 1 that is -(1 - p_t) ** gamma * log(p_t). YOLO's targets lie between the two, and
    in this form the loss is still least where p equals the target.
    """

    def __init__(self, gamma: float = 1.5) -> None:
        super().__init__()
        self.gamma = gamma

    def forward(self, logits: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        """Give the cross entropy, weighed down where the prediction is nearly right."""
        entropy = nn.functional.binary_cross_entropy_with_logits(logits, targets, reduction="none")
        return entropy * (targets - logits.sigmoid()).abs() ** self.gamma
