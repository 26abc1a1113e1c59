"""What release 0.2.0 stored opens whole.

fixtures/release-0.2.0.tar.xz holds directories that commit e1f3bf5 wrote from simulated footage, less their pages.
With the colour model: `flight` (reviewed, with a note and a drawn patch), `recordings` (two, reviewed), `batch` (two
dates, with its `cards`) and `watch`. With the default analyses: `map`, and `yellow-map`, which is yellow all over.
"""

import tarfile
from pathlib import Path

import pytest
from flying import Flight, Ground
from shapely import Point
from stored import command, table
from test_live_findings import flown, lines, watching

import uavpipe
from uavpipe.apps.live.mavlink_link import Link
from uavpipe.apps.live.positions import Vehicle
from uavpipe.apps.review.session import open_session


@pytest.fixture
def farm(tmp_path):
    with tarfile.open(Path(__file__).parent / "fixtures/release-0.2.0.tar.xz") as archive:
        archive.extractall(tmp_path / "farm", filter="data")
    return tmp_path / "farm"


def assert_stored_columns_equal(path, stored_rows):
    assert stored_rows
    assert [{column: row[column] for column in stored_rows[0]} for row in table(path)] == stored_rows


@pytest.mark.parametrize(
    ("name", "table_names"),
    [
        ("flight", ["findings.csv", "summary.csv", "prescription/amounts.csv"]),
        ("recordings", ["findings.csv", "summary.csv", "prescription/amounts.csv"]),
        ("map", ["findings.csv", "crop.csv"]),
        ("watch", ["findings.csv", "summary.csv"]),
    ],
)
def test_a_result_is_published_again_with_the_same_tables(farm, name, table_names):
    stored_tables = {path: table(path) for path in map((farm / name).joinpath, table_names)}
    for path in stored_tables:
        if path.name != "findings.csv":
            path.unlink()
    command("report", farm / name)
    for path, stored_rows in stored_tables.items():
        assert_stored_columns_equal(path, stored_rows)
    assert (farm / name / "report.html").exists()


def test_an_all_yellow_map_loses_its_prescription_of_0_kg(farm):
    """0.2.0 stored the whole map as measured, so its figures of 0% rightly become empty."""
    assert float(table(farm / "yellow-map/prescription/amounts.csv")[-1]["amount"]) == 0
    assert "was not measured" in command("report", farm / "yellow-map", status=3)
    assert not list(farm.glob("yellow-map/prescription/**/*.*"))
    rows = [row for row in table(farm / "yellow-map/summary.csv") if row["class"] in ("yellowing", "pale")]
    assert {(row["percent"], row["measured_percent"]) for row in rows} == {("", "0.0")}


def test_the_python_result_has_the_decisions_the_note_and_the_drawn_patch(farm):
    findings = uavpipe.load(farm / "flight").findings
    assert [finding.review for finding in findings] == ["accepted", "renamed", "unreviewed", "unreviewed", "drawn"]
    assert (findings[0].note, findings[0].lab_result) == ("Older leaves only", "S 0.09%")
    assert findings[-1].area_m2 == pytest.approx(4)


@pytest.mark.parametrize("name", ["flight", "recordings"])
def test_a_review_continues(farm, name):
    with open_session(farm / name, print) as session:
        verdicts = {finding_id: decision.verdict for finding_id, decision in session.decided().items()}
        assert verdicts == {1: "accepted", 2: "rejected", 3: "renamed"}
        session.undo()
    assert table(farm / name / "findings.csv")[1]["review"] == "unreviewed"


def test_a_batch_keeps_its_runs_its_review_and_its_season(farm, planted):
    manifests = {path: path.read_bytes() for path in farm.glob("batch/runs/*/run.json")}
    columns = ("field", "day", "class", "findings", "checked", "area_m2", "since", "trend")
    season = [{column: row[column] for column in columns} for row in table(farm / "batch/season.csv")]
    (farm / "batch/season.csv").unlink()
    command("batch", farm / "cards", "-o", farm / "batch", "--no-video", *planted.options)
    assert len(manifests) == 3
    assert {path: path.read_bytes() for path in farm.glob("batch/runs/*/run.json")} == manifests
    assert_stored_columns_equal(farm / "batch/season.csv", season)


def test_a_watch_emits_only_new_findings(farm):
    plants = [("red", -3, -2, 0.9), ("blue", 4, 1, 0.7), ("red", 1, 5, 0.6), ("red", -5, 3, 0.8), ("blue", 6, 5, 0.7)]
    ground = Ground([(name, Point(x, y).buffer(radius)) for name, x, y, radius in plants], 50)
    flight = Flight(ground, [(0, 0, -3, 16, 0, -90), (1.6, 0, 5, 16, 0, -90)])
    vehicle, stored_events = Vehicle(Link("tcp:127.0.0.1:1")), lines(farm / "watch/events.jsonl")
    with watching(farm / "watch", vehicle) as show:
        show(flown(flight, vehicle, start_s=600))
    *old_events, new_event = lines(farm / "watch/events.jsonl")
    assert (old_events, new_event["id"], new_event["class"]) == (stored_events, 5, "blue")
