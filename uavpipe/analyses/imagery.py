"""The analysis that only keeps the ground's pixels, for the mosaic and for cover, greenness and rows."""

import numpy as np
import shapely

from uavpipe.detections.columns import stacked
from uavpipe.detections.observation import Observation
from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import polygonal
from uavpipe.models.card import ModelCard
from uavpipe.store.frames import FrameStore
from uavpipe.store.views import GROUND
from uavpipe.tiling.request import Request

GROUND_CARD = ModelCard(
    name=GROUND,
    classes=("ground",),
    max_tilt_deg=55,
    train_gsd_m=0.08,
    gsd_range_m=(0.001, 2),
    tile_px=640,
    min_confidence=1,
)
"""Frames are stored at up to four times this detail, which is 2 to 4 cm a pixel."""


class ImageryAnalysis:
    """Its observations have a window and a stored frame, and no detections."""

    def __init__(self, frame_store: FrameStore) -> None:
        self.card, self.tiles, self._frame_store = GROUND_CARD, 0, frame_store

    def observe(self, request: Request) -> Observation:
        """Store the part of an image that is asked for. What can't be read is not part of the observation."""
        image, shown_px = request.image, shapely.union_all([tile.shown for tile in request.tiles])
        shown = polygonal(warp(np.linalg.inv(request.to_grid), shown_px))
        self.tiles += 1
        return request.observed(
            self.card,
            tiles=1,
            window=polygonal(shown - image.preview.illegible) if image.no_data is None else shown,
            detections=stacked([], 1),
            stored_frame=self._frame_store.keep(image.raster(request.zoom), shown, request.to_grid),
        )

    def release(self) -> None:
        """Do nothing, since it holds no network."""
