"""Dead crop, water, poor imagery and the reference ground: what each analysis reports, and what it can't measure."""

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from stored import table
from test_crop import ANALYSES, PIXEL_M, SOIL, drawn_field, in_picture_m, layer, survey

from uavpipe.analyses.crop.dead_rows import add_dead_rows
from uavpipe.analyses.crop.reference import find_reference
from uavpipe.fusion.living_leaves import has_living_leaves
from uavpipe.quality.balance import CropColour, classify_crop_colour
from uavpipe.quality.colour_map import ColourMap
from uavpipe.quality.light import Light, read_light
from uavpipe.store.coverage import Reason
from uavpipe.store.layers import CropRows
from uavpipe.store.run import read_run

SIZE_M = (40, 30)
RED_SOIL, GREY_SOIL, LEAF = (150, 95, 70), (150, 144, 138), (100, 130, 70)


def draw_rows(leaf_rgb, soil_rgb, size_px=300, leaf_px=10):
    """Return rows 25 px apart, with noise."""
    is_leaf = np.indices((size_px, size_px))[1] % 25 < leaf_px
    noise = np.random.default_rng(0).normal(1, 0.05, (size_px, size_px, 1))
    return (np.where(is_leaf[..., None], leaf_rgb, soil_rgb) * noise).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize("soil_rgb", [RED_SOIL, GREY_SOIL])
@pytest.mark.parametrize(
    ("leaf_rgb", "expected"),
    [
        pytest.param((110, 73, 88), True, id="purple"),
        pytest.param((105, 108, 80), True, id="half purple"),
        pytest.param((173, 159, 79), True, id="yellow"),
        pytest.param((38, 36, 35), False, id="char"),
        pytest.param((120, 118, 119), False, id="ash"),
        pytest.param(None, False, id="soil"),
    ],
)
def test_a_colour_symptom_needs_living_leaves(leaf_rgb, soil_rgb, expected):
    rgb = draw_rows(LEAF, soil_rgb)
    rgb[100:200, 100:200] = draw_rows(leaf_rgb or soil_rgb, soil_rgb, 100)
    colour_map = ColourMap.of(rgb, Light(0, np.ones(3)), np.eye(3), shapely.box(0, 0, 300, 300))
    assert has_living_leaves(shapely.box(100, 100, 200, 200), [colour_map], 1) == expected


@pytest.mark.parametrize(
    ("leaf_rgb", "expected"), [((80, 112, 62), None), ((165, 160, 66), "unusual"), ((139, 117, 101), "unusual")]
)
def test_narrow_green_leaves_on_red_soil_are_a_green_crop(leaf_rgb, expected):
    reading = read_light(cv2.blur(draw_rows(leaf_rgb, RED_SOIL, leaf_px=4), (6, 1)))
    colour = classify_crop_colour(reading.foliage_rgb, reading.foliage_weight)
    assert colour in ((CropColour.NOT_GREEN, CropColour.YELLOWER) if expected else (None,))


@given(st.floats(0, 0.93), st.floats(12, 40))
def test_the_reference_is_the_sound_ground_whatever_share_is_damaged(damaged_share, drop):
    values = np.random.default_rng(0).normal(25, 1.5, 2000)
    values[: round(damaged_share * len(values))] -= drop
    reference = find_reference(values, np.ones(len(values), bool), lambda _, sigma: max(7, 3.5 * sigma))
    assert (reference.level, reference.is_sufficient) == (pytest.approx(25, abs=1), True)


def test_a_small_remnant_is_no_reference_and_weeds_are_no_remnant():
    values, is_remnant = np.random.default_rng(0).normal(10, 1.5, 2000), np.arange(2000) < 60
    values[is_remnant] += 20
    assert not find_reference(values, np.ones(2000, bool), lambda *_: 7).is_sufficient
    reference = find_reference(values, ~is_remnant, lambda *_: 7)
    assert (reference.level, reference.is_sufficient) == (pytest.approx(10, abs=0.5), True)


@given(st.floats(0, 180), st.floats(0, 1.5), st.floats(4, 9))
def test_dead_rows_continue_the_living_rows(angle_deg, offset_m, radius_m):
    lines_m = shapely.MultiLineString([[(-20, y_m), (20, y_m)] for y_m in offset_m + 1.5 * np.arange(-12, 13)])
    lines_m, dead_m = shapely.affinity.rotate(lines_m, angle_deg), shapely.Point(0, 0).buffer(radius_m)
    living_m = shapely.get_parts(lines_m - dead_m)
    rows = add_dead_rows(CropRows(living_m, np.full(len(living_m), 1.5), living_m[:0]), dead_m)
    assert shapely.length(rows.gaps_m).sum() == pytest.approx((lines_m & dead_m).length, abs=1.1)
    assert shapely.covers(lines_m.buffer(0.01), rows.gaps_m).all()


def test_dead_crop_is_thin_and_gaps_but_a_green_pond_and_overexposed_ground_are_not_measured(tmp_path):
    rgb = drawn_field(size_m=(70, 30))[0]
    y_m, x_m = np.indices(rgb.shape[:2]) * PIXEL_M
    dead, pond, overexposed = (np.hypot(x_m - centre_m, y_m - 15) < 7 for centre_m in (12, 35, 58))
    rgb[dead] = (rgb[dead].mean(1, keepdims=True) * np.divide(SOIL, np.mean(SOIL))).astype(np.uint8)
    rgb[pond] = np.random.default_rng(0).normal((70, 120, 65), 2, (pond.sum(), 3))
    rgb[overexposed] = (rgb[overexposed] * 2.4).clip(0, 254)
    result = survey(tmp_path, rgb)

    (finding,) = result.findings
    assert finding.class_name == "thin"
    assert in_picture_m(finding.geometry).contains(shapely.Point(12, 15).buffer(6))
    disc_m2 = np.pi * 7**2
    for name in ANALYSES:
        unmeasured_m = read_run(result.folder).coverages[name].unmeasured_m
        for reason in (Reason.NO_CROP, Reason.POOR_IMAGE):
            assert 0.9 * disc_m2 < unmeasured_m[reason].area < 1.6 * disc_m2
    gap_percent = float(table(result.folder / "crop.csv")[0]["gap_percent"])
    assert gap_percent == pytest.approx(100 * disc_m2 / (70 * 30 - 2.5 * disc_m2), abs=1.5)
    cover = layer(result, "cover")
    assert np.isnan(cover[cover.shape[0] // 2, cover.shape[1] // 2])


def test_a_dark_map_is_partial_and_a_dark_part_does_not_cost_the_rest(tmp_path):
    rgb = drawn_field(pale_m=shapely.Point(10, 15).buffer(5), size_m=SIZE_M)[0]
    models = ["canopy", *ANALYSES]
    result = survey(tmp_path, rgb // 14 + 1, models=models)
    assert (result.status, result.findings, "too dark" in result.warning) == ("partial", [], True)
    rgb[:, 500:] = rgb[:, 500:] // 14 + 1
    result = survey(tmp_path, rgb, models=models)
    assert len(result.findings) == 1
    measured_m2 = [result.looked_at_m2[name] for name in ("canopy", "cover", "greenness")]
    assert measured_m2 == pytest.approx([25 * 30] * 3, rel=0.05)
