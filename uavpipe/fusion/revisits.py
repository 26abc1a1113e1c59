"""Knows a leaf again by its look, when the camera comes back along a row.

A GPS can't tell one row from the next, so the place only rules pairs out. Two tracks are one leaf if their pictures
share features that fit one shift, turn and scale, and then lie on each other.
"""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from uavpipe.detections.overlap import Overlap
from uavpipe.fusion.picture_tracks import PictureTrack
from uavpipe.geometry.homography import resizing, translation, warp
from uavpipe.localise.positions import RobotPath
from uavpipe.store.frames import StoredFrame

logger = logging.getLogger(__name__)

_SIDE_PX, _FEATURES = 160, 150
"""A leaf's picture is scaled to the area of such a square."""
_MAX_APART_M = 6.0
"""A receiver drifts less than this between two passes."""
_MIN_LAP_S = 30.0
"""Objects that cross the picture the same way within this time are neighbours, which can share a background."""
_CANDIDATES, _NEIGHBOURS = 8, 3
"""A leaf is compared with those most alike in colour, and with those on each side of the last that was known again."""
_MAX_RATIO, _MAX_ERROR_PX, _MIN_MATCHES, _MAX_ZOOM = 0.85, 4, 6, 2
_CELL_PX, _MIN_CORRELATION, _MIN_ALIKE_SHARE = 20, 0.6, 0.35
"""Leaves of one crop have features in common, and so do a robot's own parts. Much of the two pictures must agree."""
ReadFrame = Callable[[StoredFrame], np.ndarray | None]
"""Gives a stored frame as BGR, or None if it is lost."""


@dataclass(frozen=True)
class _Look:
    """What a track looked like as it passed the middle of the picture."""

    track: PictureTrack
    grey: np.ndarray
    colours: np.ndarray
    """A histogram whose length is 1."""
    points_px: np.ndarray
    descriptors: np.ndarray
    place_m: np.ndarray
    """NaN where it is unknown."""


def group_passes(tracks: Sequence[PictureTrack], read: ReadFrame, path: RobotPath | None) -> list[list[PictureTrack]]:
    """Group the tracks of one model, which are in the order of first sight, by the object that they show."""
    groups = {track: [track] for track in tracks}
    looks = [look for track in tracks if (look := _look(track, read, path))]
    colours, places_m = np.array([look.colours for look in looks]), np.array([look.place_m for look in looks])
    last_known = None
    for row, look in enumerate(looks):
        near = np.flatnonzero(~(np.linalg.norm(places_m[:row] - look.place_m, axis=1) > _MAX_APART_M))
        alike = near[np.argsort(-colours[near] @ look.colours)[:_CANDIDATES]]
        beside = near[:0] if last_known is None else near[np.abs(near - last_known) <= _NEIGHBOURS]
        for other in dict.fromkeys([*alike, *beside]):
            group = groups[looks[other].track]
            if _could_return(group, looks[other].track, look.track) and _is_same(looks[other], look):
                logger.debug("The object at %.1f s was seen at %.1f s", _start_s(look.track), _start_s(group[0]))
                group.append(look.track)
                groups[look.track], last_known = group, other
                break
    return [group for track, group in groups.items() if group[0] is track]


def _start_s(track: PictureTrack) -> float:
    return track.detections[0].observation.time_s or 0


def _could_return(group: Sequence[PictureTrack], earlier: PictureTrack, later: PictureTrack) -> bool:
    """Tell whether an object had left the picture, and the camera has since turned back or had time for a lap."""
    if group[-1].last_seen.image_number >= later.first_frame:
        return False
    ways = [np.reshape(track.boxes[-1] - track.boxes[0], (2, 2)).mean(0) for track in (earlier, later)]
    is_same_way = ways[0] @ ways[1] > 0.5 * np.prod(np.linalg.norm(ways, axis=1))
    return not is_same_way or _start_s(later) - _start_s(earlier) > _MIN_LAP_S


