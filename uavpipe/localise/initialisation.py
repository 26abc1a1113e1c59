"""Poses near enough to the truth for the pose graph to start from."""

from collections.abc import Sequence

import numpy as np

from uavpipe.geometry.camera import HEIGHT, PITCH, STRAIGHT_DOWN, YAW, view_to_ground
from uavpipe.geometry.homography import as_complex, fit_similarity, project
from uavpipe.localise.keyframes import PoseEdge
from uavpipe.localise.readings import Reading, segments_of

_WINDOW_FIXES = 25
"""Odometry drifts, so it is laid on the GPS path about three views at a time."""
_MIN_TRAVEL_SIGMAS = 2.0
"""Fixes that spread less than this many times their error tell no heading or scale."""
_MAX_HOVER_HEIGHTS = 0.02
"""Spread of the odometry, in camera heights, below which fixes that spread differently are GPS drift in a hover."""


def pose_from_log(reading: Reading, before: np.ndarray | None, assumed_height_m: float) -> np.ndarray:
    """Guess the pose at the start of a segment. What the log doesn't say is taken from the pose `before`."""
    pose = np.array([0, 0, assumed_height_m, 0, STRAIGHT_DOWN, 0]) if before is None else before.copy()
    for index, logged in ((HEIGHT, reading.height_m), (YAW, reading.yaw), (PITCH, reading.pitch)):
        if logged is not None:
            pose[index] = logged
    return pose


def pose_from_edge(edge: PoseEdge, pose_a: np.ndarray, reading_a: Reading, reading_b: Reading) -> np.ndarray:
    """Slide, turn and raise the pose before until the edge's matches coincide on the ground."""
    pose = pose_a.copy()
    if reading_a.pitch is not None and reading_b.pitch is not None:
        pose[PITCH] += reading_b.pitch - reading_a.pitch
    ground_a = project(view_to_ground(pose_a, reading_a.focal_per_width), edge.view_a)
    ground_b = project(view_to_ground(pose, reading_b.focal_per_width), edge.view_b)
    nearness = 1 / (pose[HEIGHT] ** 2 + np.square(ground_a - pose_a[:2]).sum(1)) ** 2  # far ground is placed worst
    gain, shift = fit_similarity(as_complex(ground_b), as_complex(ground_a), nearness / nearness.max())
    return moved(pose, complex(gain), complex(shift)) if 0.5 < abs(gain) < 2 else pose  # the horizon gives nonsense


def aligned_to_gps(poses: np.ndarray, readings: Sequence[Reading]) -> np.ndarray:
    """Turn and scale the path seen in the picture onto the GPS path, window by window."""
    aligned = poses.copy()
    for segment in segments_of(readings):
        fixed = [key for key in segment if readings[key].fix_m is not None and (readings[key].fresh or key == 0)]
        if not fixed:
            continue
        seen_m, logged_m = as_complex(poses[fixed, :2]), as_complex(np.array([readings[key].fix_m for key in fixed]))
        turn = 0.0
        for key in segment:
            first = max(0, min(int(np.searchsorted(fixed, key)) - _WINDOW_FIXES // 2, len(fixed) - _WINDOW_FIXES))
            near = slice(first, first + _WINDOW_FIXES)
            gain, shift = fit_similarity(seen_m[near], logged_m[near])
            has_travelled = logged_m[near].std() > _MIN_TRAVEL_SIGMAS * readings[key].fix_sigma_m
            is_hovering = seen_m[near].std() < _MAX_HOVER_HEIGHTS * poses[key, HEIGHT] and not 0.5 < abs(gain) < 2
            if is_hovering or not (has_travelled and 0.02 < abs(gain) < 50):
                gain = np.exp(1j * turn)
                shift = logged_m[near].mean() - gain * seen_m[near].mean()
            aligned[key] = moved(poses[key], complex(gain), complex(shift))
            turn = float(np.angle(gain))
        aligned[segment, YAW] = np.unwrap(aligned[segment, YAW])
    return aligned


def moved(pose: np.ndarray, gain: complex, shift: complex) -> np.ndarray:
    """Give the pose after the ground, as complex numbers, is mapped by `gain * z + shift`."""
    place = gain * complex(*pose[:2]) + shift
    return np.array([place.real, place.imag, pose[HEIGHT] * abs(gain), pose[YAW] - np.angle(gain), *pose[PITCH:]])
