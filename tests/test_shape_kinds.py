"""Which shapes of a boundary file are treated."""

import json
import zipfile

import numpy as np
import pyogrio
import pytest
import shapely
from flying import to_metres
from hypothesis import given
from hypothesis import strategies as st
from shapely import box
from stored import RATES, command, plant, read_shapefile, to_lonlat, write_fields, write_geojson

from uavpipe.products.fields.boundaries import Boundary, read_boundaries
from uavpipe.products.fields.shape_kinds import classify_boundaries
from uavpipe.products.fields.shape_names import classify_name

FIELD = box(0, 0, 60, 50)
INSIDE, LARGE, ACROSS, BESIDE = box(10, 10, 20, 20), box(5, 5, 55, 30), box(56, 10, 70, 30), box(60, 10, 80, 30)
WEST, EAST = box(1, 1, 29, 49), box(31, 1, 59, 49)


def get_kinds(boundaries):
    outlines = [shapely.from_wkt(each.wkt) for each in boundaries]
    return ["unknown" if each.ambiguity else each.kind for each in classify_boundaries(boundaries, outlines)]


def read_kinds(path, *features):
    """Each feature is a geometry, and its name or its attributes."""
    values = [{"name": value} if isinstance(value, str) else value for _, value in features]
    return get_kinds(read_boundaries([write_geojson(path, [shape for shape, _ in features], values)]))


@pytest.mark.parametrize(
    ("expected", "names"),
    [
        ("obstacle", "Pond|PONDS 2|fish_pond|PumpHouse|Swamp|Block 2 pond - do not spray|Block 3 NO-SPRAY|Don't spray"),
        ("obstacle", "Açude|Lagoa 2|Sede da fazenda|Talhão 4 não aplicar|APP|Reserva legal|Galpão|Quebra-vento"),
        ("obstacle", "Ciénaga|La laguna|Lote 3 no fumigar|Estanque de riego|鱼塘|魚塘|2号水库|房屋|三号地禁止喷药"),
        ("possible_obstacle", "Casa Branca|Block 2 pond|Behind the dam|Norte da lagoa|Talhão 2 lagoa|林家塘|鱼塘东"),
        ("field", "Block 2|Talhão 7|TALHAO_07|Suerte 12|甘蔗一号地|House paddock|Talhão da Lagoa|鱼塘边地块"),
        ("farm", "Smith Farm|Lake Farm|Fazenda Lagoa Azul|Finca La Laguna|东风农场"),
        ("neutral", "North|Dam side|Damascus|Exclusive|No. 3|Respond|12|Santa Rita"),
    ],
)
def test_names_are_classified(expected, names):
    assert {name: classify_name(name) for name in names.split("|")} == dict.fromkeys(names.split("|"), expected)


@pytest.mark.parametrize("position", [INSIDE, LARGE, ACROSS, BESIDE, box(50, -50, 200, 100)])
@pytest.mark.parametrize(
    "attributes", ["Swamp", "鱼塘", {"name": "Block 9", "kind": "Obstacle"}, {"name": "P1", "TIPO": "açude"}]
)
def test_an_obstacle_counts_wherever_it_lies(tmp_path, position, attributes):
    assert read_kinds(tmp_path / "a.geojson", (FIELD, "North"), (position, attributes)) == ["field", "obstacle"]


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        ([(FIELD, {}), (INSIDE, {})], "field obstacle"),
        ([(FIELD, "Block 2"), (INSIDE, "Block 2")], "field obstacle"),
        ([(FIELD, "North"), (INSIDE, "Trial plot")], "field field"),
        ([(FIELD, "Block 2"), (INSIDE, "Block 2 pond")], "field obstacle"),
        ([(FIELD, "Block 2"), (INSIDE, "Block 2 Teich")], "unknown unknown"),
        ([(FIELD, "North"), (LARGE, "Teich")], "unknown unknown"),
        ([(FIELD, "North"), (LARGE, "Block 2")], "unknown unknown"),
        ([(FIELD, "North"), (ACROSS, {})], "unknown unknown"),
        ([(FIELD, "North"), (box(59, 0, 99, 50), "South")], "field field"),
        ([(FIELD, "North"), (BESIDE, "Casa Branca")], "field unknown"),
        ([(FIELD, "North"), (BESIDE, {"name": "Pond", "kind": "field"})], "field field"),
        ([(FIELD, "North"), (BESIDE, {"name": "Casa Branca", "description": "kind=field"})], "field field"),
        ([(FIELD, "North"), (BESIDE, {"name": "South", "kind": "feild"})], "field unknown"),
        ([(FIELD, "North"), (BESIDE, {"name": "South", "notes": "do not spray"})], "field unknown"),
        ([(FIELD, "North"), (LARGE, {"kind": "field"})], "unknown unknown"),
        ([(FIELD, {"kind": "field"}), (LARGE, {"kind": "field"})], "field field"),
        ([(FIELD, {"kind": "farm"}), (INSIDE, "North")], "farm field"),
        ([(FIELD, "Fazenda Santa Rita"), (INSIDE, "North")], "unknown unknown"),
        ([(FIELD, "Smith Farm"), (WEST, "Road side"), (EAST, "Dam side")], "farm field field"),
        ([(FIELD, {}), (WEST, {}), (EAST, {}), (INSIDE, {})], "farm field field obstacle"),
        ([(FIELD, "Reserva"), (WEST, "1"), (EAST, "2")], "unknown unknown unknown"),
        ([(FIELD - LARGE, "North"), (LARGE, "Teich")], "field obstacle"),
        ([(FIELD - INSIDE, "North"), (INSIDE, "Block 7")], "field unknown"),
        ([(FIELD.buffer(5) - FIELD, "Buffer strip"), (FIELD, "North")], "obstacle field"),
        ([(FIELD, "North"), (FIELD, "North")], "farm field"),
    ],
)
def test_kinds_are_settled_or_asked_for(tmp_path, features, expected):
    assert read_kinds(tmp_path / "a.geojson", *features) == expected.split()


