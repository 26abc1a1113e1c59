"""YOLOv8's head with YOLO11's light class branch, which gives the size that the YOLOv8-LSW paper calls YOLOv8n."""

from collections.abc import Sequence

from ultralytics.nn.modules import Detect


class DepthwiseHead(Detect):
    legacy = False

    def __init__(self, input_channels: Sequence[int], classes: int) -> None:
        super().__init__(classes, ch=input_channels)
