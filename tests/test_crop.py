"""Cover, greenness and rows, on drawn fields whose patches and gaps are known."""

import json

import cv2
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
from flying import GSD_M, Flight, Ground
from hypothesis import given
from hypothesis import strategies as st
from playwright.sync_api import expect
from rasterio.warp import Resampling, calculate_default_transform, reproject
from stored import command, decide, table
from test_photos import drone_photos

import uavpipe
from simulate.orthomosaic import CORNER_M, UTM, write_orthomosaic
from uavpipe.geometry.grid import Grid
from uavpipe.geometry.homography import project

ANALYSES, PIXEL_M, SIZE_M = ["cover", "greenness", "rows"], 0.05, (60, 45)
SOIL, GREEN, PALE = (140, 110, 90), (60, 115, 55), (125, 160, 65)
PALE_M, THIN_M = shapely.Point(15, 15).buffer(5), shapely.Point(42, 28).buffer(5)
TO_UTM = pyproj.Transformer.from_crs("EPSG:4326", UTM, always_xy=True)


def drawn_field(pale_m=None, thin_m=None, radius_m=1e4, width_m=0.6, gaps=False, size_m=SIZE_M, pixel_m=PIXEL_M):
    """Rows 1.5 m apart, on circles around a point above the picture. Also gives the share of the row that is gaps."""
    rng = np.random.default_rng(0)
    y_m, x_m = (np.indices((round(size_m[1] / pixel_m), round(size_m[0] / pixel_m))) + 0.5) * pixel_m
    from_centre = x_m - size_m[0] / 2 + 1j * (y_m + radius_m)
    across, along_m = np.abs(from_centre) / 1.5, np.angle(from_centre) * np.abs(from_centre)
    widths_m = np.where(shapely.contains_xy(thin_m or shapely.Point(), x_m, y_m), width_m / 4, width_m)
    is_row = np.abs(across % 1 - 0.5) * 1.5 < widths_m / 2
    is_gap = ((along_m + 7.3 * np.floor(across)) % 17 < 1.7) & gaps
    rgb = np.where((is_row & ~is_gap)[..., None], GREEN, SOIL).astype(float)
    rgb[is_row & ~is_gap & shapely.contains_xy(pale_m or shapely.Point(), x_m, y_m)] = PALE
    for x, y in rng.integers(0, x_m.shape[::-1], (150, 2)).tolist():
        cv2.circle(rgb, (x, y), 2, GREEN, -1)
    return (rgb * rng.normal(1, 0.06, (*x_m.shape, 1))).clip(0, 255).astype(np.uint8), is_gap[is_row].mean()


def survey(tmp_path, rgb, pixel_m=PIXEL_M, **options):
    path = write_orthomosaic(tmp_path / "map.tif", rgb, pixel_m)
    return uavpipe.run(path, tmp_path / "out", **{"models": ANALYSES, "overwrite": True} | options)


def in_picture_m(shape):
    return shapely.transform(
        shapely.transform(shape, TO_UTM.transform, interleaved=False), lambda m: (m - CORNER_M) * (1, -1)
    )


def assert_both_patches(result):
    found = {finding.class_name: in_picture_m(finding.geometry) for finding in result.findings}
    assert sorted(finding.class_name for finding in result.findings) == ["pale", "thin"]
    for name, true_m in (("pale", PALE_M), ("thin", THIN_M)):
        assert (found[name] & true_m).area / (found[name] | true_m).area > 0.6


def write_boundaries(path, fields_m):
    def to_lonlat(points_m):
        return np.column_stack(TO_UTM.transform(*(points_m * (1, -1) + CORNER_M).T, direction="INVERSE"))

    shapes = {name: shapely.transform(outline_m, to_lonlat).__geo_interface__ for name, outline_m in fields_m.items()}
    features = [{"type": "Feature", "geometry": shape, "properties": {"name": name}} for name, shape in shapes.items()]
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


def layer(result, name):
    with rasterio.open(result.folder / f"layers/{name}.tif") as file:
        return file.read(1)


