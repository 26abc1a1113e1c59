"""The localiser for a recorded flight: a sliding window while it is read, and the whole pose graph at the end."""

import logging
import threading
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from uavpipe.geometry.camera import HEIGHT, PITCH, ROLL, YAW
from uavpipe.localise.initialisation import aligned_to_gps, moved
from uavpipe.localise.keyframes import Keyframe, KeyframeImages
from uavpipe.localise.loop_closure import LoopCloser
from uavpipe.localise.priors import Assumptions
from uavpipe.localise.readings import LogReader, Reading
from uavpipe.localise.sliding_window import SlidingWindow
from uavpipe.localise.time_sync import MismatchError, TimeSync
from uavpipe.localise.trajectory import Trajectory, fit_trajectory
from uavpipe.localise.views import GroundView
from uavpipe.settings import CameraSettings
from uavpipe.sources.clip import Clip
from uavpipe.sources.telemetry.log import FlightLog
from uavpipe.sources.telemetry.time_offsets import EXACT_SIGMA_S
from uavpipe.support.progress import Timer

logger = logging.getLogger(__name__)

_WINDOW_STEPS = 3
"""Each fit of the window starts from the last, with one keyframe more."""
_MAX_REVISION = np.array([0.12, np.radians(6), np.radians(6)])
"""Of the height's logarithm, pitch and roll. Tiles that were planned with more error have the wrong scale."""
_REVISION_MEMORY = 0.8
"""Slow changes of the terrain are forgotten; a revision within half a view adds up."""
_MAX_RETIMING_S = 2.0
"""Tiles that were planned with the log this far off still have the right scale."""


class ReplanError(Exception):
    """The tiles were planned without the log's true offset. `clip` has that offset, or no log."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip


class FlightLocaliser:
    """Holds a few keyframes back, so that a planner can see which way the camera goes."""

    def __init__(
        self, clip: Clip, camera: CameraSettings, height_m: float, lookahead: int, timer: Timer, stop: threading.Event
    ) -> None:
        """`height_m` is assumed where nothing tells the height."""
        self.clip = clip
        """After `finish`, with the offset that the motion gives, or without a log that doesn't fit."""
        self._camera, self._lookahead, self._timer, self._stop = camera, lookahead, timer, stop
        self._assumed = Assumptions(height_m, camera.gps_error_m)
        self._window, self._loop_closer = SlidingWindow(self._assumed, _WINDOW_STEPS), LoopCloser()
        self._keyframes: list[Keyframe] = []
        self._readings: list[Reading] = []
        self._settled_poses: list[np.ndarray] = []
        self._revision = np.zeros(3)

    def localise(self, source: Iterable[KeyframeImages]) -> Iterator[GroundView]:
        """Yield each keyframe's sharpest frame with a provisional camera, and the views that come after it."""
        reader, waiting = self._reader(), deque[KeyframeImages]()
        for images in source:
            self._keyframes.append(images.keyframe)
            self._readings.append(reader.read(images.keyframe))
            self._window.add(images.keyframe, self._readings[-1])
            self._loop_closer.add(images)
            waiting.append(images)
            if len(waiting) > self._lookahead:
                self._refit()
                yield self._settle(waiting)
        if waiting and not self._settled_poses:
            self._refit()
        while waiting:
            yield self._settle(waiting)

    def finish(self) -> Trajectory:
        """Check the log against the motion, and fit all keyframes together with their loop closures.

        Raises:
            ReplanError: The video must be looked at again.
        """
        with self._timer.stage("path"):
            self._sync_log()
            keyframes, reader, offset = self._keyframes, self._reader(), self.clip.offset
            readings = [reader.read(keyframe) for keyframe in keyframes]
            assumed = replace(self._assumed, timing_sigma_s=offset.sigma_s if offset else EXACT_SIGMA_S)
            guess = aligned_to_gps(np.array(self._settled_poses), readings)
            edges = [keyframe.edge for keyframe in keyframes if keyframe.edge]
            edges += self._loop_closer.relocalise(keyframes, readings, guess)
            trajectory = fit_trajectory(keyframes, readings, edges, guess, assumed, reader.ground)
            if closures := list(self._loop_closer.close_loops(trajectory)):
                assumed = replace(assumed, distortion=trajectory.distortion)
                trajectory = fit_trajectory(
                    keyframes, readings, edges + closures, trajectory.poses, assumed, reader.ground
                )
        return trajectory

    def _reader(self) -> LogReader:
        clip = self.clip
        log, offset_s = (clip.log, clip.offset.offset_s) if clip.offset else (FlightLog(), 0)
        return LogReader(log, self._camera, clip.intrinsics, offset_s)

    def _refit(self) -> None:
        with self._timer.stage("path"):
            self._window.refit(keep_from=len(self._settled_poses) - 1)

    def _settle(self, waiting: deque[KeyframeImages]) -> GroundView:
        """Fix the oldest waiting keyframe's pose on the planning ground, which stays put under the picture."""
        window, row = self._window, len(self._settled_poses) - self._window.first
        poses = [window.poses[row]]
        for keyframe, pose in zip(window.keyframes[row + 1 :], window.poses[row + 1 :], strict=True):
            if not keyframe.edge:
                break
            poses.append(pose)
        starts_anew = True
        if window.keyframes[row].edge:
            settled, fitted = self._settled_poses[-1], window.poses[row - 1]
            gain = np.exp(1j * (fitted[YAW] - settled[YAW]))
            poses = [moved(pose, gain, complex(*settled[:2]) - gain * complex(*fitted[:2])) for pose in poses]
            change = np.log(fitted[HEIGHT] / settled[HEIGHT]), *(fitted - settled)[[PITCH, ROLL]]
            self._revision = _REVISION_MEMORY * self._revision + change
            if starts_anew := bool((np.abs(self._revision) > _MAX_REVISION).any()):
                logger.debug("The tile grid starts anew at %.1f s: scale or tilt was wrong", waiting[0].keyframe.time_s)
        if starts_anew:
            self._revision = np.zeros(3)
        self._settled_poses.append(poses[0])
        now, *ahead = (
            GroundView(
                image=each.sharpest, keyframe=each.keyframe, to_key=each.sharpest_to_key, pose=pose, reading=read
            )
            for each, pose, read in zip(waiting, poses, window.readings[row:], strict=False)
        )
        waiting.popleft()
        return replace(now, reading=window.get_reading_with_tilt(row), starts_anew=starts_anew, ahead=ahead)

    def _sync_log(self) -> None:
        clip, planned = self.clip, self.clip.offset
        if clip.is_synced or not clip.log.first_fix:
            return
        try:
            sync = TimeSync(self._keyframes, self._readings, clip.log)
            offset = sync.estimate_offset(clip.hypotheses, search=not clip.has_given_offset)
            logger.debug(
                "The video starts at %.2f +- %.2f s of the log, by %s", offset.offset_s, offset.sigma_s, offset.reason
            )
            self.clip = replace(clip, offset=offset, is_synced=True)
            was_right = planned and abs(offset.offset_s - planned.offset_s) < _MAX_RETIMING_S
        except MismatchError as error:
            self.clip, was_right = clip.without_log(str(error)), False
        if not (was_right or self._stop.is_set()):
            logger.debug("The video is read again, since the tiles were planned without the log's true offset")
            raise ReplanError(self.clip)
