"""Ties passes over the same ground together by its texture, since GPS alone is metres out between them."""

import logging
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
import shapely

from uavpipe.geometry.camera import HEIGHT, YAW, distort, px_to_view
from uavpipe.geometry.homography import project, translation, warp
from uavpipe.localise.initialisation import moved, pose_from_edge
from uavpipe.localise.keyframes import KEYFRAME_SHIFT, Keyframe, KeyframeImages, PoseEdge, picture_shift
from uavpipe.localise.klt import HomographyFit, KltTracker
from uavpipe.localise.readings import Reading, segments_of
from uavpipe.localise.thumbnails import THUMBNAIL_PX, Thumbnail
from uavpipe.localise.trajectory import Trajectory

logger = logging.getLogger(__name__)

_KEEP_EVERY = 3
"""Of the keyframes. All ground then shows in at least two kept thumbnails."""
_CLOSURES_PER_KEYFRAME = 3
"""The passes to each side, and one that crosses."""
_RELOCALISE_TRIES, _RELOCALISE_REACH = 2, 40
"""In kept thumbnails: of the new segment, and of the ground before it. Each pair costs a feature matching."""
_MIN_OVERLAP = 0.04
"""Of a view. A thinner strip holds no patch."""
_PATCH_PX, _PATCHES = 32, 36
"""A patch holds enough plants to be unlike its neighbours."""
_MIN_INLIERS, _MIN_INLIER_SHARE = 6, 0.4
"""Fewer patches can agree by chance in an even crop."""
_MIN_CORRELATION = 0.35
"""Seen from the other side, the same ground correlates by about a half."""
_INLIER_PX = 2.0
"""Of the thumbnail. Patches on the soil agree this well, and those on tall plants are left out."""


