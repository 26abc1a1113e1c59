"""Helpers for tests that start from a run folder."""

import csv
import json

import pyproj
import shapefile
import shapely
from click.testing import CliRunner
from flying import TO_LONLAT, to_metres

from uavpipe.apps.cli import main
from uavpipe.store.decisions import Decision, Decisions
from uavpipe.store.run import read_run

RATES = "product: Sulfate\nclasses: red\nunit: kg/ha\nrates: {low: 80, medium: 120.5, high: 160}\n"


def command(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def to_lonlat(shape_m):
    return shapely.transform(shape_m, TO_LONLAT.transform, interleaved=False)


def write_geojson(path, shapes_m, values):
    pairs = zip(shapes_m, values, strict=True)
    items = [{"type": "Feature", "geometry": to_lonlat(shape).__geo_interface__, "properties": v} for shape, v in pairs]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": items}))
    return path


def write_fields(path, fields_m):
    return write_geojson(path, fields_m.values(), [{"name": name} for name in fields_m])


def features(path):
    """Each one's shape in metres, and its properties."""
    items = json.loads(path.read_text())["features"]
    return [
        (each["geometry"] and to_metres(shapely.geometry.shape(each["geometry"])), each["properties"]) for each in items
    ]


def table(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8").splitlines()))


def plant(folder, seen_m, outlines_m, class_name="red"):
    """Replaces a run's coverage and findings."""
    write_geojson(folder / "coverage.geojson", [seen_m], [{"model": "colours", "area_m2": seen_m.area}])
    alike = {"class": class_name, "confidence": 0.9, "looks": 2, "source": "a.mp4", "model": "colours"}
    values = [alike | {"id": n, "area_m2": each.area, "position_error_m": 3} for n, each in enumerate(outlines_m, 1)]
    write_geojson(folder / "findings.geojson", outlines_m, values)


def decide(folder, verdict_of, is_other=False):
    run = read_run(folder)
    decisions = Decisions(run)
    for finding in run.findings:
        if verdict := verdict_of(finding):
            name = None if verdict in ("accepted", "rejected") else verdict
            decisions.add(
                Decision(id=finding.id, verdict="renamed" if name else verdict, class_name=name, is_other=is_other)
            )


def read_shapefile(path):
    assert pyproj.CRS(path.with_suffix(".prj").read_text()).to_epsg(25) == 4326
    with shapefile.Reader(path) as reader:
        return [(to_metres(shapely.geometry.shape(each.shape)), each.record.as_dict()) for each in reader]
