"""Whole runs over simulated ground, with a model that makes no mistakes."""

import json
from collections import Counter

import cv2
import numpy as np
import pytest
import shapely
from flying import FOCAL_PX, SIZE_PX, Flight, Ground, to_metres

NORTHWARD = [(0, 0, -12, 16, 0, -90), (5, 0, 13, 16, 0, -90)]
HOVER = [(0, 3, 4, 16, 130, -90), (4, 3, 4, 16, 130, -90)]
OUT_AND_BACK = [
    (0, -8, -35, 16, 0, -90),
    (10, -8, 35, 16, 0, -90),
    (13, 6, 35, 16, 180, -90),
    (23, 6, -35, 16, 180, -90),
]


def drift_m(time_s):
    return 1.5 * np.sin(time_s / 9), 1.2 * np.cos(time_s / 7) - 1.2


def centres_m(result):
    return np.array([to_metres(shapely.Point(f.lon, f.lat)) for f in result.findings])


def nearest_patches(result, flight):
    """For each finding, the index of the nearest patch, and the distance between their centres."""
    patches = shapely.STRtree([outline.centroid for _, outline in flight.ground.patches])
    (_, indices), distances_m = patches.query_nearest(centres_m(result), return_distance=True, all_matches=False)
    return indices, distances_m


def assert_each_found_once(result, flight, within_m=0.15, after_s=0):
    indices, distances_m = nearest_patches(result, flight)
    found = {flight.ground.patches[i]: (f, d) for i, f, d in zip(indices, result.findings, distances_m, strict=True)}
    wanted = flight.patches_in_view(after_s=after_s)
    assert len(wanted) > 20
    assert [index for index, count in Counter(indices).items() if count > 1] == []
    assert [outline.centroid for name, outline in wanted if (name, outline) not in found] == []
    assert all(found[patch][0].class_name == patch[0] for patch in wanted)
    assert max(found[patch][1] for patch in wanted) < within_m
    assert all(found[patch][1] < found[patch][0].position_error_m for patch in wanted)
    area_m2 = sum(found[patch][0].area_m2 for patch in wanted)
    assert area_m2 == pytest.approx(sum(outline.area for _, outline in wanted), rel=0.15)


def count_in_view(flight):
    """The fewest and the most findings that a run without double counts can give."""
    seen = shapely.union_all([flight.view_m(time_s) for time_s in flight.times_s])
    return len(flight.patches_in_view()), sum(seen.intersects(outline) for _, outline in flight.ground.patches)


@pytest.mark.parametrize(
    ("waypoints", "options"),
    [
        pytest.param(NORTHWARD, {}, id="line"),
        pytest.param([(0, 9, 9, 16, 300, -90), (5, -9, -9, 16, 300, -90)], {"canopy_m": 3}, id="sideways over cane"),
        pytest.param([(0, 0, -12, 16, 180, -90), (5, 0, 13, 16, 180, -90)], {}, id="backwards"),
        pytest.param([(0, -20, 0, 16, 90, -60), (5, 5, 0, 16, 90, -60)], {}, id="tilt not logged"),
        pytest.param([(0, 0, -12, 14, 0, -90), (6, 0, 13, 28, 0, -90)], {}, id="climb"),
        pytest.param(NORTHWARD, {"gimbal": True, "yaw_error_deg": 27}, id="yaw 27 off"),
        pytest.param(NORTHWARD, {"gimbal": True, "compass": True, "yaw_error_deg": 180}, id="yaw 180 off"),
        pytest.param(NORTHWARD, {"gps_error_m": lambda t: None if t < 1.5 else (0, 0)}, id="late fix"),
        pytest.param(NORTHWARD, {"gps_error_m": lambda t: (60, 0) if 2 <= t < 2.5 else (0, 0)}, id="GPS jump"),
        pytest.param(NORTHWARD, {"canopy_m": -15}, id="take-off from a hill"),
        pytest.param(HOVER, {"gimbal": True, "compass": True}, id="hover"),
        pytest.param([(0, 0, -20, 16, 0, -60), (7, 0, -20, 16, 0, -60), (11, 0, 0, 16, 0, -60)], {}, id="hover, go"),
        pytest.param([(0, 0, -9, 16, 0, -90), (3, 0, 6, 16, 0, -90), (8, 0, 6, 16, 400, -90)], {}, id="go, spin"),
        pytest.param([(0, 0, -20, 16, 0, -90), (6, 0, 20, 16, 0, -90), (12, 0, -20, 16, 0, -90)], {}, id="retraced"),
    ],
)
def test_each_plant_is_found_once_in_its_place(run_colours, plants, waypoints, options):
    flight = Flight(plants, waypoints, **options)
    assert_each_found_once(run_colours(flight), flight, within_m=0.25)


