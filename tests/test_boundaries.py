import json
import zipfile

import numpy as np
import pyogrio
import pyproj
import pytest
import shapely
from flask import Flask, request
from flying import to_metres
from hypothesis import given
from hypothesis import strategies as st
from stored import RATES, to_lonlat, write_fields

from uavpipe import InputError
from uavpipe.products.fields.boundaries import read_boundaries
from uavpipe.products.fields.rates import read_rates
from uavpipe.support.serving import serving

FIELDS_M = {"Talhão 1": shapely.box(0, 0, 90, 60) - shapely.box(20, 20, 30, 30), "=1+1": shapely.box(100, 0, 150, 40)}
SQUARE = "-47.8,-21.2,0 -47.799, -21.2,0\n-47.799,-21.199 -47.8,-21.199 -47.8,-21.2,0"


def by_gdal(path, driver, crs="EPSG:4326", column="Name", names=tuple(FIELDS_M), **options):
    project = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform
    shapes = shapely.transform(to_lonlat(list(FIELDS_M.values())), project, interleaved=False)
    names = [np.array(names, object)]
    pyogrio.raw.write(
        path, shapely.to_wkb(shapes), names, [column], driver=driver, geometry_type="Polygon", crs=crs, **options
    )
    return path


def zipped(path, name):
    with zipfile.ZipFile(path.with_name(name), "w") as archive:
        for part in path.parent.glob(f"{path.stem}.*"):
            archive.write(part, f"folder/{part.name.upper()}")
            archive.writestr(f"__MACOSX/._{part.name}", "junk")
    return path.with_name(name)


def recoded(path, encoding):
    path.write_text(path.read_text("utf-8"), encoding)
    return path


def isoxml(folder):
    """The second field is in a file of its own. The first has a guidance line, and its hole as an obstacle."""

    def line(ring_m, kind=1):
        points = "".join(f'<PNT A="2" C="{lat:.9f}" D="{lon:.9f}"/>' for lon, lat in to_lonlat(ring_m).coords[:-1])
        return f'<LSG A="{kind}">{points}</LSG>'

    (name, first), (other_name, other) = FIELDS_M.items()
    shapes = (
        f'<PLN A="1">{line(first.exterior)}</PLN><PLN A="6">{line(first.interiors[0])}</PLN>{line(other.exterior, 5)}'
    )
    task = f'<TSK A="TSK1"><TZN A="1"><PLN A="2">{line(other.exterior)}</PLN></TZN></TSK><XFR A="PFD00001" B="1"/>'
    (folder := folder / "TASKDATA").mkdir()
    (folder / "PFD00001.XML").write_text(
        f'<XFC><PFD C="{other_name}"><PLN A="1">{line(other.exterior)}</PLN></PFD></XFC>'
    )
    text = f'<ISO11783_TaskData><PFD A="PFD1" C="{name}">{shapes}</PFD>{task}</ISO11783_TaskData>'
    (folder / "TASKDATA.XML").write_text(text, "utf-8")
    return folder / "TASKDATA.XML"


def without_cpg(path):
    path.with_suffix(".cpg").unlink()
    return path


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: write_fields(folder / "a.geojson", FIELDS_M),
        lambda folder: by_gdal(folder / "a.JSON", "GeoJSON", "EPSG:31983"),
        lambda folder: by_gdal(folder / "a.kml", "KML"),
        lambda folder: zipped(by_gdal(folder / "a.kml", "KML"), "b.kmz"),
        lambda folder: by_gdal(folder / "a.shp", "ESRI Shapefile", column="parcel"),
        lambda folder: without_cpg(by_gdal(folder / "a.shp", "ESRI Shapefile", encoding="cp1252")),
        lambda folder: without_cpg(by_gdal(folder / "a.shp", "ESRI Shapefile", encoding="utf-8")),
        lambda folder: by_gdal(folder / "zones.gpkg", "GPKG", "EPSG:31983").rename(folder / "it's new!.gpkg"),
        lambda folder: by_gdal(folder / "a.gml", "GML", "EPSG:31983"),
        lambda folder: recoded(by_gdal(folder / "a.geojson", "GeoJSON"), "cp1252"),
        lambda folder: recoded(by_gdal(folder / "a.kml", "KML"), "utf-16"),
        lambda folder: isoxml(folder),
        lambda folder: isoxml(folder).parent.parent,
        lambda folder: zipped(by_gdal(folder / "a.shp", "ESRI Shapefile", "EPSG:31983", "TALHAO"), "b.zip"),
    ],
)
def test_every_format_gives_the_same_fields(tmp_path, write):
    boundaries = sorted(read_boundaries([write(tmp_path)]), key=lambda each: each.name, reverse=True)
    assert [each.name for each in boundaries] == list(FIELDS_M)
    for boundary, field_m in zip(boundaries, FIELDS_M.values(), strict=True):
        assert (to_metres(shapely.from_wkt(boundary.wkt)) ^ field_m).area < 0.1


