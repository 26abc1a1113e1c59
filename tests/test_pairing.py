import numpy as np
import shapely
from hypothesis import given, settings
from hypothesis import strategies as st

from uavpipe.fusion.registration import SeenObjects, pair_up


def sighted(centres_m, seen_m, radius_m=0.15):
    return SeenObjects(
        shapely.buffer(shapely.points(centres_m), radius_m, quad_segs=2), np.zeros(len(centres_m)), seen_m
    )


def crowd(seed, count=500):
    return np.random.default_rng(seed).uniform(0, (40, 15), (count, 2))


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(-3, 3), st.floats(-3, 3), st.floats(-0.015, 0.015))
def test_a_crowd_is_paired_by_its_pattern_though_shifted_turned_and_partly_missed(seed, east_m, north_m, turn):
    rng, centres_m, seen_m = np.random.default_rng(seed + 1), crowd(seed), shapely.box(0, 0, 40, 15)
    old, new = (np.flatnonzero(rng.random(len(centres_m)) < 0.85) for _ in range(2))
    moved_m = centres_m @ np.array([[1, turn], [-turn, 1]]) + (east_m, north_m) + rng.normal(0, 0.03, centres_m.shape)
    partners, _ = pair_up(sighted(centres_m[old], seen_m), sighted(moved_m[new], seen_m), 5)
    right = np.where(partners >= 0, old[partners] == new, ~np.isin(new, old))
    assert right.mean() > 0.95


@settings(max_examples=15)
@given(st.integers(0, 1000))
def test_crowds_on_ground_that_only_borders_stay_apart(seed):
    earlier = sighted(crowd(seed), shapely.box(-0.2, -0.2, 40.2, 15.2))
    later = sighted(crowd(seed + 1) + np.array([0, 15.5]), shapely.box(-0.2, 15.3, 40.2, 30.7))
    assert (pair_up(earlier, later, 5)[0] < 0).all()


def test_a_lone_thing_is_paired_within_the_error_even_over_the_edge():
    earlier = sighted([(9, 5), (2, 30)], shapely.box(0, 0, 10, 40), 0.5)
    later = sighted([(12, 5), (12, 30)], shapely.box(11, 0, 20, 40), 0.5)
    assert pair_up(earlier, later, 5)[0].tolist() == [0, -1]
