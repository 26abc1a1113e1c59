"""Coloured leaves slide past at several speeds. The model makes no mistakes, so any error is the pipeline's."""

import csv

import av
import numpy as np
import pytest
from flying import COLOURS_RGB, TO_LONLAT, to_metres, write_video
from playwright.sync_api import expect
from stored import command, decide, table

from simulate.passing import Passing, passing_frames
from uavpipe.sources.pictures import read_rgb
from uavpipe.training.data_set import read_data_set

NAMES = ["red", "blue", "red", "red", "blue", "red", "blue", "blue", "red", "red"]


def leaf(name, rng):
    rgb = rng.integers(70, 170, (12, 12, 1)).repeat(10, 0).repeat(10, 1).repeat(3, 2)
    rgb[15:105, 30:90] = COLOURS_RGB[name] + (rgb[15:105, 30:90] - 120) // 3
    return rgb.clip(0, 255).astype(np.uint8)


@pytest.fixture(scope="module")
def frames():
    rng = np.random.default_rng(0)
    how = Passing(size_px=(480, 270), fps=15, lanes=2, heights=(0.6, 0.95), gaps=(0.8, 1.2))
    return list(passing_frames([leaf(name, rng) for name in NAMES], how))


@pytest.fixture
def run_row(run_colours, tmp_path):
    def run(frames, **options):
        write_video(tmp_path / "row.mp4", ((index / 15, rgb) for index, rgb in enumerate(frames)))
        return run_colours(tmp_path / "row.mp4", train_gsd=5e-4, **options)

    return run


def test_each_leaf_counts_once_also_when_the_robot_stops_and_backs(run_row, frames):
    result = run_row([*frames[:40], *[frames[40]] * 30, *frames[40:34:-1], *frames[34:]], video=True)
    assert sorted(finding.class_name for finding in result.findings) == sorted(NAMES)
    assert {(finding.geometry, finding.area_m2) for finding in result.findings} == {(None, None)}
    assert all((result.folder / finding.picture).exists() for finding in result.findings)
    with av.open(result.folder / "annotated.mp4") as annotated:
        assert sum(1 for _ in annotated.decode(video=0)) == result.frames


@pytest.fixture
def logged_row(run_row, frames, tmp_path):
    seconds = np.arange(-5, len(frames) / 15 + 5, 0.2)
    lon, lat = TO_LONLAT.transform(np.zeros_like(seconds), 2 * seconds)
    rows = [f"{s + 50:.1f},{lat[n]},{lon[n]},{-1e-6 < s < len(frames) / 15}" for n, s in enumerate(seconds)]
    (tmp_path / "gps.csv").write_text("\n".join(["time,lat,lon,recording", *rows]))
    return run_row(frames, telemetry=tmp_path / "gps.csv")


def test_the_report_shows_disease_along_the_row(logged_row, visit):
    page = visit(logged_row.folder / "report.html")
    expect(page.locator("h1")).to_contain_text("m of row")
    counts = [bar.get_attribute("title").split()[-1] for bar in page.locator("#bars button").all()]
    assert counts == [row["findings"] for row in table(logged_row.folder / "rows.csv")]


def test_a_review_reaches_the_sums_and_gives_close_ups_to_train_on(logged_row, tmp_path):
    decide(logged_row.folder, lambda finding: "accepted" if finding.class_name == "red" else "rejected")
    command("report", logged_row.folder)
    assert sum(int(row["findings"]) for row in table(logged_row.folder / "rows.csv")) == NAMES.count("red")
    assert "--closeup" in command("dataset", logged_row.folder, "-o", tmp_path / "set")
    labels = [(each.picture, label) for each in read_data_set(tmp_path / "set").pictures for label in each.labels]
    middles = [read_rgb(path)[round(x.outline_px.centroid.y), round(x.outline_px.centroid.x)] for path, x in labels]
    assert len(labels) >= NAMES.count("red")
    assert np.mean([red > 180 for red, _, _ in middles]) > 0.85


def test_findings_lie_at_the_robot_and_are_summed_by_metres(logged_row, frames):
    result = logged_row
    north_m = np.array([to_metres(finding.geometry).y for finding in result.findings])
    assert all(
        2 * f.first_seen_s - 0.01 <= y <= 2 * f.last_seen_s + 0.01
        for f, y in zip(result.findings, north_m, strict=True)
    )
    sums = list(csv.DictReader((result.folder / "rows.csv").read_text().splitlines()))
    assert float(sums[-1]["to_m"]) == pytest.approx(2 * len(frames) / 15, abs=0.3)
    assert [int(row["findings"]) for row in sums] == np.bincount(
        (north_m // 5).astype(int), minlength=len(sums)
    ).tolist()
    assert sum(int(row["red"]) for row in sums) == NAMES.count("red")


def test_a_model_for_the_other_view_is_left_out(run_row, frames):
    result = run_row(frames[:10], view="aerial")
    assert (result.tiles, result.findings) == (0, [])
    assert any("it is for close-ups" in note for note in result.notes)
