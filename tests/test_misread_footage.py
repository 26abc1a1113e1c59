"""Non-square pixels, manufacturers' angle conventions, rows that meet in a V, and a robot that drives back."""

from fractions import Fraction

import av
import cv2
import numpy as np
import pytest
import shapely
from flying import Flight, Ground, write_video
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from PIL.ExifTags import Base

from uavpipe.localise.keyframes import select_keyframes
from uavpipe.localise.priors import Assumptions
from uavpipe.localise.readings import Reading
from uavpipe.localise.row_line import build_row_line
from uavpipe.localise.sliding_window import SlidingWindow
from uavpipe.models.card import ModelCard
from uavpipe.quality.hindrances import Hindrance
from uavpipe.sources.photos import read_photo
from uavpipe.sources.telemetry.log import FlightLog
from uavpipe.sources.telemetry.record import Record
from uavpipe.sources.video.reader import VideoFile
from uavpipe.sources.video.yuv import Nv12Maker
from uavpipe.support.progress import Timer
from uavpipe.tiling.usable import picture_hindrances


@pytest.mark.parametrize(
    ("stored_px", "rotation_deg", "expected_px"),
    [((240, 180), 0, (320, 180)), ((320, 120), 0, (320, 180)), ((240, 180), 90, (180, 320))],
)
def test_non_square_pixels_are_resampled(tmp_path, stored_px, rotation_deg, expected_px):
    rgb = cv2.resize(cv2.circle(np.zeros((180, 320, 3), np.uint8), (160, 90), 60, (255, 255, 255), -1), stored_px)
    with av.open(tmp_path / "video.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=10)
        stream.cctx.width, stream.cctx.height = stored_px
        stream.cctx.sample_aspect_ratio = Fraction(16, 9) / Fraction(*stored_px)
        stream.set_display_rotation(rotation_deg)
        for _ in range(3):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, format="rgb24")))
        container.mux(stream.encode())
    video = VideoFile(tmp_path / "video.mp4")
    assert video.size_px == expected_px
    assert [frame.time_s for frame in video.frames()] == pytest.approx([0, 0.1, 0.2])
    for frame in (next(video.frames()), next(video.frames_near(0.1))):
        encoded = frame.nv12(expected_px, Nv12Maker()).to_ndarray(format="gray")
        for grey in (frame.luma(), frame.rgb()[..., 1], encoded):
            assert cv2.boundingRect((grey > 128).astype(np.uint8))[2:] == pytest.approx((121, 121), abs=2)


def format_gimbal_tags(prefix, yaw, pitch):
    return f'{prefix}:GimbalYawDegree="{yaw}" {prefix}:GimbalPitchDegree="{pitch}" {prefix}:GimbalRollDegree="+0.00"'


@pytest.mark.parametrize(
    ("model", "xmp", "expected"),
    [
        ("FC7303", format_gimbal_tags("drone-dji", "+0.00", "+0.00") + ' drone-dji:FlightYawDegree="70"', (70, None)),
        ("FC7303", format_gimbal_tags("drone-dji", "+0.00", "+0.00"), (None, None)),
        ("L2D-20c", format_gimbal_tags("drone-dji", "+12.00", "+0.00"), (12, 0)),
        ("L2D-20c", format_gimbal_tags("drone-dji", "+0.00", "-90.00"), (0, -90)),
        ("XT705", format_gimbal_tags("drone", "30", "-80") + ' Camera:Pitch="10"', (30, -80)),
        ("XL715", 'Camera:Yaw="5" Camera:Pitch="-20"', (5, -20)),
        ("unknown", 'Camera:Yaw="5" Camera:Pitch="-89"', (5, -89)),
        ("unknown", 'Camera:Yaw="5" Camera:Pitch="-4"', (5, -94)),
    ],
)
def test_photo_angles_follow_each_convention(tmp_path, model, xmp, expected):
    exif = Image.Exif()
    exif[Base.Model] = model
    xmp = f'<rdf:Description drone:RelativeAltitude="+21.5" {xmp}/>'
    Image.new("RGB", (64, 48), (90, 130, 60)).save(tmp_path / "photo.jpg", exif=exif.tobytes(), xmp=xmp.encode())
    record = read_photo(tmp_path / "photo.jpg").record
    assert (record.gimbal_yaw_deg, record.gimbal_pitch_deg, record.rel_alt_m) == (*expected, 21.5)


