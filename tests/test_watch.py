"""`uavpipe watch` in a process of its own, against a real media server."""

import json
import os
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from datetime import UTC, datetime
from urllib.parse import quote

import av
import cv2
import numpy as np
import pytest
import requests
from conftest import lacking
from flask import Flask, request
from flying import Flight, write_video
from hypothesis import given
from hypothesis import strategies as st
from pymavlink.dialects.v20 import common as mavlink
from stored import command
from unattended import Planted, eventually

from benchmarks.streaming import PASSWORD, USER, free_port, media_server, publishing
from uavpipe import InputError
from uavpipe.apps.live.segments import Recorder, SegmentStore
from uavpipe.settings import LiveSettings
from uavpipe.sources.addresses import read_addresses
from uavpipe.sources.stream import Pace
from uavpipe.support.serving import serving


@pytest.fixture(scope="module")
def still(plants, tmp_path_factory):
    """A camera that stands still, in two sizes."""
    folder, rgb = (
        tmp_path_factory.mktemp("still"),
        Flight(plants, [(0, 0, 0, 16, 0, -90), (1, 0, 0, 16, 0, -90)]).picture(0),
    )
    for name, size_px in (("large", (960, 540)), ("small", (640, 360))):
        write_video(folder / f"{name}.mp4", ((number / 10, cv2.resize(rgb, size_px)) for number in range(10)))
    return folder / "large.mp4", folder / "small.mp4"


@pytest.fixture
def server(tmp_path):
    if not shutil.which("mediamtx"):
        lacking("mediamtx")
    with media_server(tmp_path) as server:
        yield server


class Watching:
    def __init__(self, folder, arguments):
        planted, self.folder, self.log = Planted(folder), folder / "out", folder / "watch.log"
        arguments = ["watch", *arguments, "-o", self.folder, "--port", "0", "--height", "16", *planted.options]
        with self.log.open("w") as log:
            line = [sys.executable, "-m", "uavpipe", *map(str, arguments)]
            self.process = subprocess.Popen(line, stdout=log, stderr=log, env=os.environ | planted.environment)
        self.planted = planted

    def get(self, path):
        address = eventually(lambda: re.search(r"Status at (\S+)", self.log.read_text()))[1]
        with requests.Session() as session:
            session.trust_env = False
            return session.get(address + path)

    def feeds(self, key):
        return [feed[key] for feed in self.get("state").json()["feeds"]]

    def lines(self, name="events"):
        text = (self.folder / f"{name}.jsonl").read_text()
        return [json.loads(line) for line in text[: text.rfind("\n") + 1].splitlines()]

    def settle(self):
        """Waits until each live feed has had enough further looks to announce all that is in view."""

        def tiles():
            return sum(map(float, re.findall(r"^uavpipe_tiles_total\S* (\S+)", self.get("metrics").text, re.MULTILINE)))

        for _ in range(3):
            before = tiles()
            eventually(lambda before=before: tiles() > before)


@contextmanager
def watching(folder, *arguments):
    """It is ended by SIGTERM, and must then exit with 0."""
    watch = Watching(folder, arguments)
    try:
        yield watch
        watch.process.terminate()
        assert watch.process.wait(90) == 0, watch.log.read_text()
        assert "Traceback" not in watch.log.read_text()
        assert "failed" not in watch.log.read_text()
    finally:
        watch.process.kill()


def test_feeds_come_freeze_and_go_and_no_password_is_shown(server, still, tmp_path, visit):
    locked = server.rtsp.replace("//", f"//{USER}:{PASSWORD}@") + "/locked"
    feeds = [locked, locked.replace(PASSWORD, f"{PASSWORD}x"), f"{server.rtmp}/live/{PASSWORD}"]
    with watching(tmp_path, *feeds) as watch, publishing(still[0], f"{server.rtsp}/live/{PASSWORD}"):
        eventually(
            lambda: watch.feeds("problem") == ["the server has no such stream", "wrong user name or password", None]
        )
        assert watch.get("health").status_code == 503
        with publishing(still[0], f"{server.rtsp}/locked") as frozen:
            eventually(lambda: watch.feeds("live") == [True, False, True] and 0 not in watch.feeds("findings")[::2])
            watch.settle()
            frozen.set()
            eventually(lambda: "frozen" in (watch.feeds("problem")[0] or ""))
            assert watch.feeds("live")[2]
            counts = watch.feeds("findings")
        with publishing(still[1], f"{server.rtsp}/locked"):
            eventually(lambda: watch.feeds("size_px")[0] == [640, 360])
            watch.settle()
            page = visit(watch.get("").url)
            eventually(lambda: page.evaluate("picture0.naturalWidth") == 640)
            assert "wrong user name or password" in page.inner_text("#feed1")
            shown = page.content() + watch.get("metrics").text
            page.close()
        assert watch.feeds("findings") == counts == [counts[0], 0, counts[0]]
        eventually(lambda: watch.get("report.html").ok)
    assert len(watch.planted.events("load")) == 1
    assert [gap["reason"] for gap in watch.lines("gaps")].count("offline") >= 3
    assert (
        len(watch.lines())
        == len(json.loads((watch.folder / "findings.geojson").read_text())["features"])
        == sum(counts)
    )
    assert PASSWORD not in shown
    for path in [watch.log, *watch.folder.rglob("*")]:
        assert PASSWORD not in path.name
        assert path.is_dir() or PASSWORD.encode() not in path.read_bytes()
    widths = set()
    for segment in (watch.folder / "annotated").iterdir():
        with av.open(segment) as container:
            widths.add(next(container.decode(video=0)).width)
    assert widths == {960, 640}