def test_a_shapefile_is_read_by_its_cpg_and_left_as_it_is(tmp_path):
    path = by_gdal(tmp_path / "a.shp", "ESRI Shapefile", names=("甘蔗一号地", "二号"), encoding="GBK")
    path.with_suffix(".shx").unlink()
    assert [each.name for each in read_boundaries([path])] == ["甘蔗一号地", "二号"]
    assert not path.with_suffix(".shx").exists()


def ring(*bounds_m):
    points = " ".join(f"{lon},{lat},0" for lon, lat in to_lonlat(shapely.box(*bounds_m)).exterior.coords)
    return f"<LinearRing><coordinates>{points}</coordinates></LinearRing>"


def polygon(*bounds_m, holes=""):
    return f"<Polygon><outerBoundaryIs>{ring(*bounds_m)}</outerBoundaryIs>{holes}</Polygon>"


def north(shape):
    return f"<Placemark><name>North</name>{shape}</Placemark>"


FIELD_M, STRIPS = (0, 0, 40, 50), "".join(north(polygon(x, 0, x + 3, 30)) for x in (0, 3, 6))


@pytest.mark.parametrize(
    ("inside", "area_m2"),
    [
        (north(ring(*FIELD_M)), 2000),
        (f'<Folder xsi:schemaLocation="a b"><Folder>{north(polygon(*FIELD_M))}</Folder></Folder>', 2000),
        (
            north(
                polygon(*FIELD_M, holes=f"<innerBoundaryIs>{ring(1, 1, 6, 6)}{ring(9, 9, 14, 14)}</innerBoundaryIs>")
            ),
            1950,
        ),
        (
            f"<Folder><name>Boundaries</name>{north(polygon(*FIELD_M))}<Placemark>{polygon(5, 5, 15, 15)}</Placemark>"
            f"</Folder><Folder><name>Sections</name>{STRIPS}</Folder>",
            1900,
        ),
    ],
    ids=["bare ring", "unbound prefix", "two holes", "guidance program"],
)
def test_kml_as_exporters_write_it(tmp_path, inside, area_m2):
    (tmp_path / "a.kml").write_text(f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{inside}</Document></kml>')
    (field,) = read_boundaries([tmp_path / "a.kml"])
    assert (field.name, round(to_metres(shapely.from_wkt(field.wkt)).area)) == ("North", area_m2)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (
            "a.geojson",
            '{"type": "FeatureCollection", "crs": {"type": "link", "properties": {"href": "URL"}}, "features": []}',
        ),
        (
            "a.vrt",
            '<OGRVRTDataSource><OGRVRTLayer name="a">'
            "<SrcDataSource>URL</SrcDataSource></OGRVRTLayer></OGRVRTDataSource>",
        ),
        ("a.xml", "<OGRWFSDataSource><URL>URL</URL></OGRWFSDataSource>"),
    ],
)
@pytest.mark.parametrize("prefix", ["", "/vsicurl/", "/vsicurl_streaming/"])
def test_no_file_makes_gdal_fetch_anything(tmp_path, monkeypatch, name, text, prefix):
    monkeypatch.setenv("no_proxy", "*")
    app, asked = Flask("files"), []
    app.before_request(lambda: asked.append(request.path))
    with serving(app, [0]) as address, pytest.raises(InputError):
        url = f"{prefix}{address}/b.geojson"
        (tmp_path / name).write_text(text.replace('"URL"', f'"{url}"').replace(">URL<", f">{url}<"))
        read_boundaries([tmp_path / name])
    assert asked == []


