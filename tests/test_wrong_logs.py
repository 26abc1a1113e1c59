"""Logs that would put findings in another place."""

from datetime import datetime, timedelta

import numpy as np
import pytest
from flying import write_video
from pymavlink.dialects.v20 import common as mavlink

import uavpipe
from uavpipe.apps.batch.facts import learn_facts
from uavpipe.apps.batch.recordings import BatchRecording, with_logs
from uavpipe.sources.clip import Footage, open_clip
from uavpipe.sources.telemetry.sources import read_log
from uavpipe.sources.video.reader import VideoFile

START = datetime(2026, 6, 12, 9, 30)


def video(folder, created=f"{START:%FT%TZ}"):
    rgb = np.random.default_rng(0).integers(60, 120, (128, 128, 3), np.uint8)
    write_video(folder / "clip.mp4", ((n / 10, rgb) for n in range(40)), created=created)
    return folder / "clip.mp4"


def csv_log(path, start):
    rows = [f"{start + timedelta(seconds=n / 5):%FT%T.%fZ},25.14,{102.76 + n * 1e-5:.6f}" for n in range(21)]
    path.write_text("\n".join(["time,lat,lon", *rows, ""]))
    return path


def opened(path, **options):
    return open_clip(VideoFile(path), Footage(source=path, **options), uavpipe.Settings())


@pytest.mark.parametrize(("hours", "is_used"), [(0, True), (-8, True), (13, True), (24, False), (-2400, False)])
def test_a_log_of_another_day_is_refused_unless_its_offset_is_given(tmp_path, hours, is_used):
    path, log = video(tmp_path), csv_log(tmp_path / "log.csv", START + timedelta(hours=hours))
    clip = opened(path, telemetry=log)
    assert bool(clip.log_file) == bool(clip.log.first_fix) == is_used
    assert any("and the video of 2026-06-12" in note for note in clip.notes) != is_used
    assert opened(path, telemetry=log, telemetry_offset_s=0).log_file


def test_a_clock_that_was_never_set_refuses_nothing(tmp_path):
    assert opened(video(tmp_path, "2000-01-01T00:03:00Z"), telemetry=csv_log(tmp_path / "log.csv", START)).log_file


@pytest.mark.parametrize(("seconds", "is_used"), [(4, True), (9, False)])
def test_an_srt_of_another_day_stands_only_beside_a_video_of_its_own_length(tmp_path, seconds, is_used):
    cues = [
        f"00:00:0{n},000 --> \n2026-03-01 14:00:0{n}\n[latitude: 25.1] [longitude: 102.7]\n" for n in range(seconds)
    ]
    (tmp_path / "clip.SRT").write_text("\n".join(cues))
    assert bool(opened(video(tmp_path)).log_file) == is_used


@pytest.mark.parametrize(
    ("created", "name", "is_used"), [(None, "other", False), (None, "clip", True), (f"{START:%FT%TZ}", "other", True)]
)
def test_a_batch_pairs_no_log_by_its_length_alone(tmp_path, created, name, is_used):
    path, log = video(tmp_path, created), csv_log(tmp_path / f"{name}.csv", START + timedelta(minutes=2))
    source = BatchRecording({path: learn_facts(path, True, tmp_path / "a.json", ())})
    (paired,) = with_logs([source], {log: learn_facts(log, False, tmp_path / "b.json", ())})
    assert bool(paired.log) == is_used
    assert ("no clock ties other.csv" in (paired.note or "")) != is_used


def tlog(path, systems):
    """`systems` has for each id its MAV_TYPE, or None for no heartbeat, and its speed north in 1e-7 degrees a step."""
    with path.open("wb") as file:
        for step in range(20):
            for system, (kind, speed) in systems.items():
                place = 251_300_000 + 10_000 * system + speed * step, 1_027_500_000
                messages = [
                    mavlink.MAVLink_gps_raw_int_message(0, 3 if speed else 1, *place, 0, 0, 0, 0, 0, 9),
                    mavlink.MAVLink_global_position_int_message(0, *place, 0, 16_000, 0, 0, 0, 0),
                    *([mavlink.MAVLink_heartbeat_message(kind, 3, 0, 0, 0, 3)] if kind else []),
                ]
                for message in messages:
                    file.write((1_781_000_000_000_000 + 200_000 * step).to_bytes(8))
                    file.write(message.pack(mavlink.MAVLink(None, system, 1)))
    return path


@pytest.mark.parametrize("other", [(mavlink.MAV_TYPE_ANTENNA_TRACKER, 0), (mavlink.MAV_TYPE_GCS, 90), (None, 0)])
def test_a_tlog_gives_the_vehicle_that_flew(tmp_path, other):
    copter = {7: (mavlink.MAV_TYPE_QUADROTOR, 100)}
    records = read_log(tlog(tmp_path / "two.tlog", {2: other} | copter)).records
    assert records == read_log(tlog(tmp_path / "one.tlog", copter)).records
    assert (len(records), records[-1].lat) == (20, 25.13719)


def test_a_tlog_of_two_flights_is_refused_with_the_way_to_split_it(tmp_path):
    with pytest.raises(uavpipe.InputError, match=r"systems 1 and 2.*--source-system"):
        read_log(tlog(tmp_path / "a.tlog", {1: (2, 100), 2: (2, -100)}))