def _look(track: PictureTrack, read: ReadFrame, path: RobotPath | None) -> _Look | None:
    stored = [each for each in track.detections if each.observation.stored_frame]
    middle = min(stored, key=lambda each: np.hypot(*each.outline.centroid.coords[0]), default=None)
    if not (middle and (frame := middle.observation.stored_frame)) or (bgr := read(frame)) is None:
        return None
    left, top, right, bottom = shapely.bounds(warp(np.linalg.inv(frame.to_view), middle.outline))
    zoom = _SIDE_PX / np.sqrt((right - left) * (bottom - top))
    size_px = np.maximum([zoom * (right - left), zoom * (bottom - top)], _CELL_PX).astype(int).tolist()
    blurred = cv2.GaussianBlur(bgr, (0, 0), 0.5 / zoom) if zoom < 1 else bgr
    crop = cv2.warpAffine(blurred, (resizing(zoom, zoom) @ translation(-left, -top))[:2], size_px)
    grey = cv2.cvtColor(crop, cv2.COLOR_BGR2GRAY)
    features, descriptors = cv2.SIFT.create(_FEATURES, contrastThreshold=0.01).detectAndCompute(grey, None)
    if len(features) < _MIN_MATCHES:
        return None
    counts = cv2.calcHist([crop], [0, 1, 2], None, [5] * 3, [0, 256] * 3).ravel()
    position = path and path.position_at(middle.observation.time_s or 0)
    return _Look(
        track=track,
        grey=grey,
        colours=np.sqrt(counts / counts.sum()),
        points_px=np.array([feature.pt for feature in features], np.float32),
        descriptors=descriptors.astype(np.uint8),
        place_m=np.array(path.ground.to_ground(position.lat, position.lon) if path and position else [np.nan] * 2),
    )


def _is_same(a: _Look, b: _Look) -> bool:
    nearest = cv2.BFMatcher().knnMatch(a.descriptors.astype(np.float32), b.descriptors.astype(np.float32), 2)
    pairs = {best.trainIdx: best.queryIdx for best, second in nearest if best.distance < _MAX_RATIO * second.distance}
    if len(pairs) < _MIN_MATCHES:
        return False
    points_px = a.points_px[list(pairs.values())], b.points_px[list(pairs)]
    a_to_b, fits = cv2.estimateAffinePartial2D(*points_px, ransacReprojThreshold=_MAX_ERROR_PX)
    if a_to_b is None or fits.sum() < _MIN_MATCHES or not 1 / _MAX_ZOOM < np.hypot(*a_to_b[0, :2]) < _MAX_ZOOM:
        return False
    box_a, box_b = (shapely.box(0, 0, *look.grey.shape[::-1]) for look in (a, b))
    if not Overlap.of(warp(np.vstack([a_to_b, (0, 0, 1)]), box_a), box_b).is_same_object():
        return False
    return _alike_share(a.grey, b.grey, a_to_b) >= _MIN_ALIKE_SHARE


def _alike_share(grey_a: np.ndarray, grey_b: np.ndarray, a_to_b: np.ndarray) -> float:
    """Lay one picture on another, and give the share of their common cells in which the details correlate."""
    size_px = grey_b.shape[::-1]

    def cells(values: np.ndarray) -> np.ndarray:
        return cv2.resize(values, [side // _CELL_PX for side in size_px], interpolation=cv2.INTER_AREA)

    def details(grey: np.ndarray) -> np.ndarray:
        return cv2.GaussianBlur(grey.astype(np.float32), (0, 0), 1) - cv2.GaussianBlur(
            grey.astype(np.float32), (0, 0), 4
        )

    a, b = cv2.warpAffine(details(grey_a), a_to_b, size_px), details(grey_b)
    is_common = cells(cv2.warpAffine(np.ones(grey_a.shape, np.float32), a_to_b, size_px)) > 0.8
    correlations = cells(a * b) / np.sqrt(cells(a * a) * cells(b * b) + 1e-6)
    return float((correlations[is_common] > _MIN_CORRELATION).sum() / max(is_common.sum(), 1))
