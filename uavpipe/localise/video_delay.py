"""How far a live picture is behind its positions. The motion teaches it, and until then it widens the error."""

import logging
from collections.abc import Sequence

import numpy as np

from uavpipe.geometry.homography import as_complex
from uavpipe.localise.keyframes import Keyframe
from uavpipe.localise.readings import LogReader, ground_at
from uavpipe.localise.time_sync import TimeSync
from uavpipe.sources.telemetry.log import FlightLog

logger = logging.getLogger(__name__)

_MAX_DELAY_S, _MIN_UNCERTAINTY_S = 8.0, 3.0
"""An unmeasured delay may be this long, as through a phone's app and a server, or exceed the assumed one by this."""
_SOONER_S, _LATER_S = 3.0, 10.0
"""The delays that are tried, around the one in use."""
_SAMPLE_S, _TRIAL_COUNT = 0.25, 9
"""The interval at which the log is sampled, and the number of delays, about a second apart, that bound the error."""
_MIN_STEP_M = 1.0
"""A smaller change in the travel from one trial delay to the next is GPS noise."""
_KEYFRAMES, _UNKNOWN_EVERY, _KNOWN_EVERY = 24, 3, 12
"""The keyframes that are compared with the positions, and how many pass between two tries."""


class VideoDelay:
    """The delay of one feed."""

    def __init__(self, assumed_s: float) -> None:
        self.seconds, self.is_learnt = assumed_s, False
        self._tried: Keyframe | None = None

    def learn(self, keyframes: Sequence[Keyframe], reader: LogReader, log: FlightLog) -> None:
        """Time the positions by the latest keyframes. A straight leg at one speed, or a hover, teaches nothing."""
        every = _KNOWN_EVERY if self.is_learnt else _UNKNOWN_EVERY
        if not log.first_fix or (self._tried and 0 <= keyframes[-1].index - self._tried.index < every):
            return
        self._tried, keyframes = keyframes[-1], keyframes[-_KEYFRAMES:]
        sync = TimeSync(keyframes, [reader.read(keyframe) for keyframe in keyframes], log)
        if (offset_s := sync.clear_offset_s(-self.seconds - _LATER_S, -self.seconds + _SOONER_S)) is not None:
            logger.debug("The picture is %.1f s behind its positions", -offset_s)
            self.seconds, self.is_learnt = -offset_s, True

    def slack_m(self, log: FlightLog, time_s: float, distance_m: float = 0) -> float:
        """Return the position error that an unmeasured delay allows, for a frame that arrived at `time_s`.

        `distance_m` is a point's distance from below the camera. Where the logged velocity changes, the wrong part
        of the log gives a wrong heading and scale too, which move that point about the camera.
        """
        if self.is_learnt or not (ground := ground_at(log.first_fix)):
            return 0.0
        times_s = np.arange(log.fix_times_s[0], log.fix_times_s[1] + 1e-6, _SAMPLE_S)
        lats, lons = log.positions(times_s)
        if (known := np.isfinite(lats)).sum() < 2:
            return 0.0
        times_s, path_m = times_s[known], as_complex(np.column_stack(ground.to_ground(lats[known], lons[known])))
        max_delay_s = max(_MAX_DELAY_S, self.seconds + _MIN_UNCERTAINTY_S)
        trial_times_s = np.linspace(time_s - max_delay_s, time_s - min(self.seconds, 0), _TRIAL_COUNT)
        trials_m = _extrapolate_path(times_s, path_m, trial_times_s)
        assumed_m = _extrapolate_path(times_s, path_m, np.array([time_s - self.seconds]))
        steps_m = np.diff(trials_m)
        velocity_change = np.abs(steps_m - steps_m[-1]).max() / max(np.abs(steps_m).max(), _MIN_STEP_M)
        return float(np.abs(trials_m - assumed_m).max() + 2 * min(velocity_change, 1) * distance_m)


def _extrapolate_path(times_s: np.ndarray, path_m: np.ndarray, at_s: np.ndarray) -> np.ndarray:
    """Interpolate `path_m` at the times `at_s`. Before the log began, continue at its initial velocity."""
    end = min(round(1 / _SAMPLE_S), len(times_s) - 1)
    velocity_m_s = (path_m[end] - path_m[0]) / (times_s[end] - times_s[0])
    return np.interp(at_s, times_s, path_m) + velocity_m_s * np.minimum(at_s - times_s[0], 0)
