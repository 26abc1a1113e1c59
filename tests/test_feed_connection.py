"""Connecting to slow cameras, and tags that are not UTF-8."""

import contextlib
import shutil
import socket
import socketserver
import threading
import time
from urllib.parse import urlsplit

import av
import numpy as np
import pytest
from conftest import lacking
from flying import write_video
from stored import command
from unattended import eventually

from benchmarks.streaming import media_server, publishing
from uavpipe.sources.addresses import read_addresses
from uavpipe.sources.stream import FeedError, live_frames
from uavpipe.sources.video.reader import Decoder

PLACEHOLDER, INVALID_UTF8 = b"QQQQ", b"\xe9\xff\xc3("


def read_feed(url, stop):
    return live_frames(read_addresses([url])[0], "standard", time.monotonic, stop, Decoder())


@contextlib.contextmanager
def serve_proxy(url, delay_s):
    """Yields the URL of a proxy that answers after `delay_s`, and puts invalid UTF-8 in an SDP's session name."""
    target = urlsplit(url)

    def forward(source, destination):
        with contextlib.suppress(OSError):
            while data := source.recv(65536):
                destination.sendall(data.replace(b"\ns=No N", b"\ns=" + INVALID_UTF8))
            destination.shutdown(socket.SHUT_RDWR)

    def handle(client, *_):
        time.sleep(delay_s)
        with socket.create_connection((target.hostname, target.port)) as upstream:
            threading.Thread(target=forward, args=[client, upstream], daemon=True).start()
            forward(upstream, client)

    with socketserver.TCPServer(("127.0.0.1", 0), handle) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        yield url.replace(str(target.port), str(proxy.server_address[1]))


@pytest.fixture
def server(tmp_path):
    if not shutil.which("mediamtx"):
        lacking("mediamtx")
    write_video(tmp_path / "a.mp4", ((index / 10, np.full((160, 208, 3), index, np.uint8)) for index in range(10)))
    sent_s = []
    with media_server(tmp_path) as server, publishing(tmp_path / "a.mp4", f"{server.rtsp}/live/a", sent_s.append):
        eventually(lambda: sent_s)
        yield server


def test_a_camera_that_takes_10_s_to_answer_is_read(server):
    with serve_proxy(f"{server.rtsp}/live/a", 10.5) as url:
        assert next(read_feed(url, threading.Event())).size_px == (208, 160)


def test_a_frozen_feed_is_reported_as_frozen(server, tmp_path):
    sent_s = []
    with publishing(tmp_path / "a.mp4", url := f"{server.rtsp}/live/b", sent_s.append) as frozen:
        eventually(lambda: sent_s)
        next(frames := read_feed(url, threading.Event()))
        frozen.set()
        with pytest.raises(FeedError, match="frozen"):
            list(frames)


def test_a_feed_with_non_square_pixels_is_resampled(server, tmp_path):
    pictures, sent_s = ((index / 10, np.full((160, 208, 3), index, np.uint8)) for index in range(10)), []
    write_video(tmp_path / "b.mp4", pictures, params="sar=2/1")
    with publishing(tmp_path / "b.mp4", url := f"{server.rtsp}/live/b", sent_s.append):
        eventually(lambda: sent_s)
        assert next(read_feed(url, threading.Event())).size_px == (416, 160)


def test_a_stop_ends_a_connection_attempt():
    stop = threading.Event()
    stop.set()
    with socket.create_server(("127.0.0.1", 0)) as silent:
        assert list(read_feed(f"rtsp://127.0.0.1:{silent.getsockname()[1]}/live", stop)) == []


def test_a_feed_whose_title_is_not_utf8_is_read(server):
    with serve_proxy(f"{server.rtsp}/live/a", 0) as url, av.open(url, options={"rtsp_transport": "tcp"}) as container:
        assert not container.metadata["title"].isascii()
    with serve_proxy(f"{server.rtsp}/live/a", 0) as url:
        assert next(read_feed(url, threading.Event())).size_px == (208, 160)


def test_a_video_whose_tags_are_not_utf8_runs(run_colours, line, first_run, tmp_path):
    path = tmp_path / "flight.mp4"
    with av.open(line[1]) as source, av.open(path, "w", container_options={"movflags": "use_metadata_tags"}) as target:
        stream = target.add_stream_from_template(source.streams.video[0])
        stream.metadata["handler_name"] = text = PLACEHOLDER.decode()
        target.metadata.update(dict.fromkeys(("title", "comment", "make", "model", "date", text), text))
        for packet in filter(lambda each: each.size, source.demux(video=0)):
            packet.stream = stream
            target.mux(packet)
    path.write_bytes(path.read_bytes().replace(PLACEHOLDER, INVALID_UTF8))
    shutil.copy(line[1].with_suffix(".SRT"), tmp_path)
    assert "Video: 960 x 540" in command("probe", path)
    result = run_colours(path)
    assert (result.status, len(result.findings)) == ("complete", len(first_run.findings))
