"""Skipping from I-frame to I-frame: when that loses nothing, and where the frames between them lie."""

import logging
from collections import deque

import av
import numpy as np
import shapely

from uavpipe.geometry.camera import view_corners
from uavpipe.geometry.homography import normalised, project
from uavpipe.localise.keyframes import SKIP_INLIER_PX, Keyframe, MeasuredGop
from uavpipe.localise.klt import INLIER_PX, KltTracker
from uavpipe.localise.thumbnails import THUMBNAIL_PX, make_thumbnail, measure_frame
from uavpipe.sources.video.decoding import TooFar
from uavpipe.sources.video.frame import Frame

logger = logging.getLogger(__name__)

_MIN_OVERLAP = 0.52
"""Of each view. All ground then shows in two I-frames, as a recheck needs."""
_MAX_PASSED_OVER = 0.02
"""Of a view: the corners that a slanting course sweeps between the two."""
_MAX_SKIP_S = 2.1
"""Over a longer time a drone may have swung away and back, unseen."""
_MAX_STEPS = 8
"""Through one GOP. With more, little is saved."""
_UNEVENNESS = 1.15
"""Only some frames can end a step, so it may be this much longer than planned."""
_MIN_INLIER_SHARE = 0.7
"""Fewer corners fit one plane where the crop is tall for the height, or blows about."""
_MIN_SHARPNESS, _RECENT_I_FRAMES = 0.75, 4
"""An I-frame that is this much softer than its neighbours caught a jolt, and its GOP holds a sharper frame."""
_MEASURE_EVERY_S = 0.095
"""Under a gimbal, the motion changes by less than a pixel in that time."""
_SAME_TIME_S = 1e-4
"""Time stamps are rounded."""


class GopSkipPolicy:
    """Decides for each GOP, in the order of the video, whether its I-frame is enough, or that and a few more."""

    def __init__(self, harmless_widths: float = 0, frame_type: type[Frame] = Frame) -> None:
        """`harmless_widths` is how far a plant may shift against the ground, and still be known from look to look."""
        self._inlier_px = float(np.clip(harmless_widths * THUMBNAIL_PX, INLIER_PX, SKIP_INLIER_PX))
        self._frame_type, self._sharpness = frame_type, deque[float](maxlen=_RECENT_I_FRAMES)
        self._step_s = 1.0
        """What a step may last, by the pace and the slant of late."""
        self._last: tuple[av.VideoFrame, KltTracker, float] | None = None

    def __call__(self, start: av.VideoFrame, end: av.VideoFrame) -> MeasuredGop | TooFar | None:
        """Measure the motion between two pictures. None if all the frames between are needed."""
        span_s = (end.time or 0) - (start.time or 0)
        by_pace = TooFar(1 / float(np.clip(np.ceil(span_s / self._step_s - 0.1), 2, _MAX_STEPS)))
        if span_s > _MAX_SKIP_S:
            return by_pace
        (tracker, sharpness), (next_tracker, next_sharpness) = self._measure(start), self._measure(end)
        self._sharpness.append(sharpness)
        verdict = None
        if (start.width, start.height) != (end.width, end.height):
            reason = "the picture's size changes"
        elif sharpness < _MIN_SHARPNESS * max(*self._sharpness, next_sharpness):
            reason = "its first frame is blurred"
        elif (fit := tracker.follow_from_afar(next_tracker.thumbnail, self._inlier_px)) is None:
            reason, verdict = "no single homography leads on", by_pace if start.key_frame and end.key_frame else None
        elif fit.inlier_share < _MIN_INLIER_SHARE:
            reason = f"only {fit.inlier_share:.0%} of the corners fit one plane"
        elif (share := _longest_step(fit.to_reference, tracker.thumbnail.aspect)) == 1:
            return MeasuredGop(tracker, sharpness, fit)
        else:
            reason, verdict = "they overlap too little, or the course slants", TooFar(share) if share else None
            self._step_s = share * span_s if share and span_s else self._step_s
        logger.debug("Frames are needed between %.1f and %.1f s: %s", start.time or 0, end.time or 0, reason)
        return verdict

    def _measure(self, picture: av.VideoFrame) -> tuple[KltTracker, float]:
        if self._last is None or self._last[0] is not picture:
            thumbnail, sharpness = measure_frame(self._frame_type(0, 0, picture))
            self._last = picture, KltTracker(thumbnail), sharpness
        return self._last[1:]


def _longest_step(to_reference: np.ndarray, aspect: float) -> float | None:
    """Find the share of a motion that leaves no gap. None for a turn or a climb, which needs too many steps."""
    for share in (1, 2 / 3, *(1 / steps for steps in range(2, _MAX_STEPS + 1))):
        step = np.eye(3) + min(_UNEVENNESS * share, 1) * (normalised(to_reference) - np.eye(3))
        if all(leaves_no_gap(each, aspect) for each in (step, np.linalg.inv(step))):
            return share
    return None


def leaves_no_gap(other_to_view: np.ndarray, aspect: float) -> bool:
    """Tell whether two views overlap by more than half, and show nearly all the ground between them."""
    corners = view_corners(aspect)
    if (corners @ other_to_view[2, :2] + other_to_view[2, 2] <= 0).any():  # it reaches behind the camera
        return False
    view, other = shapely.Polygon(corners), shapely.Polygon(project(other_to_view, corners))
    both = view | other
    overlap, passed_over = (view & other).area / view.area, (both.convex_hull.area - both.area) / view.area
    return overlap >= _MIN_OVERLAP and passed_over <= _MAX_PASSED_OVER


class SkippedGopTracker:
    """Follows the camera through the frames of a skipped GOP, once they are decoded for the annotated video."""

    def __init__(self, keyframe: Keyframe, next_to_key: np.ndarray | None) -> None:
        self._tracker: KltTracker | None = None
        self._measured, self._measured_s = np.eye(3), keyframe.time_s
        self._change_per_s = np.zeros((3, 3))
        if next_to_key is not None:
            self._change_per_s = (next_to_key - np.eye(3)) / (keyframe.end_s - keyframe.time_s)

    def follow(self, luma: np.ndarray, time_s: float) -> np.ndarray | None:
        """Give the homography from a frame's view to the keyframe's, which must come first. None if it is lost."""
        since_s = time_s - self._measured_s
        if self._tracker is None:
            if since_s > _SAME_TIME_S:
                return None
            self._tracker = KltTracker(make_thumbnail(luma))
        expected = self._measured + since_s * self._change_per_s
        if since_s < _MEASURE_EVERY_S:
            return expected
        if fit := self._tracker.follow(make_thumbnail(luma), expected, SKIP_INLIER_PX):
            self._change_per_s = (fit.to_reference - self._measured) / since_s
            self._measured, self._measured_s = fit.to_reference, time_s
        return fit.to_reference if fit else None
