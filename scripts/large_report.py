#!/usr/bin/env python3
"""Measure the report of 10,000 findings, and the mosaic's memory. Needs the developers' data folder, and Chromium.

The first reference flight's run is laid side by side many times, with its real outlines and pictures.
"""

import json
import shutil
import statistics
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import shapely
from playwright.sync_api import sync_playwright

from benchmarks.bars import Bar, Bench, check_bars, python
from benchmarks.runs import timed_python
from uavpipe.geometry.homography import translation, warp
from uavpipe.store import names
from uavpipe.store.coverage import Coverage, write_coverage
from uavpipe.store.findings_files import write_findings_geojson
from uavpipe.store.run import read_run
from uavpipe.store.views import read_stored_views

STEP_M = (20.0, 46.0)
COLUMNS = 7
MOSAIC_PEAK = """
import pathlib, sys
from uavpipe.products.mosaic import write_mosaic
from uavpipe.geometry.crs import LocalGround
from uavpipe.store.views import read_stored_views
folder = pathlib.Path(sys.argv[1])
write_mosaic(folder, read_stored_views(folder), LocalGround(*map(float, sys.argv[2:])), lambda: False)
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
"""


def repeated_run(bench: Bench, copies: int) -> Path:
    """Make a large run from copies of a small one, side by side."""
    first, folder = bench.scratch / "large/first", bench.scratch / f"large/times{copies}"
    if not first.exists():
        model = ["--model", str(bench.potato_weights), "--train-gsd", "0.006"]
        python("-m", "uavpipe", "run", bench.fly("line", bench.potato_strip), "-o", first, *model, "--no-video", "-q")
    shutil.rmtree(folder, ignore_errors=True)
    shutil.copytree(first, folder, ignore=shutil.ignore_patterns(names.MOSAIC, names.PICTURES))
    run, findings, seen_m, lines = read_run(first), [], [], []
    (coverage,) = run.coverages.values()
    for copy in range(copies):
        shift, last_id = translation(copy % COLUMNS * STEP_M[0], copy // COLUMNS * STEP_M[1]), copy * len(run.findings)
        seen_m.append(warp(shift, coverage.on_map_m))
        for each in run.findings:
            outline = run.ground.to_lonlat(warp(shift, run.shapes_m[each.id]))
            findings.append(replace(each, id=last_id + each.id, geometry=outline))
        for view in read_stored_views(first):
            moved = {
                "to_ground": shift @ view.to_ground,
                "outlines_px": {last_id + number: view.outlines_px[number] for number in view.best_for},
                "best_for": [last_id + number for number in view.best_for],
            }
            lines.append(view.model_copy(update=moved).model_dump_json() + "\n")
    (folder / names.STORED_VIEWS).write_text("".join(lines))
    write_findings_geojson(folder / names.FINDINGS_GEOJSON, findings)
    all_m = shapely.union_all(seen_m)
    write_coverage(folder, [Coverage(coverage.model, all_m, all_m.area)], run.ground)
    return folder


def page_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the report of a run with very many findings."""
    folder = repeated_run(bench, 14)
    started_s = time.perf_counter()
    python("-m", "uavpipe", "report", folder)
    yield f"seconds to build all for {len(read_run(folder).findings)} findings", time.perf_counter() - started_s, "", 0
    yield "report.html, MB", (folder / names.REPORT).stat().st_size / 1e6, "at most", 30
    times_s = []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(3):
            page = browser.new_page()
            started_s = time.perf_counter()
            page.goto((folder / names.REPORT).resolve().as_uri())
            page.locator("#map").screenshot()
            times_s.append(time.perf_counter() - started_s)
        pictures = page.evaluate("Object.keys(data.pictures).length")
    yield "seconds until the map is drawn", statistics.median(times_s), "at most", 3
    yield "findings with a picture in the page", pictures, "at least", 10_000


def huge_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the report of 176,000 findings. Only the first flight's have pictures."""
    folder = repeated_run(bench, 1)
    views = (folder / names.STORED_VIEWS).read_bytes()
    folder = repeated_run(bench, -(-176_000 // len(read_run(folder).findings)))
    (folder / names.STORED_VIEWS).write_bytes(views)
    cost = timed_python("-m", "uavpipe", "report", folder)
    yield "seconds to build all", cost.seconds, "", 0
    yield "peak memory, MB", cost.peak_mb, "at most", 2000
    yield "report.html, MB", (folder / names.REPORT).stat().st_size / 1e6, "at most", 30


def mosaic_bars(bench: Bench) -> Iterator[Bar]:
    """Measure how the mosaic's memory grows with the ground."""
    peaks_mb = []
    for copies in (14, 140):
        folder = repeated_run(bench, copies)
        origin = json.loads((folder / names.RUN_JSON).read_text())["origin"]
        peaks_mb.append(int(python("-c", MOSAIC_PEAK, folder, *map(str, origin))) * 1024 / 1e6)
        yield f"peak memory of the mosaic of {copies} flights, MB", peaks_mb[-1], "", 0
    yield "growth, %", 100 * (peaks_mb[1] / peaks_mb[0] - 1), "at most", 10


if __name__ == "__main__":
    check_bars(__doc__, {"page": page_bars, "huge": huge_bars, "mosaic": mosaic_bars})
