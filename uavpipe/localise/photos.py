"""The localiser for drone photos: neighbours are matched by their features, and all are fitted in one pose graph."""

import logging
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from itertools import islice

import cv2
import numpy as np
from scipy.cluster.hierarchy import DisjointSet
from scipy.spatial import KDTree

from uavpipe.geometry.camera import EAST, NORTH, YAW, px_to_view, view_to_ground
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.homography import as_complex, fit_similarity, project
from uavpipe.localise.initialisation import pose_from_log
from uavpipe.localise.keyframes import Keyframe, PoseEdge
from uavpipe.localise.klt import HomographyFit
from uavpipe.localise.priors import Assumptions
from uavpipe.localise.readings import Reading, ground_at, radians_of
from uavpipe.localise.tilt import add_motion_tilt
from uavpipe.localise.trajectory import Trajectory, fit_trajectory
from uavpipe.localise.views import GroundView
from uavpipe.settings import CameraSettings
from uavpipe.sources.image import SourceImage
from uavpipe.sources.intrinsics import Intrinsics
from uavpipe.sources.photos import Photo
from uavpipe.sources.pictures import read_rgb
from uavpipe.support.machine import usable_cores
from uavpipe.support.progress import heartbeat

logger = logging.getLogger(__name__)

_MATCH_SIZES_PX, _FEATURES_PER_PX = (480, 1280), 2
"""The long sides to match at. The first places a photo to a few centimetres. An even crop may need the second."""
_ENOUGH_TIES = 3
"""Of a photo with its neighbours."""
_NEIGHBOURS = 8
"""The photos all around, in a grid of passes."""
_DISTINCT = 0.8
"""Lowe's ratio."""
_MIN_MATCHES = 20
"""Fewer can agree on a homography by chance in an even crop."""
_PLANE_WIDTHS = 0.004
"""The ground lies within this of one homography, and treetops don't."""
_MIN_BASELINE_M = 3.0
"""Over less, the GPS tells no bearing."""
_FIX_SIGMA_M = 0.5
"""More than in video: a photo's fix is from a moment before or after the shutter."""
_CACHED_PHOTOS = 300
"""A pass's features are still there when the next pass comes by."""


class PhotoLocaliser:
    """Places photos that have a position and a height. Each is a keyframe."""

    def __init__(
        self,
        photos: Sequence[Photo],
        camera: CameraSettings,
        intrinsics: Intrinsics,
        pairs_to_match: Callable[[list[tuple[int, int]]], Iterable[tuple[int, int]]] = iter,
    ) -> None:
        """Match and fit all photos. `pairs_to_match` may show progress, and end early."""
        ground = ground_at(photos[0].record)
        assert ground
        readings = [_reading(photo, ground, camera, intrinsics) for photo in photos]
        keyframes = [Keyframe(key, 0, photo.size_px, photo.path.name) for key, photo in enumerate(photos)]
        self.edges, pairs = list[PoseEdge](), _neighbours(readings)
        for side_px in _MATCH_SIZES_PX:
            self.edges += _ties(photos, pairs_to_match(pairs), side_px) if pairs else ()
            pairs = _worth_another_try(pairs, self.edges, len(photos))
        edges_by_photo = defaultdict[int, list[PoseEdge]](list)
        for edge in self.edges:
            for key in (edge.keyframe_a, edge.keyframe_b):
                edges_by_photo[key].append(edge)
        readings = [add_motion_tilt(reading, edges_by_photo[key]) for key, reading in enumerate(readings)]
        assumed = Assumptions(float(np.median([reading.height_m or 0 for reading in readings])), camera.gps_error_m)
        guess = np.array([pose_from_log(reading, None, assumed.height_m) for reading in readings])
        guess[:, :2] = [reading.fix_m for reading in readings]
        guess[:, YAW] = _yaws_by_travel(guess, readings, self.edges)
        self._trajectory = fit_trajectory(keyframes, readings, self.edges, guess, assumed, ground)

    def localise(self, source: Iterable[SourceImage]) -> Iterator[GroundView]:
        """Yield each photo with its camera, which is final already."""
        return map(self._trajectory.view_of, source)

    def finish(self) -> Trajectory:
        """Give the fitted cameras."""
        return self._trajectory


def _ties(photos: Sequence[Photo], pairs: Iterable[tuple[int, int]], side_px: int) -> list[PoseEdge]:
    """Match pairs of photos at one size, on all cores."""
    edges, waiting = [], iter(pairs)
    with ThreadPoolExecutor(usable_cores()) as pool:
        features = lru_cache(_CACHED_PHOTOS)(lambda key: pool.submit(_Features, photos[key], side_px))
        while batch := list(islice(waiting, 8 * usable_cores())):
            begun = [(features(a), features(b)) for a, b in batch]
            fits = pool.map(_match, *zip(*((a.result(), b.result()) for a, b in begun), strict=True))
            for (a, b), fit in zip(batch, fits, strict=True):
                logger.debug(
                    "%s and %s are %s", photos[a].path.name, photos[b].path.name, "tied" if fit else "not tied"
                )
                edges += [PoseEdge.of(a, b, fit)] if fit else []
            heartbeat.set()
    return edges


def _worth_another_try(
    pairs: Sequence[tuple[int, int]], edges: Sequence[PoseEdge], count: int
) -> list[tuple[int, int]]:
    """List the untied pairs that would join two groups of photos, or that have a photo with few ties."""
    tied, groups = {(edge.keyframe_a, edge.keyframe_b) for edge in edges}, DisjointSet(range(count))
    ties = Counter(key for pair in tied for key in pair)
    for pair in tied:
        groups.merge(*pair)
    untied = (pair for pair in pairs if pair not in tied)
    return [(a, b) for a, b in untied if not groups.connected(a, b) or min(ties[a], ties[b]) < _ENOUGH_TIES]


