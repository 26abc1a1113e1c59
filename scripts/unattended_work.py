#!/usr/bin/env python3
"""Measure `uavpipe watch` on a simulated 1080p30 feed, and a batch's second night, and check their bars.

Needs mediamtx on the PATH, and an otherwise idle machine. `soak` takes 30 minutes, and the others a few.
`kills` runs only when named. It kills the commands 200 times, or as often as the variable KILLS says.
"""

import json
import shutil
import socket
import statistics
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

import av
import numpy as np
import psutil
from pymavlink.dialects.v20 import common as mavlink

from benchmarks.bars import Bar, Bench, check_bars, python
from benchmarks.kills import kill_bars
from benchmarks.streaming import Server, free_port, media_server, publishing
from simulate.field import cane_field
from simulate.flight import GROUND

SIZE_PX, FPS, HEIGHT_M, STEP_PX, LAP_FRAMES = (1920, 1080), 30, 16, 14, 600
GSD_M = HEIGHT_M / (0.7 * SIZE_PX[0])
SPEED_M_S = STEP_PX * GSD_M * FPS
SEED = 2_000_201
DELAY_S, SOAK_S, SETTLED_S, OUTAGE_S, VIDEOS = 180, 1800, 300, 12, 1000


def endless_field(bench: Bench) -> Path:
    """Render a video that can be played in a loop.

    A simulated field and its mirror image pass under the camera, so the video's end joins its start.
    """
    path = bench.scratch / "endless.mp4"
    if not path.exists():
        half = cane_field((SIZE_PX[0] * GSD_M, STEP_PX * LAP_FRAMES / 2 * GSD_M), GSD_M, SEED).rgb
        strip = np.concatenate([half, half[::-1]])
        with av.open(path, "w") as container:
            stream = container.add_stream("libx264", FPS, {"preset": "superfast", "bf": "0", "g": "30", "b": "8M"})
            stream.cctx.width, stream.cctx.height = SIZE_PX
            for number in range(LAP_FRAMES):
                rgb = strip.take(np.arange(SIZE_PX[1]) - number * STEP_PX, 0, mode="wrap")
                container.mux(stream.encode(av.VideoFrame.from_ndarray(rgb, "rgb24")))
            container.mux(stream.encode())
    return path


@dataclass
class Watched:
    folder: Path
    process: psutil.Process
    delays_s: list[float] = field(default_factory=list)
    """For each event, from the arrival of its confirming frame until another program could read it."""

    def follow_events(self) -> None:
        """Note when each event appears, until the watch ends."""
        line = ""
        with (self.folder / "events.jsonl").open() as file:
            while self.process.is_running():
                if (line := line + file.readline()).endswith("\n"):
                    self.delays_s.append(time.time() - datetime.fromisoformat(json.loads(line)["time"]).timestamp())
                    line = ""
                else:
                    time.sleep(0.01)

    def gaps(self, reason: str) -> list[dict]:
        """List the gaps that have this reason."""
        gaps = map(json.loads, (self.folder / "gaps.jsonl").read_text().splitlines())
        return [gap for gap in gaps if gap["reason"] == reason]


@contextmanager
def watched(bench: Bench, server: Server, name: str, udp_port: int) -> Iterator[Watched]:
    """Run `uavpipe watch` on the server's feed."""
    folder = bench.scratch / name
    shutil.rmtree(folder, ignore_errors=True)
    options = ["--model", "canopy", "--mavlink", f"udp:127.0.0.1:{udp_port}", "--max-video-gb", "0.5", "--port", "0"]
    with subprocess.Popen(
        [sys.executable, "-m", "uavpipe", "watch", f"{server.rtsp}/live", "-o", folder, *options]
    ) as run:
        try:
            while not (folder / "events.jsonl").exists() and run.poll() is None:
                time.sleep(0.1)
            watch = Watched(folder, psutil.Process(run.pid))
            threading.Thread(target=watch.follow_events, daemon=True).start()
            yield watch
        finally:
            run.terminate()


@contextmanager
def flying(bench: Bench, server: Server, udp_port: int, start_m: float = 0) -> Iterator[None]:
    """Send the endless field and five positions a second, flying north."""
    with socket.socket(type=socket.SOCK_DGRAM) as sender:

        def send_position(time_s: float) -> None:
            if round(time_s * FPS) % 6 == 0:
                lon, lat = GROUND.points_to_lonlat(np.array([[0, start_m + SPEED_M_S * time_s]]))[0]
                values = 0, 1e7 * lat, 1e7 * lon, 0, 1e3 * HEIGHT_M, 100 * SPEED_M_S, 0, 0, 0
                message = mavlink.MAVLink_global_position_int_message(*map(round, values))
                sender.sendto(message.pack(mavlink.MAVLink(None, 1, 1)), ("127.0.0.1", udp_port))

        with publishing(endless_field(bench), f"{server.rtsp}/live", send_position):
            yield


