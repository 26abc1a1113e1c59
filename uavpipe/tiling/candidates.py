"""An image as a candidate for tiles: the ground that it offers one model, and how well it shows that."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from uavpipe.geometry.camera import HEIGHT
from uavpipe.geometry.homography import project, scale_at, warp
from uavpipe.geometry.polygons import polygonal
from uavpipe.localise.trajectory import ground_view
from uavpipe.localise.views import GroundView
from uavpipe.models.card import ModelCard
from uavpipe.quality.hindrances import Hindrances
from uavpipe.tiling.request import Request
from uavpipe.tiling.tiles import Tile
from uavpipe.tiling.usable import is_hopeless, view_hindrances


@dataclass(frozen=True)
class CandidateFrame:
    """Its region is in the grid's pixels."""

    view: GroundView
    to_grid: np.ndarray
    """From the image's view."""
    region: shapely.Polygon
    """The ground that it shows at a scale that the model can use; maybe none."""
    hindrances: Hindrances

    @classmethod
    def of(cls, view: GroundView, card: ModelCard, ground_to_grid: np.ndarray) -> "CandidateFrame":
        """Find what a view offers a model."""
        to_ground, hindrances, usable = view.to_ground, view_hindrances(card, view), shapely.Polygon()
        if not is_hopeless(hindrances):
            width_m = view.pose[HEIGHT] / view.reading.focal_per_width
            usable = ground_view(to_ground, view.keyframe.size_px, width_m, card.gsd_range_m)
            if view.image.no_data:
                usable = polygonal(usable - view.image.no_data)
        return cls(view, ground_to_grid @ to_ground, warp(ground_to_grid @ to_ground, usable), hindrances)

    def quality(self, points_px: np.ndarray) -> np.ndarray:
        """Rate how well it shows points of the grid.

        Fine, sharp pixels are best. Among equals, those near the centre, which are distorted least.
        """
        image, in_view = self.view.image, project(np.linalg.inv(self.to_grid), points_px)
        detail = np.minimum(1, image.size_px[0] / scale_at(self.to_grid, in_view))
        return detail * image.sharpness * (1 - 0.2 * np.square(in_view).sum(1))

    def request(self, tiles: Sequence[Tile], in_question: shapely.Geometry | None = None) -> Request:
        """Ask for these tiles of it."""
        view, corners = self.view, project(np.linalg.inv(self.to_grid), shapely.get_coordinates(self.region))
        return Request(
            image=view.image,
            tiles=tiles,
            to_grid=self.to_grid,
            zoom=float(scale_at(self.to_grid, corners).max() / view.image.size_px[0]),
            keyframe=view.keyframe.index,
            to_key=view.to_key,
            in_question=in_question,
        )


def grid_along(yaw: float, gsd_m: float) -> np.ndarray:
    """Give the matrix from the ground to a grid that is lined up with the camera."""
    sin, cos = np.sin(yaw) / gsd_m, np.cos(yaw) / gsd_m
    return np.array([[cos, -sin, 0], [-sin, -cos, 0], [0, 0, 1]])