class LoopCloser:
    """Keeps thumbnails of keyframes, about 30 kB for each half view of travel, and matches those that overlap."""

    def __init__(self) -> None:
        self._jpegs: dict[int, bytes] = {}

    def add(self, images: KeyframeImages) -> None:
        """Keep a keyframe's thumbnail, if it is due and shows anything."""
        keyframe = images.keyframe
        shift = np.inf if keyframe.to_previous is None else picture_shift(keyframe.to_previous, keyframe.aspect)
        is_due = shift > 2 * KEYFRAME_SHIFT or keyframe.index % _KEEP_EVERY == 0
        if is_due and not (keyframe.is_blank or keyframe.is_smeared):
            _, jpeg = cv2.imencode(".jpg", images.tracker.thumbnail.pixels, [cv2.IMWRITE_JPEG_QUALITY, 50])
            self._jpegs[keyframe.index] = jpeg.tobytes()

    def close_loops(self, trajectory: Trajectory) -> Iterator[PoseEdge]:
        """Match the keyframes that a first fit puts on the same ground, from different passes."""

        @lru_cache(16)
        def ideal_thumbnail(key: int) -> Thumbnail:
            thumbnail = self._thumbnail(trajectory.keyframes[key])
            return _undistorted(thumbnail, trajectory.focals_per_width[key], trajectory.distortion)

        for a, b in self._pairs(trajectory):
            b_to_a = np.linalg.solve(trajectory.to_ground[a], trajectory.to_ground[b])
            reach = min(0.15 + 3 * trajectory.relative_error_m(a, b) / trajectory.width_m[a], 0.3)
            shared = warp(np.linalg.inv(trajectory.to_ground[a]), trajectory.footprints[a] & trajectory.footprints[b])
            fit = _match_patches(ideal_thumbnail(a), ideal_thumbnail(b), b_to_a, shared, reach)
            if fit is None and trajectory.segment[a] != trajectory.segment[b]:  # the heading may be unknown
                fit = KltTracker(ideal_thumbnail(a)).follow(ideal_thumbnail(b), b_to_a)
            times_s = trajectory.keyframes[a].time_s, trajectory.keyframes[b].time_s
            if fit is None:
                logger.debug("The passes at %.1f s and %.1f s are not tied: too few patches agree", *times_s)
                continue
            logger.debug("The passes at %.1f s and %.1f s are tied by %d matches", *times_s, len(fit.in_image))
            in_a = distort(fit.in_reference, trajectory.focals_per_width[a], trajectory.distortion)
            in_b = distort(fit.in_image, trajectory.focals_per_width[b], trajectory.distortion)
            yield PoseEdge.of(a, b, replace(fit, in_reference=in_a, in_image=in_b))

    def relocalise(
        self, keyframes: Sequence[Keyframe], readings: Sequence[Reading], guess: np.ndarray
    ) -> list[PoseEdge]:
        """Tie each segment that has no GPS to ground seen before, if it shows any, and move its `guess` there."""
        edges = []
        for segment in segments_of(readings)[1:]:
            if any(readings[key].fix_m is not None for key in segment):
                continue
            edge = self._find_earlier_view(keyframes, segment)
            outcome = "ground seen before" if edge else "no ground seen before"
            logger.debug("The segment at %.1f s has no GPS, and shows %s", keyframes[segment[0]].time_s, outcome)
            if edge:
                a, b = edge.keyframe_a, edge.keyframe_b
                old, new = guess[b], pose_from_edge(edge, guess[a], readings[a], readings[b])
                gain = new[HEIGHT] / old[HEIGHT] * np.exp(1j * (old[YAW] - new[YAW]))
                shift = complex(*new[:2]) - gain * complex(*old[:2])
                guess[segment] = [moved(pose, gain, shift) for pose in guess[segment]]
                edges.append(edge)
        return edges

    def _find_earlier_view(self, keyframes: Sequence[Keyframe], segment: range) -> PoseEdge | None:
        kept = list(self._jpegs)
        start = bisect_left(kept, segment.start)
        later = {b: self._thumbnail(keyframes[b]) for b in kept[start : start + _RELOCALISE_TRIES] if b in segment}
        for a in reversed(kept[max(start - _RELOCALISE_REACH, 0) : start]) if later else ():
            tracker = KltTracker(self._thumbnail(keyframes[a]))
            for b, thumbnail in later.items():
                if fit := tracker.follow(thumbnail, np.eye(3)):
                    return PoseEdge.of(a, b, fit)
        return None

    def _thumbnail(self, keyframe: Keyframe) -> Thumbnail:
        pixels = cv2.imdecode(np.frombuffer(self._jpegs[keyframe.index], np.uint8), cv2.IMREAD_GRAYSCALE)
        return Thumbnail(np.asarray(pixels), keyframe.aspect)

    def _pairs(self, trajectory: Trajectory) -> Iterator[tuple[int, int]]:
        """Pair each kept keyframe with the best-overlapping one from each of a few earlier visits to its ground."""
        kept = np.array(sorted(self._jpegs), int)
        footprints = trajectory.footprints[kept]
        index = shapely.STRtree(footprints)
        for later, footprint in enumerate(footprints):
            near = np.sort(index.query(footprint, "intersects"))
            near = near[near <= later]
            overlaps = shapely.area(shapely.intersection(footprints[near], footprint)) / max(footprint.area, 1e-9)
            near, overlaps = near[overlaps >= _MIN_OVERLAP], overlaps[overlaps >= _MIN_OVERLAP]
            parted = (np.diff(near) > 1) | (np.diff(trajectory.segment[kept[near]]) != 0)
            visits = np.split(np.arange(len(near)), np.flatnonzero(parted) + 1)[:-1]  # the last is this visit
            best = [visit[overlaps[visit].argmax()] for visit in visits]
            for choice in sorted(best, key=lambda choice: -overlaps[choice])[:_CLOSURES_PER_KEYFRAME]:
                yield int(kept[near[choice]]), int(kept[later])


def _undistorted(thumbnail: Thumbnail, focal_per_width: float, distortion: float) -> Thumbnail:
    x_px, y_px = _distorted_px(thumbnail.pixels.shape, thumbnail.aspect, focal_per_width, distortion)
    pixels = cv2.remap(thumbnail.pixels, x_px, y_px, cv2.INTER_LINEAR, borderValue=(128,))
    return Thumbnail(pixels, thumbnail.aspect)


