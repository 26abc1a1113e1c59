"""Each terminal's files are read back by other code than wrote them."""

import zipfile
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
import shapely
from flying import TO_LONLAT
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shapely.affinity import rotate
from stored import RATES, command, decide, plant, read_shapefile, table, write_fields

from uavpipe import InputError
from uavpipe.products.fields.rates import read_rates
from uavpipe.products.terminals.naming import MAX_FILE_NAME, MAX_NAME, named
from uavpipe.store.layers import CropRows, write_crop_rows
from uavpipe.store.run import read_run

SEEN_M, PATCH_M = shapely.box(0, 0, 100, 60), shapely.box(15, 15, 45, 35)
FIELD_M = shapely.Polygon([(2, 3), (99, 1), (95, 68), (4, 66)])
BASE = RATES.replace("{low", "{none: 60, low")


@pytest.fixture
def prescribe(finished, tmp_path):
    """Publishes a run with one large patch and one speck."""
    plant(finished, SEEN_M - shapely.box(25, 0, 25.5, 60), [PATCH_M, shapely.Point(75, 25).buffer(0.5)])

    def publish(rates=RATES, fields=None, zones=None, status=0):
        (tmp_path / "rates.yaml").write_text(rates)
        (tmp_path / "zones.yaml").write_text(f"zones: {zones or {}}")
        options = ["--field", write_fields(tmp_path / "a.geojson", fields)] if fields else []
        options += ["--rates", tmp_path / "rates.yaml", "--config", tmp_path / "zones.yaml"]
        return command("report", finished, *options, status=status)

    return publish


def unpacked(folder, terminal):
    (path,) = (folder / "prescription/sticks").glob(f"rx_*{terminal}.zip")
    with zipfile.ZipFile(path) as archive:
        archive.extractall(folder.parent / terminal)
    return folder.parent / terminal


def shapefile_rate(stick, point_m):
    pairs = [pair for path in stick.rglob("*.shp") for pair in read_shapefile(path)]
    return sum(values["RATE"] for shape, values in pairs if shape.contains(shapely.Point(point_m)))


def isoxml_rate(stick, point_m):
    """In the unit that the terminal shows."""
    document, (lon, lat) = ElementTree.parse(stick / "TASKDATA/TASKDATA.XML"), TO_LONLAT.transform(*point_m)
    grid = document.find("TSK/GRD").attrib
    south, west, north_deg, east_deg = (float(grid[key]) for key in "ABCD")
    cells = np.fromfile(stick / f"TASKDATA/{grid['G']}.bin", "<i4").reshape(int(grid["F"]), int(grid["E"]))
    return cells[int((lat - south) / north_deg), int((lon - west) / east_deg)] * float(document.find("VPN").get("C"))


def agras_rate(stick, point_m):
    (path,), (lon, lat) = (stick / "DJI/Rx").glob("*.tif"), TO_LONLAT.transform(*point_m)
    east_deg, _, _, north_deg, first_lon, first_lat = map(float, path.with_suffix(".tfw").read_text().split())
    with Image.open(path) as image:
        assert (image.mode, 42113 in image.tag_v2) == ("F", False)  # no NoData
        return image.getpixel((round((lon - first_lon) / east_deg), round((lat - first_lat) / north_deg)))


