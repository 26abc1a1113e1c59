"""The pose graph's priors: what the log, and experience of drones, say about the poses, as linear rows.

The unknowns are ten a keyframe (its pose, the receiver's slow error, and the ground's slope, each east and north),
then four for the whole flight: the logarithm of the focal length's correction, the lens's distortion, the seconds in
which the shutter reads one view width of rows, and the seconds by which fixes lag.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from uavpipe.geometry.camera import EAST, HEIGHT, NORTH, PITCH, ROLL, STRAIGHT_DOWN, YAW, compute_view_centres
from uavpipe.localise.readings import Reading, segments_of, yaws_agree

PER_KEYFRAME, PER_FLIGHT = 10, 4
GPS_ERROR, SLOPE = 6, 8
LOG_FOCAL, DISTORTION, READOUT, GPS_LAG = -4, -3, -2, -1

# Standard deviations
_LOGGED_HEIGHT_M = 2.5  # logged above the take-off point, while the crop may stand 3 m higher
_LOGGED_YAW = np.radians(15)  # real logs are up to 27 degrees off
_LOGGED_TURN = np.radians(5)  # a logged yaw keeps its error, so its changes are good
_CARRIED_YAW = np.radians(8)  # of a heading that earlier travel taught
_LOGGED_PITCH = np.radians(3)  # against the ground, which slopes
_UNLOGGED_PITCH = np.radians(20)  # surveys look straight down, or a little ahead
_ROLL = np.radians(3)  # a gimbal holds it level, but the ground slopes
_GIMBAL = np.radians(0.7)  # of both against the vertical, where the slope is fitted separately
_FOCAL = 0.04  # between cameras of one model
_FOCAL_OVER_TERRAIN = 0.02  # a shorter one would flatten all slopes, which their own prior rewards
_DISTORTION = 0.05  # drones correct most of it in the camera
_READOUT_S = 0.03  # a frame of 16:9 takes about 0.02 s, and a mechanical shutter none
_TERRAIN_M_PER_ROOT_M = 0.2  # 2 m of height over 100 m of field
_SLOPE = 0.2  # rise per metre; cane is harvested by machine up to about 0.12
_ALTITUDE_STEP_M = 0.1  # of a barometric altitude, between two keyframes
_RELIEF_M_PER_M2 = 0.002  # the ground's departure from two keyframes' planes, per squared distance between them
_TURN_PER_S = np.radians(90)  # as fast as a gimbal turns
_UNKNOWN_YAW, _UNKNOWN_PLACE_M = 10.0, 1000.0  # they only keep the problem solvable

_GPS_MEMORY_S = 450
"""How long the receiver's slow error takes to forget its value."""
_SLOPE_MEMORY_M = 50
"""Correlation length of the ground's slope."""


@dataclass(frozen=True)
class Assumptions:
    """What a fit takes as given, beside the readings."""

    height_m: float
    """The guess where neither the log nor the settings give a height."""
    gps_error_m: float
    timing_sigma_s: float = 0.1
    """How well the log is lined up with the video."""
    carried_pose: np.ndarray | None = None
    """An earlier fit's pose for the first keyframe, which holds what was learnt before it."""
    carries_heading: bool = False
    """That pose's heading was known too."""
    distortion: float = 0
    """To start from."""
    has_terrain: bool = False
    """Each keyframe has its own sloping ground plane. Otherwise all share one level plane."""


class _Rows:
    """Each row says `sum(coefficient * unknown) = target`, and is stored divided by its standard deviation."""

    def __init__(self, unknowns: int) -> None:
        self._unknowns = unknowns
        self._entries: list[tuple[int, int, float]] = []
        self._targets: list[float] = []

    def add(self, terms: dict[int, float], target: float, sigma: float) -> None:
        row = len(self._targets)
        self._entries += [(row, column % self._unknowns, value / sigma) for column, value in terms.items()]
        self._targets.append(target / sigma)

    def build(self) -> tuple[sparse.csr_array, np.ndarray]:
        rows, columns, values = zip(*self._entries, strict=True)
        matrix = sparse.csr_array((values, (rows, columns)), shape=(len(self._targets), self._unknowns))
        return matrix, np.array(self._targets)


