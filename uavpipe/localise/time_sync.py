"""Time sync: estimates a log's offset from a video by matching its path to the odometry, or refuses it."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.ndimage import median_filter

from uavpipe.geometry.camera import HEIGHT, PITCH, YAW
from uavpipe.geometry.homography import as_complex, fit_similarity
from uavpipe.localise.initialisation import pose_from_edge, pose_from_log
from uavpipe.localise.keyframes import Keyframe
from uavpipe.localise.pose_graph import fit_poses
from uavpipe.localise.priors import Assumptions
from uavpipe.localise.readings import Reading, ground_at, segments_of
from uavpipe.sources.telemetry.log import FlightLog
from uavpipe.sources.telemetry.time_offsets import DOUBTFUL, EXACT_SIGMA_S, Basis, TimeOffset

logger = logging.getLogger(__name__)

_WINDOW_S = 20
"""Odometry drifts, so each window has its own north and its own scale."""
_MIN_WINDOW_KEYFRAMES = 4
"""Fewer fit any path."""
_BLIND, _BLIND_STEPS = Assumptions(height_m=20, gps_error_m=1), 15
"""The odometry's fit uses no log, and its scale is divided out."""
_MAX_HEIGHT_RATIO, _MAX_TILTING, _FLATTEST_PITCH = 3, np.radians(15), np.radians(-35)
"""In a take-off, a tilting of the camera or a flat view, a turn can pass for travel. Such windows are left out."""
_GRID_S, _REFINE_SIGMAS = 0.05, 4
"""Offsets are tried at half a GPS period apart, as far as a hypothesis could be off."""
_SEARCH_STEP_S, _SEARCH_SIGMA_S = 0.1, 0.5
"""The search through a whole log is coarser, and its best is then refined."""
_SEARCH_OFFSETS, _SEARCH_CHUNK, _SEARCH_WINDOWS = 50_000, 2000, 12
"""They bound the search's time and memory for a log of hours."""
_PLACE_SIGMA_M, _YAW_SIGMA = 0.25, np.radians(3)
"""Between the right log and the odometry, within one window."""
_MAX_SQUARED_SIGMAS = 50
"""An outlier costs no more than this."""
_CLEARLY_WORSE, _FAR_WORSE = 10, 4
"""A cost that is this much more, or this many times more, rules an offset out."""
_MANOEUVRE_RATIO, _LARGE_MANOEUVRE_RATIO = 16, 2
"""The cost of uniform motion over that of the odometry, above which a window makes the offset observable."""
_LARGE_MANOEUVRE_COST = 16
"""Per second: a path that departs from uniform motion by four standard deviations, which GPS drift does not."""
_CLEAR_S = 1.5
"""Where only offsets within this span fit at all, the best of them is good to a few tenths of a second."""
_LEAST_NOISE = 0.002
"""Of the usual squared residual. A log that fits to a centimetre, as with RTK, is timed by the drone's sway."""
_SAME_PLACE_M = 3
"""Offsets that put the video this near each other agree within the GPS's error."""
_JUMP_M, _JUMP_KEYS = 10, 7
"""A fix this far from the median of its neighbours is the receiver's jump, and no other flight."""
_HOVER_WANDER_M, _HOVER_WANDER_HEIGHTS = 3, 0.1
"""What the GPS, and the odometry, show as travel in a hover."""
_MAX_SHAPE_RESIDUAL, _MOST = 0.35, 0.85
"""Most fixes of the right log lie within this share of the path's spread from the odometry."""
_MIN_HEIGHT_M, _MAX_HEIGHT_M = 2, 200
"""The scales at which a path may be laid on the log: the heights that crops are surveyed from."""


@dataclass(frozen=True)
class _Window:
    """A piece of the camera's path by odometry alone."""

    times_s: np.ndarray
    places: np.ndarray
    """East + i north, turned any way, in heights above the crop."""
    yaws: np.ndarray

    @property
    def duration_s(self) -> float:
        return float(np.ptp(self.times_s))

    @property
    def uniform(self) -> "_Window":
        """The nearest motion at constant velocity and yaw, which fits any offset of a straight leg."""
        places = np.polyval(np.polyfit(self.times_s, self.places, 1), self.times_s)
        return _Window(self.times_s, places, np.zeros_like(self.yaws))


class MismatchError(Exception):
    """Its text says how the log fails to fit."""


