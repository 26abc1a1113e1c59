"""Fits the keyframes' poses and the lens to the matches and the log at once, by sparse robust least squares."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from uavpipe.geometry.camera import HEIGHT, compute_view_centres, undistort, view_to_ground
from uavpipe.geometry.homography import project
from uavpipe.localise.keyframes import EDGE_MATCHES, PoseEdge
from uavpipe.localise.priors import (
    DISTORTION,
    GPS_LAG,
    LOG_FOCAL,
    PER_FLIGHT,
    PER_KEYFRAME,
    READOUT,
    SLOPE,
    Assumptions,
    log_priors,
)
from uavpipe.localise.readings import Reading
from uavpipe.sources.telemetry.time_offsets import EXACT_SIGMA_S

_HUBER_SIGMAS = 2.0
"""Beyond this, a residual pulls no harder: a GPS jump or a yaw that is 180 degrees off can't bend the path."""
_EPSILON = 1e-7
"""The step of the numerical Jacobian."""
_MAX_LOG_FOCAL, _MAX_DISTORTION = 0.5, 0.35
"""No lens that the profiles stand in for lies further off. A step beyond these has diverged."""
_INDEPENDENT_MATCHES = 9
"""Neighbouring matches share their errors of depth and wind, so an edge weighs as this many, however many it has."""
_MIN_VELOCITY_CHANGE_M_S = 1.0
"""Standard deviation of the velocity below which a fit of the log's lag would follow GPS drift and odometry drift."""
_EDGES_AT_ONCE = 256
"""It bounds the memory of the Jacobians."""


@dataclass(frozen=True)
class PoseFit:
    """The fitted cameras."""

    poses: np.ndarray
    """(keyframes, 6)"""
    focals_per_width: np.ndarray
    distortion: float
    sweeps_m: np.ndarray
    """(keyframes, 2), as `view_to_ground` takes them."""
    gps_lag_s: float
    deviations: np.ndarray
    """(samples, keyframes, 7) draws from the fit's error: pose, then the logarithm of the focal length."""
    timing_error_m: tuple[float, float] = (0, 0)
    """The shift of the whole path by one standard deviation of a time offset that the motion cannot observe."""
    slopes: np.ndarray | None = None
    """(keyframes, 2), as `view_to_ground` takes them. None if all keyframes share one level plane."""
    slope_deviations: np.ndarray | None = None
    """(samples, keyframes, 2)"""


def fit_poses(
    readings: Sequence[Reading],
    edges: Sequence[PoseEdge],
    guess: np.ndarray,
    assumed: Assumptions,
    *,
    steps: int,
    samples: int = 0,
) -> PoseFit:
    """Take up to `steps` Gauss-Newton steps from the poses in `guess`. Edges count keyframes from the first reading."""
    timing_error_m = np.zeros(2)
    if assumed.timing_sigma_s > EXACT_SIGMA_S and (velocity_m_s := _find_steady_velocity(readings, guess)) is not None:
        timing_error_m, assumed = assumed.timing_sigma_s * velocity_m_s, replace(assumed, timing_sigma_s=EXACT_SIGMA_S)
    problem = _Problem(readings, edges, guess, assumed)
    unknowns = np.append(np.pad(guess, ((0, 0), (0, PER_KEYFRAME - 6))), np.zeros(PER_FLIGHT))
    unknowns[DISTORTION] = assumed.distortion
    cost = problem.cost(unknowns)
    for _ in range(steps):
        jacobian, residuals = problem.linearise(unknowns)
        step = -_factorise(jacobian).solve(jacobian.T @ residuals)
        for share in (1, 0.5, 0.2, 0.05, 0.01):
            new_cost = problem.cost(unknowns + share * step)
            if (gain := cost - new_cost) > 0:
                unknowns, cost = unknowns + share * step, new_cost
                break
        if not gain > 0.01:
            break

    errors = np.zeros((0, len(unknowns)))
    if samples:  # fitting pure noise of the stated sizes gives draws from the fit's own error
        jacobian, _ = problem.linearise(unknowns)
        rng = np.random.default_rng(0)
        pulls = np.column_stack([jacobian.T @ rng.standard_normal(jacobian.shape[0]) for _ in range(samples)])
        errors = _factorise(jacobian).solve(pulls).T
    keyframe_errors = errors[:, :-PER_FLIGHT].reshape(samples, len(readings), PER_KEYFRAME)
    focal_errors = np.broadcast_to(errors[:, LOG_FOCAL, None, None], (samples, len(readings), 1))
    return PoseFit(
        poses=_poses(unknowns),
        focals_per_width=problem.focals_per_width * np.exp(unknowns[LOG_FOCAL]),
        distortion=float(unknowns[DISTORTION]),
        sweeps_m=problem.velocities_m_s * unknowns[READOUT],
        gps_lag_s=float(unknowns[GPS_LAG]),
        deviations=np.concatenate([keyframe_errors[..., :6], focal_errors], -1),
        timing_error_m=(timing_error_m[0], timing_error_m[1]),
        slopes=unknowns[:-PER_FLIGHT].reshape(-1, PER_KEYFRAME)[:, SLOPE:] if assumed.has_terrain else None,
        slope_deviations=keyframe_errors[..., SLOPE:] if assumed.has_terrain else None,
    )


