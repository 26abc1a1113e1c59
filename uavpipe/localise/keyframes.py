"""Visual odometry: follows the camera from frame to frame, and selects the keyframes that get a pose."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from uavpipe.geometry.camera import view_corners
from uavpipe.geometry.homography import normalised, project
from uavpipe.localise.klt import HomographyFit, KltTracker
from uavpipe.localise.thumbnails import THUMBNAIL_PX, Thumbnail, measure_frame
from uavpipe.sources.image import SourceImage
from uavpipe.sources.video.frame import Frame
from uavpipe.support.progress import Timer

logger = logging.getLogger(__name__)

KEYFRAME_SHIFT = 1 / 8
"""Of the picture's shorter side. Further from their keyframe, the tops of a tall crop leave its homography."""
MAX_KEYFRAME_S = 1.0
"""In a hover too, since light and wind change the picture."""
_MAX_LOST_S = 0.3
"""How long to wait for the keyframe's view to come back, through blur or a glitch, before starting a segment."""
SKIP_INLIER_PX = 6.0
"""Of the thumbnail. Over a skipped GOP, the tops of a tall crop lie this far from the homography."""
_MIN_LOST_FRAMES, _MOSTLY_LOST = 3, 0.6
"""One or two lost frames are a glitch."""
EDGE_MATCHES = 64
"""An edge keeps this many of its matches. More would slow the pose graph, and share the same errors."""
_MIN_EDGE_SIGMA = 0.1 / THUMBNAIL_PX
"""Interpolation alone moves a tracked corner by about this much."""
_MISREGISTRATION_SIGMAS = 3
"""Nearly all matches lie within this many of their edge's standard deviations."""


@dataclass(frozen=True)
class PoseEdge:
    """Matched points in the views of two keyframes."""

    keyframe_a: int
    keyframe_b: int
    view_a: np.ndarray
    view_b: np.ndarray
    sigma: float
    """In view widths."""
    inlier_share: float = 1.0

    @classmethod
    def of(cls, keyframe_a: int, keyframe_b: int, b_to_a: HomographyFit) -> "PoseEdge":
        """Keep an even sample of a fit's inliers."""
        count = len(b_to_a.in_image)
        rows = np.linspace(0, count - 1, min(count, EDGE_MATCHES)).round().astype(int)
        sigma = _MIN_EDGE_SIGMA + b_to_a.scatter
        return cls(keyframe_a, keyframe_b, b_to_a.in_reference[rows], b_to_a.in_image[rows], sigma, b_to_a.inlier_share)

    def counted_from(self, first_keyframe: int) -> "PoseEdge":
        """Renumber its keyframes for a window that starts at `first_keyframe`."""
        return replace(self, keyframe_a=self.keyframe_a - first_keyframe, keyframe_b=self.keyframe_b - first_keyframe)


@dataclass
class Keyframe:
    """An image that gets a pose, and the frames up to the next, each measured against it."""

    index: int
    time_s: float
    size_px: tuple[int, int]
    source: str = ""
    edge: PoseEdge | None = None
    """From the keyframe before. None starts a tracking segment."""
    to_previous: np.ndarray | None = None
    """From its view to that keyframe's."""
    to_key: list[np.ndarray | None] = field(default_factory=lambda: [np.eye(3)])
    """From each frame's view to its own; None for a frame that was lost or skipped."""
    end_s: float = 0.0
    is_skipped_gop: bool = False
    """Only this I-frame was decoded."""
    is_blank: bool = False

    @property
    def aspect(self) -> float:
        """Give its height over its width."""
        return self.size_px[1] / self.size_px[0]

    @property
    def misregistration(self) -> float:
        """Give how far, in view widths, a plant may shift against the ground from one keyframe to the next."""
        return _MISREGISTRATION_SIGMAS * self.edge.sigma if self.edge else 0

    @property
    def is_smeared(self) -> bool:
        """Tell whether the camera swung so fast that no frame could be matched with the one before."""
        return self._lost_frames >= max(_MIN_LOST_FRAMES, len(self.to_key)) - 1

    @property
    def is_barely_followed(self) -> bool:
        """Tell whether no homography fits for more than a moment, as among plants nearly as high as the camera."""
        return self._lost_frames >= max(_MIN_LOST_FRAMES, _MOSTLY_LOST * len(self.to_key))

    @property
    def _lost_frames(self) -> int:
        return 0 if self.edge or self.is_skipped_gop else sum(to_key is None for to_key in self.to_key)


