import numpy as np
import pytest
import shapely
from flying import Flight
from hypothesis import given
from hypothesis import strategies as st
from stored import RATES, command, features, plant, table, to_lonlat, write_fields

from uavpipe.geometry.patchwork import cells_of, owners, without_holes

METRES = st.floats(-40, 40).map(lambda x: round(x, 1))
DISCS = st.lists(st.tuples(METRES, METRES, st.floats(0.1, 25)), min_size=1, max_size=6).map(
    lambda discs: shapely.union_all([shapely.Point(x, y).buffer(radius, 3) for x, y, radius in discs])
)


@given(DISCS, DISCS, st.sampled_from([2.5, 10, 33]))
def test_cells_share_out_the_ground(ground, holes, cell_m):
    ground = shapely.set_precision(ground - holes, 0.001)
    cells = cells_of(ground, cell_m)
    slack_m2 = 0.003 * ground.length + 1e-6
    assert shapely.area(cells).sum() == pytest.approx(ground.area, abs=slack_m2)
    assert all(np.ptp(shapely.get_coordinates(cell), axis=0).max() <= cell_m + 0.003 for cell in cells)
    owner = owners(cells, cell_m**2 / 4)
    assert all(owner[row] == row for row, cell in enumerate(cells) if cell.area >= cell_m**2 / 4)


@given(DISCS)
def test_cutting_through_holes_keeps_the_ground(holes):
    ground = shapely.set_precision(shapely.box(-70, -70, 70, 70) - holes, 0.001)
    parts = [part for polygon in shapely.get_parts(ground) for part in without_holes(polygon)]
    assert not any(part.interiors for part in parts)
    assert sum(part.area for part in parts) == pytest.approx(ground.area, abs=0.5)


def test_figures_by_field_match_the_painted_ground(run_colours, line, tmp_path):
    fields_m = {
        "west": shapely.box(-40, -8, 1, 7),
        "east": shapely.box(1, -8, 9, 7),
        "far": shapely.box(500, 0, 600, 90),
    }
    result = run_colours(line[1], fields=write_fields(tmp_path / "a.geojson", fields_m))
    seen_m = features(result.folder / "coverage.geojson")[0][0]
    rows = {(row["field"], row["class"]): row for row in table(result.folder / "summary.csv")}
    assert {field for field, _ in rows} == {"", "west", "east"}
    for field in ("west", "east"):
        ground_m, row = fields_m[field] & seen_m, rows[field, "red"]
        reds_m = [outline for name, outline in line[0].ground.patches if name == "red"]
        assert float(row["looked_at_m2"]) == pytest.approx(ground_m.area, abs=0.1)
        assert float(row["percent"]) == pytest.approx(
            100 * (shapely.union_all(reds_m) & ground_m).area / ground_m.area, rel=0.15
        )
        assert int(row["findings"]) == sum(f.field == field and f.class_name == "red" for f in result.findings)
        assert int(row["findings"]) == pytest.approx(sum(ground_m.contains(each.centroid) for each in reds_m), abs=1)


def test_ground_counts_once_under_two_findings_or_two_boundaries(finished, tmp_path):
    plant(finished, shapely.box(0, 0, 100, 50), [shapely.box(10, 10, 20, 20), shapely.box(16, 10, 26, 20)])
    fields_m = {"farm": shapely.box(0, 0, 100, 100), "plot": shapely.box(0, 0, 20, 50)}
    command("report", finished, "--field", write_fields(tmp_path / "a.geojson", fields_m))
    rows = {row["field"]: row for row in table(finished / "summary.csv") if row["class"] == "red"}
    figures = {
        name: [round(float(row[key])) for key in ("findings", "looked_at_m2", "area_m2")] for name, row in rows.items()
    }
    assert figures == {"": [2, 5000, 160], "farm": [1, 4000, 60], "plot": [1, 1000, 100]}


def test_zones_cover_the_field_and_tell_unseen_from_healthy(finished, tmp_path):
    ring_m = shapely.Point(30, 30).buffer(9) - shapely.Point(30, 30).buffer(4)
    specks_m = [shapely.Point(x, 42).buffer(0.6) for x in (70, 73, 76)]
    plant(finished, shapely.box(0, 0, 100, 60) - shapely.box(50, 0, 50.5, 60), [ring_m, *specks_m])
    field_m = shapely.Polygon([(2, 3), (99, 1), (95, 90), (4, 80)])
    command("report", finished, "--field", write_fields(tmp_path / "a.geojson", {"A": field_m}))
    zones = [(shape, each) for shape, each in features(finished / "zones.geojson") if each["class"] == "red"]
    assert sum(shape.area for shape, _ in zones) == pytest.approx(field_m.area, abs=1)
    assert (shapely.union_all([shape for shape, _ in zones]) ^ field_m).area < 1
    limits = {"high": (20, 100), "medium": (5, 20), "low": (1e-9, 5), "none": (0, 0)}
    affected_m = shapely.union_all([ring_m, *specks_m])
    for shape, zone in zones:
        if zone["level"] == "not_seen":
            assert (zone["percent"], shape.bounds[1] > 59.9) == (None, True)
        else:
            assert zone["percent"] == pytest.approx(100 * (shape & affected_m).area / shape.area, abs=0.02)
            assert limits[zone["level"]][0] <= zone["percent"] <= limits[zone["level"]][1]
    assert [zones[0][1]["level"], zones[-1][1]["level"]] == ["high", "not_seen"]
    row = table(finished / "findings.csv")[0]
    assert shapely.from_wkt(f"POINT ({row['lon']} {row['lat']})").within(to_lonlat(ring_m))


def test_ground_near_a_finding_with_no_outline_is_not_zoned_as_healthy(run_colours, plants, tmp_path):
    (tmp_path / "rates.yaml").write_text(RATES)
    hover = Flight(plants, [(0, 0, 0, 16, 70, -90), (2, 0, 0, 16, 70, -90)])
    result = run_colours(hover, rates=tmp_path / "rates.yaml")
    assert {finding.geometry.geom_type for finding in result.findings} == {"Point"}
    assert features(result.folder / "zones.geojson") == []
    assert not (result.folder / "prescription").exists()
    assert (result.status, "no prescription for Sulfate" in result.notes[-1]) == ("partial", True)


def test_a_hover_with_a_reversed_yaw_gets_outlines_but_no_zones(run_colours, plants, tmp_path):
    (tmp_path / "rates.yaml").write_text(RATES)
    hover = Flight(plants, [(0, 0, 0, 16, 70, -90), (2, 0, 0, 16, 70, -90)], gimbal=True, yaw_error_deg=180)
    result = run_colours(hover, rates=tmp_path / "rates.yaml")
    assert result.findings
    assert all(finding.geometry.area for finding in result.findings)
    assert (result.zones, result.status) == ([], "partial")
    assert "heading is unverified" in result.notes[-1]
