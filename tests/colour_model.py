"""A stand-in network that segments red and blue without error, so that any error is the pipeline's."""

import cv2
import numpy as np

from uavpipe.analyses.yolo.model import Backend


class ColourBackend(Backend):
    method = "colours"

    def __init__(self):
        self.class_names = ["red", "blue"]

    def infer(self, tiles):
        return map(self._segment, tiles)

    def _segment(self, tile):
        red, green, blue = tile.astype(int).transpose(2, 0, 1)
        boxes, prototypes = [], []
        for class_id, mask in enumerate([red - green > 90, blue - green > 85]):
            count, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8))
            for label in range(1, count):
                x, y, width, height, area = stats[label]
                if area >= 12:
                    boxes.append([x, y, x + width, y + height, 0.9 * (class_id == 0), 0.9 * (class_id == 1)])
                    shape = (labels == label).astype(np.float32)
                    prototypes.append(cv2.resize(shape, None, fx=0.25, fy=0.25, interpolation=cv2.INTER_AREA) - 0.5)
        anchors = np.hstack([np.reshape(boxes, (-1, 6)), np.eye(len(boxes))]).T.astype(np.float32)
        return [anchors, np.reshape(prototypes, (len(boxes), len(tile) // 4, len(tile) // 4))]
