"""A real RTSP and RTMP server on loopback, and cameras that publish to it."""

import json
import socket
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av

USER, PASSWORD = "scout", "s3cr3t-w0rd"
"""They are needed to read the stream named `locked`."""


def free_port(kind: int = socket.SOCK_STREAM) -> int:
    """Find a port of the loopback address that nothing uses."""
    with socket.socket(type=kind) as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass(frozen=True)
class Server:
    rtsp: str
    rtmp: str
    process: subprocess.Popen


@contextmanager
def media_server(folder: Path, **settings: object) -> Iterator[Server]:
    """Run an RTSP and RTMP server on the loopback address. It needs `mediamtx` on the PATH, and takes its settings."""
    rtsp, rtmp = (f"127.0.0.1:{free_port()}" for _ in range(2))
    anyone = [{"action": "publish"}, {"action": "read", "path": "~^(live|open)"}]
    config = {
        **dict.fromkeys(("hls", "webrtc", "srt", "api", "metrics"), False),
        **{"rtspAddress": rtsp, "rtspTransports": ["tcp"], "rtmpAddress": rtmp, "readTimeout": "60s"},
        "authInternalUsers": [
            {"user": "any", "permissions": anyone},
            {"user": USER, "pass": PASSWORD, "permissions": [{"action": "read"}]},
        ],
        "paths": {"all_others": {}},
        **settings,
    }
    (folder / "mediamtx.yml").write_text(json.dumps(config))
    with subprocess.Popen(["mediamtx", "mediamtx.yml"], cwd=folder, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout
            assert any(b"[RTMP]" in line for line in process.stdout), "mediamtx did not start"
            threading.Thread(target=process.stdout.read, daemon=True).start()
            yield Server(f"rtsp://{rtsp}", f"rtmp://{rtmp}", process)
        finally:
            process.kill()


@contextmanager
def publishing(video: Path, url: str, on_frame: Callable[[float], None] = lambda _: None) -> Iterator[threading.Event]:
    """Send an H.264 video without B-frames in real time, over and over.

    It freezes while the yielded event is set. `on_frame` gets each frame's seconds since the start, as it is sent.
    """
    stop, frozen = threading.Event(), threading.Event()

    def send() -> None:
        with (
            av.open(video) as source,
            av.open(url, "w", "rtsp", container_options={"rtsp_flags": "prefer_tcp"}) as target,
        ):
            stream = target.add_stream_from_template(source.streams.video[0])
            rate = source.streams.video[0].average_rate or Fraction(30)
            packets = [(bytes(each), each.is_keyframe) for each in source.demux(video=0) if each.size]
            started_s, number = time.monotonic(), 0
            while not stop.wait(max(started_s + number / rate - time.monotonic(), 0)):
                packet = av.Packet(packets[number % len(packets)][0])
                packet.stream, packet.time_base, packet.is_keyframe = (
                    stream,
                    1 / rate,
                    packets[number % len(packets)][1],
                )
                packet.pts = packet.dts = number
                if not frozen.is_set():
                    target.mux(packet)
                    on_frame(float(number / rate))
                number += 1

    def send_while_served() -> None:
        with suppress(av.FFmpegError):
            send()

    thread = threading.Thread(target=send_while_served)
    thread.start()
    try:
        yield frozen
    finally:
        stop.set()
        thread.join()
