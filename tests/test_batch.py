import json
import random
import shutil
import subprocess
import sys
import time
from datetime import UTC, date, datetime
from importlib.util import find_spec

import psutil
import pytest
import shapely
from cards import NORTH, assert_each_plant_once, record
from conftest import lacking
from flying import TO_LONLAT, Flight
from stored import command, decide, features, write_fields
from test_unjudged import thermal
from unattended import TESTS, eventually

from uavpipe.apps.batch.worker_pool import workers_for
from uavpipe.sources.capture_date import get_local_day
from uavpipe.support.files import sha256_of


def start(planted, tmp_path, *options):
    """In a process of its own, which says when its imports are done."""
    code = "from uavpipe.apps import cli; from uavpipe.apps.batch import inventory, runner; "
    code += "inventory._SETTLE_S = 0; print(); cli.main()"
    arguments = ["batch", tmp_path / "cards", "-o", tmp_path / "out", "--no-video", "-q", *planted.options, *options]
    process = subprocess.Popen([sys.executable, "-uc", code, *map(str, arguments)], stdout=subprocess.PIPE)
    process.stdout.readline()
    return process


def test_two_cards_are_merged_and_nothing_is_done_twice(two_cards, cards, batch, planted, tmp_path, visit):
    for junk in ("a/DCIM/DJI_0001.LRF", "a/DCIM/._DJI_0001.MP4", "a/.Trashes/old.MP4"):
        (cards / junk).parent.mkdir(exist_ok=True)
        (cards / junk).write_text("junk")
    shutil.copytree(cards / "a", cards / "backup")
    output = cards / "results"
    first = batch("--video", output=output)
    assert {name: video["status"] for name, video in first["videos"].items()} == {
        "a/DCIM/DJI_0001.MP4": "complete",
        "b/DCIM/DJI_0001.MP4": "complete",
        "backup/DCIM/DJI_0001.MP4": "copy",
    }
    found = assert_each_plant_once(output / "findings.geojson", *two_cards[1:])
    assert len(found) < sum(video["findings"] or 0 for video in first["videos"].values()) - 15
    assert all((output / values["picture"]).exists() for _, values in found)
    assert len(planted.events("load")) == len(first["fields"]) == 1

    merged, reads = (output / "findings.geojson").read_bytes(), planted.events("read")
    shutil.rmtree(cards / "backup")
    (cards / "b").rename(cards / "<b>=1+1")
    second = batch("--video", output=output)
    assert [video["is_new"] for video in second["videos"].values()] == [False, False]
    assert ((output / "findings.geojson").read_bytes(), planted.events("read")) == (merged, reads)
    page = visit(output / "index.html")
    page.click("#videos >> text=<b>=1+1/DCIM/DJI_0001.MP4")
    assert "ha seen: " in page.inner_text("h1")

    decide(output / first["videos"]["a/DCIM/DJI_0001.MP4"]["result"], lambda finding: finding.id > 3 and "rejected")
    batch("--video", output=output)
    assert len(features(output / "findings.geojson")) == 3


def test_what_changed_is_done_again_and_replaces_its_run(cards, batch, planted, tmp_path):
    def new(*options):
        return [name for name, video in batch(*options)["videos"].items() if video["is_new"]]

    shutil.rmtree(cards / "b")
    assert new() == ["a/DCIM/DJI_0001.MP4"]
    count, srt = len(features(tmp_path / "out/findings.geojson")), cards / "a/DCIM/DJI_0001.SRT"
    srt.write_text(srt.read_text().replace("abs_alt: 600", "abs_alt: 601"))
    assert new()
    planted.weights.write_text("other colours")
    assert new()
    assert new("--height", "16")
    fields = write_fields(tmp_path / "fields.json", {"Top": shapely.box(-50, 0, 50, 50)})
    assert not new("--height", "16", "--field", fields)
    (run,) = (tmp_path / "out/runs").iterdir()
    assert "Top" in (run / "summary.csv").read_text()
    assert len(list((tmp_path / "out/replaced").iterdir())) == 3
    assert len(features(tmp_path / "out/findings.geojson")) == count


