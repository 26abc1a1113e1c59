"""The colours of the ground that a look showed, coarse enough to keep for a whole flight."""

from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely

from uavpipe.geometry.homography import resizing, scale_at, translation
from uavpipe.quality.light import Light, greenness

CELL_MODEL_PX = 4
"""As fine as a segmenter's masks."""
AROUND_CELLS = 8
"""About 2 m for `canopy`: wide enough to hold the next row."""
GREENNESS, PLANT_GREENNESS, RED_SHARE, BLUE_SHARE, BRIGHTNESS = CHANNELS = range(5)
"""The mean over a cell, and that over its plants alone. Shares of red, green and blue together ignore the shade."""


@dataclass(frozen=True)
class ColourMap:
    cells: np.ndarray
    """(y, x, channels) in the standard light, with 255 for 1."""
    from_plane: np.ndarray
    """To the cells, from the plane that outlines lie in."""
    grey_warmth: float = 0
    """The red share less the blue share that the camera's own grey has in the standard light."""

    @classmethod
    def of(cls, rgb: np.ndarray, light: Light, px_to_model: np.ndarray, window_px: shapely.Geometry) -> "ColourMap":
        """Map a window of a picture, and its surround. The plane is the picture's pixels."""
        zoom = float(scale_at(px_to_model, shapely.get_coordinates(window_px.centroid)[0]))
        cell_px = max(CELL_MODEL_PX / zoom, 1)
        margin_px = AROUND_CELLS * cell_px * np.array([[-1], [1]])
        bounds_px = (np.reshape(window_px.bounds, (2, 2)) + margin_px).clip(0, rgb.shape[1::-1]).astype(int)
        (left, top), (right, bottom) = bounds_px
        size_px = bounds_px[1] - bounds_px[0]
        count = np.maximum(np.rint(size_px / cell_px), 1).astype(int)
        standard = light.standardise(rgb[top:bottom, left:right]).astype(np.float32)
        pixels = np.maximum(greenness(*cv2.split(standard)), 0)
        green, squares, means = (
            cv2.resize(each, count, interpolation=cv2.INTER_AREA) for each in (pixels, pixels**2, standard + 1)
        )
        totals = means.sum(-1, keepdims=True)
        cells = np.dstack([green, squares / (green + 1e-3), means[..., [0, 2]] / totals, totals / (3 * 256)])
        from_plane = resizing(*count / size_px) @ translation(-left, -top)
        grey_warmth = float((light.gains[0] - light.gains[2]) / light.gains.sum())
        return cls(np.rint(255 * cells).astype(np.uint8), from_plane, grey_warmth)

    def seen_from(self, to_plane: np.ndarray) -> "ColourMap":
        """Give the same map for outlines in another plane."""
        return replace(self, from_plane=self.from_plane @ to_plane)
