"""A few pictures from all through the footage, from which its viewpoint, scale and white balance are settled."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import partial

import numpy as np

from uavpipe.analyses.yolo.model import Model
from uavpipe.quality.balance import WhiteBalance
from uavpipe.quality.preview import Preview, preview_size_px
from uavpipe.sources.photos import Photo
from uavpipe.sources.pictures import read_rgb
from uavpipe.sources.video.recording import Recording
from uavpipe.tiling.usable import is_hopeless

SAMPLES = 6
"""Enough to outvote a take-off and a landing."""
_SMALL_PX = 640
Pictures = Callable[[], Sequence[np.ndarray]]


class Samples:
    """They are read only if they are asked for."""

    def __init__(self, read_whole: Pictures, read_small: Callable[[], Iterable[np.ndarray]]) -> None:
        self._read_whole, self._read_small = read_whole, read_small
        self._whole: Sequence[np.ndarray] = ()

    def whole(self) -> Sequence[np.ndarray]:
        """Give them at full size."""
        self._whole = self._whole or self._read_whole()
        return self._whole

    def small(self) -> Iterable[np.ndarray]:
        """Give them at whatever size is quickest, which is at least a preview's."""
        return self._whole or self._read_small()

    def forget(self) -> None:
        """Free their memory."""
        self._whole = ()


def video_samples(video: Recording) -> Samples:
    """Sample a video without decoding the rest."""
    read_small = partial(video.samples, SAMPLES, preview_size_px(video.size_px), i_frames=video.is_large)
    return Samples(partial(video.samples, SAMPLES), read_small)


def late_samples(video: Recording) -> list[np.ndarray]:
    """Sample the last quarter of a video."""
    frames = (video.frame_near(0.75 * video.duration_s + time_s / 4) for time_s in video.sample_times_s(SAMPLES))
    return [frame.rgb(preview_size_px(video.size_px)) for frame in frames]


def photo_samples(photos: Sequence[Photo]) -> Samples:
    """Sample a list of photos."""
    paths = [photo.path for photo in photos[:: math.ceil(len(photos) / SAMPLES)]]
    return Samples(lambda: list(map(read_rgb, paths)), lambda: (read_rgb(path, _SMALL_PX) for path in paths))


def white_balance(models: Sequence[Model], pictures: Callable[[], Iterable[np.ndarray]]) -> WhiteBalance:
    """Start a white balance from the samples, which are read only if a model needs the standard light."""
    if not any(model.card.standard_light for model in models):
        return WhiteBalance()
    return WhiteBalance(each.light for each in map(Preview, pictures()) if not is_hopeless(each.illegible_shares))