def _find_steady_velocity(readings: Sequence[Reading], poses: np.ndarray) -> np.ndarray | None:
    """Return the mean logged velocity, or None if it varies enough to make a time offset observable.

    The variation is the covariance of the logged velocity and that of `poses`, so the noise of either doesn't count.
    """
    velocities_m_s = np.array(
        [
            (reading.velocity_m_s, (poses[key, :2] - poses[key - 1, :2]) / max(reading.time_s - previous.time_s, 1e-3))
            for key, (previous, reading) in enumerate(pairwise(readings), 1)
            if reading.velocity_m_s is not None and not reading.starts_segment
        ]
    )
    if not len(velocities_m_s):
        return None
    covariance = (velocities_m_s - velocities_m_s.mean(0)).prod(axis=1).sum(axis=-1).mean()
    return velocities_m_s[:, 0].mean(0) if covariance < _MIN_VELOCITY_CHANGE_M_S**2 else None


def _poses(unknowns: np.ndarray) -> np.ndarray:
    return unknowns[:-PER_FLIGHT].reshape(-1, PER_KEYFRAME)[:, :6]


def _factorise(jacobian: sparse.csr_array) -> SuperLU:
    normal = (jacobian.T @ jacobian).tocsc()
    return splu(normal, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0, options={"SymmetricMode": True})


