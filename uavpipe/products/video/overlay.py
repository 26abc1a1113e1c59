"""Where each finding lies on each frame of a video."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
import shapely

from uavpipe.fusion.ground import Mark, clipped_near, surroundings
from uavpipe.fusion.picture_tracks import PictureTrack
from uavpipe.geometry.camera import view_corners
from uavpipe.geometry.polygons import rings_of
from uavpipe.localise.gop_skip import SkippedGopTracker
from uavpipe.localise.trajectory import Trajectory
from uavpipe.results import Finding
from uavpipe.sources.video.frame import Frame

Outlines = list[tuple[Finding, list[np.ndarray]]]
"""Findings, each with the rings of its outline."""


def mapped(outlines: Outlines, mapping: Callable[[np.ndarray], np.ndarray]) -> Outlines:
    """Map the points of all rings at once."""
    rings = [ring for _, own in outlines for ring in own]
    if not rings:
        return []
    moved_rings = iter(np.split(mapping(np.concatenate(rings)), np.cumsum(list(map(len, rings)))))
    return [(finding, list(islice(moved_rings, len(own)))) for finding, own in outlines]


class GroundOverlay:
    """Outlines live on the ground, so they follow the camera without lag."""

    def __init__(self, marks: Sequence[Mark], trajectory: Trajectory) -> None:
        self._marks, self._trajectory = marks, trajectory
        self._index = shapely.STRtree([mark.outline_m for mark in marks])
        self._key, self._key_frame_index, self._near_m = -1, 0, Outlines()
        self._gop_tracker: SkippedGopTracker | None = None

    def outlines_on(self, frame: Frame, luma: np.ndarray) -> Outlines:
        """Give the outlines in a frame's view. Frames come in order, and one whose motion is unknown has none."""
        keyframes = self._trajectory.keyframes
        key = bisect_right(keyframes, frame.time_s + 1e-6, key=lambda keyframe: keyframe.time_s) - 1
        keyframe = keyframes[key]
        if key != self._key:
            self._key, self._key_frame_index, self._near_m = key, frame.index, self._outlines_near(key)
            onward = keyframes[key + 1].to_previous if key + 1 < len(keyframes) else None
            self._gop_tracker = SkippedGopTracker(keyframe, onward) if keyframe.is_skipped_gop else None
        if not self._near_m:
            return []
        offset = min(frame.index - self._key_frame_index, len(keyframe.to_key) - 1)
        to_key = self._gop_tracker.follow(luma, frame.time_s) if self._gop_tracker else keyframe.to_key[offset]
        if to_key is None:
            return []
        return mapped(self._near_m, self._trajectory.eased_camera(key, offset, to_key).points_to_view)

    def _outlines_near(self, key: int) -> Outlines:
        trajectory = self._trajectory
        last = key + 1 if key + 1 < len(trajectory.keyframes) and trajectory.keyframes[key + 1].edge else key
        seen_m, width_m = shapely.union_all(trajectory.footprints[key : last + 1]), trajectory.width_m[key]
        near = (
            self._marks[row] for row in np.sort(self._index.query(surroundings(seen_m, width_m), "intersects"))[::-1]
        )
        marks = {mark.finding.id: mark for mark in near if trajectory.registered(key, mark.keyframe)}.values()
        outlines_m = clipped_near([mark.outline_m for mark in marks], seen_m, width_m)
        return [(mark.finding, rings_of(each)) for mark, each in zip(marks, outlines_m, strict=True) if each]


class TrackOverlay:
    """The boxes of objects that were tracked in the picture."""

    def __init__(self, findings: Sequence[Finding], passes: Sequence[Sequence[PictureTrack]]) -> None:
        self._by_frame = defaultdict(list)
        for finding, tracks in zip(findings, passes, strict=True):
            for track in tracks:
                for frame_index, box in enumerate(track.boxes, track.first_frame):
                    self._by_frame[frame_index].append((finding, box))

    def outlines_on(self, frame: Frame, luma: np.ndarray) -> Outlines:
        """Give the boxes in a frame's view, kept just inside it so that all their sides show."""
        inside = shapely.Polygon(0.996 * view_corners(frame.size_px[1] / frame.size_px[0]))
        boxes = ((finding, shapely.box(*box) & inside) for finding, box in self._by_frame.get(frame.index, ()))
        return [(finding, rings_of(box)) for finding, box in boxes if box.area]
