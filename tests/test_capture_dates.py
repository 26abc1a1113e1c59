"""Capture dates, and what they decide in a run with several inputs and in a batch."""

import json
import os
from datetime import UTC, date, datetime, timedelta, timezone
from pathlib import Path

import pytest
import rasterio
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from stored import command, table
from test_map_inputs import FIVE_BANDS, draw_bands, draw_field, write_map
from test_recording_chapters import write_clip

import uavpipe
from uavpipe.sources.capture_date import find_path_dates, parse_timestamp, resolve_capture_date
from uavpipe.sources.clip import Footage
from uavpipe.surveys.footage import find_recordings

DAY = date(2026, 5, 21)
SPELLINGS = (
    *("%Y-%m-%d", "%Y_%m_%d", "%Y.%m.%d", "%Y %m %d", "%Y%m%d", "%Y%m%d103000", "%Y%m%dT103000Z", "%Y-%m-%d_10-30-00"),
    *("%d %B %Y", "%d%b%Y", "%B %d, %Y", "%Y-%b-%d", "%Y年%m月%d日"),
)


@given(st.dates(date(2002, 1, 1), date(2099, 12, 31)), st.sampled_from(SPELLINGS))
def test_unambiguous_spelling_has_one_reading(day, spelling):
    assert find_path_dates(Path(f"farm/north_{day.strftime(spelling)}_rgb.tif")) == {day}


@given(st.dates(date(2002, 1, 1), date(2099, 12, 31)), st.sampled_from(["%d-%m-%Y", "%m.%d.%Y", "%d_%m_%Y"]))
def test_numeric_date_with_year_last_is_never_guessed(day, spelling):
    capture = resolve_capture_date(None, 0, Path(f"north {day.strftime(spelling)}.tif"), None)
    assert capture.day == (day if day.day > 12 or day.day == day.month else None)


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        *[(f"{name}.tif", DAY) for name in ("2026-5-21", "21052026", "21 de maio de 2026", "21-MAY-2026")],
        *[(f"{name}.tif", DAY) for name in ("May 21st 2026", "plot_3_2026_05_21")],
        *[(f"{name}.tif", None) for name in ("plot_10_11_2026_05_21", "north-21-5-2026-10-30")],
        ("2026-05-21/project/odm_orthophoto/odm_orthophoto.tif", DAY),
        ("2026-05-21/clip_10-30-15.mp4", DAY),
        ("2026/05/21/north.tif", DAY),
        ("2026-07-01/north_2026-05-21.tif", DAY),
        ("2026-04-03/north_03-04-2026.tif", date(2026, 4, 3)),
        ("2026-07-01/north_03-04-2026.tif", None),
        ("2026-07-01/north_21-05-26.tif", None),
        *[
            (f"{name}.tif", None)
            for name in ("DJI_0042", "GX010042", "2026-13-45", "120260521", "2026-05", "Marker 2026")
        ],
    ],
)
def test_date_in_path(path, expected):
    assert resolve_capture_date(None, 0, Path(path), None).day == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2026:05:21 13:05:00", datetime(2026, 5, 21, 13, 5)),
        ("2026:05:21 13:05:00+00:00", datetime(2026, 5, 21, 13, 5, tzinfo=UTC)),
        ("2026:05:21 13:05:00 -0300\0", datetime(2026, 5, 21, 13, 5, tzinfo=timezone(timedelta(hours=-3)))),
        ("2026-05-21T13:05:00.000Z", datetime(2026, 5, 21, 13, 5, tzinfo=UTC)),
        ("2026:05:21", datetime(2026, 5, 21)),
        *[(text, None) for text in ("", "0000:00:00 00:00:00", "1970:01:01 00:00:00", "    :  :     :  :  ")],
    ],
)
def test_timestamp_tag(text, expected):
    assert parse_timestamp(text) == expected


def test_metadata_wins_over_path_and_path_over_option():
    option_date, path = date(2026, 4, 3), Path("2026-06-01.tif")
    assert resolve_capture_date(datetime(2026, 5, 21, 9), 0, path, option_date).day == DAY
    assert resolve_capture_date(None, 0, path, option_date).day == date(2026, 6, 1)
    assert resolve_capture_date(None, 0, Path("03-04-2026.tif"), option_date).day == option_date
    other = resolve_capture_date(None, 0, Path("05-06-2026.tif"), option_date)
    assert (other.day, "2026-05-06 or 2026-06-05: give --date" in other.request_message) == (None, True)


