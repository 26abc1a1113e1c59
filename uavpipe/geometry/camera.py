"""A camera with radial lens distortion, over ground that is flat within one view.

The spaces:
    px      Pixels of a picture, with the centre of the top-left pixel at (0, 0).
    view    The same picture in widths from its centre, x to the right and y down. It doesn't depend on resolution.
    ideal   The view as a lens without distortion would show it. A homography maps it to the ground.
    ground  Metres east and north of the flight's origin.

A pose is six numbers: east, north and height in metres; yaw (clockwise from north), pitch (-pi/2 is straight
down) and roll in radians. Roll turns about the level line of heading, as a gimbal's does, so that the three
angles stay distinct when the camera looks straight down.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import ArrayLike

from uavpipe.geometry.homography import fit_homography, project
from uavpipe.geometry.polygons import clip_convex

EAST, NORTH, HEIGHT, YAW, PITCH, ROLL = range(6)
STRAIGHT_DOWN = -np.pi / 2
FOCAL_PER_WIDTH_AT_24MM = 0.70
"""DJI's "24 mm" lenses in video, by users' calibrations. The sensor is cropped, so 24/36 would be too wide."""
_MAX_SQUARED_RADIUS = 1.5
"""In focal lengths, and beyond the corner of any ordinary lens. Further out, the polynomial could fold back."""
_DISTORT_STEPS = 10
"""Of the fixed-point iteration. It converges to well under a pixel for a mild lens."""
_STRAIGHT_WIDTHS = 0.1
"""Distortion bends an edge of this length by less than a pixel."""


@dataclass(frozen=True)
class Camera:
    """How one image lies on the ground."""

    ideal_to_ground: np.ndarray
    focal_per_width: float = 1
    distortion: float = 0
    """As `undistort` takes it."""

    def points_to_ground(self, view: np.ndarray) -> np.ndarray:
        """Map (n, 2) points of the view to the ground."""
        return project(self.ideal_to_ground, undistort(view, self.focal_per_width, self.distortion))

    def points_to_view(self, ground: np.ndarray) -> np.ndarray:
        """Map (n, 2) points of the ground to the view."""
        return distort(project(np.linalg.inv(self.ideal_to_ground), ground), self.focal_per_width, self.distortion)

    def to_ground(self, shapes: shapely.Geometry | np.ndarray) -> shapely.Geometry | np.ndarray:
        """Map shapes of the view to the ground, bending their long edges."""
        return shapely.transform(shapely.segmentize(shapes, _STRAIGHT_WIDTHS), self.points_to_ground)

    def homography_over(self, window: shapely.Geometry) -> np.ndarray:
        """Give the one homography from the view to the ground that fits a part of the view best."""
        if not (self.distortion and window.area):
            return self.ideal_to_ground
        corners = shapely.get_coordinates(window.convex_hull.segmentize(_STRAIGHT_WIDTHS))
        view = np.vstack([corners, (corners + corners.mean(0)) / 2])
        return self.ideal_to_ground @ fit_homography(view, undistort(view, self.focal_per_width, self.distortion))


def undistort(view: np.ndarray, focal_per_width: ArrayLike, distortion: ArrayLike) -> np.ndarray:
    """Map (..., 2) points of the view to the ideal view.

    A point at r focal lengths from the centre moves out by the share `distortion * r**2`, so a barrel is positive.
    """
    return view * _stretch(view, focal_per_width, distortion)


def distort(ideal: np.ndarray, focal_per_width: float, distortion: float) -> np.ndarray:
    """Map (..., 2) points of the ideal view to the view."""
    view = ideal
    for _ in range(_DISTORT_STEPS):
        view = ideal / _stretch(view, focal_per_width, distortion)
    return view


def _stretch(view: np.ndarray, focal_per_width: ArrayLike, distortion: ArrayLike) -> np.ndarray:
    squared_radius = (view[..., :1] ** 2 + view[..., 1:] ** 2) / np.square(focal_per_width)
    return 1 + np.multiply(distortion, np.minimum(squared_radius, _MAX_SQUARED_RADIUS))


def px_to_view(size_px: Sequence[int], aspect: float | None = None) -> np.ndarray:
    """Give the matrix from a picture's pixels to its view.

    `aspect` is the source's height over width, for a picture whose sides were rounded in resizing.
    """
    width, height = size_px
    x_scale, y_scale = 1 / width, (aspect or height / width) / height
    return np.array([[x_scale, 0, -x_scale * (width - 1) / 2], [0, y_scale, -y_scale * (height - 1) / 2], [0, 0, 1]])


def whole_picture(size_px: Sequence[int]) -> shapely.Polygon:
    """Give the outline of a picture, in its pixels."""
    return shapely.box(-0.5, -0.5, size_px[0] - 0.5, size_px[1] - 0.5)


def view_corners(aspect: float) -> np.ndarray:
    """Give the four corners of a view whose height over width is `aspect`."""
    return np.array([(-1, -aspect), (1, -aspect), (1, aspect), (-1, aspect)]) / 2


def view_to_ground(
    pose: np.ndarray,
    focal_per_width: np.ndarray | float,
    sweep_m: np.ndarray | None = None,
    slope: np.ndarray | None = None,
) -> np.ndarray:
    """Turn (..., 6) poses into (..., 3, 3) homographies, whose last row is positive below the horizon.

    `sweep_m` (..., 2) is how far the camera travels while a rolling shutter reads one view width of rows.
    `slope` (..., 2) is the ground's rise per metre east and north. The pose's height is measured vertically.
    """
    yaw, pitch, roll = (pose[..., angle, None] for angle in (YAW, PITCH, ROLL))
    zero = np.zeros_like(yaw)
    ahead = np.concatenate([np.sin(yaw), np.cos(yaw), zero], -1)
    level_right = np.concatenate([np.cos(yaw), -np.sin(yaw), zero], -1)
    sky = np.array([0.0, 0.0, 1.0])
    right = level_right * np.cos(roll) - sky * np.sin(roll)
    up = level_right * np.sin(roll) + sky * np.cos(roll)
    forward = ahead * np.cos(pitch) + up * np.sin(pitch)
    down = ahead * np.sin(pitch) - up * np.cos(pitch)
    view_to_ray = np.stack([right, down, forward * np.asarray(focal_per_width)[..., None]], -1)
    descent = -view_to_ray[..., 2:, :]
    if slope is not None:
        descent = descent + slope[..., None, :] @ view_to_ray[..., :2, :]
    level = pose[..., HEIGHT, None, None] * view_to_ray[..., :2, :] + pose[..., :2, None] * descent
    if sweep_m is not None:
        level[..., 1] += sweep_m * descent[..., 2]
    return np.concatenate([level, descent], -2)


def compute_view_centres(poses: np.ndarray) -> np.ndarray:
    """Return the (..., 2) points where the optical axes of `poses` meet level ground, at most two heights out."""
    distances_m = poses[..., HEIGHT] * np.tan(np.clip(poses[..., PITCH] - STRAIGHT_DOWN, -1.1, 1.1))
    return poses[..., :2] + distances_m[..., None] * np.stack([np.sin(poses[..., YAW]), np.cos(poses[..., YAW])], -1)


def usable_view(to_ground: np.ndarray, aspect: float, widths_m: tuple[float, float]) -> shapely.Polygon:
    """Give the part of the view, maybe empty, whose local scale in metres a view width lies within `widths_m`."""
    finest_w, coarsest_w = np.cbrt(abs(np.linalg.det(to_ground)) / np.square(widths_m))
    corners = clip_convex(view_corners(aspect), to_ground[2] - (0, 0, coarsest_w))
    corners = clip_convex(corners, (0, 0, finest_w) - to_ground[2])
    return shapely.Polygon(corners if len(corners) > 2 else None)
