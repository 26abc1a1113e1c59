"""position_error_m over hills, with an unobservable time offset, and in a hover, on synthetic matches."""

import numpy as np
import pytest
import shapely
from flying import ORIGIN_LAT, ORIGIN_LON, TO_LONLAT
from scipy.spatial.transform import Rotation

from uavpipe.geometry.crs import LocalGround
from uavpipe.localise.initialisation import aligned_to_gps
from uavpipe.localise.keyframes import Keyframe, KeyframeImages, PoseEdge
from uavpipe.localise.klt import KltTracker
from uavpipe.localise.live import LiveLocaliser, NewKeyframes
from uavpipe.localise.priors import Assumptions
from uavpipe.localise.readings import LogReader
from uavpipe.localise.tilt import measure_tilt_deg
from uavpipe.localise.time_sync import TimeSync
from uavpipe.localise.trajectory import fit_trajectory
from uavpipe.localise.video_delay import VideoDelay
from uavpipe.settings import CameraSettings
from uavpipe.sources.intrinsics import Intrinsics
from uavpipe.sources.telemetry.log import FlightLog
from uavpipe.sources.telemetry.record import Record
from uavpipe.sources.telemetry.time_offsets import LIKELY, Basis, TimeOffset

FOCAL_PER_WIDTH, ALTITUDE_M, STEP_S = 0.7, 20, 0.5
VIEW_POINTS = np.mgrid[-0.45:0.45:8j, -0.25:0.25:8j].reshape(2, -1).T
GROUND = LocalGround(ORIGIN_LAT, ORIGIN_LON)


def get_flat_elevation(east_m, north_m):
    return 0 * east_m


def get_hill_elevation(east_m, north_m):
    return 2.5 * np.sin((0.8 * east_m + 0.6 * north_m) / 13) + 2.5 * np.sin((0.9 * north_m - 0.4 * east_m) / 9)


def get_incline_elevation(east_m, north_m):
    return 0.06 * east_m - 0.08 * north_m


def fly_straight(time_s):
    return np.array([0, 5 * time_s])


def fly_corner(time_s):
    return np.array([5 * max(time_s - 5, 0), 5 * min(time_s, 5)])


def start_from_hover(time_s):
    return np.array([0, 5 * max(time_s - 3, 0)])


def get_hover_position(time_s):
    return 0.04 * np.sin(time_s * np.array([2.1, 1.7]))


