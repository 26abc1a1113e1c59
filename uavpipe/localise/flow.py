"""Dense optical flow: how each part of the picture moved since the frame before, where no homography fits it all."""

from dataclasses import dataclass

import cv2
import numpy as np

_LONG_SIDE_PX = 320
"""A leaf or a plant is still many pixels wide at this size, and the flow takes a few milliseconds."""
_CUT_DIFFERENCE = 0.7
"""Of the picture's own contrast: what is left of the difference between two frames once the motion is undone."""
_MIN_SAMPLE_PX = 8
"""The flow's own patch size. Less would measure a single patch."""


@dataclass(frozen=True)
class Flow:
    """The motion from one frame to the next."""

    shifts_px: np.ndarray
    """(y, x, 2)"""
    aspect: float
    is_cut: bool = False
    """The frame shows something else than the one before."""

    @property
    def step(self) -> float:
        """Give how far the faster parts moved, in short sides of the frame."""
        lengths_px = np.linalg.norm(self.shifts_px[::4, ::4], axis=-1)
        return float(np.quantile(lengths_px, 0.8) / min(self.shifts_px.shape[:2]))

    def moved(self, box: np.ndarray) -> np.ndarray:
        """Move a box of the view with its middle, since its corners show the background, or with the nearest edge."""
        size_px, size = np.array(self.shifts_px.shape[1::-1]), np.array([1, self.aspect])
        low, high = (box.reshape(2, 2) / size + 0.5).clip(0, 1)
        left, top = np.minimum((0.8 * low + 0.2 * high) * size_px, size_px - _MIN_SAMPLE_PX).astype(int)
        least_px = np.array([left, top]) + _MIN_SAMPLE_PX
        right, bottom = np.maximum((0.2 * low + 0.8 * high) * size_px + 1, least_px).astype(int)
        shift_px = np.median(self.shifts_px[top:bottom, left:right].reshape(-1, 2), axis=0)
        return box + np.tile(shift_px / size_px * size, 2)


class OpticalFlow:
    """Takes the frames of a video in order."""

    def __init__(self) -> None:
        self._matcher = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
        self._matcher.setFinestScale(1)
        self._previous: np.ndarray | None = None

    def add(self, luma: np.ndarray) -> Flow:
        """Measure the motion to the next frame."""
        shrink, aspect = _LONG_SIDE_PX / max(luma.shape), luma.shape[0] / luma.shape[1]
        size_px = [max(round(side * shrink), 32) for side in luma.shape[::-1]]
        skip = max(int(1 / shrink / 3), 1)
        small = cv2.resize(np.ascontiguousarray(luma[::skip, ::skip]), size_px, interpolation=cv2.INTER_AREA)
        previous, self._previous = self._previous, small
        if previous is None or previous.shape != small.shape:
            return Flow(np.zeros((*small.shape, 2), np.float32), aspect, is_cut=True)
        shifts_px = self._matcher.calc(previous, small, None)  # type: ignore[call-overload]
        grid_px = np.dstack(np.meshgrid(*map(np.arange, size_px))).astype(np.float32)
        undone = cv2.remap(small, grid_px + shifts_px, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)  # type: ignore[call-overload]
        difference = undone.astype(np.float32) - previous
        is_cut = bool(difference.std() > _CUT_DIFFERENCE * max(previous.std(), small.std(), 10))
        return Flow(shifts_px, aspect, is_cut)
