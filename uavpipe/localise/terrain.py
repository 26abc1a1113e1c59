"""Selection between the level-plane fit and the terrain fit of a flight, and the position error that terrain leaves.

Over sloping ground, a fit with one level plane tilts the camera instead, which shifts the map by the height times the
slope. The terrain fit gives each keyframe its own plane. It has more unknowns, so over level ground it is noisier.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from uavpipe.geometry.camera import HEIGHT, PITCH, STRAIGHT_DOWN, compute_view_centres
from uavpipe.localise.keyframes import PoseEdge
from uavpipe.localise.pose_graph import PoseFit

_MIN_SLOPE = 0.03
"""Root mean square rise per metre. Less can come from a gimbal's bias or from a tall crop."""
_GIMBAL_BIAS = np.radians(1.5)
"""95% bound on a gimbal's levelling error, which the terrain fit takes for slope."""
_NEIGHBOUR_COUNT = 32
"""Keyframes whose slopes give the roughness around a view: up to four views of travel."""
_RELIEF_SIGMA_WIDTHS = 0.3
"""Matching error in view widths, per unit of roughness, between views that are one width apart."""


def is_ground_sloping(terrain_fit: PoseFit) -> bool:
    """Return whether the slopes of `terrain_fit` exceed both `_MIN_SLOPE` and their own standard deviation."""
    assert terrain_fit.slopes is not None and terrain_fit.slope_deviations is not None
    mean_squares = np.mean(terrain_fit.slopes**2, axis=0)
    variances = np.mean(terrain_fit.slope_deviations**2, axis=(0, 1))
    return bool(mean_squares.sum() > max(_MIN_SLOPE**2, variances.sum()))


def add_relief_noise(edges: Sequence[PoseEdge], terrain_fit: PoseFit) -> list[PoseEdge]:
    """Return `edges` with their `sigma` raised by the ground's curvature, which grows with the squared baseline.

    Between distant views the ground departs from the mean of their planes, and the misfit would distort the scale.
    """
    assert terrain_fit.slopes is not None
    centres_m, widths_m = terrain_fit.poses[:, :2], terrain_fit.poses[:, HEIGHT] / terrain_fit.focals_per_width
    roughness = _measure_roughness(terrain_fit.slopes, compute_view_centres(terrain_fit.poses))
    noisy_edges = []
    for edge in edges:
        keys = [edge.keyframe_a, edge.keyframe_b]
        baseline_widths = np.linalg.norm(np.diff(centres_m[keys], axis=0)) / widths_m[keys].mean()
        relief_sigma = _RELIEF_SIGMA_WIDTHS * roughness[keys].mean() * baseline_widths**2
        noisy_edges.append(replace(edge, sigma=float(np.hypot(edge.sigma, relief_sigma))))
    return noisy_edges


def _measure_roughness(slopes: np.ndarray, view_centres_m: np.ndarray) -> np.ndarray:
    """Return the standard deviation of `slopes` around each of the `view_centres_m`."""
    _, neighbours = KDTree(view_centres_m).query(view_centres_m, range(1, min(_NEIGHBOUR_COUNT, len(slopes)) + 1))
    return np.sqrt(slopes[neighbours].var(axis=1).sum(-1))


class TerrainError:
    """The 95% bound on the position error from ground that departs from a fit's planes."""

    def __init__(self, fit: PoseFit, terrain_fit: PoseFit, is_pitch_logged: bool) -> None:
        """`fit` places the findings. It is either `terrain_fit` or the level-plane fit of the same keyframes."""
        slopes = terrain_fit.slopes
        assert slopes is not None and terrain_fit.slope_deviations is not None
        self._poses, self._view_centres_m = fit.poses, compute_view_centres(fit.poses)
        self._widths_m = fit.poses[:, HEIGHT] / fit.focals_per_width
        if fit.slopes is None:
            self._tilt_errors = np.linalg.norm(slopes, axis=1)
            if not is_pitch_logged:  # a tilt that the motion cannot tell from a slope may be one
                slope_sigmas = np.sqrt(np.mean(terrain_fit.slope_deviations**2, axis=0)).max(1)
                self._tilt_errors += np.minimum(np.abs(fit.poses[:, PITCH] - STRAIGHT_DOWN), slope_sigmas)
        else:
            self._tilt_errors = np.full(len(slopes), _GIMBAL_BIAS)
        self._roughness = _measure_roughness(slopes, self._view_centres_m)

    def estimate_radius_m(self, key: int, ground_m: np.ndarray) -> float:
        """Return the bound for the point `ground_m` as keyframe `key` saw it."""
        height_m = self._poses[key, HEIGHT]
        from_centre_m = np.linalg.norm(ground_m - self._view_centres_m[key])
        relief_m = self._roughness[key] * np.hypot(from_centre_m, self._widths_m[key] / 4)
        off_nadir_tangent = np.linalg.norm(ground_m - self._poses[key, :2]) / height_m
        return float(height_m * self._tilt_errors[key] + relief_m * off_nadir_tangent)