class SyntheticFlight:
    """A north-facing camera at a constant altitude. Its geometry shares no code with the product's."""

    def __init__(self, get_position, get_elevation=get_flat_elevation, duration_s=10, pitch_deg=-90):
        self.get_position, self.get_elevation = get_position, get_elevation
        self.to_world = Rotation.from_euler("x", pitch_deg - 90, degrees=True).as_matrix()
        self.times_s, self.rng = np.arange(0, duration_s, STEP_S), np.random.default_rng(0)
        self.keyframes = [
            Keyframe(key, time_s, (1920, 1080), edge=self.make_edge(key) if key else None, end_s=time_s)
            for key, time_s in enumerate(self.times_s)
        ]

    def get_camera(self, key):
        return np.append(self.get_position(self.times_s[key]), ALTITUDE_M)

    def trace_rays(self, key, view):
        rays = np.column_stack([view / FOCAL_PER_WIDTH, np.ones(len(view))]) @ self.to_world.T
        points_m = np.zeros_like(rays)
        for _ in range(30):
            drops_m = ALTITUDE_M - (points_m[:, 2] + self.get_elevation(*points_m.T[:2])) / 2
            points_m = self.get_camera(key) + rays * (drops_m / -rays[:, 2])[:, None]
        return points_m

    def make_edge(self, key):
        rays = (self.trace_rays(key, VIEW_POINTS) - self.get_camera(key - 1)) @ self.to_world
        view = FOCAL_PER_WIDTH * rays[:, :2] / rays[:, 2:] + self.rng.normal(0, 2e-4, (len(rays), 2))
        return PoseEdge(key - 1, key, view, VIEW_POINTS, 5e-4 if self.get_elevation is get_flat_elevation else 2e-3)

    def make_log(self, drift_m=0.0, end_s=None, **fields):
        phases = self.rng.uniform(0, 2 * np.pi, 2)
        return FlightLog(
            [
                Record(time_s, *TO_LONLAT.transform(*position_m)[::-1], rel_alt_m=ALTITUDE_M, **fields)
                for time_s in np.arange(0, (end_s or self.times_s[-1]) + 0.1, 0.2)
                for position_m in [self.get_position(time_s) + drift_m * np.sin(time_s / 3 + phases)]
            ]
        )

    def read_log(self, log, offset_s=0):
        reader = LogReader(log, CameraSettings(), Intrinsics(), offset_s, GROUND)
        return [reader.read(keyframe) for keyframe in self.keyframes]

    def fit(self, log, gps_error_m=1.5, offset_s=0, timing_sigma_s=0.1):
        readings = self.read_log(log, offset_s)
        guess = np.array([[*self.get_camera(key), each.yaw or 0, -np.pi / 2, 0] for key, each in enumerate(readings)])
        edges = [keyframe.edge for keyframe in self.keyframes[1:]]
        assumed = Assumptions(ALTITUDE_M, gps_error_m, timing_sigma_s)
        return fit_trajectory(self.keyframes, readings, edges, aligned_to_gps(guess, readings), assumed, GROUND)

    def measure_errors(self, trajectory):
        """Return the actual and the stated errors of points all over each view."""
        view, errors_m = VIEW_POINTS[::5], []
        for key in range(len(self.keyframes)):
            points_m = trajectory.camera(key).points_to_ground(view)
            for point_m, true_m in zip(points_m, self.trace_rays(key, view), strict=True):
                reported_m, stated_m = trajectory.place(key, point_m)
                errors_m.append((np.linalg.norm(reported_m - true_m[:2]), stated_m))
        return np.transpose(errors_m)


@pytest.mark.parametrize("gps_error_m", [1.5, 0.03])
@pytest.mark.parametrize("get_position", [fly_straight, fly_corner])
def test_stated_error_holds_over_hills(get_position, gps_error_m):
    flight = SyntheticFlight(get_position, get_hill_elevation, duration_s=14)
    actual_m, stated_m = flight.measure_errors(flight.fit(flight.make_log(), gps_error_m))
    assert np.mean(actual_m <= stated_m) >= 0.95
    assert np.median(actual_m) < 1
    assert np.median(stated_m) < 2.5 * gps_error_m + 3


def test_incline_does_not_shift_the_map_and_is_stored():
    flight = SyntheticFlight(fly_straight, get_incline_elevation)
    trajectory = flight.fit(flight.make_log())
    assert flight.measure_errors(trajectory)[0].max() < 0.5  # one level plane gives 2 m
    stored = trajectory.stored_poses()[10]
    assert stored.slope == pytest.approx((0.06, -0.08), abs=0.02)
    assert stored.camera().points_to_ground(VIEW_POINTS) == pytest.approx(
        trajectory.camera(10).points_to_ground(VIEW_POINTS)
    )


@pytest.mark.parametrize(("gps_error_m", "max_stated_m"), [(1.5, 4.5), (0.03, 1.4)])
def test_level_ground_keeps_one_plane_and_a_small_error(gps_error_m, max_stated_m):
    flight = SyntheticFlight(fly_straight)
    trajectory = flight.fit(flight.make_log(), gps_error_m)
    actual_m, stated_m = flight.measure_errors(trajectory)
    assert {pose.slope for pose in trajectory.stored_poses()} == {(0, 0)}
    assert actual_m.max() < 0.2
    assert stated_m.max() < max_stated_m
    assert trajectory.find_unverified_heading_ground().is_empty


@pytest.mark.parametrize("get_elevation", [get_flat_elevation, get_hill_elevation])
def test_straight_leg_does_not_move_the_clock(get_elevation):
    flight, hypothesis = SyntheticFlight(fly_straight, get_elevation), TimeOffset(0, 1.5, LIKELY, Basis.CLOCKS)
    for _ in range(5):
        log = flight.make_log(drift_m=0.4)
        sync = TimeSync(flight.keyframes, flight.read_log(log), log)
        assert sync.estimate_offset([hypothesis], search=False) == hypothesis


