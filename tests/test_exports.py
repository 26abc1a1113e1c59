"""Each format is read back by other code than wrote it."""

import html
import json
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from xml.etree import ElementTree

import cv2
import fastkml
import numpy as np
import pyproj
import pytest
import shapely
from fastkml.utils import find_all
from flying import TO_LONLAT, to_metres
from PIL import Image
from stored import RATES, command, features, plant, read_shapefile, table, write_fields

from uavpipe import InputError

MEAN = "=1+1<script>&"
FIELD_M = shapely.Polygon([(2, 3), (99, 1), (95, 90), (4, 80)])
PATCH_M = shapely.box(15, 15, 45, 35)


def read_geopackage(path):
    with closing(sqlite3.connect(path)) as database:
        assert database.execute("select srs_id from gpkg_contents where table_name = 'findings'").fetchone() == (4326,)
        rows = database.execute("select geom, id, class from findings").fetchall()
    return [(to_metres(shapely.from_wkb(blob[40:])), {"id": n, "class": name}) for blob, n, name in rows]


def read_kml(path):
    marks = [each for each in find_all(fastkml.KML.parse(path), of_type=fastkml.Placemark) if each.name[0].isdigit()]
    values = [{data.name: data.value for data in each.extended_data.elements} for each in marks]
    return [(to_metres(shapely.geometry.shape(each.geometry)), v) for each, v in zip(marks, values, strict=True)]


@pytest.mark.parametrize(
    ("name", "read"), [("findings.shp", read_shapefile), ("findings.gpkg", read_geopackage), ("findings.kml", read_kml)]
)
def test_an_export_holds_the_findings(first_run, name, read):
    exported, found = read(first_run.folder / "exports" / name), features(first_run.folder / "findings.geojson")
    assert len(found) > 20
    for (shape, values), (outline, finding) in zip(exported, found, strict=True):
        assert (int(values["id"]), values["class"]) == (finding["id"], finding["class"])
        assert (shape ^ outline).area < 1e-3


def test_names_stay_text(finished, tmp_path):
    plant(finished, shapely.box(0, 0, 100, 60), [PATCH_M], class_name=MEAN + "\x07")
    command("report", finished, "--field", write_fields(tmp_path / "a.geojson", {MEAN: FIELD_M}))
    assert table(finished / "findings.csv")[0]["field"] == table(finished / "summary.csv")[-1]["field"] == f"'{MEAN}"
    assert table(finished / "summary.csv")[-1]["class"].startswith(f"'{MEAN}")
    kml = ElementTree.parse(finished / "exports/findings.kml")
    assert kml.findtext(".//{*}Placemark/{*}name") == f"1 {MEAN}\ufffd"
    assert html.escape(f"field: {MEAN}") in kml.findtext(".//{*}Placemark/{*}description")
    assert MEAN in ElementTree.parse(finished / "exports/scouting.gpx").findtext("{*}wpt/{*}name")


def test_the_mosaic_shows_each_plant_where_it_stands(first_run, line):
    with Image.open(first_run.folder / "mosaic.tif") as image:
        rgb, tags = np.array(image).astype(int), dict(image.tag_v2)
    (pixel_m, _, _), (*_, west, north, _), keys = tags[33550], tags[33922], np.reshape(tags[34735], (-1, 4))
    to_utm = pyproj.Transformer.from_crs(4326, int(keys[keys[:, 0] == 3072][0, 3]), always_xy=True)
    patches = line[0].patches_in_view()
    assert len(patches) > 20
    for name, outline in patches:
        east_m, north_m = to_utm.transform(*TO_LONLAT.transform(*outline.centroid.coords[0]))
        red, _, blue = rgb[int((north - north_m) / pixel_m), int((east_m - west) / pixel_m)]
        assert (red - blue) * (1 if name == "red" else -1) > 100


def test_each_picture_shows_its_finding_inside_an_outline(first_run):
    seen_m = features(first_run.folder / "coverage.geojson")[0][0].buffer(-1.5)
    inner = [finding for finding in first_run.findings if seen_m.contains(to_metres(finding.geometry))]
    assert len(inner) > 20
    for finding in inner:
        blue, green, red = cv2.split(cv2.imread(str(first_run.folder / finding.picture)).astype(int))
        plant_px = np.argwhere(abs(red - blue) * (green < 90) > 120)
        outline_px = np.mean(np.percentile(np.argwhere(red + green + blue < 100), (0, 100), axis=0), axis=0)
        middle_px = plant_px[np.linalg.norm(plant_px - outline_px, axis=1) < 30].mean(0)
        assert np.linalg.norm(outline_px - middle_px) < 3
        assert (red[tuple(middle_px.astype(int))] > 150) == (finding.class_name == "red")


def test_there_is_no_prescription_but_from_the_users_rates(finished, tmp_path):
    (tmp_path / "rates.yaml").write_text(RATES)
    (tmp_path / "typo.yaml").write_text(RATES.replace("red", "rde"))
    assert not (finished / "prescription").exists()
    assert "The classes are red, blue" in command("report", finished, "--rates", tmp_path / "typo.yaml", status=2)
    command("report", finished, "--rates", tmp_path / "rates.yaml")
    (finished / "prescription/notes.txt").write_text("mine")
    command("report", finished)
    assert (finished / "prescription/TASKDATA/TASKDATA.XML").exists()
    elsewhere = write_fields(tmp_path / "a.geojson", {"A": shapely.box(900, 900, 990, 990)})
    assert "touches none of the field" in command("report", finished, "--field", elsewhere, status=3)
    assert [path.name for path in (finished / "prescription").rglob("*.*")] == ["notes.txt"]
    command("report", finished, "--reset")


def test_a_moved_run_is_rebuilt_without_footage_or_models(finished, first_run):
    made = ["report.html", "mosaic.tif", "zones.geojson", "summary.csv", "findings.csv"]
    for name in made:
        (finished / name).unlink()
    for name in ("exports", "finding-pictures"):
        shutil.rmtree(finished / name)
    code = "import sys; sys.modules.update(torch=None, openvino=None); from uavpipe.apps.cli import main; main()"
    subprocess.run([sys.executable, "-c", code, "report", finished], check=True)
    for name in (*made, "exports/findings.kml", "finding-pictures/7.jpg"):
        assert (finished / name).read_bytes() == (first_run.folder / name).read_bytes(), name


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("run.json", '{"format_version": 2}', "newer uavpipe"),
        ("run.json", '{"format_version": 1}', "still going, or it died"),
        ("findings.geojson", '{"features": [', "findings.geojson is damaged"),
        ("coverage.geojson", json.dumps({"features": []}), "coverage.geojson is damaged"),
        ("store/scenes.jsonl", "{}", "scenes.jsonl is damaged"),
    ],
)
def test_a_damaged_run_is_named_and_left_as_it_is(finished, first_run, name, text, message):
    (finished / name).write_text(text)
    assert message in command("report", finished, status=2)
    assert (finished / "report.html").read_bytes() == (first_run.folder / "report.html").read_bytes()


def test_a_run_does_not_replace_the_boundaries_that_it_was_given(run_colours, line, finished):
    fields = write_fields(finished / "zones.geojson", {"A": FIELD_M})
    with pytest.raises(InputError, match="is an input"):
        run_colours(line[1], finished, fields=fields, overwrite=True)
    assert "is an input" in command("report", finished, "--field", fields, status=2)
