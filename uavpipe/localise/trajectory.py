"""The fitted cameras of a flight, and how well each is known."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

import numpy as np
import shapely

from uavpipe.geometry.camera import (
    EAST,
    HEIGHT,
    NORTH,
    PITCH,
    ROLL,
    YAW,
    Camera,
    undistort,
    usable_view,
    view_to_ground,
)
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.homography import fit_homography, normalised, project, warp
from uavpipe.geometry.polygons import polygonal
from uavpipe.localise.keyframes import Keyframe, PoseEdge
from uavpipe.localise.pose_graph import PoseFit, fit_poses
from uavpipe.localise.priors import Assumptions
from uavpipe.localise.readings import Reading
from uavpipe.localise.terrain import TerrainError, add_relief_noise, is_ground_sloping
from uavpipe.localise.views import GroundView
from uavpipe.sources.image import SourceImage
from uavpipe.store.poses import StoredPose

logger = logging.getLogger(__name__)

MAX_SLANT = 5.0
"""Ground that appears this many times coarser than ground straight below (70 degrees out) is too flat to place."""
RMS_TO_95 = 1.73
"""The radius that holds 95% of a round two-dimensional error, over that error's root mean square."""
_LINE_SIGMAS_95, _CIRCLE_SIGMAS_95 = 1.96, 2.45
"""The same radius in standard deviations along the major axis, for a one-dimensional error and for a round one."""
_MAX_YAW_SIGMA = np.radians(20)
"""With more, an outline could lie on the wrong side of the drone."""
_MAX_TRAVELLED_YAW_SIGMA = np.radians(11)
"""The log alone leaves more."""
_MAX_SCALE_SIGMA = 0.35
"""With more, an area could be half or twice the true one."""
_MAX_PLACE_SIGMA_M = 100.0
"""Any fix gives far less, and no fix gives far more."""
_REGISTERED_WIDTHS = 0.01
"""About a small plant, at the height that a model for such plants is flown at."""
_FOOTPRINT_MARGIN_WIDTHS = 0.15
"""Lens distortion, and the frames between two keyframes, reach this far beyond a keyframe's footprint."""
NEIGHBOUR_KEYFRAMES = 8
"""One view of travel, or up to four where GOPs are skipped."""
_FINAL_STEPS, _FINAL_ERROR_SAMPLES = 40, 96
"""A fit stops earlier when it gains nothing. This many samples give an error to within 5%."""
_TRIAL_STEPS, _TRIAL_ERROR_SAMPLES = 3, 24
"""Enough to tell whether the ground slopes."""
_EPSILON = 1e-4
"""The share of a drawn error that is tried, so that its effect is linear."""


