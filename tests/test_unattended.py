"""What could fail in silence while nobody looks: the webhook, a feed's transport, the cache and the workers."""

import shutil
import socket
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager

import numpy as np
import pytest
import torch
from conftest import lacking
from flask import Flask, request
from flying import write_video
from unattended import eventually

from benchmarks.streaming import free_port, media_server, publishing
from uavpipe import InputError
from uavpipe.analyses.yolo import openvino_backend
from uavpipe.apps.live import webhook
from uavpipe.apps.live.state_store import StateStore
from uavpipe.models.checkpoint import load_checkpoint
from uavpipe.models.weights import load_weights, save_weights
from uavpipe.sources.addresses import read_addresses
from uavpipe.sources.stream import FeedError, live_frames
from uavpipe.sources.video.reader import Decoder
from uavpipe.support.serving import serving


class Hurried(threading.Event):
    """A stop that notes how long it was told to wait, and doesn't."""

    def __init__(self):
        super().__init__()
        self.waits_s = []

    def wait(self, timeout):
        self.waits_s.append(timeout)
        return super().wait(0.005)


@contextmanager
def delivering(folder, answer):
    """Delivers the events 1 to 3 to a receiver that answers each id so."""
    app, stop = Flask("hook"), Hurried()
    app.post("/")(lambda: answer(request.get_json()))
    with serving(app, [0]) as address, closing(StateStore(folder / "state")) as state:
        with state.writing() as database:
            database.executemany("INSERT OR IGNORE INTO events VALUES (?, ?, 1)", [(n, str(n)) for n in (1, 2, 3)])
        hook = webhook.Webhook(address, state, print)
        thread = threading.Thread(target=hook.deliver, args=[stop])
        thread.start()
        try:
            yield hook, stop.waits_s
        finally:
            stop.set()
            thread.join()


@pytest.mark.parametrize("status", [422, 500])
def test_a_refused_event_is_set_aside_and_sent_once_it_is_welcome(tmp_path, status):
    posts = []
    with delivering(tmp_path, lambda n: posts.append(n) or ("", status if n == 2 else 204)) as (hook, _):
        eventually(lambda: not hook.waiting())
        assert (posts, hook.set_aside(), hook.is_healthy) == ([1, 2, 2, 2, 2, 3], [2], False)
    with delivering(tmp_path, lambda n: posts.append(n) or ("", 204)) as (hook, _):
        eventually(lambda: hook.is_healthy)
    assert posts[6:] == [2]


@pytest.mark.parametrize(("header", "wait_s"), [("120", 120), ("soon", 15), ("Fri, 01 Jan 2100 00:00:00 GMT", 21_600)])
def test_a_busy_receiver_is_waited_for_as_long_as_it_asks(tmp_path, header, wait_s):
    posts = []

    def answer(number):
        posts.append(number)
        return "", 429 if len(posts) < 8 else 204, {"Retry-After": header}

    with delivering(tmp_path, answer) as (hook, waits_s):
        eventually(lambda: not hook.waiting())
        assert (posts, max(waits_s), hook.is_healthy) == ([1] * 8 + [2, 3], wait_s, True)


@pytest.fixture
def clip(tmp_path):
    if not (shutil.which("mediamtx") and shutil.which("openssl")):
        lacking("mediamtx and openssl")
    write_video(tmp_path / "a.mp4", ((n / 10, np.full((128, 128, 3), 20 * n, np.uint8)) for n in range(10)))
    return tmp_path / "a.mp4"


def first_frame_or_problem(url):
    """Waits until the stream is on."""

    def attempt():
        try:
            with closing(
                live_frames(*read_addresses([url]), "standard", time.monotonic, threading.Event(), Decoder())
            ) as frames:
                return next(frames).size_px
        except FeedError as error:
            return "no such stream" not in str(error) and str(error)

    return eventually(attempt)


def test_a_server_that_refuses_tcp_is_read_over_udp(clip, tmp_path):
    port = free_port(socket.SOCK_DGRAM) & ~1
    ports = {"rtpAddress": f"127.0.0.1:{port}", "rtcpAddress": f"127.0.0.1:{port + 1}"}
    with media_server(tmp_path, rtspTransports=["udp"], **ports) as server, publishing(clip, f"{server.rtsp}/live"):
        assert first_frame_or_problem(f"{server.rtsp}/live") == (128, 128)


