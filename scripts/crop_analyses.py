#!/usr/bin/env python3
"""Check the bars of cover, greenness and rows that real_checks.py doesn't. Needs the developers' data and Linux."""

import csv
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import cv2
import numpy as np
import rasterio
import shapely
from rasterio.windows import Window

import uavpipe
from benchmarks.bars import Bar, Bench, check_bars
from benchmarks.runs import timed_python
from simulate.field import cane_field
from simulate.orthomosaic import write_orthomosaic
from simulate.patches import Symptoms
from simulate.young import young_stand
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.grid import Grid
from uavpipe.geometry.homography import project
from uavpipe.sources.pictures import read_rgb
from uavpipe.store.layers import Layer, read_crop_rows, read_layers
from uavpipe.store.run import read_run

LIGHTS = ("neutral", "warm", "cool", "dim", "haze")
FLY_ORIGIN, CANE_GSD_M, CELL_M = (25.13, 102.75), 0.024, 2
YOUNG_GSD_M = 0.0125
SLANTING = f"--gsd {CANE_GSD_M} --size 1920 1080 --height 28 --speed 6 --seconds 7 --fps 10 --course 35 --clouds 0.4"


def run(source: Path, folder: Path) -> uavpipe.RunResult:
    """Run the default analyses, with no video."""
    return uavpipe.run(source, folder, video=False, overwrite=True)


def field_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the findings against the deficient ground that a real field's publishers outlined."""
    maps = bench.shared / "data/real-checks/maps"
    outlines = shapely.make_valid(shapely.get_parts(shapely.from_geojson((maps / "deficiency.geojson").read_text())))
    for date in (1, 2):
        stored = read_run(run(maps / f"deficiency-{date}.tif", bench.scratch / f"deficiency-{date}").folder)
        true_m = shapely.union_all(stored.ground.from_lonlat(outlines))
        found_m = shapely.union_all(list(stored.shapes_m.values()))
        with rasterio.open(maps / f"deficiency-{date}.tif") as file:
            field_m2 = np.count_nonzero(file.dataset_mask()) * file.res[0] ** 2
        yield (
            f"date {date}: outlined ground under findings, %",
            100 * (found_m & true_m).area / true_m.area,
            "at least",
            60,
        )
        yield f"date {date}: field under findings, %", 100 * found_m.area / field_m2, "at most", 10


def video_bars(bench: Bench) -> Iterator[Bar]:
    """Measure video that was flown over a real map of cane against the map itself."""
    with rasterio.open(bench.shared / "data/real-checks/maps/cane.tif") as file:
        rgb = file.read().transpose(1, 2, 0)
    cv2.imwrite(str(picture := bench.scratch / "cane-map.png"), rgb[..., ::-1])
    # The map is written again where fly.py lays the picture.
    corner_m = -CANE_GSD_M * (rgb.shape[1] + 1) / 2, CANE_GSD_M * (0.8 * rgb.shape[0] + 0.5)
    place = {"crs": LocalGround(*FLY_ORIGIN).crs.to_wkt(), "transform": Grid(*corner_m, CANE_GSD_M, (1, 1)).transform}
    whole = run(write_orthomosaic(bench.scratch / "cane-map.tif", rgb, CANE_GSD_M, **place), bench.scratch / "cane-map")
    for light in LIGHTS:
        video = bench.fly(f"cane-map-{light}", picture, f"{SLANTING} --light {light}")
        flown = run(video, video.with_name("out"))
        cells = Grid.around((-48, -16, 48, 70), CELL_M)
        for name in ("cover", "greenness"):
            a, b = (_on_cells(each.folder, name, cells) for each in (whole, flown))
            both = np.isfinite(a + b)
            yield f"{light}: correlation of {name}", np.corrcoef(a[both], b[both])[0, 1], "at least", 0.85
        seen_m = shapely.intersection_all([_seen_m(each.folder) for each in (whole, flown)])
        mapped, own = (_gap_percent(each.folder, seen_m) for each in (whole, flown))
        yield f"{light}: gap share ({own:.1f}% to the map's {mapped:.1f}%), points", abs(own - mapped), "at most", 2


def _on_cells(folder: Path, name: str, cells: Grid) -> np.ndarray:
    """Average a layer over cells of the flight's ground. A cell that is mostly empty is NaN."""
    layer: Layer = read_layers(folder)[name]
    centres_m = shapely.points(project(layer.grid.to_ground, np.indices(layer.grid.shape)[::-1].reshape(2, -1).T))
    east_m, north_m = shapely.get_coordinates(LocalGround(*FLY_ORIGIN).from_other(read_run(folder).ground, centres_m)).T
    west, south, east, north = cells.outline_m.bounds
    values = layer.values.ravel()
    sums, counts = (
        np.histogram2d(north_m, east_m, cells.shape, [(south, north), (west, east)], weights=weights)[0]
        for weights in (np.nan_to_num(values), np.isfinite(values))
    )
    return np.where(counts > 0.7 * (CELL_M / layer.grid.cell_m) ** 2, sums / np.maximum(counts, 1), np.nan)