def log_priors(
    readings: Sequence[Reading], guess: np.ndarray, assumed: Assumptions
) -> tuple[sparse.csr_array, np.ndarray]:
    """Build the priors' matrix and targets, in standard deviations.

    `guess` holds the starting poses. It settles whole turns of yaw, and anchors what nothing else does.
    """
    rows = _Rows(PER_KEYFRAME * len(readings) + PER_FLIGHT)
    rows.add({LOG_FOCAL: 1}, 0, _FOCAL_OVER_TERRAIN if assumed.has_terrain else _FOCAL)
    rows.add({DISTORTION: 1}, 0, _DISTORTION)
    rows.add({READOUT: 1}, 0, _READOUT_S)
    rows.add({GPS_LAG: 1}, 0, assumed.timing_sigma_s)
    _add_fixes(rows, readings, assumed.gps_error_m)
    _add_heading(rows, readings, guess, assumed)
    _add_slopes(rows, guess, assumed.has_terrain)
    for segment in segments_of(readings):
        start = segment.start
        carried = assumed.carried_pose if start == 0 else None
        _add_heights(rows, readings, segment, guess, carried, assumed.height_m)
        _add_height_changes(rows, readings, segment, guess, assumed.has_terrain)
        _add_angles(rows, readings, segment, guess, carried, assumed.has_terrain)
        for axis in (EAST, NORTH):
            rows.add({PER_KEYFRAME * start + axis: 1}, guess[start, axis], _UNKNOWN_PLACE_M)
        if start and not readings[start].is_photo:
            _add_break(rows, start, readings[start - 1], readings[start], guess)
    if assumed.has_terrain and readings[0].is_photo:  # each is a segment, but they share one barometer
        _add_height_changes(rows, readings, range(len(readings)), guess, has_terrain=True)
    return rows.build()


def _add_fixes(rows: _Rows, readings: Sequence[Reading], gps_error_m: float) -> None:
    """Add the fixes: the camera's place a moment ago, plus an error that wanders (a Gauss-Markov process)."""
    for key, reading in enumerate(readings):
        kept = np.exp(-max(reading.time_s - readings[key - 1].time_s, 1e-3) / _GPS_MEMORY_S) if key else 0.0
        for axis in (EAST, NORTH):
            place, error = PER_KEYFRAME * key + axis, PER_KEYFRAME * key + GPS_ERROR + axis
            rows.add({error: 1} | ({error - PER_KEYFRAME: -kept} if key else {}), 0, gps_error_m * np.sqrt(1 - kept**2))
            if reading.fix_m is not None and (reading.fresh or key == 0):
                speed_m_s = 0.0 if reading.velocity_m_s is None else reading.velocity_m_s[axis]
                rows.add({place: 1, error: 1, GPS_LAG: -speed_m_s}, reading.fix_m[axis], reading.fix_sigma_m)


def _add_heights(
    rows: _Rows,
    readings: Sequence[Reading],
    keys: range,
    guess: np.ndarray,
    carried: np.ndarray | None,
    assumed_m: float,
) -> None:
    """Add the first logged height as a rough start."""
    logged = _list_logged_heights(readings, keys)
    if carried is not None:
        rows.add({HEIGHT: 1}, carried[HEIGHT], 0.1 * carried[HEIGHT])
    elif logged:
        rows.add({PER_KEYFRAME * logged[0][0] + HEIGHT: 1}, logged[0][1], _LOGGED_HEIGHT_M)
    else:
        rows.add({PER_KEYFRAME * keys[0] + HEIGHT: 1}, assumed_m, 3 * max(assumed_m, guess[keys[0], HEIGHT]))


def _list_logged_heights(readings: Sequence[Reading], keys: range) -> list[tuple[int, float]]:
    return [(key, height_m) for key in keys if (height_m := readings[key].height_m) is not None and readings[key].fresh]


def _add_height_changes(
    rows: _Rows, readings: Sequence[Reading], keys: range, guess: np.ndarray, has_terrain: bool
) -> None:
    """Add the changes of the logged height, which are accurate but for the ground's own rise."""
    for (a, height_a_m), (b, height_b_m) in pairwise(_list_logged_heights(readings, keys)):
        travel_m = np.linalg.norm(guess[b, :2] - guess[a, :2])
        sigma_m = 0.2 + _TERRAIN_M_PER_ROOT_M * np.sqrt(travel_m)
        terms = {PER_KEYFRAME * b + HEIGHT: 1.0, PER_KEYFRAME * a + HEIGHT: -1.0}
        if has_terrain and readings[a].is_height_logged and readings[b].is_height_logged:
            # The two keyframes' planes meet between their view centres, which gives the ground's rise from a to b.
            junction_m = compute_view_centres(guess[[a, b]]).mean(0)
            sigma_m = _ALTITUDE_STEP_M + _RELIEF_M_PER_M2 * travel_m**2
            for axis in (EAST, NORTH):
                terms[PER_KEYFRAME * a + SLOPE + axis] = junction_m[axis] - guess[a, axis]
                terms[PER_KEYFRAME * b + SLOPE + axis] = guess[b, axis] - junction_m[axis]
        rows.add(terms, height_b_m - height_a_m, sigma_m)


