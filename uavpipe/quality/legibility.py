"""Finds the parts of a picture that are too dark, hazy or blown out to read."""

import cv2
import numpy as np
import shapely

from uavpipe.quality.hindrances import Hindrance

_CELLS_ACROSS = 32
"""A cell then holds both leaves and shade."""
_LEAST_REGION = np.ones((4, 4), np.uint8)
"""In cells. A smaller spot is a shadow or a glint within ground that can be read."""
_MIN_RANGE = 26
"""Levels from the lowest channel to the highest in a cell. With fewer, an encoder leaves too little of a leaf's hue."""
_DARK_BELOW = 70
"""Of 255. It only names the cause: an even cell that is brighter is hazy."""
CLIPPED_LEVEL, MAX_CLIPPED_SHARE = 250, 0.4
"""Where green clips and red does not, a healthy leaf turns yellow."""


def illegible_parts(rgb: np.ndarray) -> dict[Hindrance, shapely.Geometry]:
    """Outline, by cause, what can't be read in a small picture. The outlines are in its pixels."""
    cell_px = max(max(rgb.shape[:2]) // _CELLS_ACROSS, 1)
    cells = np.maximum(np.array(rgb.shape[1::-1]) // cell_px, 1)
    red, green, blue = cv2.split(rgb)
    around, middles = np.ones((cell_px, cell_px), np.uint8), cv2.INTER_NEAREST_EXACT
    highest = cv2.resize(cv2.dilate(cv2.max(cv2.max(red, green), blue), around), cells, interpolation=middles)
    lowest = cv2.resize(cv2.erode(cv2.min(cv2.min(red, green), blue), around), cells, interpolation=middles)
    clipped = cv2.resize((green >= CLIPPED_LEVEL).astype(np.float32), cells, interpolation=cv2.INTER_AREA)
    is_blown, is_flat = clipped > MAX_CLIPPED_SHARE, highest - lowest < _MIN_RANGE
    illegible = _regions(is_blown | is_flat)
    causes = {
        Hindrance.BLOWN_OUT: is_blown,
        Hindrance.DARK: ~is_blown & (highest < _DARK_BELOW),
        Hindrance.HAZY: ~is_blown & (highest >= _DARK_BELOW),
    }
    size_px = np.array(rgb.shape[1::-1]) / cells
    return {cause: _outline(illegible & own, size_px) for cause, own in causes.items() if (illegible & own).any()}


def _regions(cells: np.ndarray) -> np.ndarray:
    """Keep the large regions in which most cells are set."""
    mostly = cv2.medianBlur(cells.astype(np.uint8), 3)
    cores = cv2.erode(mostly, _LEAST_REGION, borderValue=(0,))
    return cv2.dilate(cores, _LEAST_REGION, anchor=(1, 1)) > 0


def _outline(cells: np.ndarray, size_px: np.ndarray) -> shapely.Geometry:
    rows, edges = np.nonzero(np.diff(cells, axis=1, prepend=False, append=False))
    runs = shapely.box(edges[::2], rows[::2], edges[1::2], rows[::2] + 1)
    return shapely.transform(shapely.union_all(runs).simplify(0), lambda corners: corners * size_px - 0.5)
