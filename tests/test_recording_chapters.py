"""GoPro chapters, which all carry the start time of their recording."""

from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from flying import FPS, write_video

from uavpipe import Settings
from uavpipe.apps.batch.facts import Facts
from uavpipe.apps.batch.recordings import group_parts
from uavpipe.sources.clip import Footage
from uavpipe.sources.parts import Extent
from uavpipe.sources.pictures import counting_order
from uavpipe.surveys.footage import open_footage

START = datetime(2026, 6, 12, 9, 30)


def write_clip(path, created=None):
    rgb = np.full((128, 128, 3), (60, 115, 55), np.uint8)
    write_video(path, [(index / FPS, rgb) for index in range(FPS)], created=created)


@pytest.mark.parametrize(
    ("starts_s", "expected"),
    [
        ({"GX010042": 0, "GX010043": 900, "GX020042": 0}, ["GX010042 GX020042", "GX010043"]),
        ({"GH010042": 0, "GH020042": 600, "GH030042": 1203}, ["GH010042 GH020042 GH030042"]),
        ({"GOPR0042": 0, "GP010042": 0, "GP020042": 0}, ["GOPR0042 GP010042 GP020042"]),
        ({"GX010042": 0, "GX030042": 0}, ["GX010042", "GX030042"]),
        ({"GX010042": 0, "GX020042": 90_000}, ["GX010042", "GX020042"]),
        ({"DJI_0001": 0, "DJI_0002": 0}, ["DJI_0001", "DJI_0002"]),
    ],
)
def test_consecutive_chapters_are_joined(starts_s, expected):
    facts = {
        Path(f"{name}.MP4"): Facts(
            not_colour=None, extent=Extent((1920, 1080), 600, START + timedelta(seconds=start_s), None)
        )
        for name, start_s in starts_s.items()
    }
    recordings = group_parts({path: facts[path] for path in sorted(facts, key=counting_order)}, join=True)
    assert [" ".join(path.stem for path in each.parts) for each in recordings] == expected


def test_later_chapter_takes_a_separate_log_only_with_the_first(tmp_path):
    first, second, log = (tmp_path / name for name in ("GX010042.MP4", "GX020042.MP4", "track.gpx"))
    for path in (first, second):
        write_clip(path, f"{START.isoformat()}Z")
    points = "".join(
        f'<trkpt lat="25" lon="{102 + second / 1e5}"><time>{START + timedelta(seconds=second):%FT%T}Z</time></trkpt>'
        for second in range(-5, 10)
    )
    log.write_text(f'<gpx version="1.1"><trk><trkseg>{points}</trkseg></trk></gpx>')

    def open_clip(footage):
        return open_footage(footage, Settings()).survey.args[0]

    footage = Footage(source=second, telemetry=log)
    assert open_clip(footage).files == [first, second, log]
    first.unlink()
    assert open_clip(footage).log_file is None
    assert open_clip(replace(footage, telemetry_offset_s=6)).log_file.path == log
