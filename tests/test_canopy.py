"""The bundled `canopy` model on simulated cane that it must judge by the crop, and not by the light."""

from dataclasses import replace

import numpy as np
import pytest
import shapely
from flying import write_video
from labelling import save

import uavpipe
from simulate import colours
from simulate.field import cane_field
from simulate.flight import GROUND, Flight, write_flight
from simulate.patches import Patch
from uavpipe.fusion.colour_symptoms import mended, stands_out
from uavpipe.quality.colour_map import ColourMap
from uavpipe.quality.light import Light

FLIGHT = Flight(seconds=6, speed_m_s=7, height_m=20, size_px=(640, 360), fps=5)
MIDDLE_M = np.array(FLIGHT.field_size_m) / 2
X264 = {"preset": "ultrafast", "crf": "18", "g": "5"}
LIGHTS = {"evening": ((1.17, 1, 0.76), 0), "shade": ((0.9, 1, 1.15), 0), "dusk": (0.45, 0), "haze": (0.55, 85)}


def field_with(*patches):
    """Each patch is a class or "dry", and an outline in metres from the middle of the field."""
    palettes = colours.SYMPTOMS | {"dry": 1.25 * colours.DRY}
    placed = [
        Patch(name, shapely.transform(outline_m, lambda m: m * (1, -1) + MIDDLE_M), palettes[name][1] / 255, 0.9, 0.2)
        for name, outline_m in patches
    ]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("simulate.field.scatter_patches", lambda *_: placed)
        return cane_field(FLIGHT.field_size_m, 0.035, 5_000_000)


def fly(field, folder, flight=FLIGHT, **options):
    write_flight(field, flight, folder / "a.mp4", X264)
    return uavpipe.run(folder / "a.mp4", folder / "out", models="canopy", video=False, **options)


@pytest.fixture(scope="module")
def two_patches():
    patches = [("yellowing", shapely.Point(-5, -8).buffer(2.5)), ("purpling", shapely.Point(6, 9).buffer(2))]
    return patches, field_with(*patches)


@pytest.mark.parametrize("light", LIGHTS)
def test_the_findings_are_the_same_in_any_light(two_patches, tmp_path, light):
    (patches, field), (gains, offset) = two_patches, LIGHTS[light]
    result = fly(replace(field, rgb=np.clip(field.rgb * np.array(gains) + offset, 0, 255).astype(np.uint8)), tmp_path)
    assert [finding.class_name for finding in result.findings] == [name for name, _ in patches]
    for finding, (_, outline_m) in zip(result.findings, patches, strict=True):
        assert (GROUND.from_lonlat(finding.geometry) ^ outline_m).area < 0.5 * outline_m.area


@pytest.mark.parametrize("name", ["yellowing", "purpling"])
def test_a_patch_wider_than_a_tile_keeps_its_own_outline(tmp_path, name):
    outline_m = shapely.Point(0, 0).buffer(11.5)
    finding = max(fly(field_with((name, outline_m)), tmp_path).findings, key=lambda each: each.area_m2)
    assert finding.class_name == name
    found_m = shapely.Polygon(GROUND.from_lonlat(finding.geometry).exterior)
    assert found_m.buffer(1).contains(outline_m)
    assert found_m.area == pytest.approx(outline_m.area, rel=0.1)


@pytest.mark.parametrize("name", ["yellowing", "purpling", "dry"])
def test_a_shift_of_the_whole_field_is_an_observation_and_no_patch(tmp_path, name):
    (tmp_path / "rates.yaml").write_text(
        "product: Urea\nclasses: [yellowing, purpling]\nunit: kg/ha\nrates: {low: 80, medium: 120, high: 160}\n"
    )
    result = fly(field_with((name, shapely.box(-99, -99, 99, 99))), tmp_path, rates=tmp_path / "rates.yaml")
    (observation,) = result.observations
    assert (result.findings, result.status) == ([], "partial")
    assert "whole field" in observation
    assert 'class="alert observation"' in (result.folder / "report.html").read_text()


def test_a_lone_photo_is_judged_like_a_flight(two_patches, tmp_path):
    save((two_patches[1].rgb * 0.55 + 85).astype(np.uint8), tmp_path / "in/a.png")
    result = uavpipe.run(tmp_path / "in", tmp_path / "out", models="canopy", height=42)  # 3.5 cm a pixel
    assert sorted(finding.class_name for finding in result.findings) == ["purpling", "yellowing"]


def test_a_hover_that_looks_out_over_the_crop_is_not_judged(two_patches, tmp_path):
    rgb = two_patches[1].rgb[:360, :640].copy()
    rgb[:60, 100:450] = (140, 180, 240)
    write_video(tmp_path / "a.mp4", ((n / 10, rgb) for n in range(20)))
    result = uavpipe.run(tmp_path / "a.mp4", tmp_path / "out", models="canopy", height=20, video=False)
    assert (result.status, result.tiles, "horizon" in result.warning) == ("partial", 0, True)


def test_the_motion_gives_a_camera_near_the_level_away(two_patches, tmp_path, monkeypatch):
    monkeypatch.setattr("simulate.flight.STRAIGHT_DOWN", np.radians(-28))
    monkeypatch.setattr("uavpipe.quality.preview.Preview.looks_level", lambda *_: False)
    result = fly(two_patches[1], tmp_path, replace(FLIGHT, height_m=8, speed_m_s=3, seconds=4, fps=10))
    assert (result.status, result.findings, "horizon" in result.warning) == ("partial", [], True)


def colour_map(rgb):
    return ColourMap.of(rgb, Light(0, np.ones(3)), np.eye(3), shapely.box(0, 0, *rgb.shape[1::-1]))


def painted(inside_rgb, outside_rgb, outline_px):
    y, x = np.mgrid[:600, :600]
    return np.where(shapely.contains_xy(outline_px, x, y)[..., None], inside_rgb, outside_rgb).astype(np.uint8)


GREEN, YELLOW, SOIL = (100, 135, 70), (160, 150, 60), (140, 100, 80)


@pytest.mark.parametrize(
    ("inside", "outside", "expected"),
    [(YELLOW, GREEN, True), (GREEN, GREEN, False), (YELLOW, YELLOW, False), (YELLOW, SOIL, False)],
)
def test_a_finding_needs_greener_crop_around_it(inside, outside, expected):
    outline_px = shapely.Point(300, 300).buffer(50)
    assert stands_out(outline_px, [colour_map(painted(inside, outside, outline_px))], 1) == expected


def test_a_thin_crop_of_green_plants_is_no_contrast():
    outline_px, (y, x) = shapely.Point(300, 300).buffer(50), np.mgrid[:600, :600]
    is_leaf = np.where(shapely.contains_xy(outline_px, x, y), (x % 12 < 3) & (y % 6 < 3), x % 12 < 8)
    assert not stands_out(outline_px, [colour_map(np.where(is_leaf[..., None], GREEN, SOIL).astype(np.uint8))], 1)


def test_a_piece_that_a_tile_missed_or_claimed_is_mended_and_soil_stays_out():
    truth_px, track_px = shapely.Point(300, 300).buffer(200), shapely.box(500, 0, 560, 600)
    rgb = painted(SOIL, painted(YELLOW, GREEN, truth_px), track_px)
    by_tiles = (truth_px - shapely.box(0, 0, 256, 256)) | shapely.box(40, 300, 296, 556)
    outline_px = mended(by_tiles, shapely.box(0, 0, 599, 599), [colour_map(rgb)], 1)
    assert outline_px.exterior.hausdorff_distance(truth_px.exterior) < 15
