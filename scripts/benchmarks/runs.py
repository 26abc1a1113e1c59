"""Times whole processes, and scores what they find. Needs Linux."""

import json
import os
import sys
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.bars import Bench

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Cost:
    seconds: float
    peak_mb: float


@dataclass(frozen=True)
class Run(Cost):
    folder: Path
    record: dict[str, Any]
    score: dict[str, Any]


def timed_python(*arguments: str | Path, statuses: Sequence[int] = (0,)) -> Cost:
    """Run Python in another process, and measure its time and peak memory."""
    command, started_s = [sys.executable, *map(str, arguments)], time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.executable, command, os.environ), 0)
    if os.waitstatus_to_exitcode(status) not in statuses:
        sys.exit(f"This failed: {' '.join(command)}")
    return Cost(time.perf_counter() - started_s, usage.ru_maxrss * 1024 / 1e6)


def timed_run(
    bench: Bench, video: Path, *options: str | Path, program: Sequence[str | Path] = ("-m", "uavpipe")
) -> Run:
    """Time `uavpipe run` on a flight, and score it."""
    folder = video.with_name("out")
    cost = timed_python(*program, "run", video, "-o", folder, "--overwrite", "-q", *options)
    record = json.loads((folder / "run.json").read_text())
    return Run(cost.seconds, cost.peak_mb, folder, record, bench.score(folder, video))


def timed_floor(video: Path, *, encode: bool = False) -> Cost:
    """Time the bare decoding of a video, or its decoding and encoding."""
    target = [video.with_name("copy.mp4")] if encode else []
    return timed_python(HERE / "floor.py", video, *target)