def test_events_outlast_a_dead_webhook_and_a_restart(server, still, tmp_path, visit):
    port, udp_port, posts, hook = free_port(), free_port(socket.SOCK_DGRAM), [], Flask("hook")
    options = [f"{server.rtsp}/open", "--webhook", f"http://127.0.0.1:{port}/{PASSWORD}", "--no-video"]
    position = mavlink.MAVLink_global_position_int_message(0, -212_000_000, -478_000_000, 0, 16_000, 0, 0, 0, 0)

    @hook.post(f"/{PASSWORD}")
    def take():
        posts.append((request.get_json(), request.headers["Idempotency-Key"]))
        return "", 500 if len(posts) == 3 else 204

    def send_position(_):
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            sender.sendto(b"noise" + position.pack(mavlink.MAVLink(None, 1, 1)), ("127.0.0.1", udp_port))

    with publishing(still[0], f"{server.rtsp}/open", send_position):
        with watching(tmp_path, *options, "--mavlink", f"udp:127.0.0.1:{udp_port}") as watch:
            eventually(lambda: watch.get("state").json()["webhook"]["problem"])
            watch.settle()
            assert watch.get("health").status_code == 200
        events = watch.lines()
        assert f"{len(events)} events wait for the webhook" in watch.log.read_text()
        assert PASSWORD not in watch.log.read_text()
        assert max(abs(event["lat"] + 21.2) + abs(event["lon"] + 47.8) for event in events) < 3e-4
        assert " red" in visit(watch.folder / "report.html").inner_text("h1")

        with serving(hook, [port]), watching(tmp_path, *options) as watch:
            watch.settle()
            eventually(lambda: watch.get("state").json()["webhook"] == {"problem": None, "waiting": 0})
            second = command("watch", options[0], "-o", watch.folder, "--model", "canopy", status=2)
    assert "Another watch" in second
    assert watch.lines() == events
    assert [event for event, _ in posts] == [*events[:3], *events[2:]]
    assert len({key for _, key in posts}) == len(events)
    assert "keep changing" in command("review", watch.folder, status=2)


def test_the_downtime_after_a_kill_is_a_gap(server, still, tmp_path):
    options = [f"gate={server.rtsp}/open", "--no-video"]
    with publishing(still[0], f"{server.rtsp}/open"):
        killed = Watching(tmp_path, options)
        try:
            eventually(lambda: killed.feeds("findings")[0])
        finally:
            killed.process.kill()
            killed.process.wait()
        killed_at, before = datetime.now(UTC), killed.lines()
        with watching(tmp_path, *options) as watch:
            watch.settle()
    (gap,) = (gap for gap in watch.lines("gaps") if gap["reason"] == "down")
    assert datetime.fromisoformat(gap["from"]) < killed_at < datetime.fromisoformat(gap["to"])
    assert (gap["feed"], watch.lines()[: len(before)]) == ("gate", before)


def test_the_video_keeps_under_its_cap_and_spares_other_files(tmp_path):
    (tmp_path / "mine.mp4").write_bytes(b"mine")
    rng, sizes = np.random.default_rng(0), []
    for start_s in (0, 10):  # a restart counts what is there
        recorder = Recorder(SegmentStore(tmp_path, LiveSettings(max_video_gb=0.002), 1), "feed")
        for number in range(100):
            assert recorder.write(rng.integers(255, size=(180, 320, 3), dtype=np.uint8), start_s + number / 15)
            sizes.append(sum(path.stat().st_size for path in tmp_path.iterdir()))
        recorder.close()
    assert 1e6 < max(sizes) <= 2e6
    assert (tmp_path / "mine.mp4").read_bytes() == b"mine"


def test_a_backlog_shows_as_lag_but_a_slower_link_does_not():
    pace = Pace()
    assert pace.sent_s(0, 100.0, waited=True) == 100
    assert pace.sent_s(1, 103.0, waited=False) == 101
    assert pace.sent_s(4, 104.0, waited=True) == 104
    assert pace.sent_s(5, 107.0, waited=True) == 107


@given(
    st.text(min_size=1),
    st.sampled_from([quote, str]),
    st.sampled_from(["{}@cam/a", "cam/a?p={}", "cam/user=a_pass={}"]),
)
def test_no_password_reaches_a_name_or_an_error(text, spelling, form):
    try:
        shown = repr(read_addresses([f"rtsp://{form.format('me:' + spelling(f'XYZ{text}XYZ'))}"]))
    except InputError as error:
        shown = str(error)
    assert "xyz" not in shown.lower()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("flight.mp4", "uavpipe run"),
        ("http://127.0.0.1/a", "rtsp://"),
        ("camera:0 /dev/video0", "twice"),
        ("camera:0 --location -21,2,-47,8", "decimal points"),
        ("camera:0 --mavlink /bin/sh", "udp:HOST:PORT"),
        ("camera:0 --location -21,-47 --mavlink udp:127.0.0.1:1", "not both"),
        ("camera:0 --mavlink-system 2", "needs --mavlink"),
        ("camera:0 --mavlink tcp:127.0.0.1:1 --mavlink-system 300", "1 to 255"),
        ("camera:0 --webhook file:///x", "https://"),
    ],
)
def test_wrong_usage_is_named(arguments, cause, tmp_path):
    assert cause in command("watch", *arguments.split(), "-o", tmp_path / "out", status=2)
    assert not (tmp_path / "out").exists()
