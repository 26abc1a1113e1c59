"""Linear referencing of a robot's positions, in which a stretch that it drives back over is counted once.

GPS drift exceeds the row spacing over minutes, but not over seconds. A return is therefore recognised only where the
robot reverses onto its own track, and is followed from there. A U-turn into the adjacent row extends the line.
"""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import shapely

_MIN_STEP_M = 1.0
"""Minimum distance between waypoints. A shorter displacement may be GPS noise of a stationary robot."""
_MAX_OFFSET_CHANGE_M = 0.7
"""Maximum sudden change of the lateral offset within one row: under half the usual row spacing of 1.5 m."""
_MAX_DRIFT_M, _DRIFT_GAIN = 2.0, 0.3
"""Maximum lateral offset that is attributed to GPS drift, and the weight of each waypoint in its moving average."""


@dataclass(frozen=True)
class RowLine:
    """The distinct stretches that a robot drove."""

    line_m: shapely.LineString | shapely.MultiLineString
    """It has several parts if the robot left a stretch elsewhere than at its end."""
    along_m: np.ndarray
    """Each position's distance along `line_m`."""


def build_row_line(points_m: np.ndarray) -> RowLine:
    """Build the line through the (n, 2) chronological positions `points_m`. It is empty for fewer than two."""
    along_m = np.zeros(len(points_m))
    if len(points_m) < 2:
        return RowLine(shapely.LineString(), along_m)
    builder = _LineBuilder(points_m[0])
    for start, end in pairwise(_select_waypoints(points_m)):
        start_along_m, end_along_m = builder.add_step(points_m[start], points_m[end])
        distances_m = np.linalg.norm(points_m[start : end + 1] - points_m[start], axis=1)
        along_m[start : end + 1] = np.interp(distances_m, (0, distances_m[-1]), (start_along_m, end_along_m))
    parts = builder.parts
    return RowLine(shapely.LineString(parts[0]) if len(parts) == 1 else shapely.MultiLineString(parts), along_m)


def _select_waypoints(points_m: np.ndarray) -> list[int]:
    """Return the indices of positions `_MIN_STEP_M` apart, of each reversal's apex, and of the last position."""
    indices = [0]
    for index in range(1, len(points_m)):
        previous = indices[-1]
        if np.linalg.norm(points_m[index] - points_m[previous]) < _MIN_STEP_M and index < len(points_m) - 1:
            continue
        if len(indices) > 1:
            progress = (points_m[previous : index + 1] - points_m[previous]) @ (
                points_m[previous] - points_m[indices[-2]]
            )
            if progress[-1] < 0 < progress.max():
                indices.append(previous + int(progress.argmax()))
        indices.append(index)
    return indices


class _LineBuilder:
    """Extends a line step by step, or moves a cursor along its last part while the robot retraces that."""

    def __init__(self, start_m: np.ndarray) -> None:
        self.parts = [[start_m]]
        self._vertex_along_m = [0.0]
        self._cursor_m, self._drift_m = 0.0, np.zeros(2)

    def add_step(self, start_m: np.ndarray, end_m: np.ndarray) -> tuple[float, float]:
        """Add the next step, and return the distances along the line of `start_m` and `end_m`."""
        start_along_m, length_m = self._cursor_m, self._vertex_along_m[-1]
        along_m, nearest_m = self._project(end_m, float(np.linalg.norm(end_m - start_m)) + _MIN_STEP_M)
        offset_m = end_m - nearest_m
        is_before_end = along_m < length_m - 1e-6
        is_same_row = np.linalg.norm(offset_m - self._drift_m) <= _MAX_OFFSET_CHANGE_M
        if is_before_end and is_same_row and np.linalg.norm(offset_m) <= _MAX_DRIFT_M:
            self._cursor_m = along_m
            if along_m > self._vertex_along_m[0]:
                self._drift_m = self._drift_m + _DRIFT_GAIN * (offset_m - self._drift_m)
            return start_along_m, along_m
        if is_before_end and start_along_m < length_m:
            self.parts.append([start_m])
            self._vertex_along_m, start_along_m = [length_m], length_m
        self._cursor_m, self._drift_m = length_m + float(np.linalg.norm(end_m - self.parts[-1][-1])), np.zeros(2)
        self.parts[-1].append(end_m)
        self._vertex_along_m.append(self._cursor_m)
        return start_along_m, self._cursor_m

    def _project(self, point_m: np.ndarray, radius_m: float) -> tuple[float, np.ndarray]:
        """Return the distance along the line and the position of the nearest point, within `radius_m` along it."""
        first = max(bisect_left(self._vertex_along_m, self._cursor_m - radius_m) - 1, 0)
        vertices_m = self.parts[-1][first : bisect_left(self._vertex_along_m, self._cursor_m + radius_m) + 1]
        if len(vertices_m) == 1:
            return self._vertex_along_m[first], vertices_m[0]
        line_m = shapely.LineString(vertices_m)
        distance_m = line_m.project(shapely.Point(point_m))
        return self._vertex_along_m[first] + distance_m, shapely.get_coordinates(line_m.interpolate(distance_m))[0]
