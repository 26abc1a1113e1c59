"""What a localiser gives for each image: where it lies on the ground, or how it moved since the one before."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from uavpipe.geometry.camera import view_to_ground
from uavpipe.localise.flow import Flow
from uavpipe.localise.keyframes import Keyframe
from uavpipe.localise.readings import Reading
from uavpipe.sources.image import SourceImage


@dataclass(frozen=True, kw_only=True)
class GroundView:
    """An image with a provisional camera over a ground plane."""

    image: SourceImage
    keyframe: Keyframe
    to_key: np.ndarray
    """From the image's view to the keyframe's."""
    pose: np.ndarray
    """Of the keyframe, on a ground that is in metres but whose north and origin may mean nothing yet."""
    reading: Reading
    starts_anew: bool = False
    """Its ground is not that of the views before."""
    ahead: Sequence["GroundView"] = ()
    """The coming views on the same ground, as far as they are known."""

    @property
    def to_ground(self) -> np.ndarray:
        """Give the homography from the image's view to the provisional ground."""
        return view_to_ground(self.pose, self.reading.focal_per_width) @ self.to_key


@dataclass(frozen=True)
class PictureView:
    """An image that has no place on a ground plane."""

    image: SourceImage
    reading: Reading
    flow: Flow | None = None
    """From the frame before. A photo has none."""


type AnyView = GroundView | PictureView
