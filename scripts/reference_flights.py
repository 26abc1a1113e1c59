#!/usr/bin/env python3
"""Fly the reference flights, run uavpipe on them with default settings, and check every bar.

Needs the developers' data folder, Linux, and an otherwise idle machine. Flights are rendered once and kept.
Prints a Markdown table, and exits with 1 if a bar is missed.
"""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyproj
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from benchmarks.bars import Bar, Bench, check_bars
from benchmarks.runs import Run, timed_run

FLIGHTS = {
    "line": "",
    "crab": "--crab 70 --canopy 3",
    "survey": "--route survey --seconds 5",
    "drift": "--route survey --seconds 5 --gps-drift 1",
    "climb": "--route climb",
    "pitch": "--pitch -60",
    "hover": "--route hover --gimbal",
    "long-hover": "--route hover --gimbal --seconds 40",
    "blind-hover": "--route hover",
    # 80 s, out and back: fly.py paints only streaks beyond about 230 m in one direction.
    "long": "--route survey --seconds 38",
}
LOW_SURVEY = "--size 1920 1080 --height 8 --speed 3 --seconds 5 --fps 15 --route survey --legs 3"
LENS = "--distortion 0.05 --readout 0.02"
RELIEF = "--slope 5 --uphill 290 --hills 1 --crop 0.3 --wind 0.04 --clouds 0.4"
CAMERA_FLIGHTS = {"flat": LOW_SURVEY, "lens": f"{LOW_SURVEY} {LENS}", "relief": f"{LOW_SURVEY} {LENS} {RELIEF}"}
MIN_F1 = {"line": 0.78, "crab": 0.78, "survey": 0.75, "climb": 0.67, "pitch": 0.68, "hover": 0.75}
MAX_OFFSET_M = {"line": 0.3, "crab": 0.3, "pitch": 0.5}


def fly_and_run(bench: Bench, name: str, video_flag: str = "--no-video", *options: str | Path) -> Run:
    """Render a reference flight, and run the potato weights on it."""
    video = bench.fly(name, bench.potato_strip, (FLIGHTS | CAMERA_FLIGHTS)[name])
    return timed_run(bench, video, "--model", bench.potato_weights, "--train-gsd", "0.006", video_flag, *options)


def accuracy_bars(bench: Bench) -> Iterator[Bar]:
    """Measure counts, places and areas on the reference flights."""
    runs = {name: fly_and_run(bench, name) for name in FLIGHTS if name != "long"}
    for name, f1 in MIN_F1.items():
        yield f"{name}: F1", runs[name].score["f1"], "at least", f1
    for name, offset_m in MAX_OFFSET_M.items():
        yield f"{name}: offset, m", runs[name].score["offset_m"], "at most", offset_m
    for name in ("line", "crab"):
        yield f"{name}: error in total area, %", 100 * abs(runs[name].score["area_ratio"] - 1), "at most", 20
    change = runs["drift"].record["findings"] / runs["survey"].record["findings"] - 1
    yield "drift: change in the survey's count, %", 100 * abs(change), "at most", 5
    for name in ("hover", "long-hover"):
        yield f"{name}: tiles", runs[name].record["tiles"], "at most", 200
    yield "blind-hover: objects inside a stated error, %", 100 * covered_share(runs["blind-hover"]), "at least", 95


def camera_bars(bench: Bench) -> Iterator[Bar]:
    """Measure what a real lens, and then uneven ground, cost a low survey of three passes."""
    runs = {name: fly_and_run(bench, name).folder for name in CAMERA_FLIGHTS}
    flat, lens, relief = (bench.score(run, run.with_name("flight.mp4"), "--local") for run in runs.values())
    yield "flat: F1", flat["f1"], "", 0
    yield "flat: 95% of places within, m", flat["error_p95_m"], "", 0
    yield "lens: F1", lens["f1"], "", 0
    yield "lens: 95% of places within, m", lens["error_p95_m"], "at most", 0.15
    yield "relief: F1", relief["f1"], "at least", 0.79
    yield "relief: 95% of places within, m", relief["error_p95_m"], "", 0
    yield "relief: error in total area, %", 100 * abs(relief["area_ratio"] - 1), "", 0


def recheck_bars(bench: Bench) -> Iterator[Bar]:
    """Measure what rechecks add on the rough flight."""
    config = bench.scratch / "looks.yaml"
    for recheck in (True, False):
        config.write_text(json.dumps({"looks": {"recheck": recheck}}))
        run = fly_and_run(bench, "relief", "--no-video", "--config", config)
        score = bench.score(run.folder, run.folder.with_name("flight.mp4"), "--local")
        detail = f"{run.record['tiles']} tiles, precision {score['precision']}, recall {score['recall']}"
        yield f"relief, {'with' if recheck else 'without'} rechecks ({detail}): F1", score["f1"], "", 0


def covered_share(run: Run) -> float:
    """Give the share of true objects that can each be given a finding of their own whose error circle holds them.

    Without a heading no finding can be matched by place, so the share is taken of the smaller of the two counts.
    """
    found, truth = (
        json.loads(path.read_text())["features"]
        for path in (run.folder / "findings.geojson", run.folder.with_name("truth.geojson"))
    )
    truth = [feature for feature in truth if not feature["properties"]["ignore"]]
    found_deg, truth_deg = (
        shapely.get_coordinates([shapely.geometry.shape(feature["geometry"]).centroid for feature in features])
        for features in (found, truth)
    )
    lon_a, lat_a, lon_b, lat_b = np.broadcast_arrays(*found_deg.T[:, :, None], *truth_deg.T[:, None, :])
    _, _, distances_m = pyproj.Geod(ellps="WGS84").inv(lon_a, lat_a, lon_b, lat_b)
    errors_m = np.array([feature["properties"]["position_error_m"] for feature in found])
    partners = maximum_bipartite_matching(csr_array(distances_m <= errors_m[:, None]))
    return (partners >= 0).sum() / min(len(found), len(truth))


def memory_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the peak memory of a short flight and of a long one."""
    short, long = fly_and_run(bench, "line", "--video"), fly_and_run(bench, "long", "--video")
    yield f"line: peak memory with video ({short.seconds:.0f} s), MB", short.peak_mb, "at most", 2500
    growth = long.peak_mb / short.peak_mb - 1
    yield f"long: growth of peak memory (F1 {long.score['f1']}, {long.seconds:.0f} s), %", 100 * growth, "at most", 10


if __name__ == "__main__":
    check_bars(
        __doc__, {"accuracy": accuracy_bars, "camera": camera_bars, "rechecks": recheck_bars, "memory": memory_bars}
    )