def delay_bars(bench: Bench) -> Iterator[Bar]:
    """Measure how soon findings are announced, and how soon a lost feed is back."""
    port = free_port(socket.SOCK_DGRAM)
    endless_field(bench)
    with media_server(bench.scratch) as server, watched(bench, server, "delay", port) as watch:
        with flying(bench, server, port):
            watch.process.cpu_percent()
            time.sleep(DELAY_S)
            cores, delays_s = watch.process.cpu_percent() / 100, list(watch.delays_s)
        time.sleep(OUTAGE_S)
        with flying(bench, server, port, start_m=2 * DELAY_S * SPEED_M_S):
            returned_s = time.time()
            time.sleep(OUTAGE_S)
    first_s, _, last_s = (float(np.median(each)) for each in np.array_split(delays_s, 3))
    yield f"delay of {len(delays_s)} events, 95th percentile, s", float(np.quantile(delays_s, 0.95)), "at most", 2
    yield f"its median in the last third less that in the first ({first_s:.2f} s)", last_s - first_s, "at most", 0.2
    yield "cores in use", cores, "", 0
    yield "time missed for falling behind, s", sum(gap["seconds"] for gap in watch.gaps("behind")), "", 0
    back_s = datetime.fromisoformat(watch.gaps("offline")[-1]["to"]).timestamp() - returned_s
    yield f"from the feed's return after {OUTAGE_S} s to its first picture, s", back_s, "at most", 10


def soak_bars(bench: Bench) -> Iterator[Bar]:
    """Measure memory and disk over a long watch.

    Memory is the median resident size over the half minute before each mark.
    """
    port, sizes_mb = free_port(socket.SOCK_DGRAM), []
    endless_field(bench)
    with (
        media_server(bench.scratch) as server,
        watched(bench, server, "soak", port) as watch,
        flying(bench, server, port),
    ):
        started_s = time.monotonic()
        for second in range(1, SOAK_S + 1):
            time.sleep(max(started_s + second - time.monotonic(), 0))
            sizes_mb.append(watch.process.memory_info().rss / 1e6)
    (bench.scratch / "soak-mb.json").write_text(json.dumps(sizes_mb))
    early_mb, late_mb = (statistics.median(sizes_mb[mark - 30 : mark]) for mark in (SETTLED_S, SOAK_S))
    yield "events", len(watch.delays_s), "", 0
    yield f"growth of memory from minute 5 ({early_mb:.0f} MB) to 30, %", 100 * (late_mb / early_mb - 1), "at most", 5
    yield "video kept, GB", sum(path.stat().st_size for path in watch.folder.glob("annotated/*")) / 1e9, "at most", 0.5


def second_night_bars(bench: Bench) -> Iterator[Bar]:
    """Time a second night over many finished videos.

    The first night takes a few minutes, once. The videos are two small frames each.
    """
    cards, rng = bench.scratch / "thousand", np.random.default_rng(0)
    for number in range(VIDEOS):
        if not (path := cards / f"card{number // 20}" / f"DJI_{number % 20:04}.MP4").exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with av.open(path, "w", "mp4") as container:
                stream = container.add_stream("libx264", FPS)
                stream.cctx.width = stream.cctx.height = 128
                frame = av.VideoFrame.from_ndarray(rng.integers(256, size=(128, 128, 3), dtype=np.uint8), "rgb24")
                container.mux([*stream.encode(frame), *stream.encode(frame), *stream.encode()])
    for _ in range(2):
        started_s = time.perf_counter()
        python(
            "-m",
            "uavpipe",
            "batch",
            cards,
            "-o",
            bench.scratch / "thousand-out",
            "--model",
            "canopy",
            "--no-video",
            "-q",
        )
    yield f"a second night over {VIDEOS} finished videos, s", time.perf_counter() - started_s, "at most", 10


if __name__ == "__main__":
    check_bars(
        __doc__, {"delay": delay_bars, "soak": soak_bars, "second-night": second_night_bars}, {"kills": kill_bars}
    )