@pytest.mark.parametrize(
    ("unit", "ddi", "field_m"), [("kg/ha", "0006", FIELD_M), ("L/ha", "0001", None), ("t/ha", "0006", FIELD_M)]
)
def test_every_terminal_gets_the_users_rates(finished, prescribe, unit, ddi, field_m):
    said = prescribe(RATES.replace("kg/ha", unit), field_m and {"Talhão 7": field_m})
    deere, isobus, agras = (unpacked(finished, name) for name in ("john_deere", "isobus", "dji_agras"))
    for point_m, rate in {(25.2, 25): 160, (30, 25): 160, (75, 25): 80, (75, 50): 0, (30, 63): 0}.items():
        assert shapefile_rate(deere, point_m) == pytest.approx(isoxml_rate(isobus, point_m)) == rate
        assert agras_rate(agras, point_m) == rate * (1000 if unit == "t/ha" else 1)

    (path,) = (deere / "Rx").glob("*.shp")
    assert path.name == ("rx1_DRAFT_talhao_7_sulfate.shp" if field_m else "rx1_DRAFT_sulfate.shp")
    polygons = read_shapefile(path)
    whole_m = shapely.union_all([shape for shape, _ in polygons], grid_size=0.01)
    assert all(not shape.interiors and shape.area > 4 for shape, _ in polygons)
    assert {(values["UNIT"], values["FIELD"]) for _, values in polygons} == {
        (unit, "Talhão 7" if field_m else "Flight")
    }
    assert sum(shape.area for shape, _ in polygons) == pytest.approx(whole_m.area, abs=2)
    assert (whole_m ^ field_m if field_m else SEEN_M - whole_m).area < 2
    total = sum(shape.area * values["RATE"] for shape, values in polygons) / 1e4
    assert f"{total:.1f} {unit[:-3]}" in said
    *by_rate, whole = table(finished / "prescription/amounts.csv")
    for row in by_rate:
        area_m2 = sum(shape.area for shape, values in polygons if values["RATE"] == float(row["rate"]))
        assert float(row["hectares"]) == pytest.approx(area_m2 / 1e4, abs=1e-3)
    assert float(whole["saving"]) == pytest.approx(160 * (whole_m & SEEN_M).area / 1e4 - total, abs=0.1)

    task = ElementTree.parse(isobus / "TASKDATA/TASKDATA.XML").find("TSK")
    assert {each.get("A") for each in task.findall("TZN/PDV")} == {ddi}
    assert [task.find(f"TZN[@A='{task.get(key)}']/PDV").get("B") for key in "HIJ"] == ["0"] * 3
    ((boundary_m, _),) = read_shapefile(next((agras / "DJI/Shapefile").glob("*.shp")))
    assert (boundary_m ^ (field_m or SEEN_M)).area < 35


def test_each_make_finds_the_map_in_its_own_folder(finished, prescribe):
    prescribe()
    folders = {"trimble_gfx": "AgData/Prescriptions", "trimble_fmx": "AgGPS/Prescriptions", "stara": "Dados/Mapas"}
    for terminal, folder in (folders | {"case_ih": "Shapefile"}).items():
        stick = unpacked(finished, terminal)
        assert shapefile_rate(stick / folder, (30, 25)) == 160
        assert "RATE" in (stick / "how-to-load.html").read_text()


def test_unseen_ground_is_not_starved(finished, prescribe):
    prescribe(BASE, {"A": FIELD_M})
    assert shapefile_rate(finished / "prescription", (30, 64)) == 0
    assert "only 30% of it was seen" in prescribe(BASE, {"A": shapely.box(0, 0, 100, 200)}, status=3)
    assert not list(finished.glob("prescription/**/*.*"))
    prescribe(BASE.replace("none:", "not_seen: 70, none:"))
    assert shapefile_rate(finished / "prescription", (30, 150)) == 70


def test_a_partial_run_gets_a_map_only_with_a_rate_for_unseen_ground(finished, prescribe):
    record = finished / "run.json"
    record.write_text(record.read_text().replace('"whole_footage": true', '"whole_footage": false'))
    assert "the run is partial" in prescribe(status=3)
    assert "Sulfate: " in prescribe(RATES.replace("{low", "{not_seen: 0, low"))


def test_a_map_is_a_draft_until_its_findings_are_checked_and_a_diagnosis_keeps_it(finished, prescribe):
    draft = prescribe(fields={"A": FIELD_M})
    assert "DRAFT" in ElementTree.parse(finished / "prescription/TASKDATA/TASKDATA.XML").find("TSK").get("B")
    decide(finished, lambda finding: "sulfur_deficiency")
    assert not list(finished.glob("prescription/**/rx*"))
    assert (finished / "OUT-OF-DATE.txt").exists()
    assert 'id="outdated" hidden' not in (finished / "report.html").read_text()

    checked = command("report", finished)
    assert checked == draft.replace(" (DRAFT: not all of its findings are checked)", "")
    assert not [*finished.rglob("*DRAFT*"), *finished.rglob("OUT-OF-DATE.txt")]
    rows = {row["class"]: row for row in table(finished / "summary.csv") if row["field"]}
    assert (float(rows["red"]["percent"]) > 10, rows["sulfur_deficiency"]["percent"]) == (True, "")
    decide(finished, lambda finding: "weeds", is_other=True)
    assert "Sulfate on A: 0.0 kg" in command("report", finished)


