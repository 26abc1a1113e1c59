"""One result for several recordings, and decisions that outlive a run."""

import json
import shutil

import pytest
import shapely
from cards import NORTH, assert_each_plant_once, record
from flying import Flight, Ground
from stored import RATES, command, decide, features, table, write_fields

from uavpipe import InputError

BOTH_M = shapely.box(-8, -7, 20, 7)


def test_two_batteries_give_one_of_everything(two_cards, run_colours, tmp_path, visit):
    (tmp_path / "rates.yaml").write_text(RATES)
    options = {"fields": write_fields(tmp_path / "a.geojson", {"A": BOTH_M}), "rates": tmp_path / "rates.yaml"}
    result = run_colours(two_cards[0], video=True, **options)
    found = assert_each_plant_once(result.folder / "findings.geojson", *two_cards[1:])
    assert (result.status, len(result.findings)) == ("complete", len(found))
    assert len(list(result.folder.rglob("TASKDATA.XML"))) == 1
    (row,) = (row for row in table(result.folder / "summary.csv") if row["field"] and row["class"] == "red")
    assert float(row["looked_at_m2"]) == pytest.approx(BOTH_M.area, rel=0.01)
    assert all((result.folder / name).exists() for name in ["mosaic.tif", *(f.picture for f in result.findings)])

    first, second = sorted((result.folder / "recordings").iterdir())
    assert f"Report in {result.folder / 'report.html'}" in command("report", second)
    page = visit(result.folder / "report.html")
    page.locator("#gallery button").first.click()
    page.get_by_text("Show in the video").click()
    assert page.locator("video").get_attribute("src").startswith("recordings/")
    assert "whole field and day" in (first / "report.html").read_text()


def test_recordings_of_other_days_are_refused(plants, run_colours, tmp_path):
    short = Flight(plants, [(0, 0, 0, 16, 0, -90), (0.5, 0, 2, 16, 0, -90)])
    videos = [record(short, tmp_path / f"{day}.mp4", f"2027-01-0{day}T12:00:00Z") for day in (1, 8)]
    with pytest.raises(InputError, match="different days"):
        run_colours(videos)
    assert not (tmp_path / "out").exists()


def test_decisions_follow_their_plants_into_a_new_run_and_the_rest_are_listed(run_colours, tmp_path):
    plants = [("red", shapely.Point(x, y).buffer(0.8)) for x, y in ((-6, -3), (-1, 2), (3, -2), (7, 4))]
    video = record(Flight(Ground(plants, 60), NORTH), tmp_path / "a.mp4", "2027-01-01T12:00:00Z")
    folder = run_colours(video).folder
    x_of = {values["id"]: round(shape.centroid.x) for shape, values in features(folder / "findings.geojson")}
    decide(folder, lambda finding: {-6: "accepted", -1: "rejected", 3: "sulfur"}.get(x_of[finding.id]))

    record(Flight(Ground(plants[1:], 60), NORTH), video, "2027-01-01T12:00:00Z")
    assert "Earlier decisions that fit no finding now: 1" in run_colours(video, overwrite=True).notes[-1]
    now = {round(shape.centroid.x): values["class"] for shape, values in features(folder / "findings.geojson")}
    assert now == {3: "sulfur", 7: "red"}
    assert [row["decision"] for row in table(folder / "decisions-not-carried.csv")] == ["accepted"]
    assert json.loads((folder / "run.json").read_text())["status"] == "complete"

    with pytest.raises(InputError, match="holds a review"):
        run_colours(shutil.copy(video, tmp_path / "other.mp4"), overwrite=True)