@dataclass(frozen=True)
class KeyframeImages:
    """A keyframe with its pictures, which are too large to keep for the whole flight."""

    keyframe: Keyframe
    tracker: KltTracker
    sharpest: SourceImage
    """The one of its frames that the models may look at."""
    sharpest_to_key: np.ndarray


@dataclass(frozen=True)
class MeasuredGop:
    """What was measured on an I-frame in deciding to skip its GOP."""

    tracker: KltTracker
    sharpness: float
    next_to_key: HomographyFit


class KeyframeSelector:
    """Takes the frames of a video in order."""

    def __init__(self) -> None:
        self.current: KeyframeImages | None = None
        self._step = np.eye(3)
        """From the last followed frame's view to that of the frame before it."""
        self._to_key = np.eye(3)
        self._followed_s = 0.0
        self._skipped: MeasuredGop | None = None

    def add(self, frame: Frame) -> KeyframeImages | None:
        """Follow the camera to the next frame, and give the keyframe whose frames that ends, if any."""
        current, before = self.current, self._skipped
        self._skipped = own = frame.gop_skip.measured if frame.gop_skip else None
        if own:
            tracker, sharpness = own.tracker, own.sharpness
        else:
            thumbnail, sharpness = measure_frame(frame)
            tracker = KltTracker(thumbnail)
        fit = before.next_to_key if before and own else self._follow(tracker.thumbnail, before)
        if fit:
            followed_last = current is not None and current.keyframe.to_key[-1] is not None
            self._step = normalised(np.linalg.inv(self._to_key) @ fit.to_reference) if followed_last else np.eye(3)
            self._to_key, self._followed_s = fit.to_reference, frame.time_s
        image = SourceImage(frame, frame.index, frame.time_s, frame.source, sharpness)
        if current is None or before or own or self._ends(current.keyframe, frame, fit):
            self.current = KeyframeImages(self._start(frame, tracker, fit), tracker, image, np.eye(3))
            return current
        current.keyframe.to_key.append(fit.to_reference if fit else None)
        current.keyframe.end_s = frame.time_s
        if fit and sharpness > current.sharpest.sharpness:
            self.current = replace(current, sharpest=image, sharpest_to_key=fit.to_reference)
        return None

    def _follow(self, thumbnail: Thumbnail, skipped: MeasuredGop | None) -> HomographyFit | None:
        if self.current is None:
            return None
        if skipped:
            return self.current.tracker.follow(thumbnail, skipped.next_to_key.to_reference, SKIP_INLIER_PX)
        return self.current.tracker.follow(thumbnail, self._to_key @ self._step)

    def _ends(self, keyframe: Keyframe, frame: Frame, fit: HomographyFit | None) -> bool:
        if frame.size_px != keyframe.size_px:
            return True
        if fit is None:
            return frame.time_s - self._followed_s > _MAX_LOST_S
        has_moved = picture_shift(fit.to_reference, keyframe.aspect) >= KEYFRAME_SHIFT
        return has_moved or frame.time_s - keyframe.time_s >= MAX_KEYFRAME_S

    def _start(self, frame: Frame, tracker: KltTracker, fit: HomographyFit | None) -> Keyframe:
        index = self.current.keyframe.index + 1 if self.current else 0
        keyframe = Keyframe(
            index, frame.time_s, frame.size_px, frame.source, end_s=frame.time_s, is_blank=tracker.is_blank
        )
        if fit:
            keyframe.edge, keyframe.to_previous = PoseEdge.of(index - 1, index, fit), fit.to_reference
        else:
            logger.debug("A tracking segment starts at %.1f s: no homography leads there", frame.time_s)
            self._step = np.eye(3)
        if frame.gop_skip:
            keyframe.to_key += [None] * len(frame.gop_skip.offsets_s)
            keyframe.end_s, keyframe.is_skipped_gop = frame.time_s + frame.gop_skip.offsets_s[-1], True
        self._to_key, self._followed_s = np.eye(3), frame.time_s
        return keyframe


def select_keyframes(frames: Iterable[Frame], timer: Timer) -> Iterator[KeyframeImages]:
    """Go through a video, and yield each keyframe once its last frame is in."""
    selector = KeyframeSelector()
    for frame in timer.timed("decode", frames):
        with timer.stage("motion"):
            ended = selector.add(frame)
        if ended:
            yield ended
    if selector.current:
        yield selector.current


def picture_shift(to_other_view: np.ndarray, aspect: float) -> float:
    """Measure how far a homography moves the picture's corners, in its shorter sides."""
    corners = view_corners(aspect)
    return float(np.linalg.norm(project(to_other_view, corners) - corners, axis=1).mean() / min(aspect, 1))
