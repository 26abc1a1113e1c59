"""How two visits to the same ground lie on each other: passes, flights of one day, and a feed that comes back."""

import logging
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from uavpipe.detections.overlap import are_alike_in_size
from uavpipe.fusion.evidence import Track
from uavpipe.fusion.projection import Projected
from uavpipe.localise.trajectory import NEIGHBOUR_KEYFRAMES, Trajectory

logger = logging.getLogger(__name__)

_BLOCK_M = 8
"""The error changes so slowly that all the objects of a block share it."""
_SAME_SHIFT_M, _SAME_SHIFT_SIDES = 0.25, 0.15
"""Two views put an object's centre this far apart, in metres or in its own width."""
_MAX_VOTERS, _MIN_VOTES, _MIN_VOTE_SHARE = 80, 3, 0.35
"""Fewer votes can agree by chance. More voters would only cost time."""
_PATTERN_GATES = 2
"""A shift that a crowd agrees on is believed beyond the gate, since a receiver can drift faster than was assumed."""
_TOUCH_M = 0.2
"""What is left of the error once the shared shift is taken out."""
_GATE_ERRORS = 2.5
"""Times the root mean square error between two passes."""
_MAX_GATE_WIDTHS = 1.2
"""With no heading at all, the same ground can be put on opposite sides of the view."""


@dataclass(frozen=True)
class SeenObjects:
    """Columns, one row an object, in ground metres."""

    shapes_m: np.ndarray
    kinds: np.ndarray
    """Only objects of one kind are paired."""
    seen_m: shapely.Geometry
    """The ground that was looked at."""

    @property
    def centres_m(self) -> np.ndarray:
        """Give each object's centre."""
        return shapely.get_coordinates(shapely.centroid(self.shapes_m))


def pair_up(earlier: SeenObjects, later: SeenObjects, gate_m: float) -> tuple[np.ndarray, np.ndarray]:
    """Give for each later object its earlier partner's row or -1, and the shift that lays it on the earlier ones.

    In a crowd, true pairs share one shift. Among lone objects the nearest within `gate_m` is the partner, and the
    shift is zero.
    """
    partners = np.full(len(later.shapes_m), -1)
    if not (len(earlier.shapes_m) and len(partners)):
        return partners, np.zeros((len(partners), 2))
    shifts_m = _shared_shifts_m(earlier, later, _PATTERN_GATES * gate_m)
    in_pattern, shifts_m = np.isfinite(shifts_m[:, 0]), np.nan_to_num(shifts_m)
    reach_m = np.where(in_pattern, _TOUCH_M, gate_m)
    pairs = shapely.STRtree(earlier.shapes_m).query(shifted(later.shapes_m, shifts_m), "dwithin", distance=reach_m)
    new, old = pairs[:, later.kinds[pairs[0]] == earlier.kinds[pairs[1]]]
    # Where two visits only border on each other, a crowd on one side is not the crowd on the other.
    is_lone = (np.bincount(new)[new] == 1) & (np.bincount(old)[old] == 1)
    is_shared = _within(later, earlier.seen_m)[new] | _within(earlier, later.seen_m)[old]
    new, old = (rows[in_pattern[new] | is_lone | is_shared] for rows in (new, old))
    taken = set()
    for pair in np.argsort(np.hypot(*(later.centres_m[new] + shifts_m[new] - earlier.centres_m[old]).T), stable=True):
        if partners[new[pair]] < 0 and old[pair] not in taken:
            partners[new[pair]] = old[pair]
            taken.add(old[pair])
    return partners, shifts_m