def _reading(photo: Photo, ground: LocalGround, camera: CameraSettings, intrinsics: Intrinsics) -> Reading:
    record = photo.record
    assert record.lat is not None and record.lon is not None
    return Reading(
        time_s=record.time_s,
        is_photo=True,
        focal_per_width=photo.focal_per_width(intrinsics),
        fix_m=np.array(ground.to_ground(record.lat, record.lon)),
        fix_sigma_m=min(_FIX_SIGMA_M, 2 * camera.gps_error_m),
        velocity_m_s=np.zeros(2),
        height_m=camera.height_m or record.rel_alt_m,
        is_height_logged=not camera.height_m,
        yaw=radians_of(record.gimbal_yaw_deg),
        pitch=radians_of(record.gimbal_pitch_deg),
    )


class _Features:
    def __init__(self, photo: Photo, side_px: int) -> None:
        rgb = read_rgb(photo.path, side_px)
        shrink = min(side_px / max(rgb.shape), 1)
        grey = cv2.cvtColor(
            cv2.resize(rgb, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA), cv2.COLOR_RGB2GRAY
        )
        # A low threshold, and an even spread, or trees would take every feature from the ground.
        points, descriptors = cv2.SIFT.create(0, contrastThreshold=0.02).detectAndCompute(grey, None)
        places_px = np.array([point.pt for point in points]).reshape(-1, 2)
        kept = _spread(places_px, np.array([point.response for point in points]))[: _FEATURES_PER_PX * side_px]
        self.view = project(
            px_to_view((grey.shape[1], grey.shape[0]), photo.size_px[1] / photo.size_px[0]), places_px[kept]
        )
        self.descriptors = descriptors[kept].astype(np.uint8) if len(kept) else np.zeros((0, 128), np.uint8)

    def matched(self, other: "_Features") -> tuple[np.ndarray, np.ndarray]:
        """Give the same points in this view and in the other's, with some false pairs."""
        if min(len(self.view), len(other.view)) < _MIN_MATCHES:
            return np.zeros((0, 2)), np.zeros((0, 2))
        similarity = _unit_rows(self.descriptors) @ _unit_rows(other.descriptors).T
        rows, nearest = np.arange(len(similarity)), similarity.argmax(1)
        best, similarity[rows, nearest] = similarity[rows, nearest], 0
        distinct = 1 - best < _DISTINCT**2 * (1 - similarity.max(1))  # Lowe's ratio test, on squared distances
        return self.view[distinct], other.view[nearest[distinct]]


def _unit_rows(descriptors: np.ndarray) -> np.ndarray:
    rows = descriptors.astype(np.float32)
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1)


def _spread(places_px: np.ndarray, strengths: np.ndarray) -> np.ndarray:
    """Choose the strongest of each 100 px cell first, then the second strongest, and so on."""
    cells = (places_px // 100) @ (1, 100)
    order = np.lexsort([-strengths, cells])
    ranks = np.arange(len(order)) - np.searchsorted(cells[order], cells[order])
    return order[np.argsort(ranks, kind="stable")]


def _neighbours(readings: Sequence[Reading]) -> list[tuple[int, int]]:
    """List the pairs of photos that may overlap."""
    places_m = np.array([reading.fix_m for reading in readings])
    widths_m = np.array([(reading.height_m or 0) / reading.focal_per_width for reading in readings])
    distances_m, near = KDTree(places_m).query(places_m, range(1, _NEIGHBOURS + 2))
    pairs = {(a, int(b)) for a, row in enumerate(near) for b in row[distances_m[a] < widths_m[a]] if a != b}
    return sorted({(min(pair), max(pair)) for pair in pairs})


def _match(a: _Features, b: _Features) -> HomographyFit | None:
    view_a, view_b = a.matched(b)
    if len(view_a) < _MIN_MATCHES:
        return None
    b_to_a, mask = cv2.findHomography(view_b, view_a, cv2.RANSAC, _PLANE_WIDTHS, maxIters=10_000)
    if b_to_a is None or mask.sum() < _MIN_MATCHES or not 0.25 < np.linalg.det(b_to_a[:2, :2]) < 4:
        return None
    inliers = mask.ravel().astype(bool)
    residuals = np.linalg.norm(project(b_to_a, view_b) - view_a, axis=1)
    return HomographyFit(b_to_a, view_a[inliers], view_b[inliers], float(np.median(residuals[inliers])))


def _yaws_by_travel(poses: np.ndarray, readings: Sequence[Reading], edges: Sequence[PoseEdge]) -> np.ndarray:
    """Compare the other photo's place in the picture with its bearing by GPS. A logged yaw can be reversed."""
    votes = 0.1 * np.exp(1j * poses[:, YAW])
    north_up = poses.copy()
    north_up[:, [EAST, NORTH, YAW]] = 0
    for edge in edges:
        keys = (edge.keyframe_a, edge.keyframe_b)
        a, b = (
            as_complex(project(view_to_ground(north_up[key], readings[key].focal_per_width), view))
            for key, view in zip(keys, (edge.view_a, edge.view_b), strict=True)
        )
        gain, seen_m = fit_similarity(b, a)
        logged_m = as_complex(poses[keys[1], :2] - poses[keys[0], :2])
        if min(abs(seen_m), abs(logged_m)) > _MIN_BASELINE_M:
            heading = np.sign(seen_m / logged_m)
            votes[list(keys)] += heading, heading / np.sign(gain)
    return np.angle(votes)
