#!/usr/bin/env python3
"""Run uavpipe, its peers and the floor side by side, and check the bars on speed.

Needs the developers' data folder, Linux, the `peers` extra, and an otherwise idle machine. Each run is a line on
standard error as it ends; the bars go to standard output. `gpu` needs a CUDA card, and the others use only the CPU.
"""

import json
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from benchmarks.bars import Bar, Bench, check_bars, python
from benchmarks.runs import HERE, Cost, Run, timed_floor, timed_python, timed_run
from simulate.field import cane_field
from uavpipe.models.card import read_card
from uavpipe.support.offline import isolate_libraries

GSD = "0.006"
LONG = "--route survey --seconds 38"
TRACK_FRAMES = (1, 5, 10, 20)
"""A peer's shorter tracks are dropped. It gets whichever of these limits gives it the best F1."""


def show(label: str, cost: Cost, f1: float | None = None, detail: str = "") -> None:
    """Print a row of the table."""
    print(f"| {label} | {cost.seconds:.1f} | {cost.peak_mb:.0f} | {f1 or ''} | {detail} |", file=sys.stderr, flush=True)


def show_run(label: str, run: Run) -> Run:
    """Print a run's row, with its stages."""
    stages = ", ".join(f"{name} {seconds:.1f}" for name, seconds in run.record["seconds"].items() if seconds >= 0.1)
    show(label, run, run.score["f1"], f"{run.record['tiles']} tiles, {run.record['findings']} findings; {stages}")
    return run


def median_of_three[SomeCost: Cost](measure: Callable[[], SomeCost]) -> SomeCost:
    """Measure three times, and give the middle one."""
    return sorted((measure() for _ in range(3)), key=lambda cost: cost.seconds)[1]


def peers(bench: Bench, label: str, way: str, weights: Path, *options: str) -> dict[str, tuple[Cost, float]]:
    """Time a peer with each tracker. One process feeds both, and each is charged all but the other's time."""
    video, folder = bench.fly("line", bench.potato_strip), bench.scratch / "peer"
    whole, results = timed_python(HERE / "peers.py", way, video, weights, folder, *options), {}
    seconds = json.loads((folder / "tracker_seconds.json").read_text())
    for tracker in seconds:
        tracks, scores = json.loads((folder / f"{tracker}.geojson").read_text())["features"], {}
        for frames in TRACK_FRAMES:
            kept = [track for track in tracks if track["properties"]["frames"] >= frames]
            (folder / "findings.geojson").write_text(json.dumps({"features": kept}))
            scores[frames] = bench.score(folder, video)["f1"]
        frames = max(scores, key=scores.__getitem__)
        results[tracker] = Cost(whole.seconds - sum(seconds.values()) + seconds[tracker], whole.peak_mb), scores[frames]
        show(f"{label}, {tracker}", *results[tracker], f"tracks of {frames} frames or more")
    return results


def potato_run(bench: Bench, video: Path, *options: str | Path, without: str = "") -> Run:
    """Time the potato weights on a video, maybe with one part switched off."""
    model = ("--model", bench.potato_weights, "--train-gsd", GSD, "--device", "cpu")
    program = (HERE / "ablated.py", without) if without else ("-m", "uavpipe")
    return timed_run(bench, video, *model, *options, program=program)


