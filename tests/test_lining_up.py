"""Logs that don't come with the video: found in time, or found not to fit."""

import shutil
from datetime import datetime, timedelta

import numpy as np
import pytest
from flying import TO_LONLAT, Flight, add_text_track, to_metres, write_video

import uavpipe
from uavpipe.sources.intrinsics import choose_intrinsics
from uavpipe.sources.telemetry.record import Record

START = datetime(2026, 6, 12, 9, 30)
WHOLE = [
    (-40, -30, -30, 16, 20, -90),
    (-25, -30, 10, 16, 20, -90),
    (-19, -30, 10, 16, 20, -90),
    (-6, -5, -25, 16, 20, -90),
    (2, 0, -2, 16, 20, -90),
    (5, 14, 0, 16, 20, -90),
    (9, 14, 0, 16, 20, -90),
    (20, 14, 40, 16, 20, -90),
]


@pytest.fixture(scope="module")
def corner(plants, tmp_path_factory):
    """Six seconds out of a longer flight, with a corner and a stop, and no log beside them."""
    flight, video = Flight(plants, WHOLE, times_s=np.arange(60) / 10), tmp_path_factory.mktemp("corner") / "clip.mp4"
    write_video(video, ((time_s, flight.picture(time_s)) for time_s in flight.times_s))
    return flight, video


def rows(flight, step_s=0.2):
    for time_s in np.arange(-40, 20, step_s, float):
        east, north, height, *_ = flight.pose(time_s)
        yield time_s, *TO_LONLAT.transform(east, north)[::-1], height


def airdata(flight, path, clips_s):
    lines = ["time(millisecond);datetime(utc);latitude;longitude;height_above_takeoff(feet);isVideo"]
    for time_s, lat, lon, height in rows(flight):
        clock, flag = START + timedelta(seconds=time_s), any(start <= time_s < end for start, end in clips_s)
        lines.append(
            f"{1000 * (time_s + 100):.0f};{clock:%Y-%m-%d %H:%M:%S};{lat:.8f};{lon:.8f};{height / 0.3048:.2f};{flag:d}"
        )
    path.write_text("\n".join(lines).replace(".", ",") + "\n")
    return path


def gpx(flight, path):
    points = "".join(
        f'<trkpt lat="{lat}" lon="{lon}"><ele>{height + 600}</ele>'
        f"<time>{START + timedelta(seconds=time_s):%FT%TZ}</time></trkpt>"
        for time_s, lat, lon, height in rows(flight, 1)
    )
    path.write_text(f'<gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>')
    return path


def error_m(result, flight):
    """The median distance from a finding to the nearest plant. Plants stand 3 m apart."""
    plants = [outline.centroid for _, outline in flight.ground.patches]
    assert len(result.findings) > 30
    return np.median([to_metres(finding.geometry).centroid.distance(plants).min() for finding in result.findings])


@pytest.mark.parametrize("clips_s", [[(-0.6, 5.4)], [(-35, -22), (-0.6, 5.4), (10, 20)], [(-35, -29), (-0.6, 5.4)], []])
def test_an_early_flag_several_clips_or_none(run_colours, corner, tmp_path, clips_s):
    result = run_colours(corner[1], telemetry=airdata(corner[0], tmp_path / "log.csv", clips_s))
    assert error_m(result, corner[0]) < 0.3
    assert any("The video starts at 100.0 s" in note for note in result.notes)


def test_a_clock_in_local_time_and_a_manual_offset(run_colours, corner, tmp_path):
    flight, video = corner[0], tmp_path / "clip.mp4"
    write_video(video, ((s, flight.picture(s)) for s in flight.times_s), created="2026-06-12T15:00:02Z")
    result = run_colours(video, telemetry=gpx(flight, tmp_path / "track.gpx"))
    assert error_m(result, flight) < 0.3
    assert any("the clocks and the motion" in note for note in result.notes)
    result = run_colours(corner[1], tmp_path / "b", telemetry=tmp_path / "track.gpx", telemetry_offset=40)
    assert error_m(result, flight) < 0.3


