"""What the benchmark scripts share: their options, the reference tools, and the table of bars."""

import argparse
import json
import subprocess
import sys
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parents[2]
Bar = tuple[str, float, str, float]
"""What is measured, its value, "at least", "at most" or "" for no bar, and the limit."""


@dataclass(frozen=True)
class Bench:
    shared: Path
    scratch: Path

    @property
    def potato_strip(self) -> Path:
        """Give the labelled real ground that the reference flights fly over."""
        return self.shared / "data/potato-field/test.jpg"

    @property
    def potato_weights(self) -> Path:
        """Give the weights that were trained on other ground of that field."""
        return self.shared / "models/potato-yolov8n-seg.pt"

    def fly(self, name: str, ground: Path, options: str = "") -> Path:
        """Render a flight, unless it is there from before, and give its video."""
        if not (self.scratch / name / "truth.geojson").exists():
            python(self.shared / "flights/fly.py", ground, self.scratch / name, *options.split())
        return self.scratch / name / "flight.mp4"

    def score(self, run_folder: Path, video: Path, *options: str) -> dict[str, Any]:
        """Score a run's findings against the truth beside its video."""
        truth = video.with_name("truth.geojson")
        findings = run_folder / "findings.geojson"
        return json.loads(python(self.shared / "flights/score.py", findings, truth, *options))


Parts = Mapping[str, Callable[[Bench], Iterable[Bar]]]


def python(*arguments: str | Path) -> str:
    """Run Python in another process, and give what it prints."""
    return subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.PIPE, text=True).stdout


def bench_from_arguments(description: str | None, parts: Collection[str] = ()) -> tuple[Bench, list[str]]:
    """Read the command line, and give the bench with the parts to run."""
    parser = argparse.ArgumentParser(description=description)
    if parts:
        parser.add_argument("part", nargs="?", choices=list(parts), help="default: all")
    parser.add_argument("--shared", type=Path, default=ROOT.parent / "shared")
    parser.add_argument("--scratch", type=Path, default=ROOT / "scratch")
    options = parser.parse_args()
    if not (options.shared / "flights/fly.py").exists():
        sys.exit(f"{options.shared} does not hold the developers' data.")
    return Bench(options.shared, options.scratch), [options.part] if parts and options.part else list(parts)


def check_bars(description: str | None, parts: Parts, on_request: Parts | None = None) -> None:
    """Print a Markdown table, and exit with 1 if a bar is missed."""
    usual, parts = list(parts), {**parts, **(on_request or {})}
    bench, chosen = bench_from_arguments(description, parts)
    print("| Measure | Result | Bar | Met |\n|---|---|---|---|")
    all_met = True
    for part in chosen if len(chosen) == 1 else usual:
        for label, value, side, limit in parts[part](bench):
            is_met = not side or (value >= limit if side == "at least" else value <= limit)
            verdict = f"{side} {limit} | {'yes' if is_met else 'NO'}" if side else " | "
            print(f"| {label} | {round(value, 3):.4g} | {verdict} |", flush=True)
            all_met &= is_met
    sys.exit(0 if all_met else 1)