@pytest.mark.parametrize("name", ["clip.mp4", "photo.jpg", "map.tif"])
def test_each_kind_of_input_is_dated_by_path_or_option(tmp_path, name):
    writers = {"clip.mp4": write_clip, "photo.jpg": Image.fromarray(draw_field()).save}
    for directory in (tmp_path / "undated", tmp_path / str(DAY)):
        directory.mkdir()
        writers.get(name, lambda path: write_map(path, draw_field()))(directory / name)
    inputs = [Footage(source=tmp_path / directory / name) for directory in ("undated", str(DAY))]
    for option_date in (None, date(2026, 5, 20)):
        recordings = find_recordings(inputs, uavpipe.Settings(), option_date).recordings
        assert [each.capture.day for each in recordings] == [option_date, DAY]


def write_maps(directory, *names):
    """Write maps of the same ground with the same modification time and different contents."""
    paths = [write_map(directory / name, draw_field(soil=(140 + index, 110, 90))) for index, name in enumerate(names)]
    for path in paths:
        os.utime(path, (1.78e9, 1.78e9))
    return paths


def test_run_merges_only_inputs_of_one_known_date(tmp_path):
    undated, dated, later = write_maps(tmp_path, "a.tif", f"b_{DAY}.tif", "c_2026-06-30.tif")
    assert "different days" in command("run", dated, later, "-o", tmp_path / "out", status=2)
    assert "YYYY-MM-DD" in command("run", dated, "--date", "03-04-2026", status=2)
    assert "--date" in command("run", undated, dated, "-o", tmp_path / "out", "--model", "cover", status=3)
    record = json.loads((tmp_path / "out/run.json").read_text())
    assert ([each["name"] for each in record["recordings"]], record["recorded"][:10]) == ([dated.name], str(DAY))
    assert uavpipe.load(tmp_path / "out/recordings/1-a").folder.name == "1-a"
    result = uavpipe.run([undated, dated], tmp_path / "out", models="cover", date=DAY, overwrite=True)
    assert (result.status, len(json.loads((result.folder / "run.json").read_text())["recordings"])) == ("complete", 2)


@pytest.fixture
def run_batch(tmp_path, monkeypatch):
    """Return a function that runs a batch on tmp_path/in, and returns its entries by file name."""
    monkeypatch.setattr("uavpipe.apps.batch.inventory._SETTLE_S", 0)

    def run(*options, status=0):
        command("batch", tmp_path / "in", "-o", tmp_path / "out", "--model", "cover", *options, status=status)
        return {each["files"][0]: each for each in json.loads((tmp_path / "out/batch.json").read_text())["videos"]}

    return run


def test_batch_keeps_undated_maps_apart_until_they_are_dated(tmp_path, run_batch):
    first, _ = write_maps(tmp_path / "in", "a.tif", "b.tif")
    entries = run_batch()
    assert [(each["day"], "--date" in each["note"]) for each in entries.values()] == [(None, True)] * 2
    assert entries["a.tif"]["result"] != entries["b.tif"]["result"]
    assert not any(row["since"] for row in table(tmp_path / "out/season.csv"))
    first.rename(first.with_stem("a_2026-04-01"))
    for option_date in (DAY, "2026-06-30"):  # a later --date is for later footage
        entries = run_batch("--date", option_date)
        assert [(each["day"], each["is_new"]) for each in entries.values()] == [
            ("2026-04-01", False),
            (str(DAY), False),
        ]
    assert {row["since"] for row in table(tmp_path / "out/season.csv")} == {"", "2026-04-01"}


def test_batch_drops_modification_dates_of_release_0_2_0(tmp_path, run_batch):
    tagged, wiped = write_maps(tmp_path / "in", "tagged.tif", "wiped_2026-04-01.tif")
    with rasterio.open(tagged, "r+") as dataset:
        dataset.update_tags(TIFFTAG_DATETIME="2026:05:21 13:05:00+00:00")
    run_batch()
    for path in (tmp_path / "out/runs").glob("*/store/batch.json"):
        values = json.loads(path.read_text()) | {"clock": None, "day": "2026-12-24"}
        del values["date_source"], values["is_input_checked"]
        path.write_text(json.dumps(values))
    wiped.unlink()
    assert not run_batch()["tagged.tif"]["is_new"]
    assert {row["day"] for row in table(tmp_path / "out/season.csv")} == {"2026-04-01", str(DAY)}


def test_batch_fails_on_damaged_map_and_unknown_bands(tmp_path, run_batch):
    damaged, _ = write_maps(tmp_path / "in", "damaged.tif", "rgb.tif")
    damaged.write_bytes(damaged.read_bytes()[:60])
    write_map(tmp_path / "in/stack.tif", draw_bands(FIVE_BANDS))
    entries = run_batch(status=3)
    assert [entries[name]["status"] for name in ("damaged.tif", "rgb.tif", "stack.tif")] == [
        "failed",
        "complete",
        "failed",
    ]
    assert "--bands" in entries["stack.tif"]["note"]
    damaged.unlink()
    entries = run_batch("--bands", ",".join(FIVE_BANDS))
    assert {name: each["is_new"] for name, each in entries.items()} == {"stack.tif": True, "rgb.tif": False}