class Trajectory:
    """Arrays have one entry a keyframe."""

    def __init__(
        self,
        keyframes: Sequence[Keyframe],
        readings: Sequence[Reading],
        fit: PoseFit,
        gps_error_m: float,
        ground: LocalGround | None = None,
        terrain_fit: PoseFit | None = None,
    ) -> None:
        """Use the cameras of `fit`. `terrain_fit`, which may be the same fit, measures how uneven the ground is."""
        self.keyframes, self.readings, self.poses, self.ground, self._fit = keyframes, readings, fit.poses, ground, fit
        self.focals_per_width, self.distortion = fit.focals_per_width, fit.distortion
        self.to_ground = view_to_ground(fit.poses, fit.focals_per_width, fit.sweeps_m, fit.slopes)
        """From the ideal view."""
        self.width_m = fit.poses[:, HEIGHT] / fit.focals_per_width
        """The ground that a view spans when it looks straight down."""
        self.segment = np.cumsum([keyframe.edge is None for keyframe in keyframes])
        """Keyframes that odometry connects share a number."""
        self.footprints = np.array([warp(self.to_ground[key], self.ground_view(key)) for key in range(len(keyframes))])
        self._place_sigma_m = _rms(np.linalg.norm(fit.deviations[..., :2], axis=-1))
        self._scale_sigma = _rms(fit.deviations[..., HEIGHT] / fit.poses[:, HEIGHT] - fit.deviations[..., 6])
        self._gps_residual_m = _gps_residual_m(readings, fit)
        self.knows_place = self._place_sigma_m < _MAX_PLACE_SIGMA_M
        self.heading_sigma = _rms(fit.deviations[..., YAW])
        self.knows_heading = self.heading_sigma < _MAX_YAW_SIGMA
        is_logged = any(reading.has_yaw_prior for reading in readings)
        self.may_be_reversed = self.heading_sigma >= (_MAX_TRAVELLED_YAW_SIGMA if is_logged else _MAX_YAW_SIGMA)
        """No travel has verified the heading. Real logs have gimbal and airframe yaws that are both 180 degrees off."""
        self.knows_scale = self._scale_sigma < _MAX_SCALE_SIGMA
        self.knows_outlines = self.knows_place & self.knows_heading & self.knows_scale
        self._gps_error_m = gps_error_m
        self._bias_m = _unaveraged_bias_m(fit.deviations[:, self.knows_place, :2], gps_error_m)
        self._terrain_fit = terrain_fit
        is_pitch_logged = any(reading.pitch is not None for reading in readings)
        self._terrain_error = TerrainError(fit, terrain_fit, is_pitch_logged) if terrain_fit else None
        self.relative_error_m = cache(self._relative_error_m)

    def raised(self, height_m: float) -> "Trajectory":
        """Give the same cameras over a ground plane that lies higher. One on take-off keeps half of its height."""
        poses = self.poses.copy()
        poses[:, HEIGHT] = np.maximum(poses[:, HEIGHT] - height_m, poses[:, HEIGHT] / 2)
        fit = replace(self._fit, poses=poses)
        return Trajectory(self.keyframes, self.readings, fit, self._gps_error_m, self.ground, self._terrain_fit)

    def with_terrain(self, terrain_fit: PoseFit) -> "Trajectory":
        """Return a copy with the terrain's error, and with the cameras of `terrain_fit` if the ground slopes."""
        fit = terrain_fit if is_ground_sloping(terrain_fit) else self._fit
        return Trajectory(self.keyframes, self.readings, fit, self._gps_error_m, self.ground, terrain_fit)

    @property
    def can_observe_terrain(self) -> bool:
        """Return whether the camera travelled between GPS fixes, without which a slope is not observable."""
        return bool((self.knows_outlines & ~self.may_be_reversed).any())

    def line_m(self) -> shapely.LineString | None:
        """Give the line through the places that are known."""
        return shapely.LineString(self.poses[self.knows_place, :2]) if self.knows_place.sum() > 1 else None

    def find_unverified_heading_ground(self) -> shapely.Geometry:
        """Return the ground that is on the map only by a logged yaw, which no travel has verified."""
        is_unverified = self.knows_outlines & self.may_be_reversed
        if not is_unverified.any():
            return shapely.Polygon()
        margins_m = _FOOTPRINT_MARGIN_WIDTHS * self.width_m[is_unverified]
        unverified_m = shapely.union_all(shapely.buffer(self.footprints[is_unverified], margins_m, quad_segs=2))
        return polygonal(unverified_m - shapely.union_all(self.footprints[self.knows_outlines & ~is_unverified]))

    def camera(self, key: int, to_key: np.ndarray | None = None) -> Camera:
        """Give a keyframe's camera or, with the homography from its view to the keyframe's, another frame's."""
        to_ground = self.to_ground[key] if to_key is None else self.to_ground[key] @ self._ideal(key, to_key)
        return Camera(to_ground, self.focals_per_width[key], self.distortion)

    def view_of(self, image: SourceImage) -> GroundView:
        """Give an image that is a keyframe by itself, such as a photo, with its final camera."""
        key = image.number
        reading = replace(self.readings[key], focal_per_width=self.focals_per_width[key])
        return GroundView(
            image=image, keyframe=self.keyframes[key], to_key=np.eye(3), pose=self.poses[key], reading=reading
        )

    def eased_camera(self, key: int, offset: int, to_key: np.ndarray) -> Camera:
        """Give the camera of a keyframe's `offset`th frame, eased towards the next keyframe so that nothing jumps."""
        camera = self.camera(key, to_key)
        if key + 1 == len(self.keyframes) or (onward := self.keyframes[key + 1].to_previous) is None:
            return camera
        share = offset / len(self.keyframes[key].to_key)
        later = self.to_ground[key + 1] @ np.linalg.solve(self._ideal(key, onward), self._ideal(key, to_key))
        return replace(
            camera, ideal_to_ground=(1 - share) * normalised(camera.ideal_to_ground) + share * normalised(later)
        )

    def ground_view(
        self, key: int, to_key: np.ndarray | None = None, gsds_m: tuple[float, float] = (1e-9, np.inf)
    ) -> shapely.Polygon:
        """Give the part of a frame's view that shows ground, at metres a pixel within `gsds_m`."""
        to_ground = self.to_ground[key] if to_key is None else self.to_ground[key] @ to_key
        return ground_view(to_ground, self.keyframes[key].size_px, self.width_m[key], gsds_m)

    def place(self, key: int, ground_m: np.ndarray) -> tuple[np.ndarray, float] | None:
        """Give where to report a point that a keyframe saw, and the radius that holds the truth 19 times in 20."""
        if not self.knows_place[key]:
            return None
        if self.knows_outlines[key]:
            terrain_m = self._terrain_error.estimate_radius_m(key, ground_m) if self._terrain_error else 0
            radius_m = np.hypot(self._compute_error_radius_m(self._shifts_m(key, ground_m)), terrain_m)
            reversal_m = 2 * np.linalg.norm(ground_m - self.poses[key, :2]) if self.may_be_reversed[key] else 0
            return ground_m, float(radius_m + self._gps_residual_m[key] + reversal_m)
        # The point may lie in any direction, so name the ground below the drone and reach out to it.
        below_m = self.poses[key, :2]
        outward_m = ground_m - below_m
        reach_m = np.linalg.norm(outward_m)
        shifts_m = self._shifts_m(key, ground_m) - self._fit.deviations[:, key, :2]
        reach_m += 2 * _rms(shifts_m @ outward_m / max(reach_m, 1e-6))
        radius_m = self._compute_error_radius_m(self._fit.deviations[:, key, :2])
        return below_m, float(reach_m + radius_m + self._gps_residual_m[key])

    def registered(self, key_a: int, key_b: int) -> bool:
        """Tell whether two keyframes agree on the ground well enough to compare what they saw, plant by plant."""
        if self.segment[key_a] == self.segment[key_b] and abs(key_a - key_b) <= NEIGHBOUR_KEYFRAMES:
            return True
        error_m = self.relative_error_m(min(key_a, key_b), max(key_a, key_b))
        return bool(error_m <= _REGISTERED_WIDTHS * max(self.width_m[key_a], self.width_m[key_b]))

    def stored_poses(self) -> list[StoredPose]:
        """Describe the keyframes' cameras for the store."""
        return [
            StoredPose(
                source=keyframe.source,
                time_s=None if self.readings[key].is_photo else keyframe.time_s,
                size_px=keyframe.size_px,
                segment=self.segment[key],
                east_m=self.poses[key, EAST],
                north_m=self.poses[key, NORTH],
                height_m=self.poses[key, HEIGHT],
                yaw_deg=np.degrees(self.poses[key, YAW]) % 360,
                pitch_deg=np.degrees(self.poses[key, PITCH]),
                roll_deg=np.degrees(self.poses[key, ROLL]),
                focal_per_width=self.focals_per_width[key],
                distortion=self.distortion,
                sweep_m=self._fit.sweeps_m[key].tolist(),
                slope=(0, 0) if self._fit.slopes is None else self._fit.slopes[key].tolist(),
                knows_place=bool(self.knows_place[key]),
                knows_heading=bool(self.knows_heading[key]),
                knows_scale=bool(self.knows_scale[key]),
            )
            for key, keyframe in enumerate(self.keyframes)
        ]

    def _compute_error_radius_m(self, shifts_m: np.ndarray) -> float:
        """Return the 95% radius of the (samples, 2) draws `shifts_m`, plus the GPS bias and the timing error."""
        covariance = shifts_m.T @ shifts_m / len(shifts_m) + self._bias_m**2 / 2 * np.eye(2)
        covariance += np.outer(self._fit.timing_error_m, self._fit.timing_error_m)
        minor_m, major_m = np.sqrt(np.linalg.eigvalsh(covariance).clip(1e-12))
        return float(major_m * (_LINE_SIGMAS_95 + (_CIRCLE_SIGMAS_95 - _LINE_SIGMAS_95) * (minor_m / major_m) ** 2))

    def _ideal(self, key: int, to_key: np.ndarray) -> np.ndarray:
        """Turn a homography between two views into the one between their ideal views."""
        in_key = _grid(self.keyframes[key].aspect)
        in_frame = project(np.linalg.inv(to_key), in_key)
        shared = (np.abs(in_frame) <= np.abs(in_key).max(0)).all(1)
        if not self.distortion or shared.mean() < 0.3:
            return to_key
        ideal = (undistort(view[shared], self.focals_per_width[key], self.distortion) for view in (in_frame, in_key))
        return fit_homography(*ideal)

    def _relative_error_m(self, key_a: int, key_b: int) -> float:
        """Give the root mean square gap between where two keyframes put the same ground."""
        shared = self.footprints[key_a] & self.footprints[key_b]
        between_m = (self.poses[key_a, :2] + self.poses[key_b, :2]) / 2
        points_m = [between_m] if shared.is_empty else shapely.get_coordinates(shared)[:4]
        gaps_m = [self._shifts_m(key_a, point) - self._shifts_m(key_b, point) for point in points_m]
        return float(_rms(np.linalg.norm(gaps_m, axis=-1).ravel()))

    def _shifts_m(self, key: int, ground_m: np.ndarray) -> np.ndarray:
        """Give (samples, 2) draws of the error in a point's place, to first order."""
        view = project(np.linalg.inv(self.to_ground[key]), [ground_m])
        steps = _EPSILON * self._fit.deviations[:, key]
        slopes, slope_deviations = self._fit.slopes, self._fit.slope_deviations
        stepped = view_to_ground(
            self.poses[key] + steps[:, :6],
            self.focals_per_width[key] * (1 + steps[:, 6]),
            self._fit.sweeps_m[key],
            None if slopes is None or slope_deviations is None else slopes[key] + _EPSILON * slope_deviations[:, key],
        )
        return (project(stepped, view)[:, 0] - ground_m) / _EPSILON


