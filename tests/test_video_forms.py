"""One flight in many forms, and footage that must add nothing."""

import shutil
from dataclasses import replace
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
from av.video.reformatter import Colorspace
from flying import Flight, write_video

from uavpipe.sources.video.reader import VideoFile
from uavpipe.sources.video.recording import Recording

TO_BT2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
TO_D_GAMUT = np.array([[0.6163, 0.2857, 0.0980], [0.0505, 0.7990, 0.1505], [0.0292, 0.1604, 0.8104]])


def as_hlg(rgb):
    light = cv2.transform((rgb / np.float32(255)) ** 2, TO_BT2020) * 0.265
    return np.where(
        light <= 1 / 12, np.sqrt(3 * light), 0.17883 * np.log(np.maximum(12 * light - 0.28467, 0.1)) + 0.55991
    )


def as_d_log(rgb):
    light = cv2.transform((rgb / np.float32(255)) ** 2.2, TO_D_GAMUT)
    return np.where(light <= 0.0078, 6.025 * light + 0.0929, np.log10(0.9892 * light + 0.0108) * 0.256663 + 0.584555)


def encode(path, flight, codec="libx264", pix_fmt="yuv420p", fps=10, curve=None, size_px=None):
    options = {"preset": "ultrafast", "crf": "18"} if "libx" in codec else {}
    options |= {"x265-params": "log-level=none"} if codec == "libx265" else {}
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=fps, options=options)
        stream.cctx.pix_fmt, (stream.cctx.width, stream.cctx.height) = pix_fmt, size_px or (960, 540)
        matrix, stream.cctx.colorspace = (Colorspace.BT2020, 9) if curve is as_hlg else (Colorspace.ITU709, 1)
        if curve is as_hlg:
            stream.cctx.color_trc, stream.cctx.color_primaries = 18, 9
        for index in range(4 * fps):
            rgb = cv2.resize(flight.picture(index / fps), (stream.cctx.width, stream.cctx.height))
            frame = av.VideoFrame.from_ndarray(
                np.rint(255 * curve(rgb)).astype(np.uint8) if curve else rgb, format="rgb24"
            )
            frame = frame.reformat(format=pix_fmt, dst_colorspace=matrix)
            frame.pts, frame.time_base = index, Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


@pytest.fixture
def expected(run_colours, line, tmp_path):
    return run_colours(line[1], tmp_path / "plain").findings


def assert_same(result, expected):
    assert (result.status, len(result.findings)) == ("complete", pytest.approx(len(expected), rel=0.1))
    near = [
        min(finding.geometry.centroid.distance(other.geometry) for other in expected) for finding in result.findings
    ]
    assert np.quantile(near, 0.9) < 1e-6


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("hevc.mkv", {"codec": "libx265"}),
        ("甘蔗 hlg.MP4", {"codec": "libx265", "pix_fmt": "yuv420p10le", "curve": as_hlg}),
        ("log.mov", {"codec": "prores", "pix_fmt": "yuv422p10le", "curve": as_d_log}),
        ("odd.ts", {"pix_fmt": "yuv444p", "size_px": (951, 535), "fps": 120}),
    ],
)
def test_each_form_gives_the_same_findings_and_colours(run_colours, line, expected, tmp_path, name, form):
    video, log = encode(tmp_path / name, line[0], **form), line[1].with_suffix(".SRT").read_text()
    colour = {as_hlg: "hlg", as_d_log: "d-log", None: "standard"}[form.get("curve")]
    video.with_suffix(".srt").write_text(
        log.replace("[focal", "[color_md: d_log] [focal") if colour == "d-log" else log
    )
    result = run_colours(video, video=colour == "hlg")
    assert_same(result, expected)
    assert any(colour.upper() in note for note in result.notes) == (colour != "standard")
    rgb = next(Recording([VideoFile(video)], colour).frames()).rgb((96, 54))
    assert np.abs(rgb.mean((0, 1)) - line[0].picture(0).mean((0, 1))).max() < 7


def test_a_split_recording_is_one_flight(run_colours, line, expected, tmp_path):
    flight = line[0]
    for number, start_s, clock_s in ((1, 0, 0), (2, 2, 2.07), (3, 0, 30)):
        part = replace(
            flight, waypoints=[(t - start_s, *rest) for t, *rest in flight.waypoints], times_s=np.arange(20) / 10
        )
        log = part.write(tmp_path, f"DJI_000{number}").with_suffix(".SRT")
        log.write_text(log.read_text().replace("FrameCnt: 1\n", f"FrameCnt: 1\n2026-06-12 09:30:{clock_s:06.3f}\n"))
    result = run_colours(tmp_path / "DJI_0002.mp4", video=True)
    assert_same(result, expected)
    assert (result.frames, {finding.source for finding in result.findings}) == (40, {"DJI_0001.mp4", "DJI_0002.mp4"})