def test_a_field_with_a_bad_coordinate_is_not_dropped_in_silence(tmp_path):
    document = json.loads(write_fields(tmp_path / "a.geojson", FIELDS_M).read_bytes())
    document["features"][1]["geometry"]["coordinates"][0][1] = ["n/a", None]
    (tmp_path / "a.geojson").write_text(json.dumps(document))
    with pytest.raises(InputError, match="damaged"):
        read_boundaries([tmp_path / "a.geojson"])


def test_closed_paths_are_fields_and_pins_are_not(tmp_path):
    line = f"<Placemark><name>Untitled</name><LineString><coordinates>{SQUARE}</coordinates></LineString></Placemark>"
    pin = "<Placemark><name>Gate</name><Point><coordinates>-47.8,-21.2</coordinates></Point></Placemark>"
    (tmp_path / "a.kml").write_text(f'\n<?xml version="1.0"?><kml><Folder>{line}{pin}{line}</Folder></kml>')
    assert [each.name for each in read_boundaries([tmp_path / "a.kml"])] == ["Untitled (1)", "Untitled (2)"]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.geojson", '{"type": "Point", "coordinates": [1, 2]}', "holds no field boundary"),
        ("a.geojson", shapely.to_geojson(shapely.box(2e5, 7e6, 3e5, 8e6)), "not longitudes and latitudes"),
        ("a.geojson", shapely.to_geojson(shapely.box(0, 0, 10, 10)), "no field"),
        ("a.geojson", '{"type": "Polygon",', "damaged at line 1"),
        ("TASKDATA.XML", "<ISO11783_TaskData><PFD>", "not valid XML.*line 1"),
        ("a.kml", "<kml><Placemark></kml>", "damaged"),
        ("a.shp", "text", "damaged"),
        ("a.zip", "text", "damaged"),
        ("a.dwg", "text", "is no GeoJSON"),
    ],
)
def test_a_file_without_usable_boundaries_is_refused(tmp_path, name, text, message):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=message):
        read_boundaries([tmp_path / name])


KEYS = st.sampled_from(["type", "features", "geometry", "geometries", "coordinates", "properties", "crs", "name"])
LEAVES = st.none() | st.floats() | st.sampled_from(["Polygon", "Feature", "MultiPolygon", [[0, 0], [1, 0], [1, 1]]])


@given(st.recursive(LEAVES, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=4)))
def test_any_json_gives_valid_fields_or_a_message(tmp_path_factory, values):
    path = tmp_path_factory.getbasetemp() / "any.geojson"
    path.write_text(json.dumps(values))
    try:
        assert all(shapely.from_wkt(each.wkt).is_valid for each in read_boundaries([path]))
    except InputError as error:
        assert "any.geojson" in str(error)


@given(st.sampled_from([".shp", ".shx", ".dbf"]), st.integers(0, 600), st.binary(max_size=4))
def test_a_damaged_shapefile_gives_valid_fields_or_a_message(tmp_path_factory, suffix, offset, junk):
    path = by_gdal(tmp_path_factory.mktemp("shp") / "a.shp", "ESRI Shapefile")
    data = path.with_suffix(suffix).read_bytes()
    path.with_suffix(suffix).write_bytes(data[:offset] + junk + data[offset + len(junk) :] * bool(junk))
    try:
        assert all(shapely.from_wkt(each.wkt).is_valid for each in read_boundaries([path]))
    except InputError as error:
        assert "a.shp" in str(error)


def test_rates_are_read_as_people_write_them(tmp_path):
    (tmp_path / "a.yaml").write_text(RATES.replace("kg/ha", "l / Ha").replace("80", "050"))
    rates = read_rates(tmp_path / "a.yaml")
    assert (rates.unit, rates.classes, rates.rates.low, rates.rates.none) == ("L/ha", ("red",), 50, 0)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("unit: kg/ha", "", "unit: field required"),
        ("kg/ha", "lb/ac", "'t/ha' or 'L/ha'"),
        ("low: 80, ", "", "rates.low: field required"),
        ("80", "-80", "rates.low"),
        ("80", "yes", "rates.low"),
        ("80", "0.004", "two decimals"),
        ("120.5", "1.200,5", "two ways"),
    ],
)
def test_no_rate_or_unit_is_guessed(tmp_path, old, new, message):
    (tmp_path / "a.yaml").write_text(RATES.replace(old, new))
    with pytest.raises(InputError, match=message):
        read_rates(tmp_path / "a.yaml")
