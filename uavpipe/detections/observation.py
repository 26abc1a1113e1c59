"""An observation: what one model saw in one image. Users know it as a look."""

from dataclasses import dataclass, field

import numpy as np
import shapely
import supervision as sv

from uavpipe.detections.lesions import LeafMaps, Lesions
from uavpipe.models.card import ModelCard
from uavpipe.quality.colour_map import ColourMap
from uavpipe.store.frames import StoredFrame


@dataclass(frozen=True, kw_only=True)
class Observation:
    """Its shapes are in the image's view, so they outlast any refit of the camera."""

    card: ModelCard
    image_number: int
    time_s: float | None
    source: str
    size_px: tuple[int, int]
    sharpness: float
    keyframe: int = 0
    to_key: np.ndarray = field(default_factory=lambda: np.eye(3))
    """From the image's view to the keyframe's, over a ground plane."""
    to_grid: np.ndarray
    """To the pixels that the model saw."""
    tiles: int
    """Of the full size."""
    window: shapely.Geometry
    """What the model looked at, and could read."""
    detections: sv.Detections
    stored_frame: StoredFrame | None = None
    colours: ColourMap | None = None
    """For a model with colour symptoms."""
    leaf_maps: LeafMaps | None = None
    """For a model with lesion maps."""
    is_recheck: bool = False
    """It speaks only of what other observations left undecided."""

    @property
    def sure(self) -> sv.Detections:
        """Give the detections that would be findings by themselves, those of silent classes too."""
        return self.detections[self.detections.confidence >= self.card.min_confidence]

    def lesions_in(self, outline: shapely.Geometry) -> Lesions | None:
        """Find the lesions of the leaf that has this outline, if the model maps them."""
        return self.leaf_maps.lesions_in(outline, self.to_grid) if self.leaf_maps else None