@pytest.mark.parametrize(
    ("suffix", "damage"), [(".mp4", "middle"), (".mkv", "middle"), (".ts", "middle"), (".mkv", "end"), (".ts", "end")]
)
def test_damage_gives_the_readable_part_and_the_lost_times(run_colours, line, expected, tmp_path, suffix, damage):
    video = tmp_path / f"flight{suffix}"
    write_video(video, ((time_s, line[0].picture(time_s)) for time_s in line[0].times_s))
    shutil.copy(line[1].with_suffix(".SRT"), tmp_path)
    data, middle = video.read_bytes(), video.stat().st_size // 2
    video.write_bytes(
        data[:middle] if damage == "end" else data[:middle] + bytes(middle // 8) + data[middle + middle // 8 :]
    )
    result = run_colours(video)
    assert (result.status, len(expected) / 2 < len(result.findings) <= 1.05 * len(expected)) == ("partial", True)
    assert any(f" {second}." in result.notes[0] for second in (1, 2)), result.notes


def whip_pan(flight):
    def picture(time_s):
        turned = replace(
            flight, waypoints=[(t, e, n, h, yaw + 700 * time_s, -60) for t, e, n, h, yaw, _ in flight.waypoints]
        )
        return cv2.blur(turned.picture(time_s), (25, 1))

    return picture


def sky(flight):
    clouds = cv2.resize(np.random.default_rng(0).random((6, 10)), (960, 540), interpolation=cv2.INTER_CUBIC)
    return lambda time_s: np.clip((90, 140, 230) + clouds[..., None] * (150, 100, 20), 0, 255).astype(np.uint8)


def horizon(flight):
    return replace(flight, waypoints=[(t, 0, 0, 16, 200, -12) for t in (0, 9)]).picture


@pytest.mark.parametrize("interlude", [whip_pan, sky, horizon])
def test_an_interlude_adds_no_findings(run_colours, plants, tmp_path, interlude):
    flight = Flight(
        plants, [(0, 0, -10, 16, 20, -90), (2, 3, 0, 16, 20, -90), (4, 3, 0, 16, 20, -90), (6, 6, 9, 16, 20, -90)]
    )
    expected, other = run_colours(flight, tmp_path / "plain").findings, interlude(flight)
    spoilt = replace(flight, spoil=lambda time_s, rgb: other(time_s) if 2.2 < time_s < 3.8 else rgb)
    assert len(run_colours(spoilt).findings) == pytest.approx(len(expected), abs=2)


def test_a_cut_back_to_the_same_ground_adds_no_findings_even_with_no_log(run_colours, line, expected, tmp_path):
    times_s = [*line[0].times_s, *line[0].times_s[5:25]]
    write_video(tmp_path / "cut.mp4", ((index / 10, line[0].picture(time_s)) for index, time_s in enumerate(times_s)))
    assert len(run_colours(tmp_path / "cut.mp4").findings) == pytest.approx(len(expected), abs=3)


def test_a_take_off_adds_no_findings(run_colours, plants, tmp_path):
    level = [(4, 0, -10, 16, 20, -90), (8, 6, 9, 16, 20, -90)]
    expected = run_colours(Flight(plants, [(0, *level[0][1:]), *level]), tmp_path / "plain").findings
    result = run_colours(Flight(plants, [(0, 0, -10, 0.3, 20, -90), *level]))
    assert len(result.findings) == pytest.approx(len(expected), abs=2)


def test_with_no_log_findings_have_times_and_pictures(run_colours, line, expected, tmp_path):
    result = run_colours(shutil.copy(line[1], tmp_path))
    assert len(result.findings) == pytest.approx(len(expected), rel=0.1)
    for finding in result.findings:
        assert (finding.geometry, finding.area_m2, finding.first_seen_s is None) == (None, None, False)
        blue, green, red = cv2.split(cv2.imread(str(result.folder / finding.picture)).astype(int))
        assert ((red if finding.class_name == "red" else blue) - green > 90).any()
    (tmp_path / "out/finding-pictures/mine.jpg").touch()
    (tmp_path / "out/finding-pictures/9999.jpg").touch()
    result = run_colours(line[1], overwrite=True)
    kept = {path.stem for path in result.folder.glob("finding-pictures/*")}
    assert kept == {"mine", *(str(finding.id) for finding in result.findings)}
    assert all(finding.area_m2 for finding in run_colours(tmp_path / "flight.mp4", tmp_path / "b", height=16).findings)
