"""Kills `run`, `batch`, `review` and `watch` at random moments, and counts what is lost or doubled.

Each start goes on from what the last kill left. After a few kills the command may finish, and its result is compared
with that of one that was never killed.
"""

import json
import os
import random
import re
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from itertools import zip_longest
from pathlib import Path

import requests

from benchmarks.bars import Bar, Bench
from benchmarks.streaming import media_server, publishing
from simulate.field import cane_field
from simulate.flight import Flight, write_flight
from simulate.patches import Symptoms
from uavpipe.store.decisions import Decision, Decisions
from uavpipe.store.names import EVENTS, FINDINGS_GEOJSON, RUN_JSON
from uavpipe.store.run import read_run

KILLS, KILLS_IN_A_ROW = int(os.environ.get("KILLS", 200)), 5
FLIGHT, SEED = Flight(seconds=2, height_m=10, size_px=(960, 540), fps=10), 2_000_211
SYMPTOMS = Symptoms(patches_per_ha=900, radii_m=(0.7, 1.1), wide_share=0)
X264 = {"preset": "ultrafast", "bf": "0", "g": "10", "crf": "18"}
MODEL = ("--model", "canopy", "--device", "cpu")
PATIENCE_S, QUIET_S, DECISION_S, REVIEW_S = 300, 4, 0.02, 3


@dataclass
class Tally:
    """Of one command."""

    name: str
    kills: int = 0
    compared: int = 0
    lost: int = 0
    doubled: int = 0

    def compare(self, wanted: Sequence, found: Sequence) -> None:
        """Count what a finished result lacks and what it has too much of."""
        self.compared += len(wanted)
        self.lost += (Counter(wanted) - Counter(found)).total()
        self.doubled += (Counter(found) - Counter(wanted)).total()


class Command:
    """A uavpipe process, whose output goes to a file."""

    def __init__(self, scratch: Path, *arguments: object) -> None:
        self._log = scratch / "output.txt"
        with self._log.open("w") as log:
            line = [sys.executable, "-m", "uavpipe", *map(str, arguments)]
            self.process = subprocess.Popen(line, stdout=log, stderr=log)

    def wait_until(self, is_so: Callable[[], object]) -> None:
        """Wait for something, or for the process's end."""
        deadline_s = time.monotonic() + PATIENCE_S
        while not is_so() and self.process.poll() is None:
            assert time.monotonic() < deadline_s, f"it hangs: {self._log.read_text()}"
            time.sleep(0.01)

    def address(self) -> str:
        """Wait for the address of its page."""
        self.wait_until(lambda: re.search(r"http://\S+\n", self._log.read_text()))
        found = re.search(r"http://\S+", self._log.read_text())
        assert found, self._log.read_text()
        return found[0]

    def kill_within(self, span_s: float, rng: random.Random) -> bool:
        """Kill it at a random moment, and tell whether it was still running then."""
        with suppress(subprocess.TimeoutExpired):
            self.finish(rng.uniform(0, span_s))
            return False
        self.process.kill()
        self.process.wait()
        return True

    def finish(self, patience_s: float = PATIENCE_S) -> None:
        """Wait for its end, which must be a good one."""
        assert self.process.wait(patience_s) == 0, self._log.read_text()


def kill_bars(bench: Bench) -> Iterator[Bar]:
    """Kill each command a quarter of KILLS times."""
    scratch, rng = bench.scratch.absolute() / "kills", random.Random(0)
    shutil.rmtree(scratch, ignore_errors=True)
    (flights := scratch / "flights").mkdir(parents=True)
    field = cane_field(FLIGHT.field_size_m, 0.015, SEED, symptoms=SYMPTOMS)
    for name, speed_m_s in (("first", 5), ("second", 4), ("still", 0)):
        flight = replace(FLIGHT, speed_m_s=speed_m_s, unsteadiness=speed_m_s / 5)
        write_flight(field, flight, flights / f"{name}.mp4", X264)
    killings = {"run": _runs, "batch": _batches, "review": _reviews, "watch": _watches}
    tallies = [Tally(name) for name in killings]
    rounds = [killings[each.name](shutil.copytree(flights, scratch / each.name), each, rng) for each in tallies]
    for _ in zip_longest(*rounds):  # in turns, so that a benchmark that is cut short has tried all four
        print(*tallies, file=sys.stderr, flush=True)
    for tally in tallies:
        yield f"`{tally.name}`: kills", tally.kills, "at least", KILLS // 4
        yield f"`{tally.name}`: lost, of {tally.compared} findings and decisions compared", tally.lost, "at most", 0
        yield f"`{tally.name}`: doubled", tally.doubled, "at most", 0


def _runs(scratch: Path, tally: Tally, rng: random.Random) -> Iterator[None]:
    """Run again over a result that has a review, which each run must carry over."""
    arguments = ("run", scratch / "first.mp4", "-o", scratch / "out", "--overwrite", *MODEL)
    Command(scratch, *arguments).finish()
    _decide(scratch / "out")
    yield from _kill_repeatedly(scratch, arguments, scratch / "out" / RUN_JSON, tally, rng)


def _batches(scratch: Path, tally: Tally, rng: random.Random) -> Iterator[None]:
    """Do a second night, whose flight overlaps one that has been reviewed."""
    (scratch / "cards").mkdir()
    arguments = ("batch", scratch / "cards", "-o", scratch / "out", "--workers", 1, *MODEL)
    for name in ("first", "second"):
        for suffix in (".mp4", ".SRT"):
            shutil.copy(scratch / f"{name}{suffix}", scratch / "cards")
        if name == "first":
            Command(scratch, *arguments).finish()
            _decide(next((scratch / "out/runs").iterdir()))
    yield from _kill_repeatedly(scratch, arguments, scratch / "out/store/locks", tally, rng)