def test_five_decimal_positions_still_place_plants(run_colours, plants):
    flight = Flight(plants, [(0, -5, -20, 16, 15, -90), (8, 5, 20, 16, 15, -90)], decimals=5)
    assert_each_found_once(run_colours(flight), flight, within_m=0.5)


def test_take_off_and_tilting_down_from_the_horizon(run_colours, plants):
    route = [(0, 0, -10, 1, 0, -5), (4, 0, -10, 16, 0, -5), (7, 0, -10, 16, 0, -90), (11, 0, 10, 16, 0, -90)]
    flight = Flight(plants, route)
    assert_each_found_once(run_colours(flight), flight, within_m=0.5, after_s=7)


def test_long_passes_with_gps_drift_count_once(run_colours, plants):
    flight = Flight(plants, OUT_AND_BACK, gps_error_m=drift_m)
    result = run_colours(flight)
    fewest, most = count_in_view(flight)
    assert fewest <= len(result.findings) <= most
    assert shapely.STRtree(centres_m(result)).query_nearest(centres_m(result), 1.0, exclusive=True).size == 0


def test_passes_that_pictures_cannot_tie_keep_their_count(run_colours, plants, monkeypatch):
    monkeypatch.setattr("uavpipe.localise.loop_closure.LoopCloser.close_loops", lambda self, trajectory: [])
    flight = Flight(plants, OUT_AND_BACK, gps_error_m=drift_m, spoil=lambda t, rgb: rgb * (not 11 < t < 12))
    fewest, most = count_in_view(flight)
    assert 0.95 * fewest <= len(run_colours(flight).findings) <= most


@pytest.mark.parametrize(
    "spoil",
    [
        pytest.param(lambda t, rgb: rgb * (not 2 <= t < 2.2), id="two black frames"),
        pytest.param(lambda t, rgb: rgb * (not 2 <= t < 3), id="a black second"),
        pytest.param(lambda t, rgb: cv2.blur(rgb, (61, 61)) if 2 <= t < 3 else rgb, id="a blurred second"),
        pytest.param(lambda t, rgb: rgb if round(t * 10) % 3 == 0 else cv2.blur(rgb, (1, 25)), id="shake"),
    ],
)
def test_spoilt_frames_cause_no_double_count(run_colours, plants, spoil):
    flight = Flight(plants, NORTHWARD, spoil=spoil)
    assert_each_found_once(run_colours(flight), flight, within_m=0.3)


