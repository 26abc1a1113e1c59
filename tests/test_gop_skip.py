"""Decoding only the I-frames, wherever those are enough."""

import json
from itertools import cycle

import av
import cv2
import numpy as np
import pytest
from flying import SIZE_PX, Flight, write_video
from hypothesis import given
from hypothesis import strategies as st
from test_flights import NORTHWARD, assert_each_found_once, count_in_view, drift_m

from uavpipe.geometry.homography import project, translation
from uavpipe.localise.gop_skip import GopSkipPolicy, SkippedGopTracker, leaves_no_gap
from uavpipe.localise.keyframes import Keyframe
from uavpipe.sources.video.decoding import TooFar
from uavpipe.sources.video.reader import VideoFile

SKIPPING = {"key_frames": True}
OPEN_HEVC = "log-level=none:bframes=3:b-adapt=0:open-gop=1:scenecut=0"


def skipped_share(result):
    return json.loads((result.folder / "run.json").read_text())["frames_leapt"] / result.frames


def as_picture(rgb):
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(rgb), format="rgb24")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("plain.mp4", {}),
        ("turned.mp4", {"rotation_deg": 90}),
        ("reordered.mkv", {"params": "bframes=3"}),
        ("open.mp4", {"params": "bframes=3:open-gop=1"}),
        ("reordered.ts", {"params": "bframes=3"}),
        ("open-hevc.mp4", {"codec": "libx265", "pix_fmt": "yuv420p10le", "params": OPEN_HEVC}),
    ],
)
def test_any_mix_of_skips_gives_the_very_frames_of_a_full_decode(line, tmp_path, name, options):
    rgb = line[0].picture(0)
    write_video(tmp_path / name, ((n / 10, rgb[:128, 4 * n : 4 * n + 192]) for n in range(75)), **options)
    video, verdicts = VideoFile(tmp_path / name), cycle([np.eye(3), None, None, np.eye(3)])
    whole, times_s, skips = list(video.frames()), [], 0
    for frame in video.frames(lambda start, end: next(verdicts)):
        assert np.array_equal(frame.luma(), whole[frame.index].luma())
        times_s += [frame.time_s + offset_s for offset_s in (0, *(frame.gop_skip.offsets_s if frame.gop_skip else ()))]
        skips += bool(frame.gop_skip)
    assert times_s == pytest.approx([frame.time_s for frame in whole])
    assert (len(whole), skips, video.damage) == (75, 3, [])


@pytest.mark.parametrize("filling", [bytes(1), b"\x9b"])
def test_damage_between_i_frames_is_not_skipped(line, tmp_path, filling):
    with av.open(line[1]) as container:
        start, end = [packet.pos for packet in container.demux(video=0)][13:16:2]
    data = bytearray(line[1].read_bytes())
    data[start + 50 : end + 50] = filling * (end - start)
    (tmp_path / "a.mp4").write_bytes(data)
    video = VideoFile(tmp_path / "a.mp4")
    assert [round(frame.time_s) for frame in video.frames(GopSkipPolicy()) if frame.gop_skip] == [0, 2]
    assert video.damage[0].startswith("Damaged or missing frames were skipped at 1.")


@given(st.floats(-1, 1), st.floats(-1, 1))
def test_a_skip_shows_all_ground_twice_and_passes_over_next_to_none(x, y):
    aspect = 9 / 16
    overlap, passed_over = max(1 - abs(x), 0) * max(1 - abs(y) / aspect, 0), abs(x * y) / aspect
    if leaves_no_gap(translation(x, y), aspect):
        assert overlap > 0.5
        assert passed_over < 0.021
    else:
        assert overlap < 0.53 or passed_over > 0.019


def test_the_policy_measures_the_motion_and_refuses_what_could_mislead(line):
    ground = line[0].ground.rgb[1000:1740, 1000:1960]
    start, end = ground[200:], ground[:540]
    shift = (
        project(GopSkipPolicy()(as_picture(start), as_picture(end)).next_to_key.to_reference, [(0, 0)])[0] * SIZE_PX[0]
    )
    assert shift == pytest.approx((0, -200), abs=0.5)

    even = np.tile(ground[:120], (7, 1, 1))
    assert GopSkipPolicy()(as_picture(even[200:740]), as_picture(even[:540])) is None
    assert GopSkipPolicy()(as_picture(cv2.blur(start, (5, 5))), as_picture(end)) is None
    tall = np.hstack([np.roll(strip, 7 * (n % 2), 0) for n, strip in enumerate(np.split(end, 8, 1))])
    assert GopSkipPolicy()(as_picture(start), as_picture(tall)) is None
    assert GopSkipPolicy(harmless_widths=0.01)(as_picture(start), as_picture(tall)) is not None


def test_the_frames_of_a_skip_are_followed_to_a_pixel(line):
    flight, to_view = line[0], np.array([[1, 0, -479.5], [0, 1, -269.5], [0, 0, 960]])

    def to_key(time_s):
        matrix = to_view @ flight.metres_to_frame(0) @ np.linalg.inv(to_view @ flight.metres_to_frame(time_s))
        return matrix / np.cbrt(np.linalg.det(matrix))

    follower, points = (
        SkippedGopTracker(Keyframe(0, 0, SIZE_PX, end_s=29 / 30), to_key(1)),
        [(0, 0), (0.4, 0.2)],
    )
    for time_s in np.arange(30) / 30:
        followed = follower.follow(np.ascontiguousarray(flight.picture(time_s)[..., 1]), time_s)
        assert np.abs(project(followed, points) - project(to_key(time_s), points)).max() * SIZE_PX[0] < 1