def _kill_repeatedly(
    scratch: Path, arguments: Sequence[object], sign: Path, tally: Tally, rng: random.Random
) -> Iterator[None]:
    """Kill a command between its first change of `sign`, which is when it begins to write, and its usual end."""
    out, before = scratch / "out", scratch / "before"
    shutil.copytree(out, before)

    def started() -> Command:
        def stamps() -> list[int]:
            with suppress(FileNotFoundError):
                return [path.stat().st_mtime_ns for path in (sign, *sign.glob("*"))]
            return []

        old, command = stamps(), Command(scratch, *arguments)
        command.wait_until(lambda: stamps() != old)
        return command

    command, started_s = started(), time.monotonic()
    command.finish()
    span_s, wanted = time.monotonic() - started_s, _findings(out)
    assert any(review for *_, review in wanted), "the result has no decision to lose"
    while tally.kills < KILLS // 4:
        shutil.rmtree(out)
        shutil.copytree(before, out)
        for number in range(min(KILLS_IN_A_ROW, KILLS // 4 - tally.kills)):
            command, started_s = started(), time.monotonic()
            if not command.kill_within(span_s, rng):
                span_s = span_s if number else time.monotonic() - started_s  # the machine has become less busy
                break
            tally.kills += 1
        else:
            Command(scratch, *arguments).finish()
        tally.compare(wanted, _findings(out))
        yield


def _reviews(scratch: Path, tally: Tally, rng: random.Random) -> Iterator[None]:
    """Decide as fast as the page could, with pauses in which the report is renewed. Each answer counts as saved."""
    out = scratch / "out"
    Command(scratch, "run", scratch / "first.mp4", "-o", out, *MODEL).finish()
    ids, sent, saved = [finding.id for finding in read_run(out).findings], 0, list[str]()

    def decide(address: str) -> None:
        nonlocal sent
        with requests.Session() as session, suppress(requests.RequestException):
            session.trust_env = False
            for _ in range(rng.randrange(1, 100)):
                sent += 1
                decision = {"id": ids[sent % len(ids)], "verdict": "renamed", "class_name": f"name {sent}"}
                session.post(f"{address}decide", json=decision).raise_for_status()
                saved.append(f"name {sent}")
                time.sleep(DECISION_S)

    while tally.kills < KILLS // 4:
        for _ in range(min(KILLS_IN_A_ROW, KILLS // 4 - tally.kills)):
            command = Command(scratch, "review", out, "--no-browser")
            (deciding := threading.Thread(target=decide, args=[command.address()])).start()
            tally.kills += command.kill_within(REVIEW_S, rng)
            deciding.join()
        (command := Command(scratch, "review", out, "--no-browser")).address()
        command.process.terminate()
        command.finish()
        decisions = Decisions(read_run(out))
        stored = [str(each.class_name) for each in decisions.history]
        unanswered = set(stored) - set(saved)  # saved, though the kill came before the answer
        latest = [each.class_name for each in decisions.latest.values()]
        shown = [name for name, _, review in _findings(out) if review]
        tally.compare([*saved, *unanswered, *latest], [*stored, *shown])
        (out / "review.jsonl").unlink(missing_ok=True)
        saved.clear()
        yield


def _watches(scratch: Path, tally: Tally, rng: random.Random) -> Iterator[None]:
    """Watch a still camera with no position, so that only its stored view keeps findings from coming again."""
    out = scratch / "out"
    with _feed(scratch) as url:

        def started() -> Command:
            command = Command(scratch, "watch", url, "-o", out, "--height", FLIGHT.height_m, "--port", 0, *MODEL)
            command.address()
            return command

        def finished(command: Command) -> list[int]:
            command.wait_until(lambda: _events(out))
            time.sleep(QUIET_S)
            command.process.terminate()
            command.finish()
            return _events(out)

        command, started_s = started(), time.monotonic()
        command.wait_until(lambda: _events(out))
        span_s, wanted = 1.5 * (time.monotonic() - started_s), finished(command)
        while tally.kills < KILLS // 4:
            shutil.rmtree(out)
            for _ in range(min(KILLS_IN_A_ROW, KILLS // 4 - tally.kills)):
                tally.kills += started().kill_within(span_s, rng)
            tally.compare(wanted, finished(started()))
            yield


@contextmanager
def _feed(scratch: Path) -> Iterator[str]:
    with media_server(scratch) as server, publishing(scratch / "still.mp4", f"{server.rtsp}/live"):
        yield f"{server.rtsp}/live"


def _decide(folder: Path) -> None:
    """Rename the first finding, reject the second, and accept the rest."""
    first, second, *rest = (run := read_run(folder)).findings
    Decisions(run).add(
        Decision(id=first.id, verdict="renamed", class_name="sulfur"),
        Decision(id=second.id, verdict="rejected"),
        *(Decision(id=each.id, verdict="accepted") for each in rest),
    )


def _findings(folder: Path) -> list[tuple[str, str, str | None]]:
    """List each finding's class, outline and review, as a user's GIS gets them."""
    features = json.loads((folder / FINDINGS_GEOJSON).read_bytes())["features"]
    return [(f["properties"]["class"], json.dumps(f["geometry"]), f["properties"].get("review")) for f in features]


def _events(folder: Path) -> list[int]:
    """List the id in each whole line. A finding that comes twice has an id that the unbroken watch lacks."""
    lines = (folder / EVENTS).read_text().split("\n")[:-1] if (folder / EVENTS).exists() else []
    return [json.loads(line)["id"] for line in lines]
