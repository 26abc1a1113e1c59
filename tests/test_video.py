from fractions import Fraction

import av
import numpy as np
import pytest
from flying import write_video

from uavpipe import InputError
from uavpipe.products.video.annotated import output_size_px
from uavpipe.products.video.writer import VideoWriter
from uavpipe.sources.video.reader import VideoFile
from uavpipe.support.prefetch import prefetched

PICTURE = np.full((128, 192, 3), (40, 160, 70), np.uint8)
PICTURE[:64, :64] = (230, 220, 30)


@pytest.mark.parametrize("name", ["a.mp4", "甘蔗 field: 1%d.mkv", "a.ts"])
def test_times_are_the_real_ones_from_the_first_frame(tmp_path, name):
    times_s = [5.0, 5.1, 5.15, 5.4, 5.5]
    write_video(tmp_path / name, ((time_s, PICTURE) for time_s in times_s))
    video = VideoFile(tmp_path / name)
    assert [frame.time_s for frame in video.frames()] == pytest.approx([0, 0.1, 0.15, 0.4, 0.5])
    assert video.damage == []


@pytest.mark.parametrize(
    ("pix_fmt", "rotation_deg"),
    [("yuv420p", 0), ("yuvj420p", 0), ("yuv420p10le", 0), ("yuv420p", 90), ("yuv420p", 180)],
)
def test_pictures_come_upright_in_their_own_colours(tmp_path, pix_fmt, rotation_deg):
    write_video(tmp_path / "a.mp4", [(0, np.rot90(PICTURE, -rotation_deg // 90))], pix_fmt, rotation_deg)
    (frame,) = VideoFile(tmp_path / "a.mp4").frames()
    assert frame.size_px == (192, 128)
    assert np.abs(frame.rgb().astype(int) - PICTURE).mean() < 3
    assert frame.luma()[10, 10] > frame.luma()[100, 150] + 50


def test_a_cut_off_file_gives_its_readable_part_as_partial(run_colours, line, tmp_path):
    flight, video = line[0], tmp_path / "cut.mp4"
    write_video(video, ((time_s, flight.picture(time_s)) for time_s in flight.times_s), movflags="faststart")
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 2])
    result = run_colours(video, telemetry=line[1].with_suffix(".SRT"), video=True)
    assert (result.status, len(result.findings) > 20, 10 < result.frames < 30) == ("partial", True, True)
    assert any("cut off" in note for note in result.notes)
    with av.open(result.folder / "annotated.mp4") as annotated:
        assert sum(1 for _ in annotated.decode(video=0)) == result.frames


def test_a_playlist_is_not_followed(line, tmp_path):
    (tmp_path / "real.mp4").write_bytes(line[1].read_bytes())
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile real.mp4\n")
    with pytest.raises(InputError, match="not a readable"):
        VideoFile(tmp_path / "list.mp4")


def test_an_oversized_picture_is_refused(tmp_path):
    write_video(tmp_path / "a.mp4", [(0, np.zeros((128, 8400, 3), np.uint8))])
    with pytest.raises(InputError, match="8400x128"):
        VideoFile(tmp_path / "a.mp4")


@pytest.mark.parametrize(
    ("source_px", "full_size", "expected_px"),
    [
        ((3840, 2160), False, (1920, 1080)),
        ((3840, 2160), True, (3840, 2160)),
        ((2160, 3840), False, (1080, 1920)),
        ((5120, 2700), False, (1920, 1012)),
        ((641, 361), False, (640, 360)),
    ],
)
def test_output_sizes(source_px, full_size, expected_px):
    assert output_size_px(source_px, full_size) == expected_px


def test_prefetching_is_bounded_and_passes_errors_on():
    made = []

    def numbers():
        for number in range(50):
            made.append(number)
            yield number
        raise OSError("gone")

    ahead = prefetched(numbers(), depth=2)
    for number in range(50):
        assert next(ahead) == number
        assert len(made) <= number + 3
    with pytest.raises(OSError, match="gone"):
        next(ahead)


@pytest.mark.parametrize("frames", range(1, 11))
def test_the_writer_keeps_its_last_frame(line, tmp_path, frames):
    writer, rgb = VideoWriter(tmp_path / "a.mp4", (128, 128), Fraction(10), Fraction(1, 16000)), line[0].picture(0)
    for index in range(frames):
        writer.write(rgb[index : index + 128, :128].copy(), index / 10)
    writer.close()
    assert sum(1 for _ in VideoFile(tmp_path / "a.mp4").frames()) == frames


@pytest.mark.parametrize("name", ["a.mp4", "a.ts", "a.mkv"])
def test_an_i_frame_is_found_near_any_moment(tmp_path, name):
    write_video(tmp_path / name, ((n / 10, np.full((128, 128, 3), 5 * n, np.uint8)) for n in range(40)))
    video = VideoFile(tmp_path / name)
    shown_s = [next(video.frames_near(time_s, i_frame=True)).rgb().mean() / 50 for time_s in (0.2, 1.5, 2.5)]
    assert shown_s == pytest.approx([0.2, 1.5, 2.5], abs=0.9)
    assert next(video.frames_near(3.9, i_frame=True)).size_px == (128, 128)