@pytest.mark.parametrize(
    ("waypoints", "options", "skipped"),
    [
        pytest.param(NORTHWARD, {"canopy_m": 3}, (0.7, 0.75), id="line"),
        pytest.param([(0, -20, 0, 16, 90, -60), (5, 0, 0, 16, 90, -60)], {}, (0.7, 0.75), id="tilted"),
        pytest.param([(0, 0, -15, 16, 0, -90), (3, 0, 15, 16, 0, -90)], {}, (0.4, 0.7), id="fast"),
        pytest.param(
            NORTHWARD, {"spoil": lambda t, rgb: cv2.blur(rgb, (1, 25)) if t == 2 else rgb}, (0.3, 0.6), id="jolt"
        ),
    ],
)
def test_each_plant_is_found_once_in_its_place(run_colours, plants, waypoints, options, skipped):
    flight = Flight(plants, waypoints, **options)
    result = run_colours(flight, looks=SKIPPING)
    assert_each_found_once(result, flight, within_m=0.25)
    assert (result.status, result.frames) == ("complete", len(flight.times_s))
    assert skipped[0] <= skipped_share(result) <= skipped[1]


@pytest.mark.parametrize(
    "options",
    [{}, {"params": "bframes=3"}, {"params": "bframes=3:open-gop=1"}, {"codec": "libx265", "params": OPEN_HEVC}],
)
def test_steps_through_a_gop_give_the_very_frames_of_a_full_decode(line, tmp_path, options):
    rgb = line[0].picture(0)
    write_video(tmp_path / "a.mp4", ((n / 10, rgb[:128, 4 * n : 4 * n + 192]) for n in range(55)), **options)
    video = VideoFile(tmp_path / "a.mp4")
    whole = list(video.frames())
    frames = list(video.frames(lambda start, end: TooFar(2 / 3) if start.key_frame and end.key_frame else np.eye(3)))
    assert sum(frame.stands_for for frame in frames) == len(whole) > 3 * len(frames)
    for frame in frames:
        assert frame.time_s == pytest.approx(whole[frame.index].time_s)
        assert np.array_equal(frame.rgb(), whole[frame.index].rgb())
    assert video.damage == []


@pytest.mark.parametrize("params", ["bframes=0", "bframes=3:open-gop=1"])
@pytest.mark.parametrize(("longest_s", "starts_s"), [(1, [0, 1, 2]), (0.5, [0, 0.5, 1, 1.5, 2, 2.5])])
def test_short_gops_are_leapt_together_where_that_will_do(line, tmp_path, params, longest_s, starts_s):
    rgb = line[0].picture(0)
    pictures = ((n / 10, rgb[:128, 4 * n : 4 * n + 192]) for n in range(35))
    write_video(tmp_path / "a.mp4", pictures, params=f"keyint=5:{params}")
    video = VideoFile(tmp_path / "a.mp4")
    whole = list(video.frames())
    frames = list(video.frames(lambda start, end: np.eye(3) if end.time - start.time < longest_s + 0.01 else None))
    assert [frame.time_s for frame in frames if frame.gop_skip] == pytest.approx(starts_s)
    assert sum(frame.stands_for for frame in frames) == len(whole)
    assert all(np.array_equal(frame.luma(), whole[frame.index].luma()) for frame in frames)


@given(st.floats(0.1, 0.9))
def test_no_step_through_a_gop_is_longer_than_allowed(share):
    steps = np.diff([10, *TooFar(share).waypoints(10, 20), 20]) / 10
    assert 0 < steps.min() <= steps.max() <= share + 1e-6
    assert (len(steps) - 1) * share < 1


def test_passes_are_tied_across_skips(run_colours, plants):
    route = [(0, -8, -15, 16, 0, -90), (6, -8, 15, 16, 0, -90), (9, 6, 15, 16, 180, -90), (15, 6, -15, 16, 180, -90)]
    flight = Flight(plants, route, gps_error_m=drift_m)
    result, (fewest, most) = run_colours(flight, looks=SKIPPING), count_in_view(flight)
    assert fewest <= len(result.findings) <= most
    assert skipped_share(result) > 0.6


def test_the_video_changes_no_finding_and_has_its_outlines_where_a_full_decode_puts_them(
    run_colours, line, first_run, tmp_path
):
    bare, drawn = (run_colours(line[1], tmp_path / str(video), looks=SKIPPING, video=video) for video in (False, True))
    assert bare.findings == drawn.findings
    assert (skipped_share(first_run), skipped_share(drawn) > 0.5) == (0, True)
    videos = (VideoFile(path).frames() for path in (line[1], *(r.folder / "annotated.mp4" for r in (first_run, drawn))))
    for source, *annotated in zip(*videos, strict=True):
        full, skipped = (cv2.absdiff(frame.rgb(), source.rgb()).max(-1) > 70 for frame in annotated)
        assert (full & (cv2.dilate(skipped.astype(np.uint8), np.ones((3, 3))) > 0)).sum() > 0.7 * full.sum() > 500