@pytest.mark.parametrize("stem", ["fields", "pond", "farm", "boundaries"])
def test_a_file_name_is_no_evidence(tmp_path, stem):
    kinds = read_kinds(tmp_path / f"{stem}.geojson", (FIELD, {}), (INSIDE, {}), (BESIDE, {}))
    assert kinds == ["field", "obstacle", "field"]


def test_boundaries_stored_without_kinds_are_classified_by_name():
    shapes = {"fields (1)": FIELD, "fields (2)": INSIDE, "House": BESIDE}
    stored = [json.dumps({"name": name, "wkt": to_lonlat(shape).wkt}) for name, shape in shapes.items()]
    assert get_kinds([*map(Boundary.model_validate_json, stored)]) == ["field", "obstacle", "obstacle"]


def test_a_part_inside_another_part_is_a_hole(tmp_path):
    (field,) = read_boundaries([write_fields(tmp_path / "a.geojson", {"A": shapely.MultiPolygon([FIELD, INSIDE])})])
    assert to_metres(shapely.from_wkt(field.wkt)).area == pytest.approx(2900, abs=0.1)


def format_placemark(name, shape, extra=""):
    points = " ".join(f"{lon},{lat}" for lon, lat in to_lonlat(shape).exterior.coords)
    ring = f"<outerBoundaryIs><LinearRing><coordinates>{points}</coordinates></LinearRing></outerBoundaryIs>"
    return f"<Placemark><name>{name}</name>{extra}<Polygon>{ring}</Polygon></Placemark>"


@pytest.mark.parametrize(
    ("layer", "name", "extra", "expected"),
    [
        ("Zones", "Pond - no spray", "", ["obstacle"]),
        ("Zones", "Zone 1", "", []),
        ("Exclusion zones", "1", "", ["obstacle"]),
        ("Other", "1", "<description>kind=obstacle</description>", ["obstacle"]),
        ("Other", "1", '<ExtendedData><Data name="kind"><value>obstacle</value></Data></ExtendedData>', ["obstacle"]),
    ],
)
def test_kml_layers_and_attributes_mark_obstacles(tmp_path, layer, name, extra, expected):
    layers = {"Fields": format_placemark("North", FIELD), layer: format_placemark(name, BESIDE, extra)}
    body = "".join(f"<Folder><name>{title}</name>{content}</Folder>" for title, content in layers.items())
    (tmp_path / "a.kml").write_text(f'<kml xmlns="http://www.opengis.net/kml/2.2"><Document>{body}</Document></kml>')
    assert get_kinds(read_boundaries([tmp_path / "a.kml"])) == ["field", *expected]


