"""The batch through several nights: one result a field and day, kept decisions and options, and the trend."""

import json
import shutil
from datetime import date, timedelta
from pathlib import Path

import pytest
import shapely
from cards import NORTH, record
from flying import Flight, Ground
from playwright.sync_api import expect
from stored import RATES, decide, features, plant, table, write_fields

from uavpipe.apps.batch import layout
from uavpipe.apps.batch.method import Method
from uavpipe.apps.batch.summary import Night, write_summary
from uavpipe.apps.batch.visits import Visit
from uavpipe.products.fields.boundaries import read_boundaries
from uavpipe.settings import Settings
from uavpipe.store.manifest import read_manifest


def total_kg(result):
    return float(table(result / "prescription/amounts.csv")[-1]["amount"])


def test_a_late_card_joins_the_day_and_the_review_and_the_rates_stay(cards, batch, planted, tmp_path):
    out, late = tmp_path / "out", (cards / "b").rename(tmp_path / "late")
    (tmp_path / "rates.yaml").write_text(RATES)
    fields = write_fields(tmp_path / "a.geojson", {"A": shapely.box(-8, -7, 20, 7)})
    (video,) = batch("--field", fields, "--rates", tmp_path / "rates.yaml", status=3)["videos"].values()
    assert (video["status"], "no prescription for Sulfate on A: only" in video["note"]) == ("partial", True)
    decide(out / video["result"], lambda finding: finding.class_name == "blue" and "rejected")

    shutil.rmtree(cards / "a")
    late.rename(cards / "b")
    (video,) = batch()["videos"].values()
    day = out / video["result"]
    assert list(out.rglob("TASKDATA.XML")) == [day / "prescription/TASKDATA/TASKDATA.XML"]
    blues_m = [shape for shape, values in features(day / "findings.geojson") if values["class"] == "blue"]
    assert min(shape.centroid.x for shape in blues_m) > 9
    assert total_kg(day) > 0

    decide(day, lambda finding: "rejected")
    (video,) = batch("--video")["videos"].values()
    assert (video["is_new"], (out / "runs" / video["run"] / "annotated.mp4").exists()) == (False, True)
    assert (total_kg(day), (out / "replaced").exists()) == (0, False)

    planted.weights.write_text("other colours")
    (video,) = batch()["videos"].values()
    assert (video["is_new"], day.exists(), total_kg(out / video["result"])) == (True, False, 0)
    assert len(list(out.rglob("TASKDATA.XML"))) == 1
    batch("--reset")
    assert not list(out.rglob("TASKDATA.XML"))


def test_a_refused_log_is_a_problem(plants, batch, tmp_path):
    video = record(
        Flight(plants, [(0, 0, -15, 16, 0, -90), (4, 0, 15, 16, 0, -90)]),
        tmp_path / "cards/a.mp4",
        "2027-01-01T12:00:00Z",
    )
    hover = Flight(plants, [(0, 0, 0, 16, 0, -90), (4, 0, 0, 16, 0, -90)])
    record(hover, tmp_path / "hover.mp4", "2027-01-01T12:00:00Z").with_suffix(".SRT").replace(video.with_suffix(".SRT"))
    (tmp_path / "cards/notes.txt").write_text("windy")
    summary = batch(status=3)
    assert "a.SRT does not fit" in summary["videos"]["a.mp4"]["note"]
    assert summary["passed_over"] == ["notes.txt"]