def _add_slopes(rows: _Rows, guess: np.ndarray, has_terrain: bool) -> None:
    """Add the ground's slope as a Gauss-Markov process along the view centres. Without terrain, no edge uses it."""
    steps_m = np.linalg.norm(np.diff(compute_view_centres(guess), axis=0), axis=1)
    correlations = np.append(0, np.exp(-np.maximum(steps_m, 0.01) / _SLOPE_MEMORY_M) * has_terrain)
    for key, correlation in enumerate(correlations):
        for column in (PER_KEYFRAME * key + SLOPE + axis for axis in (EAST, NORTH)):
            previous = {column - PER_KEYFRAME: -correlation} if correlation else {}
            rows.add({column: 1} | previous, 0, _SLOPE * np.sqrt(1 - correlation**2))


def _add_heading(rows: _Rows, readings: Sequence[Reading], guess: np.ndarray, assumed: Assumptions) -> None:
    """Add what tells the heading besides travel.

    A logged yaw can be reversed, and keeps its error all flight. So it counts once, and only if travel doesn't
    contradict it. `Trajectory.may_be_reversed` marks the keyframes whose heading rests on it alone.
    """
    if assumed.carries_heading and assumed.carried_pose is not None:
        rows.add({YAW: 1}, _nearest_turn(assumed.carried_pose[YAW], guess[0, YAW]), _CARRIED_YAW)
    for key, reading in enumerate(readings):
        if reading.yaw is not None and reading.has_yaw_prior and yaws_agree(reading.yaw, guess[key, YAW]):
            rows.add({PER_KEYFRAME * key + YAW: 1}, _nearest_turn(reading.yaw, guess[key, YAW]), _LOGGED_YAW)
            return


def _add_angles(
    rows: _Rows,
    readings: Sequence[Reading],
    keys: range,
    guess: np.ndarray,
    carried: np.ndarray | None,
    has_terrain: bool,
) -> None:
    """Add the logged tilt, and a level roll."""
    first = PER_KEYFRAME * keys[0]
    rows.add({first + YAW: 1}, guess[keys[0], YAW], _UNKNOWN_YAW)
    if carried is not None:
        rows.add({PITCH: 1}, carried[PITCH], _LOGGED_PITCH)
    else:
        rows.add({first + PITCH: 1}, STRAIGHT_DOWN, _UNLOGGED_PITCH if readings[keys[0]].pitch is None else np.pi)
    for key in keys:
        if readings[key].fresh or key == keys[0]:
            rows.add({PER_KEYFRAME * key + ROLL: 1}, 0, _GIMBAL if has_terrain else _ROLL)
            if (pitch := readings[key].pitch) is not None:
                rows.add({PER_KEYFRAME * key + PITCH: 1}, pitch, _GIMBAL if has_terrain else _LOGGED_PITCH)


def _add_break(rows: _Rows, key: int, before: Reading, after: Reading, guess: np.ndarray) -> None:
    """Where the picture was lost, the camera turned as the log says, or else no faster than a gimbal can."""
    turns = dict.fromkeys((YAW, PITCH), (0.0, _TURN_PER_S * max(after.time_s - before.time_s, 0.3)))
    if before.yaw is not None and after.yaw is not None:
        turns[YAW] = after.yaw - before.yaw, _LOGGED_TURN
    for angle, (turn, sigma) in turns.items():
        target = _nearest_turn(turn, guess[key, angle] - guess[key - 1, angle])
        rows.add({PER_KEYFRAME * key + angle: 1, PER_KEYFRAME * (key - 1) + angle: -1}, target, sigma)


def _nearest_turn(angle: float, near: float) -> float:
    return angle + 2 * np.pi * round((near - angle) / (2 * np.pi))