def _seen_m(folder: Path) -> shapely.Geometry:
    stored = read_run(folder)
    return LocalGround(*FLY_ORIGIN).from_other(stored.ground, stored.coverages["rows"].on_map_m)


def _gap_percent(folder: Path, within_m: shapely.Geometry) -> float:
    ground = read_run(folder).ground
    rows, within_m = read_crop_rows(folder, ground), ground.from_other(LocalGround(*FLY_ORIGIN), within_m)
    assert rows
    gap_m, row_m = (shapely.length(shapely.intersection(each, within_m)).sum() for each in (rows.gaps_m, rows.rows_m))
    return float(100 * gap_m / max(row_m, 1))


def curve_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the gap share of simulated young cane, against what a tape would give between the stalks."""
    for seed, (radius_m, leaf_share) in enumerate([(25, 0.3), (60, 0.3), (1e4, 0.3), (40, 0.5), (40, 0.8)]):
        stand = young_stand((45, 35), seed, radius_m=radius_m, leaf_share=leaf_share)
        field = cane_field((45, 35), 0.02, 6_000_000 + seed, symptoms=Symptoms(patches_per_ha=0), leaves=stand.leaves)
        result = run(write_orthomosaic(bench.scratch / "curves.tif", field.rgb, 0.02), bench.scratch / f"curves{seed}")
        with (result.folder / "crop.csv").open() as file:
            measured, true = float(next(csv.DictReader(file))["gap_percent"] or "nan"), 100 * stand.gap_m / stand.row_m
        label = f"radius {radius_m:g} m, leaves of {75 * leaf_share:.0f} cm: {measured:.1f}% to {true:.1f}%, points"
        yield label, abs(measured - true), "at most", 2


def minute_bars(bench: Bench) -> Iterator[Bar]:
    """Measure what the analyses add to a minute of 4K over young cane."""
    video = bench.fly("young-minute", _young_field(bench), f"--gsd {YOUNG_GSD_M} --seconds 60")
    options = ("-m", "uavpipe", "run", video, "-o", video.with_name("out"), "--overwrite", "-q", "--no-video")
    without, with_them = (
        min(timed_python(*options, *models).seconds for _ in range(2)) for models in (("--model", "canopy"), ())
    )
    label = f"a minute of 4K: time added ({without:.1f} to {with_them:.1f} s), %"
    yield label, 100 * (with_them / without - 1), "at most", 25


def map_bars(bench: Bench) -> Iterator[Bar]:
    """Measure the memory of a large map, which is one simulated field laid side by side."""
    path, rgb = bench.scratch / "40ha.tif", read_rgb(_young_field(bench))
    tile = cv2.resize(rgb, (1000, 1500), interpolation=cv2.INTER_AREA).transpose(2, 0, 1)
    if not path.exists():
        with rasterio.open(write_orthomosaic(path, np.zeros((16, 16, 3), np.uint8), 0.04)) as small:
            layout = small.profile | {"width": 16_000, "height": 16_500, "tiled": True}
        layout |= {"blockxsize": 256, "blockysize": 256, "compress": "jpeg", "photometric": "ycbcr"}
        with rasterio.Env(GDAL_CACHEMAX=200_000_000), rasterio.open(path, "w", **layout) as file:
            for top in range(0, 16_500, tile.shape[1]):
                file.write(np.tile(tile, 16), window=Window(0, top, 16_000, tile.shape[1]))
    cost = timed_python("-m", "uavpipe", "run", path, "-o", bench.scratch / "40ha", "--overwrite", "-q")
    yield f"42 ha at 4 cm: peak memory ({cost.seconds:.0f} s), MB", cost.peak_mb, "at most", 2000


def _young_field(bench: Bench) -> Path:
    """Simulate 40 by 60 m in another process, since Linux hands this one's peak memory on to those that it starts."""
    if not (path := bench.scratch / "young.jpg").exists():
        with ProcessPoolExecutor(1) as pool:
            pool.submit(_save_young_field, path).result()
    return path


def _save_young_field(path: Path) -> None:
    cane_field((40, 60), YOUNG_GSD_M, 6_000_010, leaves=young_stand((40, 60), 0, leaf_share=0.6).leaves).save(path)


if __name__ == "__main__":
    check_bars(
        __doc__,
        {"field": field_bars, "video": video_bars, "curves": curve_bars, "minute": minute_bars, "map": map_bars},
    )
