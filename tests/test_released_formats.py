"""What release 0.1.0 stored opens whole.

fixtures/version-1.tar.xz holds folders that commit e4e0706 wrote with the colour model: a reviewed flight with a field
and rates, a robot's row, phone photos, a batch with its card, and a watch. Their pages were left out.
"""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from flying import Flight, Ground
from shapely import Point
from stored import command, table
from test_live_findings import flown, lines, watching
from unattended import Planted

from uavpipe.apps.live.mavlink_link import Link
from uavpipe.apps.live.positions import Vehicle
from uavpipe.apps.review.session import open_session
from uavpipe.models.card import read_card
from uavpipe.models.catalogue import BUNDLED
from uavpipe.store.run import read_run

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.fixture
def farm(tmp_path):
    with tarfile.open(FIXTURES / "version-1.tar.xz") as archive:
        archive.extractall(tmp_path / "farm", filter="data")
    return tmp_path / "farm"


@pytest.mark.parametrize(
    ("name", "kind", "count"),
    [("flight", "flight", 4), ("robot", "robot", 2), ("photos", "photos", 2), ("watch", "live", 4)],
)
def test_a_run_is_published_again_with_the_same_figures(farm, name, kind, count):
    folder = farm / name
    kept = [*folder.glob("rows.csv"), folder / "coverage.geojson"]
    before = [path.read_bytes() for path in kept], table(folder / "findings.csv"), table(folder / "summary.csv")
    run = read_run(folder)
    assert (run.manifest.source_kind, len(run.findings)) == (kind, count)
    command("report", folder)
    assert [path.read_bytes() for path in kept] == before[0]
    assert [{key: row[key] for key in before[1][0]} for row in table(folder / "findings.csv")] == before[1]
    summary = [{key: row[key] for key in before[2][0]} for row in table(folder / "summary.csv")]
    assert summary == before[2] or name == "flight"
    assert (folder / "report.html").exists()


def test_a_renamed_finding_is_treated_under_its_symptom_at_the_stored_rates(farm):
    before = {row["class"]: float(row["area_m2"]) for row in table(farm / "flight/summary.csv")}
    assert "120.5 kg/ha" in command("report", farm / "flight")
    after = {row["class"]: float(row["area_m2"]) for row in table(farm / "flight/summary.csv")}
    assert after == pytest.approx(before | {"red": before["red"] + before["rust"]})


def test_a_review_goes_on_and_is_exported(farm):
    with open_session(farm / "flight", print) as session:
        assert {number: each.verdict for number, each in session.decided().items()} == {
            1: "accepted",
            2: "rejected",
            3: "renamed",
        }
        session.undo()
    assert [row["review"] for row in table(farm / "flight/findings.csv")] == ["accepted", "unreviewed", "unreviewed"]
    command("dataset", farm / "flight", "-o", farm / "set")
    assert list((farm / "set").rglob("*.jpg"))


def test_a_batch_is_not_redone(farm, tmp_path, monkeypatch):
    planted = Planted(tmp_path)
    for name, value in planted.environment.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr("uavpipe.apps.batch.inventory._SETTLE_S", 0)
    (run,) = (farm / "batch/runs").iterdir()
    before = (run / "run.json").read_bytes()
    command("batch", farm / "cards", "-o", farm / "batch", "--no-video", *planted.options)
    assert list((farm / "batch/runs").iterdir()) == [run]
    assert (run / "run.json").read_bytes() == before
    assert len(json.loads((farm / "batch/findings.geojson").read_text())["features"]) == 4
    assert table(run / "prescription/amounts.csv")[0]["field"] == "North"


def test_a_watch_remembers_what_it_announced(farm):
    plants = [("red", -3, -2, 0.9), ("blue", 4, 1, 0.7), ("red", 1, 5, 0.6), ("red", -5, 3, 0.8), ("blue", 6, 5, 0.7)]
    ground = Ground([(name, Point(x, y).buffer(radius)) for name, x, y, radius in plants], 50)
    flight, vehicle = (
        Flight(ground, [(0, 0, -3, 16, 0, -90), (1.6, 0, 5, 16, 0, -90)]),
        Vehicle(Link("tcp:127.0.0.1:1")),
    )
    before = lines(farm / "watch/events.jsonl")
    with watching(farm / "watch", vehicle) as show:
        show(flown(flight, vehicle, start_s=600))
    *old, new = lines(farm / "watch/events.jsonl")
    assert (old, new["id"], new["class"]) == (before, 5, "blue")


def test_a_model_card_opens(tmp_path):
    shutil.copytree(BUNDLED["canopy"], tmp_path / "own")
    shutil.copyfile(FIXTURES / "version-1-card.yaml", tmp_path / "own/card.yaml")
    assert {"yellowing", "purpling"} <= set(read_card(tmp_path / "own").classes)
    assert "yellowing" in command("models", tmp_path / "own")