def test_obstacles_and_tracks_are_never_treated(finished, prescribe):
    pond_m = shapely.Point(30, 25).buffer(4)
    fields_m = {"Estate": SEEN_M, "W": shapely.box(2, 2, 48, 58), "E": shapely.box(53, 2, 98, 58), "x": pond_m}
    prescribe(BASE, fields_m)
    rates = {(30, 25): 0, (50, 25): 0, (36, 25): 160, (90, 50): 60}
    assert {point_m: shapefile_rate(finished / "prescription", point_m) for point_m in rates} == rates
    isobus = unpacked(finished, "isobus")
    assert {isoxml_rate(isobus, point_m) for point_m in pond_m.buffer(-0.05).exterior.coords} == {0}


def test_a_distant_part_of_a_field_costs_it_no_map(finished, prescribe):
    prescribe(fields={"A": shapely.MultiPolygon([FIELD_M, shapely.box(9000, 0, 9300, 300)])})
    assert shapefile_rate(finished / "prescription", (30, 25)) == 160


def test_the_grid_follows_the_rows_and_small_patches_go(finished, prescribe):
    rows_m = np.array([rotate(shapely.LineString([(x, 10), (x, 50)]), -25) for x in range(20, 80, 2)])
    write_crop_rows(finished, CropRows(rows_m, np.full(len(rows_m), 1.5), rows_m[:0]), read_run(finished).ground)
    prescribe(fields={"A": FIELD_M})
    (square_m,) = (
        s
        for s, v in read_shapefile(next(finished.glob("prescription/Rx/*.shp")))
        if s.area < 101 and v["RATE"] == 80 and s.contains(shapely.Point(75, 25))
    )
    east_m, north_m = max(np.diff(square_m.exterior.coords, axis=0), key=np.linalg.norm)
    assert np.degrees(np.arctan2(east_m, north_m)) % 90 == pytest.approx(25, abs=0.5)
    prescribe(zones={"min_patch_m2": 150})
    assert shapefile_rate(finished / "prescription", (75, 25)) == 0


@pytest.mark.parametrize("rates", ["{low: 1,5, medium: 2,25, high: 3}", "\n  low: 1,5\n  medium: '2,25'\n  high: 3,0"])
def test_decimal_commas(tmp_path, rates):
    (tmp_path / "a.yaml").write_text(f"product: Lime\nclasses: red\nunit: T/ha\nrates: {rates}\n")
    read = read_rates(tmp_path / "a.yaml")
    assert (read.unit, read.rates.low, read.rates.medium, read.rates.high) == ("t/ha", 1.5, 2.25, 3)
    (tmp_path / "a.yaml").write_text(RATES.replace("160", "1,600"))
    with pytest.raises(InputError, match="two ways"):
        read_rates(tmp_path / "a.yaml")


NAMES = st.sampled_from(["", "Fazenda Santa Rita do Passa Quatro, talhão ", "甘蔗地"])


@given(NAMES, st.lists(st.text("ab12 ã一二号田/", min_size=1, max_size=5), min_size=2, max_size=5, unique=True), NAMES)
def test_names_fit_a_terminal_and_stay_distinct(head, middles, tail):
    fields = [head + middle + tail for middle in middles]
    rates = SimpleNamespace(product="Ammonium sulfate, granular")
    maps = named(
        [SimpleNamespace(field=SimpleNamespace(name=name), rates=rates, is_draft=True) for name in fields], fields
    )
    assert len({each.task.partition(" ")[2] for each in maps}) == len({each.field for each in maps}) == len(fields)
    assert len({each.file for each in maps}) == len(fields)
    for each in maps:
        assert max(len(each.task), len(each.field)) <= MAX_NAME
        assert (len(each.file) <= MAX_FILE_NAME, each.file.isascii(), "/" in each.file) == (True, True, False)
