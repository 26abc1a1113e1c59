"""The pose graph on made-up matches, where many errors can be drawn in little time."""

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from uavpipe.localise.keyframes import Keyframe, PoseEdge
from uavpipe.localise.priors import Assumptions
from uavpipe.localise.readings import Reading
from uavpipe.localise.trajectory import fit_trajectory

FOCAL, HEIGHT_M, GPS_ERROR_M = 0.7, 20, 1.5
VIEW = np.mgrid[-0.45:0.45:6j, -0.25:0.25:6j].reshape(2, -1).T


def seen_m(place_m, yaw, view, distortion=0, sweep_m=(0, 0)):
    """Where the rays of a camera that looks straight down meet the ground."""
    rays = view / FOCAL * (1 + distortion * np.square(view / FOCAL).sum(1, keepdims=True)) * (1, -1)
    return place_m + view[:, 1:] * sweep_m + HEIGHT_M * rays @ Rotation.from_euler("z", -yaw).as_matrix()[:2, :2].T


def fitted(places_m, yaws, step_s, fixes_m, distortion=0, readout_s=0):
    velocities = np.gradient(places_m, step_s, axis=0)
    cameras = [(m, yaw, distortion, readout_s * v) for m, yaw, v in zip(places_m, yaws, velocities, strict=True)]

    def on_ground(key, view):
        return seen_m(*cameras[key][:2], view, *cameras[key][2:])

    def edge_to(key):
        view, turn = VIEW.copy(), Rotation.from_euler("z", yaws[key - 1]).as_matrix()[:2, :2]
        for _ in range(20):
            view += (on_ground(key, VIEW) - on_ground(key - 1, view)) @ turn.T * (1, -1) * FOCAL / HEIGHT_M
        return PoseEdge(key - 1, key, view, VIEW, 0.0005)

    keys = range(len(places_m))
    keyframes = [Keyframe(key, key * step_s, (1920, 1080), edge=edge_to(key) if key else None) for key in keys]
    readings = [
        Reading(
            time_s=key * step_s,
            starts_segment=key == 0,
            focal_per_width=FOCAL,
            fix_m=fixes_m[key],
            velocity_m_s=velocities[key],
            height_m=HEIGHT_M,
        )
        for key in keys
    ]
    guess = np.array([[*fixes_m[key], HEIGHT_M, yaws[key], -np.pi / 2, 0] for key in keys])
    edges = [keyframe.edge for keyframe in keyframes[1:]]
    return fit_trajectory(keyframes, readings, edges, guess, Assumptions(HEIGHT_M, GPS_ERROR_M), None), on_ground


def steady(rng, count, step_s):
    return np.tile(rng.normal(0, GPS_ERROR_M, 2), (count, 1))


def wandering(rng, count, step_s):
    errors_m, kept = steady(rng, count, step_s), np.exp(-step_s / 600)
    for key in range(1, count):
        errors_m[key] = kept * errors_m[key - 1] + rng.normal(0, GPS_ERROR_M * np.sqrt(1 - kept**2), 2)
    return errors_m


@pytest.mark.parametrize("gps_errors", [steady, wandering])
@pytest.mark.parametrize("step_s", [1, 150], ids=["12 seconds", "half an hour"])
def test_the_stated_error_holds_the_truth_19_times_in_20(gps_errors, step_s):
    rng, places_m, point = np.random.default_rng(0), np.outer(np.arange(12), (0, 4.0)), np.array([[0.3, 0.1]])
    errors_m, stated_m = [], []
    for draw in range(100):
        fixes_m = places_m + gps_errors(rng, 12, step_s) + rng.normal(0, 0.2, (12, 2))
        trajectory, on_ground = fitted(places_m, np.zeros(12), step_s, fixes_m)
        key = draw % 12
        place_m, error_m = trajectory.place(key, trajectory.camera(key).points_to_ground(point)[0])
        errors_m.append(np.linalg.norm(place_m - on_ground(key, point)))
        stated_m.append(error_m)
    assert np.mean(np.less(errors_m, stated_m)) >= 0.92  # 0.95, less the chance in 100 draws
    assert 2.4 * GPS_ERROR_M < np.median(stated_m) < 4 * GPS_ERROR_M  # 2.45 sigma hold 95% of the bias alone


def test_distortion_and_a_rolling_shutter_are_learnt_on_a_turn():
    yaws = np.linspace(0, np.pi, 30)
    places_m = np.outer(np.arange(30), (3.0, 0))
    trajectory, on_ground = fitted(places_m, yaws, 0.3, places_m, distortion=0.06, readout_s=0.035)
    assert trajectory.distortion == pytest.approx(0.06, abs=0.01)
    for key, stored in enumerate(trajectory.stored_poses()):
        assert stored.sweep_m == pytest.approx((0.35, 0), abs=0.1)
        assert stored.camera().points_to_ground(VIEW) == pytest.approx(on_ground(key, VIEW), abs=0.2)
