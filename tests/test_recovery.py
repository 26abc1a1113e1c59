"""Videos that were never closed."""

import av
import numpy as np
import pytest
from flying import write_video
from hypothesis import given, settings
from hypothesis import strategies as st

from uavpipe import InputError
from uavpipe.sources.video.nal_units import H264, find_samples
from uavpipe.sources.video.reader import VideoFile

TEXTURE = np.random.default_rng(0).integers(0, 255, (120, 100, 3), np.uint8).repeat(8, 0).repeat(8, 1)


def sound(path, size_px=(208, 160), start=0, **options):
    width, height = size_px
    write_video(path, ((n / 10, TEXTURE[start + 3 * n :][:height, :width]) for n in range(25)), **options)
    return path


def packets_of(path):
    with av.open(path) as container:
        return [bytes(packet) for packet in container.demux(video=0) if packet.size]


def unclosed(path, packets, between=lambda number: b""):
    """As a camera leaves it: other tracks between the frames, the last frame cut, and no index."""
    frames = b"".join(packet + between(number) for number, packet in enumerate(packets[:-1]))
    path.write_bytes(b"\0\0\0\x10ftypisom\0\0\0\0\0\0\0\0mdat" + frames + packets[-1][:20])
    return path


def shown(path):
    return [(round(frame.time_s, 3), frame.rgb().tobytes()) for frame in VideoFile(path).frames()]


@pytest.mark.parametrize(
    ("codec", "params", "has_clip", "origin"),
    [
        ("libx264", "bframes=2:cabac=1:slices=2", True, "help of DJI_0001"),
        ("libx265", "bframes=2:open-gop=0:log-level=none", True, "help of DJI_0001"),
        ("libx264", "repeat-headers=1", False, "own headers"),
        ("libx265", "repeat-headers=1:log-level=none", False, "own headers"),
    ],
)
def test_the_frames_are_those_that_were_written(tmp_path, codec, params, has_clip, origin):
    (card := tmp_path / "card").mkdir()
    whole, rng = sound(tmp_path / "whole.mp4", codec=codec, params=params), np.random.default_rng(1)
    path = unclosed(card / "DJI_0003.MP4", packets_of(whole), lambda _: rng.bytes(400) + bytes(8))
    if has_clip:
        sound(card / "DJI_0001.MP4", start=300, codec=codec, params=params)
        sound(card / "DJI_0002.MP4", (320, 240), codec=codec, params=params)  # nearer, but of another size
    else:
        path.with_suffix(".SRT").write_text("".join(f"00:00:0{n / 10:.3f} -->\n" for n in range(20) if n != 7))
    before, frames, expected = path.read_bytes(), shown(path), shown(whole)
    assert (len(frames), frames[:21]) == (24, expected[:21])
    assert origin in VideoFile(path).recovery.note
    assert path.read_bytes() == before


def test_a_file_that_needs_a_sound_clip_says_so(tmp_path):
    packets = packets_of(sound(tmp_path / "whole.mov", codec="libx265", params="log-level=none"))
    with pytest.raises(InputError, match=r"never closed.*sound clip"):
        VideoFile(unclosed(tmp_path / "a.mp4", packets))


def test_a_run_on_a_lone_file_from_x264_is_timed_by_its_srt_and_partial(run_colours, line, first_run, tmp_path):
    (tmp_path / "flight.SRT").write_bytes(line[1].with_suffix(".SRT").read_bytes())
    result = run_colours(unclosed(tmp_path / "flight.mp4", packets_of(line[1])))
    assert (result.status, result.frames) == ("partial", 39)
    assert "39 frames were recovered by its encoder's options, at 10 a second" in result.notes[0]
    assert sum(any(f.geometry.intersects(each.geometry) for f in result.findings) for each in first_run.findings) > 60


@pytest.fixture(scope="module")
def packets(tmp_path_factory):
    return packets_of(sound(tmp_path_factory.mktemp("sound") / "a.mp4"))


@settings(max_examples=30)
@given(st.integers(0, 2**32), st.integers(14_000, 30_000), st.integers(0, 5))
def test_no_frame_is_lost_to_other_bytes_that_begin_like_one(packets, seed, claimed_bytes, place):
    rng, decoy = np.random.default_rng(seed), claimed_bytes.to_bytes(4) + b"\x41\x9a"
    data = b"".join(each + rng.bytes(300) + decoy * (number == place) for number, each in enumerate(packets))
    assert [data[each.start : each.end] for each in find_samples(data, H264, len(data))] == packets


@pytest.mark.parametrize("size", [0x1006, 0x0868, 0x010941])
def test_zeros_before_a_frame_do_not_hide_it(size):
    data = bytes(8) + size.to_bytes(4) + b"\x65\x88".ljust(size, b"\x77")
    assert [(each.start, each.end) for each in find_samples(data, H264, len(data))] == [(8, len(data))]


@given(st.binary(max_size=300))
def test_any_bytes_give_a_message(tmp_path_factory, junk):
    path = unclosed(tmp_path_factory.mktemp("junk") / "a.mp4", [b"\0\0\0\x09\x65\x88" + junk, b""])
    with pytest.raises(InputError):
        VideoFile(path)


@pytest.mark.parametrize("first_gop", [0, 1])
@pytest.mark.parametrize("params", ["cabac=1:ref=3", "repeat-headers=1:slices=2:aud=1", "b-pyramid=none"])
def test_open_gops_keep_their_i_frames(tmp_path, params, first_gop):
    whole, rng = tmp_path / "whole.mp4", np.random.default_rng(1)
    pictures = ((n / 10, TEXTURE[3 * n :][:160, :208]) for n in range(90))
    write_video(whole, pictures, params=f"open-gop=1:bframes=3:b-adapt=0:keyint=12:scenecut=0:{params}")
    with av.open(whole) as container:
        keyframes = [index for index, packet in enumerate(container.demux(video=0)) if packet.is_keyframe]
    packets = packets_of(whole)[keyframes[first_gop] : keyframes[-1] + 1]
    path = unclosed(tmp_path / "a.mp4", packets, lambda _: rng.bytes(400) + bytes(8))
    expected = [rgb for _, rgb in shown(whole)][12 * first_gop : keyframes[-1]]
    assert shown(path) == [(round(index / 10, 3), rgb) for index, rgb in enumerate(expected)]
    assert next(VideoFile(path).frames_near(4, i_frame=True)).rgb().tobytes() == expected[36]
