"""The camera's tilt from its motion over the ground, for images with no logged pitch."""

from collections.abc import Iterable
from dataclasses import replace

import cv2
import numpy as np

from uavpipe.geometry.homography import fit_homography
from uavpipe.localise.keyframes import PoseEdge
from uavpipe.localise.readings import Reading

_MIN_BASELINE_HEIGHTS = 0.05
"""Translation over the distance to the plane. With less, the plane's normal is noise."""
_MIN_INLIER_SHARE = 0.7
"""Among plants, where no one plane fits, fewer matches agree on a homography."""
_MAX_ROTATION_RATIO = 3
"""A solution in which the optical axis turns this many times as far as in another is the spurious one."""


def add_motion_tilt(reading: Reading, edges: Iterable[PoseEdge]) -> Reading:
    """Return `reading` with the tilt that `edges` show, unless it has a logged pitch."""
    if reading.pitch is not None:
        return reading
    return replace(reading, motion_tilt_deg=measure_tilt_deg(edges, reading.focal_per_width))


def measure_tilt_deg(edges: Iterable[PoseEdge], focal_per_width: float) -> float | None:
    """Return the angle between the optical axis and the ground's normal, by the first of `edges` that shows it."""
    tilts_deg = (_measure_edge_tilt_deg(edge, focal_per_width) for edge in edges)
    return next((tilt_deg for tilt_deg in tilts_deg if tilt_deg is not None), None)


def _measure_edge_tilt_deg(edge: PoseEdge, focal_per_width: float) -> float | None:
    """Decompose the edge's homography. Where two solutions are plausible, return the greater tilt."""
    if edge.inlier_share < _MIN_INLIER_SHARE:
        return None
    rays_a, rays_b = edge.view_a / focal_per_width, edge.view_b / focal_per_width
    _, rotations, translations, normals = cv2.decomposeHomographyMat(fit_homography(rays_b, rays_a), np.eye(3))
    solutions = [
        (np.arccos(min(rotation[2, 2], 1)), np.degrees(np.arccos(np.clip(normal[2, 0], -1, 1))))
        for rotation, translation, normal in zip(rotations, translations, normals, strict=True)
        if np.linalg.norm(translation) >= _MIN_BASELINE_HEIGHTS and (rays_b @ normal[:2] + normal[2] > 0).all()
    ]
    if not solutions:
        return None
    max_rotation = _MAX_ROTATION_RATIO * min(rotation for rotation, _ in solutions)
    return float(max(tilt_deg for rotation, tilt_deg in solutions if rotation <= max_rotation))
