"""Plans a second look at the detections that one look leaves undecided, each in a small tile of its own."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely

from uavpipe.detections.observation import Observation
from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import polygonal
from uavpipe.models.card import ModelCard
from uavpipe.tiling.candidates import CandidateFrame
from uavpipe.tiling.request import Request
from uavpipe.tiling.tiles import Tile, covering_tiles, max_halvings, square_tile

logger = logging.getLogger(__name__)

_HOPELESS = 0.65
"""Times the confidence that a finding needs. A second look hardly ever lifts a weaker detection to it."""
_RIVAL_SHARE = 0.5
"""A second class with this much of the first one's score leaves the class undecided."""
_MARGIN_PX = 8
"""An outline differs by this much from one look to the next."""
_CONTEXT_PX = 24
"""Around the object, so that the tile's edge doesn't cut it."""
_MAX_KEYFRAMES_APART = 2
"""From further away, a plant's top has shifted against the ground."""
_MIN_SHARPNESS = 0.7
"""Of the first look's. A softer frame would miss a true object, and so count against it."""


def sure_confidence(min_confidence: float) -> float:
    """Give the confidence that needs no recheck.

    Twice what a finding needs would stand even if another look saw nothing. No detection could reach that from a
    threshold of 0.5 up, so it is at most midway between the threshold and 1.
    """
    return min(2 * min_confidence, (1 + min_confidence) / 2)


@dataclass(frozen=True)
class _Undecided:
    box: shapely.Polygon
    """Where another frame should show the object, in grid pixels."""
    keyframe: int
    sharpness: float


class RecheckQueue:
    """One model's undecided detections, on one grid."""

    def __init__(self, card: ModelCard) -> None:
        self._card, self._open = card, list[_Undecided]()

    def add(self, observation: Observation, frame: CandidateFrame) -> None:
        """Queue the detections that are near the threshold, or have two likely classes."""
        detections, needed = observation.detections, self._card.min_confidence
        ranked = np.sort(np.pad(detections["scores"], ((0, 0), (1, 0))), axis=1)
        best, second = ranked[:, -1], ranked[:, -2]
        undecided = (best >= _HOPELESS * needed) & ((best < sure_confidence(needed)) | (second > _RIVAL_SHARE * best))
        bounds_px = shapely.bounds(warp(observation.to_grid, detections["outline"][undecided]))
        margin_px = _MARGIN_PX + frame.view.keyframe.misregistration * np.sqrt(frame.region.area)
        boxes = shapely.box(*(bounds_px + margin_px * np.array([-1, -1, 1, 1])).T)
        self._open += [_Undecided(box, observation.keyframe, observation.sharpness) for box in boxes]

    def requests(self, frame: CandidateFrame | None) -> Iterator[Request]:
        """Ask for the tiles that settle what a frame can, if there is a frame and anything for it."""
        if frame is None or frame.region.is_empty:
            return
        key, sharpness = frame.view.keyframe.index, frame.view.image.sharpness
        inner, taken, left = frame.region.buffer(-_CONTEXT_PX / 2), [], []
        for each in self._open:
            is_near = 0 < abs(key - each.keyframe) <= _MAX_KEYFRAMES_APART
            if is_near and sharpness >= _MIN_SHARPNESS * each.sharpness and inner.contains(each.box):
                taken.append(each.box)
            elif key < each.keyframe + _MAX_KEYFRAMES_APART:
                left.append(each)
        self._open = left
        waiting, tiles = np.array(sorted(taken, key=lambda box: -box.area), object), list[Tile]()
        while len(waiting):
            own = self._tiles_around(waiting, frame.region)
            shown = shapely.union_all([tile.shown for tile in own]).buffer(-_CONTEXT_PX / 2)
            waiting, tiles = waiting[1:][~shapely.contains(shown, waiting[1:])], tiles + own
        if tiles:
            logger.debug("%s rechecks %d undecided detections at keyframe %d", self._card.name, len(taken), key)
            yield frame.request(tiles, polygonal(shapely.union_all(taken)))

    def _tiles_around(self, boxes: np.ndarray, region: shapely.Polygon) -> list[Tile]:
        """Cover the first box, shifted to take in the neighbours that fit."""
        bounds_px, tile_px = shapely.bounds(boxes), self._card.tile_px
        low, high = bounds_px[0].reshape(2, 2)
        halvings = min(int(np.floor(np.log2(tile_px / ((high - low).max() + 2 * _CONTEXT_PX)))), max_halvings(tile_px))
        if halvings < 0:
            return covering_tiles(boxes[0].buffer(_CONTEXT_PX, join_style="mitre") & region, tile_px)
        side_px = tile_px >> halvings
        for other in bounds_px[shapely.dwithin(boxes[0], boxes, side_px)]:
            wider = np.minimum(low, other[:2]), np.maximum(high, other[2:])
            if (wider[1] - wider[0]).max() + 2 * _CONTEXT_PX <= side_px:
                low, high = wider
        x, y = (low + high - side_px) / 2
        return [square_tile(x, y, tile_px, region, halvings)]
