"""What all sources share: the settings, the reasons under -v, and the stored cameras."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest
import shapely
from flying import ORIGIN_LAT, ORIGIN_LON, Flight, Ground, write_video
from test_live_findings import LINE, STILL, flown, lines, watching
from test_photos import drone_photos, save_photo
from test_robot import NAMES, leaf
from unattended import Planted

from simulate.passing import Passing, passing_frames
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.homography import project
from uavpipe.geometry.masks import mask_to_polygon
from uavpipe.store.json_lines import append_lines, read_lines
from uavpipe.store.poses import read_poses
from uavpipe.store.run import read_run
from uavpipe.tiling.recheck import sure_confidence


@pytest.fixture(scope="module")
def from_the_side():
    """Plants pass at several depths, so no one plane fits the picture."""
    rng = np.random.default_rng(0)
    how = Passing(size_px=(480, 270), fps=15, lanes=2, heights=(0.6, 0.95), gaps=(0.8, 1.2))
    return [(n / 15, rgb) for n, rgb in enumerate(passing_frames([leaf(name, rng) for name in NAMES], how))]


@pytest.mark.parametrize("source", ["flight", "drone photos", "lone photo", "video from the side"])
def test_looks_and_overlap_work_for_every_source(run_colours, plants, from_the_side, tmp_path, source):
    options = {"overwrite": True, "height": 16}
    if source == "flight":
        path = Flight(plants, [(0, 0, -4, 16, 0, -90), (1.5, 0, 4, 16, 0, -90)]).write(tmp_path)
    elif source == "drone photos":
        path = drone_photos(plants, tmp_path / "card")
    elif source == "lone photo":
        save_photo(path := tmp_path / "a.jpg", Flight(plants, STILL).picture(0))
    else:
        write_video(path := tmp_path / "a.mp4", from_the_side[:30])
        options |= {"height": 10, "view": "closeup"}
    usual, twice, overlapping = (
        run_colours(path, looks=looks, **options) for looks in ({}, {"count": 2}, {"overlap_px": 128})
    )
    assert min(twice.tiles, overlapping.tiles) > usual.tiles > 0
    assert len(twice.findings) == pytest.approx(len(usual.findings), abs=3)


def test_footage_with_no_ground_plane_is_tracked_with_a_users_weights(run_colours, from_the_side, tmp_path):
    write_video(tmp_path / "side.mp4", from_the_side)
    result = run_colours(tmp_path / "side.mp4", height=5)
    assert sorted(finding.class_name for finding in result.findings) == sorted(NAMES)
    assert {finding.area_m2 for finding in result.findings} == {None}
    assert any("no ground plane" in note for note in result.notes)


def test_a_feed_with_no_ground_plane_is_tracked_with_a_users_weights(from_the_side, tmp_path):
    with watching(tmp_path, in_picture=True, height_m=5) as show:
        show(from_the_side)
    assert sorted(event["class"] for event in lines(tmp_path / "events.jsonl")) == sorted(NAMES)


def test_a_feed_waits_for_the_looks_that_are_asked_for(plants, tmp_path):
    with watching(tmp_path, looks={"count": 3}, height_m=16) as show:
        show(flown(Flight(plants, LINE)))
    assert np.median([event["looks"] for event in lines(tmp_path / "events.jsonl")]) >= 3


def test_drone_and_phone_photos_together_leave_no_model_out(run_colours, plants, tmp_path):
    save_photo(drone_photos(plants, tmp_path / "card") / "phone.jpg", Flight(plants, STILL).picture(0))
    result = run_colours(tmp_path / "card", height=16)
    assert {finding.source for finding in result.findings} == {"DJI_0.JPG", "DJI_1.JPG", "phone.jpg"}
    assert not any("left out" in note for note in result.notes)


def test_a_photo_has_one_scale_upright_and_on_its_side(run_colours, plants, tmp_path):
    rgb, areas_m2 = Flight(plants, STILL).picture(0), []
    for name, picture in (("wide", rgb), ("tall", np.rot90(rgb).copy())):
        angles = {"RelativeAltitude": 16, "GimbalYawDegree": 0, "GimbalPitchDegree": -90}
        save_photo(tmp_path / name / "a.jpg", picture, (ORIGIN_LON, ORIGIN_LAT), **angles)
        areas_m2 += run_colours(tmp_path / name, overwrite=True).looked_at_m2.values()
    assert areas_m2[0] == pytest.approx(areas_m2[1], rel=0.01)


def test_the_stored_cameras_map_frames_to_the_ground(first_run, line):
    poses, ground, view = read_poses(first_run.folder), read_run(first_run.folder).ground, np.array([[0.4, -0.2]])
    assert len(poses) > 5
    for pose in poses:
        true_m = project(np.linalg.inv(line[0].metres_to_frame(pose.time_s)), 960 * view + (479.5, 269.5))[0]
        place_m = shapely.Point(pose.camera().points_to_ground(view)[0])
        assert LocalGround(ORIGIN_LAT, ORIGIN_LON).from_other(ground, place_m).distance(shapely.Point(true_m)) < 0.3


def test_plants_that_stand_above_the_soil_count_once_from_two_passes(run_colours, plants):
    class Standing(Flight):
        def picture(self, time_s):
            soil = Flight.picture(Flight(bare, self.waypoints), time_s)
            lowered = [(t, east, north, height - 1.2, *angles) for t, east, north, height, *angles in self.waypoints]
            tops = Flight.picture(Flight(plants, lowered), time_s)
            is_plant = np.ptp(tops, axis=2, keepdims=True) > 90
            return np.where(is_plant, tops, soil)

    bare = Ground([])
    route = [(0, -6, -30, 16, 0, -90), (8, -6, 30, 16, 0, -90), (10, 6, 30, 16, 0, -90), (18, 6, -30, 16, 0, -90)]
    result = run_colours(Standing(plants, route))
    centres = shapely.STRtree([outline.centroid for _, outline in plants.patches])
    found_m = LocalGround(ORIGIN_LAT, ORIGIN_LON).from_lonlat(shapely.centroid([f.geometry for f in result.findings]))
    (_, nearest), gaps_m = centres.query_nearest(found_m, return_distance=True)
    assert len(set(nearest)) == len(nearest) > 80
    assert np.percentile(gaps_m, 90) < 0.3


@pytest.mark.parametrize("command", ["run", "batch"])
def test_verbose_gives_the_reasons_and_the_default_does_not(plants, tmp_path, command):
    (tmp_path / "card").mkdir()
    video = Flight(plants, [(0, 0, -3, 16, 0, -90), (1, 0, 3, 16, 0, -90)]).write(tmp_path / "card")
    os.utime(video, (0, 0))
    planted = Planted(tmp_path)

    def said(*flags):
        source, output = video if command == "run" else video.parent, tmp_path / f"out{len(flags)}"
        arguments = ["-m", "uavpipe", command, source, "-o", output, "--no-video", *planted.options, *flags]
        environment = os.environ | planted.environment
        return subprocess.run([sys.executable, *map(str, arguments)], env=environment, capture_output=True).stderr

    verbose = said("-v")
    assert b"The view is aerial" in verbose
    assert b"Every GOP is decoded" in verbose
    assert command == "batch" or b"The view is" not in said()


def test_importing_changes_no_environment_variable():
    code = (
        "import os, cv2, pymavlink.mavutil, pyproj, rasterio\n"  # these set their own
        "before = dict(os.environ)\n"
        "import uavpipe.apps.cli, uavpipe.job, uavpipe.apps.live.watch, uavpipe.apps.batch.runner\n"
        "print(list(os.environ.items() - before.items()))"
    )
    done = subprocess.run([sys.executable, "-c", code], env={"PATH": os.defpath}, capture_output=True, text=True)
    assert done.stdout == "[]\n", done.stderr


@pytest.mark.parametrize("needed", [0.1, 0.25, 0.5, 0.9])
def test_some_confidence_needs_no_recheck(needed):
    assert needed < sure_confidence(needed) < 1


def test_a_mask_in_two_parts_keeps_both():
    mask = np.zeros((100, 200), np.uint8)
    mask[10:70, 10:50] = mask[10:60, 100:140] = mask[90, 190] = 1
    assert [part.area for part in mask_to_polygon(mask).geoms] == pytest.approx([2400, 2000], rel=0.2)


def test_a_line_that_a_crash_cut_short_is_dropped_and_written_over(tmp_path):
    append_lines(tmp_path / "a.jsonl", ["1"])
    with (tmp_path / "a.jsonl").open("a") as file:
        file.write('{"half')
    assert list(map(json.loads, read_lines(tmp_path / "a.jsonl"))) == [1]
    append_lines(tmp_path / "a.jsonl", ["2"])
    assert (tmp_path / "a.jsonl").read_text() == "1\n2\n"
