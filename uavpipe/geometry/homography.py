"""Homographies and similarities between planes. Leading axes broadcast."""

import cv2
import numpy as np
import shapely
from numpy.typing import ArrayLike


def project(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Map (..., n, 2) points by (..., 3, 3) matrices."""
    mapped = np.asarray(points, float) @ np.swapaxes(matrix[..., :2], -1, -2) + matrix[..., None, :, 2]
    return mapped[..., :2] / mapped[..., 2:]


def warp(matrix: np.ndarray, shapes: shapely.Geometry | np.ndarray) -> shapely.Geometry | np.ndarray:
    """Map shapes through a homography."""
    return shapely.transform(shapes, lambda points: project(matrix, points))


def scale_at(matrix: np.ndarray, points: ArrayLike) -> np.ndarray:
    """Give how much the matrix enlarges lengths around each point: the square root of its gain in area."""
    w = np.asarray(points, float) @ matrix[2, :2] + matrix[2, 2]
    return np.sqrt(abs(np.linalg.det(matrix)) / np.abs(w) ** 3)


def normalised(matrix: np.ndarray) -> np.ndarray:
    """Give the same mapping with a determinant of 1 or -1, which keeps the sign of "in front of the camera"."""
    return matrix / np.cbrt(abs(np.linalg.det(matrix)))


def translation(x: float, y: float) -> np.ndarray:
    """Make the matrix of a shift."""
    return np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], float)


def scaling(x: float, y: float) -> np.ndarray:
    """Make the matrix of a stretch along each axis."""
    return np.diag([x, y, 1.0])


def resizing(x: float, y: float) -> np.ndarray:
    """Make the matrix from a picture's pixels to those of a resized copy, whose outer edges coincide."""
    return translation(-0.5, -0.5) @ scaling(x, y) @ translation(0.5, 0.5)


def fit_homography(source: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Find the homography that best maps (n, 2) points, which have no outliers, onto their targets."""
    origin = target.mean(0)  # OpenCV works in 32 bits, which far from the origin would lose centimetres
    matrix = translation(*origin) @ cv2.findHomography(source, target - origin)[0]
    return normalised(matrix * np.sign(matrix[2] @ (*source.mean(0), 1)))


def fit_similarity(source: np.ndarray, target: np.ndarray, weights: ArrayLike = 1) -> tuple[np.ndarray, np.ndarray]:
    """Find the gain and shift for which `gain * source + shift` is nearest the target.

    Points are complex numbers along the last axis, so a gain is a turn and a scale.
    """
    source, target, weights = np.broadcast_arrays(source, target, np.asarray(weights, float))
    shares = weights / (weights.sum(-1, keepdims=True) + 1e-12)
    source_mean, target_mean = (shares * source).sum(-1), (shares * target).sum(-1)
    spread = source - source_mean[..., None]
    variance = (shares * np.abs(spread) ** 2).sum(-1)
    gain = (shares * spread.conj() * (target - target_mean[..., None])).sum(-1) / (variance + 1e-12)
    return gain, target_mean - gain * source_mean


def as_complex(points: np.ndarray) -> np.ndarray:
    """Turn (..., 2) points into x + iy."""
    return points @ (1, 1j)