@pytest.fixture(scope="module")
def patchy():
    return drawn_field(PALE_M, THIN_M)[0]


def test_patches_go_through_pictures_review_zones_and_prescriptions(patchy, tmp_path):
    (tmp_path / "rates.yaml").write_text(
        "{product: Urea, classes: pale, unit: kg/ha, rates: {low: 1, medium: 2, high: 3}}"
    )
    result = survey(tmp_path, patchy, rates=tmp_path / "rates.yaml")
    assert_both_patches(result)
    assert all((result.folder / f.picture).exists() and f.causes_to_check for f in result.findings)
    assert result.status == "complete"
    assert list(result.folder.glob("prescription/Rx/*.shp"))
    decide(result.folder, lambda finding: "rejected" if finding.class_name == "thin" else None)
    command("report", result.folder)
    assert {row["class"]: row["findings"] for row in table(result.folder / "summary.csv")} == {"pale": "1", "thin": "0"}


def test_shade_exposure_and_soil_do_not_show_in_an_even_field(tmp_path):
    rgb = drawn_field()[0].astype(float)
    y_m, x_m = np.indices(rgb.shape[:2]) * PIXEL_M
    rgb[(rgb[..., 0] > rgb[..., 1]) & (np.hypot(x_m - 15, y_m - 30) < 7)] *= (1.15, 0.95, 0.85)
    light = (1 - 0.45 * np.clip(9 - np.hypot(x_m - 40, y_m - 20), 0, 2) / 2) * np.where(x_m < 25, 1.15, 1)
    result = survey(tmp_path, (rgb * light[..., None]).clip(0, 255).astype(np.uint8))
    cover = cv2.blur(layer(result, "cover")[10:-10, 10:-10], (6, 6))
    assert result.findings == []
    assert np.nanpercentile(cover, [2, 98]) == pytest.approx(0.42, abs=0.09)
    assert np.nanpercentile(np.abs(layer(result, "greenness")), 98) < 0.06


def test_a_track_a_roof_a_pond_a_tree_and_a_younger_field_are_no_findings(tmp_path):
    rgb = drawn_field(thin_m=shapely.box(0, 45, 90, 70), size_m=(90, 70))[0]
    rgb[:, 400:480] = SOIL
    rgb[150:330, 700:900] = 200
    cv2.circle(rgb, (1400, 300), 130, (50, 80, 110), -1)
    cv2.circle(rgb, (1050, 650), 80, (20, 35, 25), -1)
    cv2.circle(rgb, (1000, 600), 80, PALE, -1)
    assert survey(tmp_path, rgb).findings == []


def test_crop_is_compared_within_each_boundary(tmp_path):
    inner_m = shapely.box(18, 12, 42, 33)
    rgb = drawn_field(pale_m=inner_m)[0]
    assert [finding.class_name for finding in survey(tmp_path, rgb).findings] == ["pale"]
    fields = write_boundaries(tmp_path / "f.geojson", {"Trial": inner_m, "Farm": shapely.box(0, 0, *SIZE_M)})
    result = survey(tmp_path, rgb, fields=fields)
    assert result.findings == []
    assert {row["field"]: round(float(row["row_spacing_m"]), 1) for row in table(result.folder / "crop.csv")} == {
        "": 1.5,
        "Trial": 1.5,
        "Farm": 1.5,
    }


@pytest.mark.parametrize("radius_m", [15, 1e4])
def test_the_gap_share_is_right_and_a_track_is_no_gap(tmp_path, radius_m):
    rgb, share = drawn_field(radius_m=radius_m, gaps=True)
    if radius_m > 100:
        rgb[:, 580:660] = SOIL
    result = survey(tmp_path, rgb, models="rows")
    (figures,) = table(result.folder / "crop.csv")
    gaps = json.loads((result.folder / "row-gaps.geojson").read_text())["features"]
    assert float(figures["gap_percent"]) == pytest.approx(100 * share, abs=1.5)
    assert float(figures["row_m"]) == pytest.approx(56 * 45 / 1.5, rel=0.1)
    assert np.median([gap["properties"]["length_m"] for gap in gaps]) == pytest.approx(1.7, abs=0.15)
    assert [path.name for path in (result.folder / "layers").iterdir()] == ["gap_share.tif"]


