"""What a planner asks an analysis to look at."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely
import supervision as sv

from uavpipe.detections.observation import Observation
from uavpipe.models.card import ModelCard
from uavpipe.sources.image import SourceImage
from uavpipe.store.frames import StoredFrame
from uavpipe.tiling.tiles import Tile

MIN_SCORE_SHARE = 1 / 3
"""Of the confidence that a finding needs. A weaker detection still supports a strong one from another image."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """Some tiles of one image. The grid is the plane of the tiles, in pixels at the model's scale."""

    image: SourceImage
    tiles: Sequence[Tile]
    to_grid: np.ndarray
    """From the image's view."""
    zoom: float
    """The most that the image is enlarged, anywhere in the part that can be used."""
    keyframe: int | None = None
    """None for an image with no ground plane."""
    to_key: np.ndarray = field(default_factory=lambda: np.eye(3))
    in_question: shapely.Geometry | None = None
    """For a recheck: the part of the grid that it is about. The rest of each tile is context for the model."""
    faint_share: float = MIN_SCORE_SHARE
    """Of the confidence that a finding needs. Weaker pieces don't join stronger ones across a seam."""

    def observed(
        self,
        card: ModelCard,
        *,
        tiles: int,
        window: shapely.Geometry,
        detections: sv.Detections,
        stored_frame: StoredFrame | None = None,
    ) -> Observation:
        """Make the observation that answers it. Shapes are in the image's view."""
        return Observation(
            card=card,
            image_number=self.image.number,
            time_s=self.image.time_s,
            source=self.image.source,
            size_px=self.image.size_px,
            sharpness=self.image.sharpness,
            keyframe=self.keyframe or 0,
            to_key=self.to_key,
            to_grid=self.to_grid,
            tiles=tiles,
            window=window,
            detections=detections,
            stored_frame=stored_frame,
            is_recheck=self.in_question is not None,
        )