def fit_trajectory(
    keyframes: Sequence[Keyframe],
    readings: Sequence[Reading],
    edges: Sequence[PoseEdge],
    guess: np.ndarray,
    assumed: Assumptions,
    ground: LocalGround | None,
) -> Trajectory:
    """Solve the whole pose graph, starting from the poses in `guess`."""
    fit = fit_poses(readings, edges, guess, assumed, steps=_FINAL_STEPS, samples=_FINAL_ERROR_SAMPLES)
    logger.debug("Fitted %d keyframes to %d edges: distortion %.3f", len(keyframes), len(edges), fit.distortion)
    trajectory = Trajectory(keyframes, readings, fit, assumed.gps_error_m, ground)
    if not trajectory.can_observe_terrain:
        return trajectory
    assumed = replace(assumed, has_terrain=True)
    terrain_fit = fit_poses(readings, edges, guess, assumed, steps=_TRIAL_STEPS, samples=_TRIAL_ERROR_SAMPLES)
    if is_ground_sloping(terrain_fit):  # these poses also place the junctions of the planes better than `guess`
        edges, poses = add_relief_noise(edges, terrain_fit), terrain_fit.poses
        terrain_fit = fit_poses(readings, edges, poses, assumed, steps=_FINAL_STEPS, samples=_FINAL_ERROR_SAMPLES)
    return trajectory.with_terrain(terrain_fit)