def test_a_closed_canopy_says_that_rows_cannot_be_seen(tmp_path):
    result = survey(tmp_path, drawn_field(width_m=1.5)[0])
    assert "rows could measure none of the ground: a closed canopy." in result.notes
    assert table(result.folder / "crop.csv")[0]["gap_percent"] == ""


def test_a_stop_during_the_analyses_makes_the_run_partial_and_leaves_the_rest_unseen(patchy, tmp_path, monkeypatch):
    monkeypatch.setattr("uavpipe.fusion.crop.work_until", lambda stop: lambda: True)
    result = survey(tmp_path, patchy)
    assert (result.status, result.findings, result.looked_at_m2["cover"]) == ("partial", [], 0)
    assert any("was stopped" in note for note in result.notes)


def reprojected(path, rgb, crs):
    with rasterio.open(write_orthomosaic(path, rgb, PIXEL_M)) as file:
        transform, width, height = calculate_default_transform(file.crs, crs, file.width, file.height, *file.bounds)
        turned = np.zeros((3, height, width), np.uint8)
        reproject(
            rasterio.band(file, (1, 2, 3)), turned, dst_transform=transform, dst_crs=crs, resampling=Resampling.nearest
        )
    return write_orthomosaic(path, turned.transpose(1, 2, 0), PIXEL_M, crs=crs, transform=transform, nodata=0)


@pytest.mark.parametrize(
    "form", ["16 bits", "reflectance", "alpha", "black", "named bands", "EPSG:4326", "EPSG:3857", "EPSG:32722"]
)
def test_every_form_of_map_gives_the_same(patchy, tmp_path, form):
    path, rgb, seen_m2 = tmp_path / "a.TIF", patchy.copy(), 60 * 45
    if form == "16 bits":
        write_orthomosaic(path, rgb.astype(np.uint16) * 16, PIXEL_M)
    elif form == "reflectance":
        write_orthomosaic(path, (rgb / 600).astype(np.float32), PIXEL_M)
    elif form == "alpha":
        alpha, seen_m2 = np.full(rgb.shape[:2], 255, np.uint8), 55 * 45
        alpha[:, 1100:] = 0
        write_orthomosaic(path, np.dstack([rgb, alpha]), PIXEL_M, photometric="rgb", alpha="yes")
    elif form == "black":
        rgb[:, 1100:], seen_m2 = 0, 55 * 45
        write_orthomosaic(path, rgb, PIXEL_M)
    elif form == "named bands":
        write_orthomosaic(path, np.dstack([rgb[..., ::-1], rgb[..., :2]]).astype(np.uint16) * 200, PIXEL_M)
        with rasterio.open(path, "r+") as file:
            file.descriptions = "Blue", "Green", "Red", "Red edge", "NIR"
    else:
        reprojected(path, rgb, form)
    result = uavpipe.run(path, tmp_path / "out", models=ANALYSES)
    assert_both_patches(result)
    assert result.looked_at_m2["cover"] == pytest.approx(seen_m2, rel=0.03)
    assert result.findings[0].position_error_m == pytest.approx(3.7, abs=0.1)


def test_a_model_counts_each_plant_of_a_map_once_across_its_windows(run_colours, plants, tmp_path):
    result = run_colours(write_orthomosaic(tmp_path / "map.tif", plants.rgb[:2500, :2500], GSD_M))
    seen_m = shapely.box(-50, -10, 10, 50)
    whole, touching = (sum(test(patch) for _, patch in plants.patches) for test in (seen_m.contains, seen_m.intersects))
    assert whole <= len(result.findings) <= touching
    assert not (result.folder / "layers").exists()