class TimeSync:
    """Compares a video's odometry with a log that has positions."""

    def __init__(self, keyframes: Sequence[Keyframe], readings: Sequence[Reading], log: FlightLog) -> None:
        self._windows, self._log = list(_odometry_windows(keyframes, readings)), log
        self._end_s, self._ground = keyframes[-1].end_s, ground_at(log.first_fix)
        self._noise_m = float(np.hypot(_PLACE_SIGMA_M, log.position_step_m / np.sqrt(12)))

    def estimate_offset(self, hypotheses: Sequence[TimeOffset], *, search: bool) -> TimeOffset:
        """Refine the best hypothesis that fits or, with `search`, find the one part of the whole log that does."""
        reason = "the motion matches no part of it" if hypotheses else "no flag, clock or motion ties it to this video"
        for rank in sorted({hypothesis.rank for hypothesis in hypotheses}):
            fitting = []
            for hypothesis in (self._refined(hypothesis) for hypothesis in hypotheses if hypothesis.rank == rank):
                if fault := self._fault(hypothesis):
                    logger.debug("The offset of %.1f s is ruled out: %s", hypothesis.offset_s, fault)
                    reason = fault
                elif not (rank == DOUBTFUL and self._fits_better_elsewhere(hypothesis)):
                    fitting.append(hypothesis)
            if fitting:
                return fitting[self._clear_best(np.array([hypothesis.offset_s for hypothesis in fitting]))]
        offsets_s, costs = self._whole_log if search else (np.zeros(0), np.zeros(0))
        if not len(offsets_s):
            raise MismatchError(reason)
        found = self._refined(TimeOffset(float(offsets_s[costs.argmin()]), _SEARCH_SIGMA_S, DOUBTFUL, Basis.MOTION))
        if self._fault(found):
            raise MismatchError(reason)
        self._clear_best(offsets_s, costs)
        return found

    def clear_offset_s(self, low_s: float, high_s: float) -> float | None:
        """Find the one offset in a range that fits, if a turn or a change of speed rules out all others."""
        offsets_s = np.arange(low_s, high_s, _SEARCH_STEP_S)
        costs = self._costs(offsets_s, self._windows)
        rivals = np.flatnonzero(costs < _FAR_WORSE * costs.min() + _CLEARLY_WORSE)
        # An offset at which the log doesn't cover the video has the maximum cost, but is not ruled out.
        max_cost = _MAX_SQUARED_SIGMAS * sum(window.duration_s for window in self._windows)
        is_tested = np.pad(costs < max_cost, 1)
        is_enclosed = is_tested[rivals[0]] and is_tested[rivals[-1] + 2]
        return float(offsets_s[costs.argmin()]) if is_enclosed and np.ptp(offsets_s[rivals]) < _CLEAR_S else None

    @cached_property
    def _whole_log(self) -> tuple[np.ndarray, np.ndarray]:
        """Every offset at which the video would lie within the log, and its cost."""
        first_s, last_s = self._log.fix_times_s
        step_s = max(_SEARCH_STEP_S, (last_s - first_s) / _SEARCH_OFFSETS)
        offsets_s = np.arange(first_s - 1, last_s - self._end_s + 2, step_s) if self._windows else np.zeros(0)
        return offsets_s, self._costs(offsets_s, self._some_windows)

    @property
    def _some_windows(self) -> list[_Window]:
        return self._windows[:: len(self._windows) // _SEARCH_WINDOWS + 1]

    def _fits_better_elsewhere(self, hypothesis: TimeOffset) -> bool:
        cost = self._costs(np.array([hypothesis.offset_s]), self._some_windows)[0]
        return bool(cost > _FAR_WORSE * self._whole_log[1].min(initial=np.inf) + _CLEARLY_WORSE)

    def _clear_best(self, offsets_s: np.ndarray, costs: np.ndarray | None = None) -> int:
        costs = self._costs(offsets_s, self._windows) if costs is None else costs
        least = costs.min()
        margin = min(max(_CLEARLY_WORSE, least / 2), _CLEARLY_WORSE * max(least, _LEAST_NOISE))
        rivals_s = offsets_s[costs < least + margin]
        apart_m = np.abs(
            self._places_m(rivals_s + self._end_s / 2) - self._places_m(offsets_s[[costs.argmin()]] + self._end_s / 2)
        )
        if ((apart_m > _SAME_PLACE_M) & (np.abs(rivals_s - offsets_s[costs.argmin()]) > 1)).any():
            raise MismatchError("several parts of it fit equally well")
        return int(costs.argmin())

    def _refined(self, hypothesis: TimeOffset) -> TimeOffset:
        """Where the motion says nothing, as on a straight leg at one speed, the hypothesis and its error stand."""
        if hypothesis.sigma_s <= EXACT_SIGMA_S:
            return hypothesis
        reach = round(_REFINE_SIGMAS * hypothesis.sigma_s / _GRID_S)
        shifts_s = _GRID_S * np.arange(-reach, reach + 1)
        costs, uniform_costs, duration_s = np.zeros(len(shifts_s)), np.zeros(len(shifts_s)), 0.0
        for window in self._windows:
            own, uniform = (self._costs(hypothesis.offset_s + shifts_s, [each]) for each in (window, window.uniform))
            if _shows_manoeuvre(own, uniform, window.duration_s):
                costs, uniform_costs, duration_s = costs + own, uniform_costs + uniform, duration_s + window.duration_s
        # An offset can fit well just because the log then covers only a straight part of the video.
        costs[uniform_costs <= _LARGE_MANOEUVRE_RATIO * costs] = np.inf
        if np.isinf(costs).all():
            return hypothesis
        costs = costs / max(costs.min() / max(duration_s, 1), _LEAST_NOISE) + (shifts_s / hypothesis.sigma_s) ** 2
        odds = np.exp((costs.min() - costs) / 2)
        shift_s = np.average(shifts_s, weights=odds)
        sigma_s = max(float(np.sqrt(np.average((shifts_s - shift_s) ** 2, weights=odds))), EXACT_SIGMA_S)
        is_refined = sigma_s < hypothesis.sigma_s / 2
        return replace(
            hypothesis, offset_s=hypothesis.offset_s + float(shift_s), sigma_s=sigma_s, is_refined=is_refined
        )

    def _costs(self, offsets_s: np.ndarray, windows: Sequence[_Window]) -> np.ndarray:
        """Sum the squared residuals, counting one reading a second. Time that the log doesn't cover costs the mean."""
        costs = []
        for chunk_s in np.array_split(offsets_s, len(offsets_s) // _SEARCH_CHUNK + 1):
            total, covered_s = np.zeros(len(chunk_s)), np.full(len(chunk_s), 1e-9)
            for window in windows:
                times_s = chunk_s[:, None] + window.times_s
                residuals_m = _similarity_residuals(window.places, self._places_m(times_s))
                turns = np.exp(1j * (np.radians(self._log.yaws_deg(times_s)) - window.yaws))
                yaw_residuals = np.nan_to_num(np.angle(turns * np.nansum(turns, 1, keepdims=True).conj()))
                squares = np.minimum(
                    (residuals_m / self._noise_m) ** 2 + (yaw_residuals / _YAW_SIGMA) ** 2, _MAX_SQUARED_SIGMAS
                )
                key_s = window.duration_s / len(window.times_s)
                total, covered_s = (
                    total + np.nansum(squares, 1) * key_s,
                    covered_s + np.isfinite(squares).sum(1) * key_s,
                )
            whole_s = sum(window.duration_s for window in windows)
            costs.append(np.where(covered_s >= whole_s / 3, total / covered_s, _MAX_SQUARED_SIGMAS) * whole_s)
        return np.concatenate(costs)

    def _fault(self, hypothesis: TimeOffset) -> str | None:
        first_s, last_s = self._log.fix_times_s
        if last_s < hypothesis.offset_s or first_s > hypothesis.offset_s + self._end_s + 1:
            return "its positions are from another time"
        verdicts = [self._window_fault(window, hypothesis) for window in self._windows]
        faults = [verdict for verdict in verdicts if verdict]
        return faults[0] if len(faults) > len(verdicts) / 2 else None

    def _window_fault(self, window: _Window, hypothesis: TimeOffset) -> str | None:
        """Hills and trees change the height a lot, so only a doubtful offset is held to the logged one closely."""
        logged_m = self._places_m(hypothesis.offset_s + window.times_s)
        known = np.isfinite(logged_m)
        if known.sum() < _MIN_WINDOW_KEYFRAMES:
            return None
        seen, logged_m = window.places[known], logged_m[known]
        calm_m = median_filter(logged_m.real, _JUMP_KEYS, mode="nearest") + 1j * median_filter(
            logged_m.imag, _JUMP_KEYS, mode="nearest"
        )
        kept = np.abs(logged_m - calm_m) < _JUMP_M + self._log.position_step_m
        seen, logged_m = seen[kept], logged_m[kept]
        seen_reach, logged_reach_m = (4 * np.median(np.abs(each - _middle(each))) for each in (seen, logged_m))
        height_m = self._log.at(hypothesis.offset_s + float(np.median(window.times_s))).rel_alt_m
        step_m, factor = self._log.position_step_m, 2 if hypothesis.rank == DOUBTFUL else 6
        low_m = max(((height_m or 0) - 3) / factor, _MIN_HEIGHT_M)
        high_m = _MAX_HEIGHT_M if height_m is None else factor * max(height_m, 0) + (10 if factor == 2 else 100)
        if (seen_reach - _HOVER_WANDER_HEIGHTS) * low_m > logged_reach_m + (step_m if factor > 2 else 0):
            return "the picture travels much further than the logged positions"
        if logged_reach_m - step_m - _HOVER_WANDER_M > seen_reach * high_m:
            return "the logged positions travel much further than the picture"
        residuals_m = _similarity_residuals(seen, logged_m[None])
        if (
            np.quantile(residuals_m, _MOST)
            > _MAX_SHAPE_RESIDUAL * logged_reach_m / 4 + 2 * self._noise_m + _HOVER_WANDER_M / 3
        ):
            return "its path has another shape than the one in the picture"
        return None

    def _places_m(self, times_s: np.ndarray) -> np.ndarray:
        """East + i north, with NaN where there is no fix."""
        assert self._ground
        lats, lons = self._log.positions(times_s)
        east_m, north_m = self._ground.to_ground(lats, lons)
        return np.where(
            np.isfinite(lats), np.nan_to_num(east_m, posinf=0) + 1j * np.nan_to_num(north_m, posinf=0), np.nan
        )


def _shows_manoeuvre(costs: np.ndarray, uniform_costs: np.ndarray, duration_s: float) -> bool:
    """Return whether, at some offset, a window's odometry explains the log far better than uniform motion does.

    Otherwise its `costs` differ only by the drift of the GPS and of the odometry, and their minimum is chance.
    """
    best = (uniform_costs - costs).argmax()
    is_large = uniform_costs[best] > _LARGE_MANOEUVRE_COST * duration_s
    return bool(uniform_costs[best] > (_LARGE_MANOEUVRE_RATIO if is_large else _MANOEUVRE_RATIO) * costs[best])


def _middle(places: np.ndarray) -> complex:
    return complex(np.median(places.real), np.median(places.imag))


def _similarity_residuals(seen: np.ndarray, logged_m: np.ndarray) -> np.ndarray:
    """For each row of `logged_m`, the distances left after turning, scaling and shifting `seen` onto it."""
    known = np.isfinite(logged_m)
    logged_m, weights = np.where(known, logged_m, 0), known * 1.0
    for _ in range(3):  # weighing down the far points, so that a jump of the GPS doesn't decide
        gain, _ = fit_similarity(seen, logged_m, weights)
        gain = np.exp(1j * np.angle(gain)) * np.maximum(np.abs(gain), _MIN_HEIGHT_M)  # or a hover would fit anything
        gaps_m = logged_m - gain[:, None] * seen
        shifts_m = (weights * gaps_m).sum(1, keepdims=True) / (weights.sum(1, keepdims=True) + 1e-12)
        residuals_m = np.abs(gaps_m - shifts_m)
        weights = known / np.maximum(residuals_m, 1) ** 2
    return np.where(known, residuals_m, np.nan)


def _odometry_windows(keyframes: Sequence[Keyframe], readings: Sequence[Reading]) -> Iterator[_Window]:
    for segment in segments_of(readings):
        parts = int((keyframes[segment[-1]].time_s - keyframes[segment[0]].time_s) / _WINDOW_S) + 1
        for keys in np.array_split(segment, parts):
            if len(keys) < _MIN_WINDOW_KEYFRAMES:
                continue
            chosen = slice(keys[0], keys[-1] + 1)
            poses = _blind_poses(keyframes[chosen], readings[chosen])
            heights_m, pitches = poses[:, HEIGHT], poses[:, PITCH]
            is_level = heights_m.max() < _MAX_HEIGHT_RATIO * heights_m.min()
            if is_level and np.ptp(pitches) < _MAX_TILTING and pitches.max() < _FLATTEST_PITCH:
                times_s = np.array([keyframe.time_s for keyframe in keyframes[chosen]])
                yield _Window(times_s, as_complex(poses[:, :2]) / np.median(heights_m), poses[:, YAW])


def _blind_poses(keyframes: Sequence[Keyframe], readings: Sequence[Reading]) -> np.ndarray:
    """Fit a segment's poses with nothing of the log but the focal length."""
    blind = [Reading(time_s=r.time_s, starts_segment=False, focal_per_width=r.focal_per_width) for r in readings]
    edges = [keyframe.edge.counted_from(keyframes[0].index) for keyframe in keyframes[1:] if keyframe.edge]
    guess = [pose_from_log(blind[0], None, _BLIND.height_m)]
    for edge in edges:
        guess.append(pose_from_edge(edge, guess[-1], blind[edge.keyframe_a], blind[edge.keyframe_b]))
    return fit_poses(blind, edges, np.array(guess), _BLIND, steps=_BLIND_STEPS).poses