@lru_cache(2)
def _distorted_px(shape: tuple[int, ...], aspect: float, focal_per_width: float, distortion: float) -> list[np.ndarray]:
    """Give the x and the y in a thumbnail of each pixel of its ideal view."""
    to_view = px_to_view(shape[::-1], aspect)
    ideal = project(to_view, np.dstack(np.meshgrid(np.arange(shape[1]), np.arange(shape[0]))))
    source_px = project(np.linalg.inv(to_view), distort(ideal, focal_per_width, distortion))
    return list(cv2.split(source_px.astype(np.float32)))


def _match_patches(
    a: Thumbnail, b: Thumbnail, guess: np.ndarray, shared_view: shapely.Polygon, reach: float
) -> HomographyFit | None:
    """Look for patches of `a` in `b`, up to `reach` view widths from where the guess puts them."""
    reach_px, half_px = round(reach * THUMBNAIL_PX), _PATCH_PX // 2
    height, width = a.pixels.shape
    view_to_px = np.linalg.inv(a.to_view)
    to_canvas = translation(reach_px, reach_px) @ view_to_px @ guess @ b.to_view
    canvas = cv2.warpPerspective(b.pixels, to_canvas, (width + 2 * reach_px, height + 2 * reach_px), borderValue=(128,))
    grid_px = np.mgrid[half_px : width - half_px : half_px, half_px : height - half_px : half_px].reshape(2, -1).T
    grid_px = grid_px[shapely.contains_xy(shared_view.buffer(0.02), *project(a.to_view, grid_px).T)]
    pairs_px = []
    for x, y in np.random.default_rng(0).permutation(grid_px)[:_PATCHES]:
        patch = a.pixels[y - half_px : y + half_px, x - half_px : x + half_px]
        area = canvas[y - half_px : y + half_px + 2 * reach_px, x - half_px : x + half_px + 2 * reach_px]
        if patch.std() > 8 and (peak_px := _peak(cv2.matchTemplate(area, patch, cv2.TM_CCOEFF_NORMED))) is not None:
            pairs_px.append([(x, y), (x + peak_px[0] - reach_px, y + peak_px[1] - reach_px)])
    if len(pairs_px) < _MIN_INLIERS:
        return None
    a_px, b_px = np.array(pairs_px, np.float32).transpose(1, 0, 2).copy()
    rest_px, mask = cv2.estimateAffinePartial2D(b_px, a_px, ransacReprojThreshold=_INLIER_PX)
    if rest_px is None or mask.sum() < max(_MIN_INLIERS, _MIN_INLIER_SHARE * len(a_px)):
        return None
    inliers = mask.ravel().astype(bool)
    rest_px = np.vstack([rest_px, (0, 0, 1)])
    scatter_px = np.linalg.norm(project(rest_px, b_px) - a_px, axis=1)[inliers].mean()
    return HomographyFit(
        to_reference=a.to_view @ rest_px @ view_to_px @ guess,
        in_reference=project(a.to_view, a_px[inliers]),
        in_image=project(np.linalg.inv(guess) @ a.to_view, b_px[inliers]),
        scatter=float((0.2 + scatter_px) * a.to_view[0, 0]),
    )


def _peak(correlation: np.ndarray) -> np.ndarray | None:
    """Find the best match to a fraction of a pixel, unless it is weak or ambiguous, as along rows of a crop."""
    _, best, _, (x, y) = cv2.minMaxLoc(correlation)
    if best < _MIN_CORRELATION or not (0 < x < correlation.shape[1] - 1 and 0 < y < correlation.shape[0] - 1):
        return None
    before, after = correlation[[y, y - 1], [x - 1, x]], correlation[[y, y + 1], [x + 1, x]]
    offset = (after - before) / (2 * (2 * best - before - after) + 1e-9)
    correlation[max(y - 4, 0) : y + 5, max(x - 4, 0) : x + 5] = 0
    return offset + np.array([x, y]) if correlation.max() < 0.9 * best else None
