"""The localiser for a live feed from above. Its sliding window is all the fit that there is."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from uavpipe.localise.keyframes import Keyframe, KeyframeImages
from uavpipe.localise.pose_graph import PoseFit
from uavpipe.localise.priors import Assumptions
from uavpipe.localise.readings import LogReader
from uavpipe.localise.sliding_window import SlidingWindow
from uavpipe.localise.thumbnails import Thumbnail
from uavpipe.localise.trajectory import Trajectory
from uavpipe.localise.views import GroundView

_STEPS, _ERROR_SAMPLES = 8, 32
"""A few milliseconds' worth, since the fit is repeated for each keyframe."""
_TIMING_SIGMA_S = 0.3
"""The delay of a video link is known only roughly."""
_MAX_CARRIED_YAW_SIGMA = np.radians(13)
"""A heading that is known this well is carried into a hover. One that was carried stays within it."""


@dataclass(frozen=True)
class NewKeyframes:
    """The keyframes of one tracking segment that have begun since the last were taken."""

    keyframes: Sequence[Keyframe]
    newest: KeyframeImages
    starts_segment: bool


@dataclass(frozen=True, kw_only=True)
class LiveView(GroundView):
    """The newest keyframe, with the fit of the last few."""

    trajectory: Trajectory
    first: int
    """The index of the keyframe that the trajectory counts from."""
    carry: np.ndarray
    """From the ground of the fit before to the ground of this one."""
    thumbnail: Thumbnail


class LiveLocaliser:
    """Fits the last views again whenever keyframes come."""

    def __init__(
        self, read_log: Callable[[], LogReader], height_for: Callable[[KeyframeImages], float], gps_error_m: float
    ) -> None:
        """`height_for` gives the height to assume for a new segment, where no position tells it."""
        self._read_log, self._height_for, self._gps_error_m = read_log, height_for, gps_error_m

    def localise(self, source: Iterable[NewKeyframes]) -> Iterator[LiveView]:
        """Yield the newest keyframe of each batch."""
        last = windows = None
        for batch in source:
            if windows is None or batch.starts_segment:
                assumed = Assumptions(self._height_for(batch.newest), self._gps_error_m, _TIMING_SIGMA_S)
                last = None
                windows = SlidingWindow(assumed, _STEPS), SlidingWindow(replace(assumed, has_terrain=True), _STEPS)
            last = self._advance(*windows, batch, last)
            yield last

    def finish(self) -> None:
        """Do nothing, since no final fit comes."""

    def _advance(
        self, window: SlidingWindow, terrain_window: SlidingWindow, batch: NewKeyframes, last: LiveView | None
    ) -> LiveView:
        reader, newest = self._read_log(), batch.newest
        # Positions arrive after frames, so all are read again. An event can't be corrected once it is sent, so a
        # yaw that no travel has verified gives no outlines.
        readings, new_readings = (
            [replace(reader.read(keyframe), has_yaw_prior=False) for keyframe in keyframes]
            for keyframes in (window.keyframes, batch.keyframes)
        )
        for each in (window, terrain_window):
            each.readings = list(readings)
            for keyframe, reading in zip(batch.keyframes, new_readings, strict=True):
                each.add(keyframe, reading)
        fit, terrain_fit = _refit_window(window, last), _refit_window(terrain_window, last)
        trajectory = Trajectory(list(window.keyframes), window.readings, fit, self._gps_error_m, reader.ground)
        if trajectory.can_observe_terrain:
            trajectory = trajectory.with_terrain(terrain_fit)
        carried = np.eye(3)
        if last:
            now, before = trajectory.camera(last.keyframe.index - window.first), last.trajectory.camera(-1)
            view = last.trajectory.ground_view(-1)
            carried = now.homography_over(view) @ np.linalg.inv(before.homography_over(view))
        return LiveView(
            image=newest.sharpest,
            keyframe=newest.keyframe,
            to_key=newest.sharpest_to_key,
            pose=trajectory.poses[-1],
            reading=window.get_reading_with_tilt(len(window.readings) - 1),
            starts_anew=last is None,
            trajectory=trajectory,
            first=window.first,
            carry=carried,
            thumbnail=newest.tracker.thumbnail,
        )


def _refit_window(window: SlidingWindow, last: LiveView | None) -> PoseFit:
    """Fit `window` again, carrying over the scale and the heading if the `last` view's trajectory knew them."""
    if last is None:
        return window.refit(window.first, samples=_ERROR_SAMPLES)
    # A carried height would pass for a known one, and the first keyframes have nothing to carry.
    carry = window.is_overfull and bool(last.trajectory.knows_scale[0])
    has_heading = bool(last.trajectory.heading_sigma[0] < _MAX_CARRIED_YAW_SIGMA)
    return window.refit(last.keyframe.index, carry=carry, carry_heading=has_heading, samples=_ERROR_SAMPLES)
