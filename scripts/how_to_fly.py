#!/usr/bin/env python3
"""Measure what docs/flying.md advises, and how far two flights over one crop differ. Needs the developers' data."""

from collections.abc import Iterator, Sequence
from datetime import date
from itertools import combinations

import cv2
import numpy as np
import rasterio
import shapely

import uavpipe
from benchmarks.bars import Bar, Bench, check_bars
from simulate.orthomosaic import write_orthomosaic
from uavpipe.apps.batch.changes import compare
from uavpipe.products.fields.reviewed_run import ReviewedRun, apply_review
from uavpipe.products.fields.zones import zones_for
from uavpipe.settings import ZoneSettings
from uavpipe.store.layers import read_crop_rows
from uavpipe.store.run import read_run

PAINTED = "data/real-checks/symptoms/cane-painted_24mm.jpg"
SMALL = "--gsd 0.024 --size 1280 720 --fps 5 --speed 8 --seconds 8"
FOCAL_PX = 0.7 * 1280


def gap_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the gaps that were cut into a real map of cane, in coarser pixels and blurred along the rows."""
    maps = bench.shared / "data/real-checks/maps"
    cuts = shapely.get_parts(shapely.from_geojson((maps / "cane-cut.geojson").read_text()))
    with rasterio.open(maps / "cane-cut.tif") as file:
        rgb, crs, transform = file.read([1, 2, 3]).transpose(1, 2, 0), file.crs.to_wkt(), file.transform
    for gsd_m, blur_m in ((0.03, 0), (0.045, 0), (0.07, 0), (0.11, 0), (0.03, 0.1), (0.03, 0.3), (0.03, 0.6)):
        zoom, name = transform.a / gsd_m, f"cuts-{gsd_m}-{blur_m}"
        blurred = cv2.blur(rgb, (max(round(blur_m / transform.a), 1), 1))
        shrunk = cv2.resize(blurred, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        place = {"crs": crs, "transform": transform * transform.scale(1 / zoom)}
        source = write_orthomosaic(bench.scratch / f"{name}.tif", shrunk, gsd_m, **place)
        run = read_run(uavpipe.run(source, bench.scratch / name, models="rows", overwrite=True).folder)
        rows, cuts_m = read_crop_rows(run.folder, run.ground), run.ground.from_lonlat(cuts)
        gaps_m = rows.gaps_m if rows else cuts_m[:0]
        found_m = [
            shapely.length(gaps_m[shapely.intersects(gaps_m, cut.buffer(0.35, cap_style="flat"))]).sum()
            for cut in cuts_m
        ]
        share = np.mean(abs(found_m - shapely.length(cuts_m)) <= 0.3)
        yield f"cuts measured to 0.3 m, at {100 * gsd_m:g} cm a pixel and {100 * blur_m:g} cm of blur", share, "", 0


def height_bars(bench: Bench) -> Iterator[Bar]:
    """Measure `canopy` over real cane with recoloured plants, from several heights."""
    for height_m in (40, 65, 100):
        video = bench.fly(f"painted-{height_m}", bench.shared / PAINTED, f"{SMALL} --height {height_m} --course 85")
        result = uavpipe.run(video, video.with_name("out"), models="canopy", video=False, overwrite=True)
        scored = bench.score(result.folder, video)
        yield f"F1 at {100 * height_m / FOCAL_PX:.1f} cm a pixel ({scored['truth']} patches)", scored["f1"], "", 0


def repeat_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the change between flights over the same unchanged ground, as a share of what the batch calls noise."""
    runs = []
    for seed, light in enumerate(("neutral", "warm", "dim", "haze")):
        options = (
            f"{SMALL} --height {36 + 3 * seed} --course {80 + 4 * seed} --light {light} --gps-drift 1.5 --seed {seed}"
        )
        video = bench.fly(f"repeat-{light}", bench.shared / PAINTED, options)
        run = read_run(uavpipe.run(video, video.with_name("out"), video=False, overwrite=True).folder)
        runs.append(apply_review(run, {}, []))
    pairs = [compare(name, None, a, b, date.min) for a, b in combinations(runs, 2) for name in a.classes]
    shares = [abs(each.change.change_m2) / each.change.noise_m2 for each in pairs if each]
    yield f"the largest of {len(shares)} changes, over its noise", max(shares), "at most", 1
    yield "rates on `thin`: largest deviation from the flights' mean, %", measure_rate_deviation(runs), "at most", 15


def measure_rate_deviation(runs: Sequence[ReviewedRun]) -> float:
    """Return the largest deviation of the amount for `thin` from its mean, in percent, on the ground that all saw."""
    ground = runs[0].run.ground
    seen_m = shapely.intersection_all([ground.from_other(each.run.ground, each.run.seen_m) for each in runs])
    rates = {"low": 80, "medium": 120, "high": 160}
    amounts = np.array(
        [
            sum(
                rates.get(zone.level, 0) * (ground.from_other(each.run.ground, zone.outline_m) & seen_m).area / 1e4
                for zone in zones_for(each, ["thin"], ZoneSettings())
            )
            for each in runs
        ]
    )
    print(f"| rates on `thin`, kg | {', '.join(f'{amount:.1f}' for amount in amounts)} | | |")
    return float(100 * np.abs(amounts / amounts.mean() - 1).max())


if __name__ == "__main__":
    check_bars(__doc__, {"gaps": gap_bars, "heights": height_bars, "repeat": repeat_bars})