@pytest.mark.parametrize(("last_pitch_deg", "expected"), [(0, (40, None)), (-90, (0, 0))])
def test_log_whose_gimbal_angles_are_always_zero_has_none(last_pitch_deg, expected):
    records = [
        Record(time_s, gimbal_yaw_deg=0, gimbal_pitch_deg=pitch_deg, body_yaw_deg=40)
        for time_s, pitch_deg in enumerate((0, 0, last_pitch_deg))
    ]
    record = FlightLog(records).at(0.5)
    assert (record.gimbal_yaw_deg, record.gimbal_pitch_deg) == expected


def make_row_ground(angle_deg):
    """Return ground whose rows lean towards the north axis by `angle_deg` from both sides."""
    ground = Ground([], 40)
    rows, columns = np.indices(ground.rgb.shape[:2], np.float32) - len(ground.rgb) / 2
    across_px = np.abs(columns) * np.cos(np.radians(angle_deg)) - rows * np.sin(np.radians(angle_deg))
    ground.rgb[across_px % 60 < 25] //= np.array([3, 1, 3], np.uint8)
    return ground


@pytest.mark.parametrize(("row_angle_deg", "pitch_deg", "is_level"), [(40, -90, False), (0, -22, True)])
def test_motion_overrules_converging_rows(tmp_path, row_angle_deg, pitch_deg, is_level):
    height_m = 4 if is_level else 16
    route = [(0, 0, -10, height_m, 0, pitch_deg), (1, 0, -10 + height_m / 3, height_m, 0, pitch_deg)]
    flight = Flight(make_row_ground(row_angle_deg), route)
    write_video(tmp_path / "flight.mp4", ((time_s, flight.picture(time_s)) for time_s in flight.times_s))
    keyframes = list(select_keyframes(VideoFile(tmp_path / "flight.mp4").frames(), Timer()))
    window = SlidingWindow(Assumptions(height_m, 1.5), steps=1)
    for keyframe in (each.keyframe for each in keyframes):
        window.add(keyframe, Reading(time_s=keyframe.time_s, starts_segment=not keyframe.edge, focal_per_width=0.7))
    card = ModelCard(
        name="aerial",
        classes=("red",),
        train_gsd_m=0.02,
        gsd_range_m=(0.003, 0.06),
        tile_px=256,
        min_confidence=0.2,
        max_tilt_deg=55,
    )
    preview = keyframes[0].sharpest.preview
    assert Hindrance.LEVEL in picture_hindrances(card, preview, window.readings[0])
    assert (Hindrance.LEVEL in picture_hindrances(card, preview, window.get_reading_with_tilt(0))) == is_level


def sample_route(corners_m):
    line_m = shapely.LineString(corners_m)
    return shapely.get_coordinates(line_m.interpolate(np.linspace(0, line_m.length, round(line_m.length / 0.2) + 1)))


@pytest.mark.parametrize(
    ("corners_m", "expected_length_m", "expected_end_m"),
    [
        ([(0, 0), (0, 10)], 10, 10),
        ([(0, 0), (0, 10.6), (0, 0)], 10.6, 0),
        ([(0, 0), (0, 10), (0, 4), (0, 15)], 15, 15),
        ([(0, 0), (0, 60), (1.5, 0)], 60, 0),
        ([(0, 0), (0, 10), (1.5, 10), (1.5, 0)], 21.5, 21.5),
        ([(0, 0), (0, 10), (0, 0), (1.5, 0), (1.5, 10)], 21.5, 21.5),
        ([(0, 0), (0, 10), (0, -5)], 15, 15),
    ],
    ids=["straight", "return", "back and on", "return with drift", "u-turn", "return, then next row", "past the start"],
)
def test_retraced_stretch_counts_once(corners_m, expected_length_m, expected_end_m):
    row_line = build_row_line(sample_route(corners_m))
    assert row_line.line_m.length == pytest.approx(expected_length_m, abs=1)  # waypoints cut corners
    assert row_line.along_m[-1] == pytest.approx(expected_end_m, abs=1)


def test_position_on_the_way_back_has_its_outbound_distance():
    points_m = sample_route([(0, 0), (0, 10), (0, 0)])
    noisy_m = points_m + np.random.default_rng(0).normal(0, 0.05, points_m.shape)
    assert build_row_line(noisy_m).along_m == pytest.approx(points_m[:, 1], abs=0.3)


@settings(max_examples=50, derandomize=True, deadline=None)
@given(st.lists(st.tuples(st.integers(-1000, 1000), st.integers(-1000, 1000)), min_size=2, max_size=60))
def test_each_position_is_near_the_line_at_its_distance(steps_mm):
    points_m = np.cumsum(steps_mm, axis=0) / 1000
    row_line = build_row_line(points_m)
    assert 0 <= row_line.along_m.min() <= row_line.along_m.max() <= row_line.line_m.length + 1e-6
    assert shapely.distance(row_line.line_m, shapely.points(points_m)).max() <= 3