def test_corner_corrects_the_clock():
    flight = SyntheticFlight(fly_corner)
    log = flight.make_log(drift_m=0.4)
    sync = TimeSync(flight.keyframes, flight.read_log(log), log)
    offset = sync.estimate_offset([TimeOffset(2, 1.5, LIKELY, Basis.CLOCKS)], search=False)
    assert abs(offset.offset_s) < 0.25
    assert offset.sigma_s < 0.25


def test_unobservable_clock_error_widens_the_stated_error():
    flight = SyntheticFlight(fly_straight)
    trajectory = flight.fit(flight.make_log(drift_m=0.4, end_s=14), offset_s=2.7, timing_sigma_s=1.5)
    actual_m, stated_m = flight.measure_errors(trajectory)
    assert actual_m.min() > 12
    assert (actual_m < stated_m).all()
    assert stated_m.max() < 17


@pytest.mark.parametrize("drift_m", [0, 1])
@pytest.mark.parametrize("yaw_error_deg", [0, 180])
def test_hover_is_mapped_by_its_logged_yaw_and_marked_unverified(yaw_error_deg, drift_m):
    flight = SyntheticFlight(get_hover_position)
    trajectory = flight.fit(flight.make_log(drift_m, gimbal_yaw_deg=yaw_error_deg, gimbal_pitch_deg=-90))
    actual_m, stated_m = flight.measure_errors(trajectory)
    assert trajectory.knows_outlines.all()
    assert (actual_m < stated_m).all()
    assert (np.median(actual_m) > 10) if yaw_error_deg else (np.median(actual_m) < 0.2 + 2 * drift_m)
    assert trajectory.find_unverified_heading_ground().contains(shapely.union_all(trajectory.footprints))


@pytest.mark.parametrize("time_s", [0.6, 3, 9])
def test_unmeasured_feed_delay_of_six_seconds_is_covered(time_s):
    log = SyntheticFlight(fly_straight).make_log(end_s=time_s)
    assert 30 < VideoDelay(0.2).slack_m(log, time_s) < 41


def test_feed_delay_is_not_learnt_from_where_the_log_begins():
    flight, delay = SyntheticFlight(lambda time_s: start_from_hover(time_s - 6), duration_s=13), VideoDelay(0)
    for keyframe_count, is_learnt in ((13, False), (26, True)):
        log = SyntheticFlight(start_from_hover).make_log(end_s=keyframe_count * STEP_S)
        delay.learn(flight.keyframes[:keyframe_count], LogReader(log, CameraSettings(), Intrinsics()), log)
        assert delay.is_learnt == is_learnt
    assert delay.seconds == pytest.approx(6, abs=0.2)


@pytest.mark.parametrize("pitch_deg", [-90, -60, -25])
def test_motion_measures_the_tilt(pitch_deg):
    edges = [keyframe.edge for keyframe in SyntheticFlight(fly_straight, pitch_deg=pitch_deg).keyframes[1:]]
    assert measure_tilt_deg(edges, FOCAL_PER_WIDTH) == pytest.approx(pitch_deg + 90, abs=3)


def test_hover_does_not_measure_the_tilt():
    edges = [keyframe.edge for keyframe in SyntheticFlight(get_hover_position).keyframes[1:]]
    assert measure_tilt_deg(edges, FOCAL_PER_WIDTH) is None


def test_live_hover_is_not_mapped_by_an_unverified_yaw():
    flight = SyntheticFlight(get_hover_position, duration_s=3)
    log = flight.make_log(gimbal_yaw_deg=180)
    localiser = LiveLocaliser(lambda: LogReader(log, CameraSettings(), Intrinsics()), lambda _: ALTITUDE_M, 1.5)
    newest = KeyframeImages(flight.keyframes[-1], KltTracker(None), None, np.eye(3))
    (view,) = localiser.localise([NewKeyframes(flight.keyframes, newest, starts_segment=True)])
    assert view.trajectory.knows_place.all()
    assert not view.trajectory.knows_outlines.any()
