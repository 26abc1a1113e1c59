"""One model's observations, laid in one plane: the ground, or the picture of a photo that stands alone."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
import supervision as sv

from uavpipe.detections.columns import stacked, with_outlines
from uavpipe.detections.observation import Observation
from uavpipe.geometry.camera import Camera
from uavpipe.geometry.homography import scale_at, warp
from uavpipe.geometry.polygons import made_valid, polygonal
from uavpipe.localise.trajectory import Trajectory
from uavpipe.models.card import ModelCard
from uavpipe.quality.colour_map import ColourMap
from uavpipe.tiling.usable import is_too_level

_RANGE_SLACK = 1.1
"""The final scale differs a little from the one that the tiles were planned with."""


@dataclass(frozen=True, kw_only=True)
class Projected:
    """Sequences have one entry an observation. Shapes are in the plane, whose unit is the metre on the ground."""

    card: ModelCard
    observations: Sequence[Observation]
    cameras: Sequence[Camera]
    windows: np.ndarray
    detections: sv.Detections
    """In the order of their observations."""
    model_px: float
    """The length of one of the model's pixels."""
    view_widths: np.ndarray
    misregistrations: np.ndarray
    """How far a plant may shift from one observation to the next, in view widths."""
    keyframes_registered: Callable[[int, int], bool] = lambda key_a, key_b: True

    @cached_property
    def keyframes(self) -> np.ndarray:
        """Give each observation's keyframe."""
        return np.array([observation.keyframe for observation in self.observations], int)

    @cached_property
    def is_recheck(self) -> np.ndarray:
        """Tell which observations are rechecks."""
        return np.array([observation.is_recheck for observation in self.observations], bool)

    def registered(self, a: int, b: int) -> bool:
        """Tell whether two observations agree on the plane well enough to be compared plant by plant."""
        return self.keyframes_registered(self.keyframes[a], self.keyframes[b])

    def weight(self, row: int, point: np.ndarray) -> float:
        """Give how much an observation's word on a place counts: less if its pixels were coarse or blurred."""
        observation = self.observations[row]
        px_per_unit = observation.size_px[0] * float(scale_at(self._to_ideal[row], point))
        return min(1.0, self.model_px * px_per_unit) ** 2 * (observation.sharpness + 1e-9)

    def view_to_plane(self, row: int) -> np.ndarray:
        """Give the homography that fits an observation's window best."""
        return self.cameras[row].homography_over(self.observations[row].window)

    def colours(self, row: int) -> ColourMap | None:
        """Give an observation's colour map, for outlines in the plane."""
        colours = self.observations[row].colours
        return colours and colours.seen_from(np.linalg.inv(self.view_to_plane(row)))

    @cached_property
    def _to_ideal(self) -> np.ndarray:
        return np.linalg.inv([camera.ideal_to_ground for camera in self.cameras])


def project_on_ground(observations: Sequence[Observation], card: ModelCard, trajectory: Trajectory) -> Projected:
    """Lay observations on the ground. What proves to be outside the model's scales or tilts counts as not seen."""
    gsds_m = card.gsd_range_m[0] / _RANGE_SLACK, card.gsd_range_m[1] * _RANGE_SLACK
    cameras, windows_m, detections = [], [], []
    for observation in observations:
        key, camera = observation.keyframe, trajectory.camera(observation.keyframe, observation.to_key)
        usable = trajectory.ground_view(key, observation.to_key, gsds_m)
        if is_too_level(card, trajectory.poses[key]):
            usable = shapely.Polygon()
        kept = observation.detections[shapely.covered_by(observation.detections["outline"], usable.buffer(1e-4))]
        cameras.append(camera)
        windows_m.append(polygonal(camera.to_ground(polygonal(polygonal(observation.window) & usable))))
        detections.append(with_outlines(kept, made_valid(camera.to_ground(kept["outline"]))))
    keys = [observation.keyframe for observation in observations]
    return Projected(
        card=card,
        observations=observations,
        cameras=cameras,
        windows=np.array(windows_m, object),
        detections=stacked(detections, len(card.classes)),
        model_px=card.train_gsd_m,
        view_widths=trajectory.width_m[keys],
        misregistrations=np.array([trajectory.keyframes[key].misregistration for key in keys]),
        keyframes_registered=trajectory.registered,
    )


def project_on_picture(observations: Sequence[Observation]) -> Projected:
    """Lay one model's observations of a single photo in that photo's plane, in the model's pixels."""
    card, to_grid = observations[0].card, observations[0].to_grid
    moved = [with_outlines(o.detections, made_valid(warp(to_grid, o.detections["outline"]))) for o in observations]
    return Projected(
        card=card,
        observations=observations,
        cameras=[Camera(to_grid)] * len(observations),
        windows=np.array([polygonal(warp(to_grid, observation.window)) for observation in observations], object),
        detections=stacked(moved, len(card.classes)),
        model_px=1,
        view_widths=np.full(len(observations), to_grid[0, 0]),
        misregistrations=np.zeros(len(observations)),
    )