@pytest.mark.parametrize("coverage_name", ["coverage.shp", "North_Coverage.geojson"])
def test_a_directory_is_read_like_its_archive(tmp_path, coverage_name):
    (directory := tmp_path / "export").mkdir()
    for name, shapes in {"boundary.shp": [FIELD], coverage_name: [WEST, EAST]}.items():
        wkb, names = shapely.to_wkb(to_lonlat(shapes)), [np.array(["North"] * len(shapes), object)]
        pyogrio.raw.write(directory / name, wkb, names, ["name"], geometry_type="Polygon", crs="EPSG:4326")
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        for path in directory.iterdir():
            archive.write(path, path.name)
    assert [each.name for each in read_boundaries([directory])] == ["North"]
    assert read_boundaries([directory]) == read_boundaries([tmp_path / "export.zip"])


def format_polygon(shape, polygon_type, line_type=1, name=""):
    points = "".join(f'<PNT A="2" C="{lat:.9f}" D="{lon:.9f}"/>' for lon, lat in to_lonlat(shape).exterior.coords)
    return f'<PLN A="{polygon_type}" B="{name}"><LSG A="{line_type}">{points}</LSG></PLN>'


@pytest.mark.parametrize(
    ("polygon", "area_m2", "other_kinds"),
    [
        *(((INSIDE, polygon_type), 2900, []) for polygon_type in (1, 3, 4, 5, 6, 11, 12)),
        *(((LARGE, polygon_type), 3000, []) for polygon_type in (2, 7, 9, 10)),
        ((INSIDE, 1, 2), 2900, []),
        ((INSIDE, 6, 2), 2900, []),
        ((ACROSS, 3), 2920, ["obstacle"]),
        ((INSIDE, 8), 3000, ["obstacle"]),
        ((LARGE, 7, 1, "No spray"), 3000, ["obstacle"]),
    ],
)
def test_isoxml_polygon_types_settle_the_kind(tmp_path, polygon, area_m2, other_kinds):
    partfield = f'<PFD A="PFD1" C="Top dam">{format_polygon(FIELD, 1)}{format_polygon(*polygon)}</PFD>'
    (tmp_path / "TASKDATA.XML").write_text(f"<ISO11783_TaskData>{partfield}</ISO11783_TaskData>")
    boundaries = read_boundaries([tmp_path / "TASKDATA.XML"])
    assert to_metres(shapely.from_wkt(boundaries[0].wkt)).area == pytest.approx(area_m2, abs=0.1)
    assert get_kinds(boundaries) == ["field", *other_kinds]


BOXES = st.builds(lambda x, y, width, height: box(x, y, x + width, y + height), *[st.integers(1, 9)] * 4)
NAMES = st.sampled_from(["North", "Block 1", "Farm", "Pond", "Casa Branca"])


@given(st.lists(st.tuples(BOXES, NAMES, st.sampled_from([None, "field", "farm", "obstacle"])), max_size=6))
def test_no_obstacle_is_a_field_and_marking_all_shapes_ends_the_questions(shapes):
    kinds = get_kinds([Boundary(name=name, wkt=shape.wkt, kind=kind) for shape, name, kind in shapes])
    for (_, name, declared), kind in zip(shapes, kinds, strict=True):
        assert kind == "obstacle" or declared != "obstacle"
        assert kind != "field" or declared == "field" or name not in ("Pond", "Casa Branca")
    marked = [Boundary(name=name, wkt=shape.wkt, kind=kind or "field") for shape, name, kind in shapes]
    assert "unknown" not in get_kinds(marked)


def report_with_fields(run_directory, fields_m, status):
    plant(run_directory, box(0, 0, 100, 50), [box(30, 35, 40, 45)])
    rates = run_directory.with_name("rates.yaml")
    rates.write_text(RATES.replace("{", "{none: 60, "))
    fields = write_fields(run_directory.with_name("a.geojson"), fields_m)
    return command("report", run_directory, "--field", fields, "--rates", rates, status=status)


def test_an_obstacle_larger_than_the_field_is_not_treated(finished):
    report_with_fields(finished, {"North": FIELD, "Lake": box(50, -50, 200, 100)}, status=0)
    (path,) = (finished / "prescription").rglob("*.shp")
    treated_m = shapely.union_all([shape for shape, _ in read_shapefile(path)])
    assert (treated_m ^ box(0, 0, 50, 50)).area < 5


def test_a_field_with_an_unknown_shape_gets_no_prescription(finished):
    output = report_with_fields(finished, {"North": FIELD, "Teich": LARGE, "East": box(60, 0, 100, 50)}, status=3)
    assert "on North: the kind of the shape 'Teich'" in output and "attribute `kind`" in output
    assert len(list((finished / "prescription").rglob("*.shp"))) == 1
