"""Identity and evidence, on detections laid out by hand."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import shapely

from uavpipe.detections.association import join_seams
from uavpipe.detections.columns import detections_of, is_truncated
from uavpipe.fusion.bytetrack import ByteTracker
from uavpipe.fusion.evidence import find_tracks
from uavpipe.fusion.projection import Projected
from uavpipe.geometry.camera import Camera
from uavpipe.models.card import ModelCard

FIELD, ELSEWHERE = shapely.box(-500, -500, 500, 500), shapely.box(900, 900, 990, 990)
PLANT = shapely.box(0, 0, 40, 40)
CARD = ModelCard(name="m", classes=("a", "b"), train_gsd_m=1, gsd_range_m=(0.1, 2), tile_px=640, min_confidence=0.3)


def detections_in(rows, windows):
    """Rows are (window, outline, class scores)."""
    window, outlines, scores = zip(*rows, strict=True)
    truncated = [is_truncated(outline, windows[index]) for index, outline in zip(window, outlines, strict=True)]
    return detections_of(outlines, np.array(scores, float), truncated, window)


def tracks_of(rows, windows, keyframes=None, second=()):
    count = len(windows)
    observations = [
        SimpleNamespace(keyframe=key, is_recheck=row in second, size_px=(1, 1), sharpness=1)
        for row, key in enumerate(keyframes or range(count))
    ]
    projected = Projected(
        card=CARD,
        observations=observations,
        cameras=[Camera(np.eye(3))] * count,
        windows=np.array(windows),
        detections=detections_in(rows, windows),
        model_px=1,
        view_widths=np.full(count, 3840),
        misregistrations=np.zeros(count),
    )
    return find_tracks(projected)


def test_a_look_that_covered_it_and_saw_nothing_counts_against_it():
    seen_once = [(0, PLANT, (0.5, 0))]
    assert [track.confidence for track in tracks_of(seen_once, [FIELD, ELSEWHERE])] == [0.5]
    assert tracks_of(seen_once, [FIELD, FIELD]) == []


def test_a_second_look_weighs_in_but_neither_starts_a_finding_nor_gives_its_picture():
    (track,) = tracks_of([(0, PLANT, (0.9, 0)), (1, PLANT, (0.3, 0))], [FIELD] * 2, second=[0])
    assert (track.confidence, track.best) == (pytest.approx(0.6), 1)
    assert tracks_of([(0, PLANT, (0.9, 0))], [FIELD] * 2, second=[0]) == []


def test_class_confidence_and_outline_come_from_all_looks():
    rows = [(0, shapely.box(-10, -10, 50, 50), (0.7, 0)), (1, PLANT, (0, 0.6)), (2, PLANT, (0, 0.5))]
    (track,) = tracks_of(rows, [FIELD] * 3)
    assert (track.class_id, track.confidence, track.seen_by) == (1, pytest.approx(0.6), {0, 1, 2})
    assert track.outline.area == pytest.approx(PLANT.area, rel=0.1)


def test_a_small_thing_is_followed_though_its_outlines_do_not_overlap_enough():
    (track,) = tracks_of(
        [(0, shapely.box(0, 0, 10, 10), (0.9, 0)), (1, shapely.box(7, 0, 17, 10), (0.9, 0))], [FIELD] * 2
    )
    assert track.seen_by == {0, 1}


def test_a_plant_that_leans_another_way_on_the_next_pass_counts_once():
    rows = [(0, PLANT, (0.9, 0)), (0, shapely.box(110, 0, 150, 40), (0.9, 0))]
    rows += [(1, shapely.box(left, 0, left + 40, 40), (0.9, 0)) for left in (45, 155)]
    assert [track.seen_by for track in tracks_of(rows, [FIELD] * 2, keyframes=[0, 60])] == [{0, 1}] * 2


def test_pieces_on_either_side_of_an_unseen_strip_are_one_thing():
    windows = [shapely.box(-500, -500, 16, 500), shapely.box(24, -500, 500, 500)]
    (track,) = tracks_of([(look, PLANT & windows[look], (0.9, 0)) for look in (0, 1)], windows)
    assert track.outline.area == pytest.approx(PLANT.area, rel=0.1)


def test_touching_neighbours_stay_two():
    rows = [(look, outline, (0.9, 0)) for look in (0, 1) for outline in (PLANT, shapely.box(35, 0, 75, 40))]
    assert len(tracks_of(rows, [FIELD] * 2)) == 2


def test_ground_seen_as_two_things_and_as_one_is_not_reported_twice():
    rows = [(0, PLANT, (0.7, 0)), (0, shapely.box(41, 0, 81, 40), (0.7, 0)), (1, shapely.box(0, 0, 81, 40), (0.95, 0))]
    outlines = [track.outline for track in tracks_of(rows, [FIELD] * 2)]
    assert shapely.area(outlines).sum() == pytest.approx(shapely.union_all(outlines).area)
    assert shapely.area(outlines).sum() == pytest.approx(80 * 40, rel=0.1)


def test_a_spot_of_another_class_inside_a_patch_is_its_own_thing():
    rows = [
        row for look in (0, 1) for row in [(look, shapely.box(-99, -99, 99, 99), (0.9, 0)), (look, PLANT, (0, 0.9))]
    ]
    assert sorted(track.class_id for track in tracks_of(rows, [FIELD] * 2)) == [0, 1]


@pytest.mark.parametrize("short_px", [0, 8])
def test_pieces_join_across_a_seam_even_if_their_masks_stop_short(short_px):
    tiles = [shapely.box(0, 0, 640, 640), shapely.box(608, 0, 1248, 640)]
    rows = [
        (0, shapely.box(400, 99, 640 - short_px, 199), (0.8, 0)),
        (1, shapely.box(608 + short_px, 99, 800, 199), (0.6, 0)),
    ]
    joined = join_seams(detections_in(rows, tiles), np.array(tiles))
    assert (joined.xyxy.tolist(), joined["truncated"].tolist()) == ([[400, 99, 800, 199]], [False])


def test_a_whole_view_replaces_a_sliver_from_the_next_tile():
    tiles = [shapely.box(0, 0, 640, 640), shapely.box(608, 0, 1248, 640)]
    rows = [(0, shapely.box(560, 99, 620, 159), (0.9, 0)), (1, shapely.box(608, 99, 620, 159), (0, 0.3))]
    assert join_seams(detections_in(rows, tiles), np.array(tiles))["scores"].tolist() == [pytest.approx([0.9, 0])]


def test_bytetrack_starts_tracks_from_sure_boxes_and_carries_them_on_with_weak_ones():
    tracker, here, there = ByteTracker(min_confidence=0.4), np.array([0, 0, 30, 30.0]), np.array([99, 0, 130, 30.0])
    first, weak = tracker.update(np.array([here, there]), np.array([0.4, 0.39]), {})
    assert (first >= 0, weak) == (True, -1)
    assert tracker.update(np.array([here + 3]), np.array([0.15]), {first: here}).tolist() == [first]


def test_bytetrack_takes_the_cameras_motion_and_waits_out_images_of_other_ground():
    tracker, here, sure = ByteTracker(min_confidence=0.4), np.array([0, 0, 30, 30.0]), np.array([0.9])
    (first,) = tracker.update(here[None], sure, {})
    assert tracker.update(here[None], sure, {first: None})[0] != first
    assert tracker.update(here[None] + 500, sure / 4, {first: here + 500})[0] == first
    assert tracker.update(here[None] + 500, sure, {})[0] != first


def test_bytetrack_leaves_torch_unloaded_and_usable():
    code = "from uavpipe.fusion.bytetrack import ByteTracker; ByteTracker(0.5); import sys; "
    code += "print('torch._C' in sys.modules); import torch.utils.flop_counter; print(int(torch.ones(3).sum()))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split() == ["False", "3"]


def test_a_faint_piece_does_not_spoil_a_sure_one():
    tiles = np.array([shapely.box(0, 0, 100, 100), shapely.box(70, 0, 170, 100)])
    outlines = np.array([shapely.box(76, 40, 92, 56), shapely.box(76, 40, 140, 60)])
    pieces = detections_of(outlines, np.array([[0.9, 0], [0.03, 0]]), window=np.arange(2))
    assert len(join_seams(pieces, tiles)) == 1
    assert join_seams(pieces, tiles, faint_below=0.1).confidence.tolist() == pytest.approx([0.9, 0.03])