def test_parts_are_joined_and_a_log_elsewhere_is_found_by_its_clock(plants, batch, tmp_path):
    flight = Flight(plants, [(0, 0, -10, 16, 0, -90), (4, 0, 10, 16, 0, -90)])
    for number, start_s in enumerate((0, 2), 1):
        path, times_s = tmp_path / f"cards/DJI_000{number}.MP4", flight.times_s[10 * start_s :][:20]
        record(flight, path, f"2027-01-01T12:00:0{start_s}Z", times_s).with_suffix(".SRT").unlink()
    (tmp_path / "cards/logs").mkdir()
    for name, minute, east_m in (("right", 0, 0), ("another", 20, 500)):
        rows = [(t, *TO_LONLAT.transform(flight.pose(t)[0] + east_m, flight.pose(t)[1])) for t in flight.times_s]
        lines = [f"2027-01-01T12:{minute:02}:{t:04.1f}Z,{lat:.7f},{lon:.7f},16" for t, lon, lat in rows]
        (tmp_path / f"cards/logs/{name}.csv").write_text("\n".join(["time,latitude,longitude,height", *lines]))
    (tmp_path / "cards/logs/notes.csv").write_text("field,crop\nTop,cane\n")
    (video,) = batch()["videos"].values()
    run = json.loads((tmp_path / "out/runs" / video["run"] / "run.json").read_text())
    assert (video["files"], run["frames"]) == (["DJI_0001.MP4", "DJI_0002.MP4"], 40)
    assert run["telemetry"].endswith("right.csv")


def test_a_bad_video_fails_alone(cards, batch, tmp_path):
    good = cards / "a/DCIM/DJI_0001.MP4"
    for number, name in enumerate(("crash", "hang", "bug")):
        (cards / f"{name}.mp4").write_bytes(good.read_bytes() + b"\0\0\0\x08free" * (number + 1))
    (cards / "cut.mp4").write_bytes(good.read_bytes()[:50_000])
    shutil.rmtree(cards / "b")
    videos = batch("--timeout", "10", "--workers", "2", status=3)["videos"]
    assert videos.pop("a/DCIM/DJI_0001.MP4")["findings"] == len(features(tmp_path / "out/findings.geojson")) > 0
    causes = {"crash.mp4": "crashed", "hang.mp4": "hung", "bug.mp4": "planted", "cut.mp4": "cut off"}
    assert {name: causes[name] in video["note"] for name, video in videos.items()} == dict.fromkeys(causes, True)
    assert "hung" in (tmp_path / "out/index.html").read_text()
    assert list((tmp_path / "out/store/work").iterdir()) == []


def test_a_file_that_is_being_copied_waits(cards, batch, monkeypatch):
    """One grows, and the other's log has stalled."""
    growing = cards / "a/DCIM/DJI_0001.MP4"
    monkeypatch.setattr(
        "uavpipe.apps.batch.inventory.time.sleep", lambda _: growing.write_bytes(growing.read_bytes() + b"0")
    )
    with (cards / "b/DCIM/DJI_0001.SRT").open("a"):
        statuses = [video["status"] for video in batch()["videos"].values()]
    assert statuses == ["waiting", "waiting"] or not psutil.LINUX


def test_a_kill_at_any_moment_loses_and_repeats_nothing(cards, batch, planted, tmp_path):
    """Each start goes on from what the last kill left. When a night is finished, it is checked and begun anew."""
    output, rng, kills = tmp_path / "out", random.Random(0), 0
    batch()
    wanted = (output / "findings.geojson").read_bytes()
    first_s, second_s = sorted(path.stat().st_mtime for path in output.glob("runs/*/store/batch.json"))
    while kills < 10:
        if (output / "index.html").exists():
            assert (output / "findings.geojson").read_bytes() == wanted
            assert len(list(output.glob("runs/*"))) == 2
            shutil.rmtree(output)
        finished = {path: path.stat().st_mtime_ns for path in output.glob("runs/*/run.json")}
        reads, process = len(planted.events("read")), start(planted, tmp_path)
        while len(finished) < 2 and kills % 4 and len(planted.events("read")) == reads and process.poll() is None:
            time.sleep(0.02)  # most of the time before a video is read goes on imports, so most kills come after
        try:
            assert process.wait(rng.uniform(0, (second_s - first_s) * (1.5, 1.5, 0.3)[len(finished)])) == 0
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()
            kills += 1
        assert all(path.stat().st_mtime_ns == modified for path, modified in finished.items())
    batch()
    assert (output / "findings.geojson").read_bytes() == wanted
    assert list(output.glob("*.part")) == list(output.glob("store/work/*")) == list(output.glob("replaced/*")) == []
    workers = {int(pid) for _, pid, _ in planted.events("load")}
    eventually(lambda: all(p.info["status"] == "zombie" for p in psutil.process_iter(["status"]) if p.pid in workers))


def test_two_batches_share_the_work(two_cards, cards, planted, tmp_path):
    processes = [start(planted, tmp_path) for _ in range(2)]
    assert [process.wait() for process in processes] == [0, 0]
    assert len(planted.events("read")) == 2
    assert_each_plant_once(tmp_path / "out/findings.geojson", *two_cards[1:])


