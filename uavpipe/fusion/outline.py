"""One outline from several observations' outlines, by a vote on each bit of ground."""

import cv2
import numpy as np
import shapely

from uavpipe.geometry.homography import scaling, translation, warp
from uavpipe.geometry.masks import mask_to_polygon

_MAX_CELLS = 512
"""It bounds the work for a patch as large as a field."""
_MIN_VOTE = 0.45
"""Just under half, so that of two equal outlines either is enough."""
_MIN_VOTE_OF_PIECES = 0.3
"""Lower, since one tile that missed its piece must not cut a large patch in two."""
UNSURE_EDGE_PX = 12
"""Masks often stop a little short of a tile's edge, so "not here" counts only further in."""


def vote_outline(
    outlines: np.ndarray, whole: np.ndarray, windows: np.ndarray, weights: np.ndarray, model_px: float
) -> shapely.Polygon:
    """Combine an object's outlines. Each argument but the length of a model's pixel has one entry a detection."""
    if len(outlines) == 1:
        return outlines[0]
    if whole.any():
        areas, centres = shapely.area(outlines[whole]), shapely.get_coordinates(shapely.centroid(outlines[whole]))
        shifts = np.average(centres, axis=0, weights=weights[whole]) - centres
        same_place = np.abs(shifts).max() < max(0.2 * np.sqrt(areas.max()), UNSURE_EDGE_PX * model_px)
        beyond = shapely.area(shapely.difference(outlines[~whole], outlines[whole][areas.argmax()])).sum()
        if same_place and beyond < 0.25 * areas.max():
            # The pieces add nothing. The rest differ in place only by error, which would blur their shape.
            pairs = zip(shifts, outlines[whole], strict=True)
            centred = np.array([warp(translation(*shift), outline) for shift, outline in pairs])
            return centred[0] if len(centred) == 1 else _vote(centred, None, weights[whole], model_px)
    return _vote(outlines, shapely.buffer(windows, -UNSURE_EDGE_PX * model_px), weights, model_px)


def _vote(outlines: np.ndarray, windows: np.ndarray | None, weights: np.ndarray, model_px: float) -> shapely.Polygon:
    """With `windows`, each outline votes only inside its own, so pieces add up to more than any frame holds."""
    low, high = np.reshape(shapely.total_bounds(outlines), (2, 2))
    cell = max(model_px, (high - low).max() / _MAX_CELLS)
    x, y = np.meshgrid(*(np.arange(low[axis], high[axis], cell) + cell / 2 for axis in (0, 1)))
    votes, voters = np.zeros(x.shape), np.zeros(x.shape)
    for index, (outline, weight) in enumerate(zip(outlines, weights, strict=True)):
        inside = shapely.contains_xy(outline, x, y)
        votes += weight * inside
        voters += weight * (True if windows is None else inside | shapely.contains_xy(windows[index], x, y))
    mask = votes > (_MIN_VOTE if windows is None else _MIN_VOTE_OF_PIECES) * voters
    if windows is not None:  # bridge the strips between pieces, where no look had a vote
        reach = np.ones((2 * round(UNSURE_EDGE_PX * model_px / cell) + 3,) * 2, np.uint8)
        mask |= (voters == 0) & (cv2.morphologyEx(mask.astype(np.uint8), cv2.MORPH_CLOSE, reach) > 0)
    voted = mask_to_polygon(mask)
    if voted.is_empty:
        return outlines[weights.argmax()]
    return warp(translation(*low + cell / 2) @ scaling(cell, cell), voted)