def ground_view(
    to_ground: np.ndarray, size_px: tuple[int, int], width_m: float, gsds_m: tuple[float, float]
) -> shapely.Polygon:
    """Give the part of a view that shows ground steeply enough, at metres a pixel within `gsds_m`.

    `width_m` is the ground that the view would span if it looked straight down.
    """
    widths_m = gsds_m[0] * size_px[0], min(gsds_m[1] * size_px[0], MAX_SLANT * width_m)
    return usable_view(to_ground, size_px[1] / size_px[0], widths_m)


@cache
def _grid(aspect: float) -> np.ndarray:
    return np.mgrid[-0.5:0.5:9j, -0.5:0.5:9j].reshape(2, -1).T * (1, aspect)


def _rms(draws: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(np.square(draws), axis=0))


def _unaveraged_bias_m(place_errors_m: np.ndarray, gps_error_m: float) -> float:
    """Give the error that the fit's draws lack if the receiver's is a steady bias.

    The fit takes that error to wander, and so to average out over a long flight. A bias does not.
    """
    if not place_errors_m.size:
        return 0.0
    common_m = _rms(np.linalg.norm(place_errors_m.mean(1), axis=-1))
    return float(np.sqrt(max(2 * gps_error_m**2 - common_m**2, 0)))


def _gps_residual_m(readings: Sequence[Reading], fit: PoseFit) -> np.ndarray:
    """Measure how far the fitted path is from the fixes. Where the two disagree, either may be the wrong one."""
    known = [
        (key, np.linalg.norm(fit.poses[key, :2] - reading.fix_m - fit.gps_lag_s * reading.velocity_m_s))
        for key, reading in enumerate(readings)
        if reading.fix_m is not None and reading.velocity_m_s is not None
    ]
    return np.interp(np.arange(len(readings)), *np.array(known).T) if known else np.zeros(len(readings))
