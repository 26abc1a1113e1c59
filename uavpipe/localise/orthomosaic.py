"""The localiser for an orthomosaic, whose windows have their places already."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from uavpipe.geometry.camera import STRAIGHT_DOWN
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.grid import Grid
from uavpipe.localise.keyframes import Keyframe
from uavpipe.localise.pose_graph import PoseFit
from uavpipe.localise.readings import Reading
from uavpipe.localise.trajectory import Trajectory
from uavpipe.localise.views import GroundView
from uavpipe.sources.image import SourceImage

_HEIGHT_M = 1e5
"""A map shows all ground from straight above, as a camera this far up would."""


class MapLocaliser:
    """Each window is a keyframe. All share one error, that of the GPS which the map was made with."""

    def __init__(self, windows: Sequence[Grid], name: str, ground: LocalGround, gps_error_m: float) -> None:
        keyframes = [Keyframe(key, 0, window.shape[::-1], name) for key, window in enumerate(windows)]
        focals = np.array([_HEIGHT_M / (window.shape[1] * window.cell_m) for window in windows])
        readings = [Reading(time_s=0, is_photo=True, focal_per_width=focal, pitch=STRAIGHT_DOWN) for focal in focals]
        poses = np.array([[*window.outline_m.centroid.coords[0], _HEIGHT_M, 0, STRAIGHT_DOWN, 0] for window in windows])
        fit = PoseFit(poses, focals, 0, np.zeros((len(windows), 2)), 0, np.zeros((1, len(windows), 7)))
        self._trajectory = Trajectory(keyframes, readings, fit, gps_error_m, ground)

    def localise(self, source: Iterable[SourceImage]) -> Iterator[GroundView]:
        """Yield each window with its camera."""
        return map(self._trajectory.view_of, source)

    def finish(self) -> Trajectory:
        """Give the windows' cameras."""
        return self._trajectory