def test_a_stop_keeps_what_is_finished(cards, planted, tmp_path):
    (cards / "b/DCIM/DJI_0001.MP4").rename(cards / "b/hang.mp4")
    process = start(planted, tmp_path, "--workers", "1")
    eventually(lambda: planted.events("read:hang"))
    process.terminate()
    assert process.wait() == 3
    videos = json.loads((tmp_path / "out/batch.json").read_text())["videos"]
    assert [video["status"] for video in videos] == ["stopped", "complete"]


def test_ray_gives_the_same_results_though_a_worker_is_killed(cards, batch, planted, tmp_path, monkeypatch):
    if not find_spec("ray"):
        lacking("Ray")
    batch(output=tmp_path / "local")
    planted.log.write_text("")
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")  # on every system, this keeps Ray to loopback
    with subprocess.Popen(
        [sys.executable, TESTS / "ray_head.py"], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as head:
        address = head.stdout.readline().decode().strip()
        assert address.startswith("127.0.0.1:")
        process = start(planted, tmp_path, "--ray", address)
        ray_worker = psutil.Process(int(eventually(lambda: planted.events("read"))[0][2]))
        assert head.pid in [parent.pid for parent in ray_worker.parents()]
        ray_worker.kill()
        assert process.wait() == 0
    assert (len(planted.events("read")), len(planted.events("load"))) == (3, 2)
    assert (tmp_path / "out/findings.geojson").read_bytes() == (tmp_path / "local/findings.geojson").read_bytes()


def test_wrong_usage_is_named(cards, planted, tmp_path):
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/index.html").write_text("mine")
    for arguments, cause in [
        ([tmp_path / "nowhere", "-o", tmp_path / "out"], "There is no folder"),
        ([cards, "-o", tmp_path / "mine"], "is in the way"),
        ([cards, "-o", tmp_path / "out", "--ray", "local"], "HOST:PORT"),
    ]:
        assert cause in command("batch", *arguments, *planted.options, status=2)
    assert (tmp_path / "mine/index.html").read_text() == "mine"


@pytest.mark.parametrize("utc_hour", [22, 23, 24, 29, 32, 39])
def test_a_day_in_queensland_is_one_day_whether_the_camera_stamps_utc_or_local_time(utc_hour):
    clock = datetime(2027, 1, 1 + utc_hour // 24, utc_hour % 24, tzinfo=UTC)
    assert get_local_day(clock, 149) == date(2027, 1, 2)


@pytest.mark.parametrize(
    ("cores", "memory_gb", "cards", "workers"),
    [(2, 16, 0, 1), (16, 64, 0, 4), (64, 6, 0, 2), (8, 64, 4, 4), (96, 500, 1, 4)],
)
def test_the_machine_is_shared_out(cores, memory_gb, cards, workers):
    assert workers_for(cores, memory_gb * 1e9, cards) == workers


@pytest.mark.parametrize(("card_gb", "workers"), [(2, 1), (6, 2), (80, 4)])
def test_a_card_gets_the_workers_that_it_has_memory_for(card_gb, workers):
    assert workers_for(96, 500e9, 1, card_gb * 1e9) == workers


def test_a_thermal_video_is_named_and_its_earlier_run_leaves_the_merged_findings(batch, cards, tmp_path, plants):
    before = batch()
    (kept,) = (path for path in (tmp_path / "out/store/facts").iterdir() if _is_of(path, cards / "b/DCIM/DJI_0001.MP4"))
    kept.write_text(json.dumps(json.loads(kept.read_text()) | {"not_colour": "thermal"}))
    record(Flight(plants, NORTH, spoil=thermal), cards / "a/DCIM/DJI_0001_X.MP4", "2027-01-01T12:00:00Z")
    videos = batch()["videos"]
    assert {name: video["status"] for name, video in videos.items()} == {
        "a/DCIM/DJI_0001.MP4": "complete",
        "a/DCIM/DJI_0001_X.MP4": "left out",
        "b/DCIM/DJI_0001.MP4": "left out",
    }
    assert "false-colour" in videos["a/DCIM/DJI_0001_X.MP4"]["note"]
    assert len(features(tmp_path / "out/findings.geojson")) == before["videos"]["a/DCIM/DJI_0001.MP4"]["findings"]


def _is_of(kept_facts, video):
    return json.loads(kept_facts.read_text())["sha256"] == sha256_of(video)


def test_a_video_that_is_too_dark_is_partial_with_its_cause(batch, tmp_path, plants):
    record(Flight(plants, NORTH, spoil=lambda _, rgb: rgb // 14), tmp_path / "cards/a.mp4", "2027-01-01T12:00:00Z")
    video = batch(status=3)["videos"]["a.mp4"]
    assert (video["status"], "too dark" in video["note"]) == ("partial", True)