def test_the_change_is_measured_where_both_looked_and_under_the_same_weights(batch, planted, tmp_path):
    """The card is wiped between the nights, and its next flight takes the same name."""
    west, old, grown, east = (shapely.Point(x, 0).buffer(r) for x, r in ((-7, 1), (6, 1), (6, 1.5), (19, 1)))
    before = Flight(Ground([("red", west), ("red", old)], 60), NORTH)
    after = Flight(Ground([("red", grown), ("red", east)], 60), [(0, 12, -5, 16, 0, -90), (2, 12, 5, 16, 0, -90)])
    out, fields = tmp_path / "out", write_fields(tmp_path / "fields.json", {"Top": shapely.box(-50, -50, 50, 50)})

    def change(*options):
        (own,) = batch(*options)["fields"]
        assert (own["field"], own["day"]) == ("Top", "2027-01-08")
        red = [row for row in table(out / "season.csv") if row["class"] == "red"]
        return next((each for each in own["changes"] if each["name"] == "red"), None), red[0]

    record(before, tmp_path / "cards/DJI_0001.MP4", "2027-01-01T12:00:00Z")
    first = out / batch()["fields"][0]["result"]
    decide(first, lambda finding: "sulfur_deficiency")
    record(after, tmp_path / "cards/DJI_0001.MP4", "2027-01-08T12:00:00Z")
    for weights, note in (("colours", ""), ("other colours", "Redone from its stored frames")):
        planted.weights.write_text(weights)
        red, earlier = change("--field", fields)
        assert (red["since"], red["trend"]) == ("2027-01-01", "worse")
        assert (red["before_m2"], red["after_m2"]) == pytest.approx((old.area, grown.area), rel=0.1)
        assert (earlier["note"][:29], earlier["checked"]) == (note, "2")
    assert [values["day"] for _, values in features(out / "findings.geojson")] == ["2027-01-08"] * 2

    (first / "mosaic.tif").unlink()
    red, earlier = change()
    assert (red, earlier["percent"], "other weights" in earlier["note"]) == (None, "", True)


def test_only_what_changes_findings_makes_a_run_stale(first_run):
    record = read_manifest(first_run.folder)
    del record.settings["looks"]["overlap_px"]  # as in a release before that setting
    settings = Settings.model_validate(record.settings)

    def holds(**changes):
        return Method.of(Settings.model_validate(settings.model_dump() | changes)).made(record)

    assert holds(video={"enabled": False}, zones={"cell_m": 5}, rows={"step_m": 2}, device="auto")
    assert not holds(looks={"tile_px": 256, "count": 2})
    assert not holds(models=[settings.models[0].model_dump() | {"min_confidence": 0.5}])


def sixty_fields(run, out, days):
    """Field N has a patch that grows by N% a week. One flight a week covers all."""
    fields_m = {f"Talhão {n}": shapely.box(x := n % 10 * 110, y := n // 10 * 110, x + 100, y + 100) for n in range(60)}
    boundaries, visits = read_boundaries([write_fields(out.parent / "a.geojson", fields_m)]), []
    layout.claim(out)
    for week in range(days):
        folder = out / f"runs/week-{week}"
        shutil.copytree(run, folder, ignore=shutil.ignore_patterns("*.jpg", "*.mp4", "exports"))
        radii_m = [10 * (1 + n / 100) ** (week / 2) for n in range(60)]
        patches_m = [field_m.centroid.buffer(r, 4) for field_m, r in zip(fields_m.values(), radii_m, strict=True)]
        plant(folder, shapely.box(-5, -5, 1100, 660), patches_m)
        hull = shapely.from_wkt([each.wkt for each in boundaries])
        visits.append(
            Visit(folder, date(2027, 1, 1) + timedelta(weeks=week), (folder,), shapely.union_all(hull), False)
        )
    write_summary(Path("cards"), out, Night([], []), visits, boundaries)


def test_the_index_opens_on_the_worst_field_with_its_season(first_run, tmp_path, visit):
    sixty_fields(first_run.folder, tmp_path / "out", 4)
    trends = {row["field"]: row["trend"] for row in table(tmp_path / "out/season.csv") if row["class"] == "red"}
    assert [trends[f"Talhão {n}"] for n in (0, 10, 59)] == ["no change", "no change", "worse"]
    assert json.loads((tmp_path / "out/batch.json").read_text())["fields"] == []
    page = visit(tmp_path / "out/index.html", 390)
    worst = page.locator(".field").first
    expect(worst.locator("summary")).to_contain_text("Talhão 59 12% red, worse")
    expect(worst.locator("svg circle")).to_have_count(4)
    assert worst.locator("img").evaluate("image => image.naturalWidth") > 100
    expect(page.locator(".field[open]")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    worst.locator("table a").last.click()
    assert page.url.endswith("runs/week-0/report.html")
