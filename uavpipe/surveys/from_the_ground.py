"""Knows a robot's or a walker's video by its pictures, even where they show few leaves."""

import logging
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from itertools import filterfalse, islice

import numpy as np

from uavpipe.analyses.yolo.model import Model
from uavpipe.localise.keyframes import Keyframe, select_keyframes
from uavpipe.localise.tilt import measure_tilt_deg
from uavpipe.quality.hindrances import Hindrance, Hindrances, worst
from uavpipe.quality.preview import Preview
from uavpipe.quality.shortfall import warning_for
from uavpipe.sources.clip import Clip
from uavpipe.sources.video.recording import Recording
from uavpipe.support.progress import Timer
from uavpipe.surveys.samples import SAMPLES, Samples, late_samples
from uavpipe.surveys.view import Viewpoint, models_from_any_side, viewpoint_by_leaves

logger = logging.getLogger(__name__)

FROM_THE_GROUND = Viewpoint(is_closeup=True, by_pictures=True, by_side_view=True)
_MAX_TILT_DEG = 55
"""From straight down. No survey from the air looks further out."""
_MIN_GROUND_SHARE = 0.8
"""Of the samples. With fewer, enough of a flight may be left to judge."""
_STRETCH_FRAMES, _STRETCH_RATE = 10, 30
"""A sample of the motion has this many frames, at about this many a second: as long as odometry waits when lost."""
_TILT_FRAMES = 32
"""Just over the longest interval between keyframes, so that the stretch has an edge."""


def video_viewpoint(clip: Clip, models: Sequence[Model], samples: Samples) -> Viewpoint:
    """Take a video for one from the ground if it is level or unsteady throughout, or shows leaves, if only late."""
    if not models_from_any_side(models):
        focal_per_width = clip.intrinsics.focal_per_width(clip.video.size_px)
        times_s = clip.video.sample_times_s(SAMPLES)
        are_level = map(partial(_is_level, clip.video, focal_per_width), samples.whole(), times_s)
        are_unsteady = (_is_unsteady(clip.video, time_s) for time_s in times_s)
        if _nearly_all(are_level) or _nearly_all(are_unsteady):
            logger.debug("The view is close up: the samples look level, or fit no ground plane")
            return FROM_THE_GROUND
    viewpoint = viewpoint_by_leaves(models, samples.whole())
    return viewpoint if viewpoint.is_closeup else viewpoint_by_leaves(models, late_samples(clip.video))


def _nearly_all(verdicts: Iterable[bool]) -> bool:
    """Tell whether nearly all the samples' verdicts are yes, and ask for no more of them than that takes."""
    allowed = int(SAMPLES * (1 - _MIN_GROUND_SHARE))
    return len(list(islice(filterfalse(None, verdicts), allowed + 1))) <= allowed


def _is_level(video: Recording, focal_per_width: float, rgb: np.ndarray, time_s: float) -> bool:
    """Return whether the sample `rgb` looks level, given the camera's motion near `time_s`."""
    preview = Preview(rgb)
    if not preview.looks_level(focal_per_width, _MAX_TILT_DEG):
        return False
    edges = (keyframe.edge for keyframe in _track_stretch(video, time_s, _TILT_FRAMES))
    tilt_deg = measure_tilt_deg(filter(None, edges), focal_per_width)
    return preview.looks_level(focal_per_width, _MAX_TILT_DEG, tilt_deg)


def _track_stretch(video: Recording, time_s: float, frame_count: int) -> list[Keyframe]:
    """Return the keyframes of `frame_count` frames near `time_s`."""
    step = max(round(video.rate / _STRETCH_RATE), 1)
    with closing(video.frames_near(time_s)) as frames:
        return [each.keyframe for each in select_keyframes(islice(frames, 0, frame_count * step, step), Timer())]


def _is_unsteady(video: Recording, time_s: float) -> bool:
    """Tell whether the camera is lost for half of a moment of a video that does show something."""
    stretch = _track_stretch(video, time_s, _STRETCH_FRAMES)
    lost = sum(to_key is None for keyframe in stretch if not keyframe.is_blank for to_key in keyframe.to_key)
    return lost >= _STRETCH_FRAMES / 2


def was_from_the_ground(viewpoint: Viewpoint, unjudged: Hindrances) -> bool:
    """Tell whether a video that only its pictures made aerial has proved to be mostly from the side, or unsteady."""
    is_lost = viewpoint.by_pictures and warning_for(unjudged) is not None
    return is_lost and worst(unjudged) in (Hindrance.LEVEL, Hindrance.UNSTEADY)