class _Problem:
    def __init__(
        self, readings: Sequence[Reading], edges: Sequence[PoseEdge], guess: np.ndarray, assumed: Assumptions
    ) -> None:
        self.focals_per_width = np.array([reading.focal_per_width for reading in readings])
        self.velocities_m_s = np.array([np.zeros(2) if r.velocity_m_s is None else r.velocity_m_s for r in readings])
        self._prior_rows, self._prior_targets = log_priors(readings, guess, assumed)
        self._keyframes = np.array([(edge.keyframe_a, edge.keyframe_b) for edge in edges], int).reshape(-1, 2)
        # An edge with fewer matches repeats them, so that all have one shape.
        self._view_a = np.reshape([np.resize(edge.view_a, (EDGE_MATCHES, 2)) for edge in edges], (-1, EDGE_MATCHES, 2))
        self._view_b = np.reshape([np.resize(edge.view_b, (EDGE_MATCHES, 2)) for edge in edges], (-1, EDGE_MATCHES, 2))
        self._sigmas = np.array([edge.sigma for edge in edges])
        pose_columns = (PER_KEYFRAME * self._keyframes[..., None] + np.arange(6)).reshape(-1, 12)
        lens_columns = np.tile(self._prior_rows.shape[1] + np.array([LOG_FOCAL, DISTORTION, READOUT]), (len(edges), 1))
        slope_columns = (PER_KEYFRAME * self._keyframes[..., None] + SLOPE + np.arange(2)).reshape(-1, 4)
        self._has_terrain = assumed.has_terrain
        self._columns = np.hstack([pose_columns, lens_columns, *([slope_columns] if assumed.has_terrain else [])])
        """Each edge's unknowns: two poses, the focal length, the distortion, the readout time, and any two slopes."""
        junctions_m = compute_view_centres(guess)[self._keyframes].mean(1, keepdims=True)
        self._from_junction_m = guess[self._keyframes, :2] - junctions_m
        """(edges, 2, 2): each camera's offset from where the planes of the edge's two keyframes meet."""

    def cost(self, unknowns: np.ndarray) -> float:
        """Sum the robust squares of all residuals."""
        is_lens_possible = abs(unknowns[LOG_FOCAL]) <= _MAX_LOG_FOCAL and abs(unknowns[DISTORTION]) <= _MAX_DISTORTION
        if _poses(unknowns)[:, HEIGHT].min() <= 0 or not is_lens_possible:
            return np.inf
        edge_sizes = np.sqrt(np.mean(self._residuals(unknowns[self._columns], slice(None)) ** 2, axis=1))
        prior_sizes = np.abs(self._prior_rows @ unknowns - self._prior_targets)
        return 2 * _INDEPENDENT_MATCHES * _huber(edge_sizes) + _huber(prior_sizes)

    def linearise(self, unknowns: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
        """Give the Jacobian and the residuals, in standard deviations and with outliers weighed down."""
        prior_residuals = self._prior_rows @ unknowns - self._prior_targets
        prior_weights = _huber_weights(np.abs(prior_residuals))
        edge_count, unknown_count = self._columns.shape
        blocks = np.zeros((edge_count, unknown_count, unknown_count + 1))
        for start in range(0, len(blocks), _EDGES_AT_ONCE):
            rows = slice(start, start + _EDGES_AT_ONCE)
            blocks[rows] = self._edge_blocks(unknowns[self._columns[rows]], rows)
        count = unknown_count * edge_count
        columns = np.repeat(self._columns, unknown_count, axis=0).ravel()
        edge_rows = sparse.csr_array(
            (blocks[..., :-1].ravel(), columns, unknown_count * np.arange(count + 1)), shape=(count, len(unknowns))
        )
        jacobian = sparse.vstack([sparse.diags_array(prior_weights) @ self._prior_rows, edge_rows], format="csr")
        return jacobian, np.concatenate([prior_residuals * prior_weights, blocks[..., -1].ravel()])

    def _edge_blocks(self, values: np.ndarray, rows: slice) -> np.ndarray:
        """Give each edge's Jacobian with its residuals beside it, reduced by QR to one row an unknown."""
        residuals, unknown_count = self._residuals(values, rows), values.shape[-1]
        jacobians = (self._residuals(values + _EPSILON * np.eye(unknown_count)[:, None], rows) - residuals) / _EPSILON
        weights = _huber_weights(np.sqrt(np.mean(residuals**2, axis=1))) * np.sqrt(_INDEPENDENT_MATCHES / EDGE_MATCHES)
        augmented = np.concatenate([jacobians, residuals[None]]).transpose(1, 2, 0) * weights[:, None, None]
        return np.asarray(np.linalg.qr(augmented, mode="r"))[:, :unknown_count]

    def _residuals(self, values: np.ndarray, rows: slice) -> np.ndarray:
        """Map each edge's unknowns to the errors, in standard deviations, in where its matches land."""
        focals = self.focals_per_width[self._keyframes[rows]] * np.exp(values[..., 12:13])
        focal_a, focal_b, distortion = focals[..., 0], focals[..., 1], values[..., 13, None, None]
        pose_a, pose_b = values[..., :6].copy(), values[..., 6:12].copy()
        pose_b[..., :2] -= pose_a[..., :2]  # far from the origin, rounding would swamp the Jacobian's step
        pose_a[..., :2] = 0
        sweeps_m = self.velocities_m_s[self._keyframes[rows]] * values[..., 14, None, None]
        slope = None
        if self._has_terrain:  # the matches lie on the mean of the two keyframes' planes
            slope = (values[..., 15:17] + values[..., 17:19]) / 2
            pose_a[..., HEIGHT] += ((values[..., 15:17] - slope) * self._from_junction_m[rows, 0]).sum(-1)
            pose_b[..., HEIGHT] += ((values[..., 17:19] - slope) * self._from_junction_m[rows, 1]).sum(-1)
        b_to_a = np.linalg.solve(
            view_to_ground(pose_a, focal_a, sweeps_m[..., 0, :], slope),
            view_to_ground(pose_b, focal_b, sweeps_m[..., 1, :], slope),
        )
        view_a, view_b = self._view_a[rows], self._view_b[rows]
        ideal_a = undistort(view_a, focal_a[..., None, None], distortion)
        ideal_b = undistort(view_b, focal_b[..., None, None], distortion)
        # Measured in the ideal view, errors would shrink with it, and so draw the distortion below zero.
        stretch = (
            1 + 2 * distortion * np.mean(np.square(view_a).sum(-1), -1)[:, None, None] / focal_a[..., None, None] ** 2
        )
        residuals = (project(b_to_a, ideal_b) - ideal_a) / (stretch * self._sigmas[rows, None, None])
        return residuals.reshape(*values.shape[:-1], 2 * EDGE_MATCHES)


def _huber(sizes: np.ndarray) -> float:
    return float(np.where(sizes < _HUBER_SIGMAS, sizes**2, _HUBER_SIGMAS * (2 * sizes - _HUBER_SIGMAS)).sum())


def _huber_weights(sizes: np.ndarray) -> np.ndarray:
    return np.sqrt(_HUBER_SIGMAS / np.maximum(sizes, _HUBER_SIGMAS))
