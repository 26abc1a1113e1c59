"""Any YOLO model behind one set of inputs and outputs. Importing this module imports torch."""

from typing import Any

import torch


class TileNetwork(torch.nn.Module):
    """In: (tiles, y, x, RGB) bytes. Out: (tiles, 4 + classes + mask weights, anchors), with boxes as xyxy and no
    suppression done; then, for a segmenter, the (tiles, mask weights, y, x) prototypes.

    It takes over `model`, which can't be trained afterwards.
    """

    def __init__(self, model: Any) -> None:
        super().__init__()
        self.class_names = list(model.names.values())
        self.model = model.fuse(verbose=False)
        head = model.model[-1]
        head.export, head.xyxy, head.shape = True, True, None
        head.postprocess = _keep_all_anchors
        self.eval().requires_grad_(False)

    def forward(self, tiles: torch.Tensor) -> tuple[torch.Tensor, ...]:
        """Run the network on (n, y, x, RGB) bytes."""
        outputs = self.model(tiles.permute(0, 3, 1, 2).to(next(self.parameters()).dtype) / 255)
        return outputs if isinstance(outputs, tuple) else (outputs,)


def _keep_all_anchors(predictions: torch.Tensor) -> torch.Tensor:
    """Stands in for an end-to-end head's top-k step, which would drop the scores of the other classes."""
    return predictions.permute(0, 2, 1)
