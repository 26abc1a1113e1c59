"""A made-up djmd track, laid out as ExifTool documents it. No real clip is at hand."""

import math
import re
import shutil
import struct
import subprocess

import av
import pytest
from flying import TO_LONLAT, add_text_track

import uavpipe
from uavpipe.sources.clip import Footage, open_clip
from uavpipe.sources.telemetry.djmd import MIN_VERSION
from uavpipe.sources.video.reader import VideoFile


def varint(number):
    number %= 2**64
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def message(fields):
    """Protobuf, from {field number: an int, a packed float, text or another message}."""
    data = b""
    for number, value in fields.items():
        if isinstance(value, int):
            data += varint(number << 3) + varint(value)
        elif isinstance(value, bytes):
            data += varint(number << 3 | {8: 1, 4: 5}[len(value)]) + value
        else:
            inner = value.encode() if isinstance(value, str) else message(value)
            data += varint(number << 3 | 2) + varint(len(inner)) + inner
    return data


@pytest.fixture
def clip(line, tmp_path, request):
    samples = []
    for time_s in line[0].times_s:
        east, north, height, yaw, pitch = line[0].pose(time_s)
        lon, lat = (struct.pack("<d", math.radians(degrees)) for degrees in TO_LONLAT.transform(east, north))
        drone = {4: {1: {2: lat, 3: lon}, 2: 600_000}, 5: {1: struct.pack("<f", 1000 * height)}}
        gimbal = {3: {1: round(10 * pitch), 3: round(10 * yaw)}}
        lens = {6: {1: struct.pack("<f", getattr(request, "param", 1))}}
        samples.append(
            (time_s, message({1: {1: {1: "dvtm_wm265e.proto", 10: "DJI Mavic 3E"}}, 3: {2: lens, 3: drone, 4: gimbal}}))
        )
    video = add_text_track(line[1], tmp_path / "DJI_0001.MP4", samples)
    video.write_bytes(video.read_bytes().replace(b"tx3g", b"djmd").replace(b"sbtl", b"meta"))
    with av.open(video) as container:
        assert container.streams.data
    return video


@pytest.fixture
def exiftool():
    if not shutil.which("exiftool") or float(subprocess.check_output(["exiftool", "-ver"])) < MIN_VERSION + 0.1:
        pytest.skip("needs a recent ExifTool")


def opened(video):
    return open_clip(VideoFile(video), Footage(source=video), uavpipe.Settings())


@pytest.mark.parametrize(("clip", "focal_len"), [(2, "24.00"), (2, "48.00")], indirect=["clip"])
def test_the_track_gives_what_the_srt_lacks(exiftool, line, clip, focal_len):
    clip.with_suffix(".SRT").write_text(line[1].with_suffix(".SRT").read_text().replace("24.00", focal_len))
    both = opened(clip)
    record = both.log.at(2)
    assert (both.log_file.kind, both.intrinsics.name) == ("SRT and djmd track", "mavic-3")
    assert (record.gimbal_yaw_deg, record.gimbal_pitch_deg) == pytest.approx(line[0].pose(2)[3:], abs=0.06)
    assert both.intrinsics.focal_per_width((16, 9), record) == pytest.approx(1.4)


def test_an_srt_of_another_place_gives_way_to_the_track(exiftool, line, clip):
    clip.with_suffix(".SRT").write_text(line[1].with_suffix(".SRT").read_text().replace("-21.", "-22."))
    own = opened(clip)
    assert (round(own.log.first_fix.lat, 2), "another place" in own.notes[0]) == (-21.2, True)


@pytest.mark.parametrize(("tag", "profile"), [("DJI Mini4 Pro", "mini-4-pro"), ("DJI M3M", "mavic-3")])
def test_the_drones_name_is_not_hidden_by_the_codecs(line, tmp_path, tag, profile):
    with av.open(line[1]) as source, av.open(tmp_path / "a.mov", "w") as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.metadata["encoder"] = "HEVC encoder"
        packet = next(source.demux())
        packet.stream = stream
        target.mux(packet)
    data = (tmp_path / "a.mov").read_bytes()
    own = re.search(rb"Lavf[\d.]+", data)[0]  # FFmpeg writes no other name there
    (tmp_path / "a.mov").write_bytes(data.replace(own, tag.encode().ljust(len(own))))
    assert opened(tmp_path / "a.mov").intrinsics.name == profile


def test_the_track_places_findings(exiftool, run_colours, line, clip, tmp_path):
    expected, result = run_colours(line[1], tmp_path / "plain").findings, run_colours(clip)
    assert len(result.findings) == pytest.approx(len(expected), abs=2)
    gaps_deg = sorted(min(f.geometry.centroid.distance(other.geometry) for other in expected) for f in result.findings)
    assert gaps_deg[-3] < 1e-6


def test_without_exiftool_the_run_says_what_to_install(run_colours, clip, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert any("Install ExifTool" in note for note in run_colours(clip).notes)