def test_stripes_that_hide_the_motion_do_not_bend_the_rest_of_the_flight(run_colours, plants):
    route = [(0, 0, -30, 16, 0, -90), (12, 0, 30, 16, 0, -90)]
    stripes = np.repeat(np.random.default_rng(0).integers(80, 150, (1, SIZE_PX[0] // 6, 1), np.uint8), 6, axis=1)
    flight = Flight(plants, route, spoil=lambda t, rgb: rgb if t < 5 else np.broadcast_to(stripes, rgb.shape))
    assert_each_found_once(run_colours(flight), Flight(plants, route, times_s=np.arange(48) / 10), within_m=0.25)


def test_lens_distortion_causes_no_double_count(run_colours, plants):
    x, y = np.meshgrid(*(np.arange(side, dtype=np.float32) - side / 2 for side in SIZE_PX))
    pull = 1 - 0.04 * (x**2 + y**2) / FOCAL_PX**2
    maps = x * pull + SIZE_PX[0] / 2, y * pull + SIZE_PX[1] / 2
    flight = Flight(plants, OUT_AND_BACK, spoil=lambda t, rgb: cv2.remap(rgb, *maps, cv2.INTER_LINEAR))
    indices, distances_m = nearest_patches(run_colours(flight), flight)
    assert len(set(indices)) == len(indices) >= 0.95 * len(flight.patches_in_view())
    assert np.median(distances_m) < 0.3


def test_patches_larger_than_a_tile_or_a_frame_become_one_outline(run_colours):
    river = shapely.LineString([(-6, -20), (-2, -5), (-7, 8), (-3, 22)]).buffer(2)
    horseshoe = shapely.LineString([(3, 9), (3, -6), (8, -6), (8, 9)]).buffer(0.8)
    flight = Flight(Ground([("red", river), ("blue", horseshoe)]), [(0, 0, -22, 16, 0, -90), (8, 0, 24, 16, 0, -90)])
    result = run_colours(flight)
    assert sorted(finding.class_name for finding in result.findings) == ["blue", "red"]
    for finding in result.findings:
        found, truth = to_metres(finding.geometry), dict(flight.ground.patches)[finding.class_name]
        assert (found & truth).area / (found | truth).area > 0.9


def test_a_long_hover_costs_no_more_than_a_short_one(run_colours, plants, tmp_path):
    short = run_colours(Flight(plants, HOVER, gimbal=True, compass=True), tmp_path / "short")
    flight = Flight(plants, [HOVER[0], (40, *HOVER[1][1:])], gimbal=True, compass=True)
    long = run_colours(flight, tmp_path / "long")
    assert long.tiles <= 1.2 * short.tiles
    assert_each_found_once(long, flight, within_m=0.25)


@pytest.mark.parametrize(("pitch_deg", "canopy_m"), [(-90, 0), (-90, 3), (-60, 0)])
def test_a_hover_without_a_heading_gives_points_whose_error_covers_the_truth(run_colours, pitch_deg, canopy_m):
    patches = [
        ("red", shapely.Point(9, 6).buffer(0.5)),
        ("blue", shapely.Point(10 if pitch_deg > -90 else 0, -4).buffer(0.5)),
    ]
    flight = Flight(Ground(patches, 70), [(*row[:5], pitch_deg) for row in HOVER], canopy_m=canopy_m)
    result = run_colours(flight)
    assert len(result.findings) == len(flight.patches_in_view()) == 2
    for finding in result.findings:
        assert finding.geometry.geom_type == "Point"
        assert (
            to_metres(finding.geometry).distance(dict(patches)[finding.class_name].centroid)
            < finding.position_error_m
            < 30
        )
    assert any("heading is unknown" in note for note in result.notes)


@pytest.mark.parametrize(("yaw_error_deg", "compass"), [(27, True), (180, True), (180, False)])
def test_a_hover_with_a_wrong_logged_yaw_states_an_error_that_covers_it(run_colours, yaw_error_deg, compass):
    patch = shapely.Point(10, 10).buffer(0.5)
    flight = Flight(Ground([("red", patch)], 60), HOVER, gimbal=True, compass=compass, yaw_error_deg=yaw_error_deg)
    result = run_colours(flight)
    (finding,) = result.findings
    assert finding.geometry.geom_type == "Polygon"
    assert any("travelled too little" in note for note in result.notes)
    assert 3 < to_metres(finding.geometry).centroid.distance(patch.centroid) < finding.position_error_m


def test_without_a_log_nothing_is_invented(run_colours, plants, tmp_path):
    flight = Flight(plants, NORTHWARD)
    video = flight.write(tmp_path)
    video.with_suffix(".SRT").unlink()
    result = run_colours(video)
    fewest, most = count_in_view(flight)
    assert fewest <= len(result.findings) <= most
    assert {(f.geometry, f.lat, f.lon, f.area_m2, f.position_error_m) for f in result.findings} == {(None,) * 5}
    assert any("no GPS position" in note for note in result.notes)

    measured = run_colours(video, tmp_path / "measured", camera={"height_m": 16})
    assert all(finding.geometry is None for finding in measured.findings)
    true_m2 = np.median([outline.area for _, outline in flight.patches_in_view()])
    assert np.median([finding.area_m2 for finding in measured.findings]) == pytest.approx(true_m2, rel=0.2)


def test_a_model_out_of_its_range_is_left_out_and_the_run_says_so(run_colours, line, colour_weights, tmp_path):
    flight, video = line
    leaf = tmp_path / "leaf.pt"
    leaf.write_text("leaf")
    result = run_colours(video, models=[colour_weights, leaf], train_gsd=[0.024, 0.0003])
    assert {finding.model for finding in result.findings} == {"colours"}
    assert any(note.startswith("leaf was left out throughout") for note in result.notes)

    seen, unseen = json.loads((result.folder / "coverage.geojson").read_text())["features"]
    assert (unseen["geometry"], unseen["properties"]) == (None, {"model": "leaf", "area_m2": 0})
    covered = to_metres(shapely.geometry.shape(seen["geometry"]))
    filmed = shapely.union_all([flight.view_m(time_s) for time_s in flight.times_s])
    assert filmed.buffer(0.2).contains(covered)
    assert covered.area > 0.92 * filmed.area


def test_models_at_different_scales_share_a_run(run_colours, line, colour_weights, tmp_path):
    coarse = tmp_path / "coarse.pt"
    coarse.write_text("coarse")
    result = run_colours(line[1], models=[colour_weights, coarse], train_gsd=[0.024, 0.06])
    counts = Counter(finding.model for finding in result.findings)
    assert counts["coarse"] == pytest.approx(counts["colours"], rel=0.1)
    assert [finding.id for finding in result.findings] == list(range(1, counts.total() + 1))


def test_ground_passed_over_blind_is_not_covered(run_colours, plants):
    flight = Flight(
        plants, [(0, 0, -30, 16, 0, -90), (10, 0, 30, 16, 0, -90)], spoil=lambda t, rgb: rgb * (not 3 < t < 7)
    )
    result = run_colours(flight)
    (feature,) = json.loads((result.folder / "coverage.geojson").read_text())["features"]
    covered = to_metres(shapely.geometry.shape(feature["geometry"]))
    assert [covered.contains(shapely.Point(0, north_m)) for north_m in (-20, 0, 20)] == [True, False, True]
    assert any("too dark" in note for note in result.notes)