def test_a_bad_map_is_refused_or_left_out_by_its_cause(patchy, tmp_path):
    whole = write_orthomosaic(tmp_path / "cut.tif", patchy, PIXEL_M).read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[: len(whole) // 2])
    assert "not copied whole" in command("run", tmp_path / "cut.tif", "-o", tmp_path / "a", status=2)
    assert "limit of 10 km" in command(
        "run", write_orthomosaic(tmp_path / "b.tif", patchy, 30), "-o", tmp_path / "b", status=2
    )
    assert "one band" in command(
        "run", write_orthomosaic(tmp_path / "c.tif", patchy[..., :1], 1), "-o", tmp_path / "c", status=3
    ).replace("-", " ")
    assert "the map has 2\N{NARROW NO-BREAK SPACE}000" in command(
        "run", write_orthomosaic(tmp_path / "d.tif", patchy, 2), "-o", tmp_path / "d", status=3
    )
    assert "has no network" in command("export", "cover", status=2)


def test_a_flight_gives_the_patches_and_a_whole_mosaic_where_its_model_is_out_of_range(colour_weights, tmp_path):
    ground = Ground([], 60)
    ground.rgb = drawn_field(shapely.Point(30, 22).buffer(4), size_m=(60, 60), pixel_m=GSD_M)[0] + (
        ground.rgb[..., :1] // 4
    )
    video = Flight(ground, [(0, -4, -12, 20, 20, -90), (4, 4, 14, 20, 20, -90)]).write(tmp_path)
    result = uavpipe.run(video, tmp_path / "a", models=ANALYSES)
    assert [finding.class_name for finding in result.findings] == ["pale"]
    coarse = uavpipe.run(video, tmp_path / "b", models=colour_weights, train_gsd=0.002, video=False)
    with rasterio.open(coarse.folder / "mosaic.tif") as file:
        assert np.count_nonzero(file.dataset_mask()) * file.res[0] ** 2 == pytest.approx(
            result.looked_at_m2["cover"], rel=0.05
        )
    assert coarse.tiles == 0


def test_the_batch_takes_maps_and_photo_surveys_but_not_snapshots(plants, patchy, tmp_path, monkeypatch):
    monkeypatch.setattr("uavpipe.apps.batch.inventory._SETTLE_S", 0)
    write_orthomosaic(tmp_path / "in/map.tif", patchy, PIXEL_M)
    drone_photos(plants, tmp_path / "in/survey", 5)
    drone_photos(plants, tmp_path / "in/snapshots", 2)
    for is_new in (True, False):
        command("batch", tmp_path / "in", "-o", tmp_path / "out", "--model", "greenness")
        listed = json.loads((tmp_path / "out/batch.json").read_text())["videos"]
        assert [(each["files"], each["status"], each["is_new"]) for each in listed] == [
            (["map.tif"], "complete", is_new),
            (["survey"], "complete", is_new),
        ]
    assert listed[0]["findings"] == 1


def test_the_report_shows_the_stand_and_each_layer(tmp_path, visit):
    page = visit(survey(tmp_path, drawn_field(gaps=True)[0]).folder / "report.html")
    expect(page.locator("h1")).to_contain_text("% gaps; walk")
    expect(page.locator("#stand")).to_contain_text("1.5")
    for title, word in (("Cover", "closed"), ("Greenness", "paler"), ("Gap share", "of the row")):
        page.select_option("#view-menu", title)
        expect(page.locator("#key")).to_contain_text(word)
        assert page.locator(".leaflet-below-pane img").count() == 1


@given(st.floats(-1e4, 1e4), st.floats(-1e4, 1e4), st.floats(0.1, 300), st.floats(0.02, 5), st.integers(1, 400))
def test_a_grid_covers_its_bounds_and_its_blocks_cover_it(west_m, south_m, side_m, cell_m, block):
    box_m = shapely.box(west_m, south_m, west_m + side_m, south_m + side_m / 2)
    grid = Grid.around(box_m.bounds, max(cell_m, side_m / 500))
    parts = [grid.part(*each) for each in grid.blocks(block + 20)]
    assert grid.outline_m.buffer(1e-6).contains(box_m)
    assert sum(part.outline_m.area for part in parts) == pytest.approx(grid.outline_m.area)
    assert project(parts[-1].to_ground, [(0, 0)])[0] == pytest.approx(parts[-1].transform @ (0.5, 0.5))
