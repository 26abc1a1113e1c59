#!/usr/bin/env python3
"""Train each architecture on the potato field with one equal budget, and compare them on the other strip.

Needs the developers' data folder. Models are trained once and kept. Prints a Markdown table.
"""

import json
import shutil
import statistics
import time
from pathlib import Path

import numpy as np

from benchmarks.bars import Bench, bench_from_arguments, python
from benchmarks.potato import STRIP_PX, write_crop
from uavpipe.api import load_one_model
from uavpipe.device import choose_device
from uavpipe.models.architectures import count_gflops, count_parameters
from uavpipe.models.weights import load_model

NAMES = BASELINE, *_ = ("yolov8n", "ef-yolov8n", "canefocus-net", "scs-yolo", "yolov8-lsw")
BUDGET = ["--gsd", "0.006", "--tile-px", "192", "--batch", "16", "--epochs", "10", "--quiet"]
CROP_PX = 640
TIMED_TILES, TIMED_ROUNDS = 20, 5


def trained(bench: Bench, name: str) -> Path:
    """Train an architecture on the potatoes, unless that is done, and give its folder."""
    data, model = bench.scratch / "architectures/train", bench.scratch / "architectures" / name
    data.mkdir(parents=True, exist_ok=True)
    for file in ("train.jpg", "train.json"):
        if not (data / file).exists():
            shutil.copyfile(bench.potato_strip.with_name(file), data / file)
    if not (model / "card.yaml").exists():
        how: list[str | Path] = (
            ["--resume", model] if model.exists() else [data, "-o", model, "--architecture", name, *BUDGET]
        )
        python("-m", "uavpipe", "train", *how)
    return model


def cropped_test_strip(bench: Bench) -> Path:
    """Cut the test strip into many pictures, since the bootstrap draws pictures."""
    folder = bench.scratch / "architectures/test"
    for left in range(0, STRIP_PX[0], CROP_PX):
        for top in range(0, STRIP_PX[1], CROP_PX):
            write_crop(bench.potato_strip, (left, top, left + CROP_PX, top + CROP_PX), folder / f"{left}-{top}.png")
    return folder


def tile_ms(model: Path) -> float:
    """Measure the time of one 640 px tile, through the backend that a run uses."""
    backend = choose_device("cpu").open_backend(
        model, load_one_model(model, None, "cpu")[1].sha256, CROP_PX, half=False
    )
    tiles, seconds = np.random.default_rng(0).integers(256, size=(TIMED_TILES, CROP_PX, CROP_PX, 3), dtype=np.uint8), []
    for _ in range(TIMED_ROUNDS):
        started_s = time.perf_counter()
        list(backend.infer(tiles))
        seconds.append(time.perf_counter() - started_s)
    return 1000 * statistics.median(seconds) / TIMED_TILES


def with_interval(figure: dict, sign: str = "") -> str:
    """Write a figure with its interval."""
    return "{value:{0}.3f} ({low:{0}.3f} to {high:{0}.3f})".format(sign, **figure)


def main() -> None:
    """Train and test each architecture, and print the table."""
    bench = bench_from_arguments(__doc__)[0]
    models, crops = {name: trained(bench, name) for name in NAMES}, cropped_test_strip(bench)
    print("| Architecture | mAP50 | mAP50-95 | mAP50 less yolov8n's | Parameters | GFLOPs | ms a tile |")
    print("|---" * 7 + "|")
    for name, model in models.items():
        scores = model.with_name(f"{name}-eval")
        shutil.rmtree(scores, ignore_errors=True)
        python("-m", "uavpipe", "eval", model, crops, "-o", scores, "--against", models[BASELINE], "--device", "cpu")
        report, network = json.loads((scores / "metrics.json").read_text()), load_model(model)
        cells = [
            *(with_interval(report["intervals"][key]) for key in ("map50", "map50_95")),
            with_interval(report["against"]["differences"]["map50"], "+") if name != BASELINE else "",
            *(f"{count_parameters(network):,}", f"{count_gflops(network):.1f}", f"{tile_ms(model):.0f}"),
        ]
        print(f"| `{name}` | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
