#!/usr/bin/env python3
"""Measure the review loop on the potato field, with the true labels in the place of a person.

One half of the test strip is flown, reviewed and trained on. A flight over the other half is scored before and after.
Needs the developers' data folder. Flights and models are made once and kept.
"""

import shutil
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import shapely

from benchmarks.bars import Bar, Bench, check_bars, python
from benchmarks.potato import STRIP_PX, write_crop
from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import polygonal
from uavpipe.store.decisions import Decision, Decisions
from uavpipe.store.findings_files import write_findings_geojson
from uavpipe.store.geojson import read_features
from uavpipe.store.names import FINDINGS_GEOJSON
from uavpipe.store.run import StoredRun, read_run
from uavpipe.store.views import read_stored_views, write_stored_views

GSD = "0.006"
TRAINING = ["--gsd", GSD, "--tile-px", "320", "--epochs", "8", "--quiet"]
MIN_SHARED = 0.25
"""Of the smaller of a finding and a true object, for the two to be one thing."""
Truth = list[tuple[shapely.Geometry, str]]


def half_of_strip(bench: Bench, half: int) -> Path:
    """Write half of the potato strip, with its labels. The northern half is 0."""
    width, height = STRIP_PX[0], STRIP_PX[1] // 2
    window_px = (0, half * height, width, (half + 1) * height)
    return write_crop(bench.potato_strip, window_px, bench.scratch / "loop" / f"half{half}.png")


def run_on(video: Path, folder: Path, model: list[str]) -> Path:
    """Run a model on a video, into a fresh folder."""
    shutil.rmtree(folder, ignore_errors=True)
    python("-m", "uavpipe", "run", video, "-o", folder, "--model", *model, "--no-video", "--quiet")
    return folder


def review_by_truth(run: StoredRun, truth: Truth) -> Decisions:
    """Give each finding the class of the true object that it shares most ground with, or reject it if it has none."""
    index, decisions = shapely.STRtree([outline_m for outline_m, _ in truth]), Decisions(run)
    for finding in run.findings:
        row = same_thing(run.shapes_m[finding.id], index)
        if row is None:
            decisions.add(Decision(id=finding.id, verdict="rejected"))
        elif truth[row][1] == finding.class_name:
            decisions.add(Decision(id=finding.id, verdict="accepted"))
        else:
            decisions.add(Decision(id=finding.id, verdict="renamed", class_name=truth[row][1]))
    return decisions


def same_thing(outline_m: shapely.Geometry, others: shapely.STRtree) -> int | None:
    """Find the row of the outline that is the same object, if any."""
    rows = others.query(outline_m, "intersects")
    shared_m2 = shapely.area(shapely.intersection(others.geometries[rows], outline_m))
    shared_m2[shared_m2 < MIN_SHARED * np.minimum(shapely.area(others.geometries[rows]), outline_m.area)] = 0
    return int(rows[shared_m2.argmax()]) if shared_m2.any() else None


def draw_in_missed(run: StoredRun, truth: Truth) -> int:
    """Add to the run, as findings, the true objects in its stored frames that no finding matches."""
    found = shapely.STRtree(list(run.shapes_m.values()))
    seen_m = run.coverages[run.findings[0].model].on_map_m
    missed = [each for each in truth if each[0].intersects(seen_m) and same_thing(each[0], found) is None]
    numbered = dict(enumerate(missed, len(run.findings) + 1))
    added = [
        replace(run.findings[0], id=number, class_name=name, geometry=run.ground.to_lonlat(outline_m))
        for number, (outline_m, name) in numbered.items()
    ]
    write_findings_geojson(run.folder / FINDINGS_GEOJSON, [*run.findings, *added])
    scenes = list(read_stored_views(run.folder))
    for scene in scenes:
        assert scene.to_ground is not None
        outlines_px = {number: warp(np.linalg.inv(scene.to_ground), each[0]) for number, each in numbered.items()}
        scene.outlines_px.update(
            {n: outline for n, outline in outlines_px.items() if scene.window_px.intersects(outline)}
        )
    write_stored_views(run.folder, scenes)
    return len(added)


def fine_tuned(bench: Bench, run_folder: Path) -> Path:
    """Export a reviewed run, and fine-tune the potato weights on it."""
    data, model = (run_folder.with_name(f"{run_folder.name}-{kind}") for kind in ("set", "model"))
    if not (model / "card.yaml").exists():
        for folder in (data, model):
            shutil.rmtree(folder, ignore_errors=True)
        python("-m", "uavpipe", "dataset", run_folder, "-o", data)
        python("-m", "uavpipe", "train", data, "-o", model, "--from", bench.potato_weights, *TRAINING)
    return model


def loop_bars(bench: Bench) -> Iterator[Bar]:
    """Measure what one round of review and training gains."""
    work, stock = bench.scratch / "loop", [str(bench.potato_weights), "--train-gsd", GSD]
    flown, scored = (bench.fly(f"loop/flight{half}", half_of_strip(bench, half), f"--seed {half}") for half in (0, 1))
    run = read_run(run_on(flown, work / "reviewed", stock))
    features = read_features(flown.with_name("truth.geojson"))
    truth = [(polygonal(run.ground.from_lonlat(shape)), values["class"]) for shape, values in features]
    shutil.rmtree(work / "drawn", ignore_errors=True)
    drawn = shutil.copytree(run.folder, work / "drawn")
    verdicts = Counter(decision.verdict for decision in review_by_truth(run, truth).history)
    yield from ((f"findings {verdict}", count, "", 0) for verdict, count in verdicts.items())
    yield "missed plants drawn in", draw_in_missed(read_run(drawn), truth), "", 0
    review_by_truth(read_run(drawn), truth)
    models = {"before": stock} | {each.name: [str(fine_tuned(bench, each))] for each in (run.folder, drawn)}
    for name, model in models.items():
        score = bench.score(run_on(scored, work / f"scored-{name}", model), scored)
        yield from ((f"{name}: {key}", score[key], "", 0) for key in ("f1", "precision", "recall"))
        yield from ((f"{name}: {kind} f1", each["f1"], "", 0) for kind, each in score["classes"].items())


if __name__ == "__main__":
    check_bars(__doc__, {"loop": loop_bars})