@pytest.mark.parametrize("scheme", ["rtsp", "rtmp"])
def test_a_certificate_must_be_trusted_and_name_the_host(clip, tmp_path, monkeypatch, scheme):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout server.key -out server.crt -subj /CN=camera -addext"
    subprocess.run([*make.split(), "subjectAltName=IP:127.0.0.1"], cwd=tmp_path, check=True, capture_output=True)
    place = f"127.0.0.1:{free_port()}"
    settings = {f"{scheme}Encryption": "optional", f"{scheme}sAddress": place}
    with media_server(tmp_path, **settings) as server, publishing(clip, f"{server.rtsp}/live/a"):
        url = f"{scheme}s://{place}/live/a"
        assert first_frame_or_problem(f"{server.rtsp}/live/a") == (128, 128)
        assert "certificate" in first_frame_or_problem(url)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.crt"))
        assert first_frame_or_problem(url) == (128, 128)
        assert "certificate" in first_frame_or_problem(url.replace("127.0.0.1", "localhost"))


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("rtsps://cam:7441/kD8vQz2mXw7LpR4s?enableSrtp", "cam-7441"),
        ("rtsp://cam/live/opensesame", "cam"),
        ("rtsp://cam/stream/482913", "cam"),
        ("rtsp://cam/Streaming/Channels/101", "cam-Streaming-Channels-101"),
        ("rtmp://host/live/7", "host-live"),
        ("north-gate=rtsp://cam/a=b", "north-gate"),
    ],
)
def test_a_name_shows_only_a_path_that_cannot_be_a_secret(text, name):
    assert read_addresses([text])[0].name == name


@pytest.mark.parametrize("damaged", ["model.bin", "classes.json", "sha256"])
def test_a_damaged_cache_is_rebuilt(tmp_path, monkeypatch, damaged):
    conversions, ops = [], openvino_backend.ov.opset13

    def convert(weights, tile_px, ranges):
        conversions.append(weights)
        tile = ops.parameter([1, 4], np.float32)
        return openvino_backend.ov.Model(ops.add(tile, np.arange(4, dtype=np.float32)), [tile]), ["weed"]

    def outputs():
        backend = openvino_backend.OpenVinoBackend(tmp_path, "0" * 64, 4, False)
        return next(backend.infer([np.ones(4, np.float32)]))[0].tolist(), backend.class_names

    monkeypatch.setattr(openvino_backend, "_convert", convert)
    monkeypatch.setenv("UAVPIPE_CACHE_DIR", str(tmp_path))
    assert outputs() == outputs() == ([1, 2, 3, 4], ["weed"])
    (path,) = tmp_path.rglob(damaged)
    path.write_bytes(b'["seed"]' if damaged == "classes.json" else bytes(path.stat().st_size))
    assert outputs() == outputs() == ([1, 2, 3, 4], ["weed"])
    assert len(conversions) == 2


class HomeMadeAttention(torch.nn.Module):
    pass


def test_an_unknown_layer_is_named(tmp_path):
    torch.save({"model": torch.nn.Sequential(torch.nn.Conv2d(3, 3, 1), HomeMadeAttention())}, tmp_path / "w.pt")
    with pytest.raises(InputError, match=r"use 'test_unattended.HomeMadeAttention', which"):
        load_checkpoint(tmp_path / "w.pt")
    save_weights(torch.nn.ModuleDict({"attention": torch.nn.Linear(1, 1)}), tmp_path / "w.safetensors")
    with pytest.raises(InputError, match=r"has no 'attention\.bias'"):
        load_weights(torch.nn.ModuleDict(), tmp_path / "w.safetensors")


READERS_OF_INPUT = """
import threading
from functools import partial
from uavpipe.support.worker import Worker

others = "[f.f_code.co_name for n, f in __import__('sys')._current_frames().items() if f.f_code.co_name != '<module>']"
print(Worker({}, threading.Event()).call(partial(eval, others), 60))
"""


def test_no_thread_of_a_worker_waits_on_its_input_during_a_task():
    printed = subprocess.run([sys.executable, "-c", READERS_OF_INPUT], capture_output=True, text=True).stdout
    assert printed.strip() in ("['beat']", "['reply']", "['_send']", "['is_set']")