def test_a_video_trimmed_at_its_start_is_found_in_its_srt(run_colours, corner, tmp_path):
    whole = Flight(corner[0].ground, [(time_s + 3, *rest) for time_s, *rest in WHOLE], times_s=np.arange(150) / 10)
    (tmp_path / "whole.srt").write_text("\n".join(map(whole.record, range(150))))
    result = run_colours(corner[1], telemetry=tmp_path / "whole.srt")
    assert error_m(result, corner[0]) < 0.4
    assert any("The video starts at 3.0 s" in note for note in result.notes)


def test_a_straight_clip_that_fits_anywhere_is_not_guessed(run_colours, line, tmp_path):
    steady = Flight(line[0].ground, [(-40, -60, -200, 16, 20, -90), (20, 30, 85, 16, 20, -90)])
    steady.pose = lambda time_s: np.array([1.5 * time_s, 4.75 * time_s - 10, 16, 20, -90])
    result = run_colours(line[1], telemetry=airdata(steady, tmp_path / "log.csv", []))
    assert any("several parts of it fit" in note and "--telemetry-offset" in note for note in result.notes)
    assert {finding.geometry for finding in result.findings} == {None}


@pytest.mark.parametrize(
    "waypoints",
    [
        [(0, 0, 0, 16, 0, -90), (6, 0, 0, 16, 0, -90)],
        [(0, 0, 0, 16, 0, -90), (3, 0, 15, 16, 0, -90), (6, 0, 0, 16, 0, -90)],
        [(0, 0, 0, 90, 0, -90), (60, 0, 300, 90, 0, -90)],
    ],
)
def test_another_flights_srt_is_reported_and_not_used(run_colours, corner, tmp_path, waypoints):
    other, video = Flight(corner[0].ground, waypoints), shutil.copy(corner[1], tmp_path)
    (tmp_path / "clip.SRT").write_text("\n".join(map(other.record, range(len(other.times_s)))))
    result = run_colours(video)
    assert any("does not fit the video, and was not used" in note for note in result.notes)
    assert {(finding.geometry, finding.area_m2) for finding in result.findings} == {(None, None)}
    assert len(result.findings) > 30


def test_one_hertz_records_in_the_subtitle_track_with_11_m_steps(run_colours, plants, tmp_path):
    flight = Flight(plants, [(0, -20, -35, 16, 35, -90), (12, 25, 30, 16, 35, -90)])
    write_video(tmp_path / "bare.mp4", ((time_s, flight.picture(time_s)) for time_s in flight.times_s))
    samples = []
    for second in range(12):
        lon, lat = TO_LONLAT.transform(*flight.pose(second)[:2])
        words = f"F/2.8, DZOOM 1.000, GPS ({lon:.4f}, {lat:.4f}, 21), D 118.43m, H 16.00m, H.S 6.60m/s".encode()
        samples.append((second, len(words).to_bytes(2) + words))
    result = run_colours(add_text_track(tmp_path / "bare.mp4", tmp_path / "mini.mp4", samples))
    wanted = flight.patches_in_view()
    assert len(wanted) <= len(result.findings) <= 1.25 * len(wanted)
    seen = np.mean([outline.centroid.coords[0] for _, outline in wanted], axis=0)
    found = np.mean([to_metres(finding.geometry).centroid.coords[0] for finding in result.findings], axis=0)
    assert np.linalg.norm(found - seen) < min(finding.position_error_m for finding in result.findings) < 8


def test_camera_profiles_are_matched_extended_and_overridden():
    plain = uavpipe.Settings()
    assert [choose_intrinsics(plain, [clue]).name for clue in ("DJI Mavic Air 2S", "DJIMavic3", "Lavf")] == [
        "air-2s",
        "mavic-3",
        None,
    ]
    own = uavpipe.Settings(
        cameras={"mini-2": {"focal_per_width": 0.8}, "mine": {"focal_per_width": 1, "names": ["X8"]}}
    )
    assert choose_intrinsics(own, ["DJI Mini2"]).focal_per_width((16, 9), Record(0, further_zoom=2)) == 1.6
    assert choose_intrinsics(own, ["x8 pro"]).focal_per_width((16, 9), Record(0, focal_35mm=48)) == 2
    with pytest.raises(uavpipe.InputError, match="mavic-3"):
        choose_intrinsics(uavpipe.Settings(camera={"profile": "mavik"}), [])