def peer_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the reference flight against the peers."""
    video, weights = bench.fly("line", bench.potato_strip), bench.potato_weights
    potato_run(bench, video, "--no-video")  # which converts the model
    show("Decoding", decoding := median_of_three(lambda: timed_floor(video)))
    show("Decoding and encoding", timed_floor(video, encode=True))
    ours = show_run("uavpipe --no-video", median_of_three(lambda: potato_run(bench, video, "--no-video")))
    show_run("uavpipe", potato_run(bench, video))
    (config := bench.scratch / "32-bit.yaml").write_text("half_precision: false")
    exact = show_run("uavpipe --no-video, 32-bit", potato_run(bench, video, "--no-video", "--config", config))
    yield "line: time without video over decoding", ours.seconds / decoding.seconds, "at most", 2.8

    peers(bench, "Ultralytics on whole frames", "whole", weights)
    sliced = {way: peers(bench, way, way, weights) for way in ("supervision", "sahi")}
    cost, f1 = sliced["supervision"]["botsort"]
    yield "line: times faster than the slicer with BoT-SORT", cost.seconds / ours.seconds, "at least", 40
    yield "line: the same in 32 bits", cost.seconds / exact.seconds, "", 0
    yield "line: F1 above that peer's", ours.score["f1"] - f1, "at least", 0.001
    best = max(sliced, key=lambda way: round(sliced[way]["botsort"][1], 2))
    converted = Path(python(HERE / "peers.py", "export", video, weights, bench.scratch / "peer").splitlines()[-1])
    peers(bench, f"{best} on OpenVINO", best, converted)
    cost, _ = peers(bench, f"{best} on OpenVINO, every fifth frame", best, converted, "--step", "5")["botsort"]
    yield "line: times faster than the tuned peer", cost.seconds / ours.seconds, "", 0


def part_bars(bench: Bench) -> Iterator[Bar]:
    """Measure what each part of the pipeline adds."""
    line, high = bench.fly("line", bench.potato_strip), bench.fly("high", bench.potato_strip, "--height 28 --fps 10")
    config, runs = bench.scratch / "looks.yaml", {}
    for label, video, looks, without in [
        ("uavpipe", line, {}, ""),
        ("every frame decoded", line, {"key_frames": False}, ""),
        ("no second looks", line, {"recheck": False}, ""),
        ("two looks at all ground", line, {"recheck": False, "count": 2}, ""),
        ("no fusion", line, {}, "fusion"),
        ("from 28 m", high, {}, ""),
        ("from 28 m, no scale matching", high, {}, "scale"),
    ]:
        config.write_text(json.dumps({"looks": looks}))
        runs[label] = show_run(label, potato_run(bench, video, "--no-video", "--config", config, without=without))
    f1 = {label: run.score["f1"] for label, run in runs.items()}
    yield "F1 that second looks add", f1["uavpipe"] - f1["no second looks"], "", 0
    yield "F1 that fusion adds", f1["uavpipe"] - f1["no fusion"], "", 0
    yield "F1 that scale matching adds, from 28 m", f1["from 28 m"] - f1["from 28 m, no scale matching"], "", 0


def minute_bars(bench: Bench) -> Iterator[Bar]:
    """Measure a minute of 4K against its decoding."""
    ground = bench.scratch / "cane1/field.jpg"
    if not ground.with_suffix(".json").exists():
        cane_field((50, 75), 0.0125, 2_000_101).save(ground)
    video = bench.fly("minute", ground, "--gsd 0.0125 --seconds 60")
    timed_run(bench, video, "--no-video", "--device", "cpu")  # which converts the model
    show("Minute: decoding", decoding := timed_floor(video))
    bare = show_run("Minute: uavpipe --no-video", timed_run(bench, video, "--no-video", "--device", "cpu"))
    show("Minute: decoding and encoding", copying := timed_floor(video, encode=True))
    drawn = show_run("Minute: uavpipe", timed_run(bench, video, "--device", "cpu"))
    yield "minute: time without video over decoding", bare.seconds / decoding.seconds, "at most", 1
    yield "minute: time with video over decoding and encoding", drawn.seconds / copying.seconds, "at most", 1.3


def growth_bars(bench: Bench) -> Iterator[Bar]:
    """Measure how the time grows with the flight.

    The long flight also has two passes to merge.
    """
    line, long = bench.fly("half", bench.potato_strip, "--seconds 4"), bench.fly("long", bench.potato_strip, LONG)
    short = show_run("4 s", median_of_three(lambda: potato_run(bench, line, "--no-video")))
    tenfold = show_run("80 s", potato_run(bench, long, "--no-video"))
    short_m2, long_m2 = (
        json.loads((run.folder / "coverage.geojson").read_text())["features"][0]["properties"]["area_m2"]
        for run in (short, tenfold)
    )
    label = f"growth of the time, for {long_m2 / short_m2:.1f} times the ground"
    yield label, tenfold.seconds / short.seconds, "at most", 11
    short_s, long_s = (run.record["seconds"]["tracking"] / run.record["findings"] for run in (short, tenfold))
    yield "growth of the time that merging takes for each finding", long_s / short_s, "", 0


def as_checkpoint(folder: Path) -> Path:
    """Save a model folder as an Ultralytics checkpoint, for the peer."""
    isolate_libraries()
    import torch
    from ultralytics.nn.tasks import SegmentationModel

    from uavpipe.models.weights import load_model

    card = read_card(folder)
    stock = SegmentationModel(f"{card.architecture}.yaml", nc=len(card.classes), verbose=False)
    stock.load_state_dict(load_model(folder).state_dict())
    stock.names = dict(enumerate(card.classes))
    torch.save({"model": stock, "train_args": {"task": "segment"}}, folder.with_suffix(".pt"))
    return folder.with_suffix(".pt")


def gpu_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the GPU path against the peers.

    YOLOv8s-seg is trained on the potatoes first, so that there are as many masks to make as in real use.
    """
    model, strip = bench.scratch / "yolov8s-seg", bench.potato_strip.with_name("train.jpg")
    if not model.exists():
        (data := bench.scratch / "potatoes").mkdir(parents=True, exist_ok=True)
        for file in (strip, strip.with_suffix(".json")):
            (data / file.name).write_bytes(file.read_bytes())
        recipe = ("--architecture", "yolov8s-seg", "--tile-px", "640", "--epochs", "30", "--device", "cuda")
        python("-m", "uavpipe", "train", data, "-o", model, "--gsd", GSD, *recipe)
    line, long = bench.fly("line", bench.potato_strip), bench.fly("long", bench.potato_strip, LONG)
    short, tenfold = (
        show_run(
            f"GPU: {video.parent.name}", timed_run(bench, video, "--model", model, "--no-video", "--device", "cuda")
        )
        for video in (line, long)
    )
    path = f"{tenfold.record['codecs']['decoder']}; {tenfold.record['models'][0]['backend']}"
    yield f"gpu: frames a second over 80 s ({path})", tenfold.record["frames"] / tenfold.seconds, "at least", 300
    cost, _ = peers(bench, "GPU: supervision", "supervision", as_checkpoint(model), "--device", "cuda")["botsort"]
    yield "gpu: times faster than the slicer with BoT-SORT, over 8 s", cost.seconds / short.seconds, "at least", 20


if __name__ == "__main__":
    parts = {"minute": minute_bars, "growth": growth_bars, "parts": part_bars, "peers": peer_bars}
    check_bars(__doc__, parts, on_request={"gpu": gpu_bars})