def merge_untied_passes(tracks: list[Track], projected: Projected, trajectory: Trajectory) -> list[Track]:
    """Pair the tracks of passes that the pictures could not register. The earlier of each pair stays."""
    by_key = defaultdict[int, list[Track]](list)
    for track in tracks:
        if trajectory.knows_place[key := projected.keyframes[track.best]]:
            by_key[key].append(track)
    keys = np.array(sorted(by_key), int)
    footprints, copies = trajectory.footprints[keys], set()
    near = shapely.STRtree(footprints).query(footprints, "dwithin", distance=0.25 * trajectory.width_m[keys])
    untied = defaultdict(list)  # by the later view's piece of its pass
    for a, b in keys[near[:, near[0] < near[1]]].T:
        if not trajectory.registered(a, b):
            untied[trajectory.segment[b], b // NEIGHBOUR_KEYFRAMES].append((a, b))

    def seen(own_keys: Iterable[int]) -> tuple[list[Track], SeenObjects]:
        own = [track for key in sorted(set(own_keys)) for track in by_key[key] if id(track) not in copies]
        outlines_m, class_ids = np.array([track.outline for track in own], object), [track.class_id for track in own]
        seen_m = shapely.union_all(trajectory.footprints[list(own_keys)])
        return own, SeenObjects(outlines_m, np.array(class_ids), seen_m)

    for _, pairs in sorted(untied.items()):
        (earlier, earlier_seen), (later, later_seen) = map(seen, zip(*pairs, strict=True))
        error_m = max(trajectory.relative_error_m(a, b) for a, b in pairs)
        gate_m = min(_GATE_ERRORS * error_m, _MAX_GATE_WIDTHS * trajectory.width_m[pairs[0][0]])
        partners, _ = pair_up(earlier_seen, later_seen, gate_m)
        for copy, partner in zip(later, partners, strict=True):
            passes = (earlier[partner], *earlier[partner].other_passes) if partner >= 0 else ()
            if passes and not any(projected.registered(each.best, copy.best) for each in passes):
                earlier[partner].other_passes.append(copy)
                copies.add(id(copy))
        time_s = trajectory.keyframes[pairs[0][1]].time_s
        paired = (partners >= 0).sum()
        logger.debug("Untied at %.1f s: %d of %d objects are paired within %.1f m", time_s, paired, len(later), gate_m)
    return [track for track in tracks if id(track) not in copies]


def shifted(shapes_m: np.ndarray, shifts_m: np.ndarray) -> np.ndarray:
    """Move each shape by its own shift."""
    points_m, rows = shapely.get_coordinates(shapes_m, return_index=True)
    return shapely.set_coordinates(shapes_m.copy(), points_m + shifts_m[rows])


def _within(objects: SeenObjects, ground_m: shapely.Geometry) -> np.ndarray:
    shapely.prepare(ground_m)
    return shapely.intersects(ground_m, objects.shapes_m)


def _shared_shifts_m(earlier: SeenObjects, later: SeenObjects, gate_m: float) -> np.ndarray:
    """Find each later object's shift, by a vote of those on ground that both saw.

    NaN where there are too few, or they don't agree.
    """
    old_m, new_m = earlier.centres_m, later.centres_m
    old_m2, new_m2 = shapely.area(earlier.shapes_m), shapely.area(later.shapes_m)
    shifts_m, shared = np.full(new_m.shape, np.nan), np.flatnonzero(_within(later, earlier.seen_m) & (new_m2 > 0))
    if len(shared) < _MIN_VOTES:
        return shifts_m
    old_index, shared_index = KDTree(old_m), KDTree(new_m[shared])
    blocks, block_of = np.unique(new_m // _BLOCK_M, axis=0, return_inverse=True)
    for block, middle_m in enumerate((blocks + 0.5) * _BLOCK_M):
        _, nearest = shared_index.query(middle_m, _MAX_VOTERS, distance_upper_bound=2 * _BLOCK_M)
        voters = shared[nearest[nearest < len(shared)]]
        pairs = KDTree(new_m[voters]).sparse_distance_matrix(old_index, gate_m, output_type="ndarray")
        new, old = voters[pairs["i"]], pairs["j"]
        alike = (later.kinds[new] == earlier.kinds[old]) & are_alike_in_size(new_m2[new], old_m2[old])
        if alike.sum() < _MIN_VOTES:
            continue
        votes_m = old_m[old[alike]] - new_m[new[alike]]
        radius_m = max(_SAME_SHIFT_M, _SAME_SHIFT_SIDES * np.sqrt(np.median(new_m2[voters])))
        index = KDTree(votes_m)
        likeliest_m = votes_m[index.query_ball_point(votes_m, radius_m, return_length=True).argmax()]
        agreeing = index.query_ball_point(likeliest_m, radius_m)
        if len(agreeing) >= max(_MIN_VOTES, _MIN_VOTE_SHARE * len(voters)):
            shifts_m[block_of == block] = np.median(votes_m[agreeing], axis=0)
    return shifts_m
