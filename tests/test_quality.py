"""What one picture says of its light, its kind of colour and its viewpoint."""

import cv2
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from simulate.field import cane_field
from simulate.patches import Symptoms
from uavpipe.geometry.camera import px_to_view, view_to_ground
from uavpipe.geometry.masks import polygon_to_mask
from uavpipe.quality.balance import WhiteBalance
from uavpipe.quality.hindrances import Hindrance
from uavpipe.quality.legibility import illegible_parts
from uavpipe.quality.light import read_light
from uavpipe.quality.preview import Preview
from uavpipe.quality.spectrum import FALSE_COLOUR, GREY, unnatural_colour
from uavpipe.training.prepare import in_standard_light
from uavpipe.training.sample import Sample

WARM = (1.17, 1, 0.76)


@pytest.fixture(scope="module")
def cane():
    return cane_field((19.2, 10.8), 0.03, 1, symptoms=Symptoms(patches_per_ha=0)).rgb


def relit(rgb, gains=1.0, offset=0):
    return np.clip(rgb * np.array(gains) + offset, 0, 255).astype(np.uint8)


def as_jpeg(rgb):
    return cv2.imdecode(cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, 75])[1], cv2.IMREAD_COLOR)


def standardised(rgb):
    return WhiteBalance().light_for(read_light(rgb)).standardise(rgb)


@given(st.floats(0.3, 1), st.floats(0, 1), st.floats(-0.15, 0.3))
def test_any_daylight_gives_the_same_standard_colours(cane, contrast, haze, warmth):
    small = cane[::4, ::4]
    other = relit(small, contrast * np.exp(warmth * np.array([0.4, 0, -0.6])), haze * 200 * (1 - contrast))
    assert standardised(other).mean((0, 1)) == pytest.approx(standardised(small).mean((0, 1)), abs=14)


def test_a_picture_inside_a_patch_keeps_its_colour_by_the_rest_of_the_flight(cane):
    patch = relit(cane, (1.45, 1.05, 0.9))
    red, green, _ = WhiteBalance([read_light(cane)] * 3).light_for(read_light(patch)).standardise(patch).mean((0, 1))
    assert red > 0.95 * green


def test_a_labelled_patch_does_not_set_the_white_balance_of_a_training_picture(cane):
    rgb = np.hstack([relit(cane, (1.45, 1.05, 0.9))[:, :560], cane[:, 560:]])
    rgb[:10] = 114
    standard = in_standard_light(Sample(rgb, np.array([shapely.box(-1, -1, 560, 360)]), np.array([0]))).rgb
    red, green, _ = standard[10:, :560].mean((0, 1))
    assert red > 0.95 * green
    assert (standard[:10] == 114).all()


@pytest.mark.parametrize(
    "palette", [cv2.COLORMAP_INFERNO, cv2.COLORMAP_MAGMA, cv2.COLORMAP_PLASMA, cv2.COLORMAP_JET, cv2.COLORMAP_HOT]
)
def test_thermal_palettes_are_false_colour(cane, palette):
    heat = cv2.equalizeHist(cv2.GaussianBlur(cane[..., 1], (0, 0), 2))
    assert unnatural_colour(as_jpeg(cv2.applyColorMap(heat, palette))[..., ::-1]) == FALSE_COLOUR


def test_grey_is_grey_with_a_caption_too(cane):
    grey = np.dstack([cane[..., 1]] * 3)
    cv2.putText(grey, "31.2 C", (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 255, 0), 2)
    assert unnatural_colour(as_jpeg(grey)) == GREY


def test_natural_pictures_are_neither(cane):
    shading = cane[..., 1:2] / cane[..., 1].mean()
    pictures = [cane, relit(cane, WARM), relit(cane, 0.08), relit(cane, 0.1, 190), relit(shading, (190, 80, 40))]
    for backdrop in ((200, 200, 200), (20, 60, 220)):
        pictures.append(np.full_like(cane, backdrop))
        pictures[-1][170:195] = cane[170:195]
    assert [unnatural_colour(as_jpeg(rgb)) for rgb in pictures] == [None] * len(pictures)


@pytest.mark.parametrize(
    ("gains", "offset", "cause"), [(0.08, 0, Hindrance.DARK), (0.1, 180, Hindrance.HAZY), (4, 0, Hindrance.BLOWN_OUT)]
)
@given(left=st.integers(0, 300), width=st.integers(200, 340))
def test_a_part_that_cannot_be_read_is_outlined_with_its_cause(cane, gains, offset, cause, left, width):
    rgb = cane.copy()
    rgb[:, left : left + width] = relit(cane[:, left : left + width], gains, offset)
    parts = illegible_parts(rgb)
    assert (parts[cause] ^ shapely.box(left, 0, left + width, len(rgb))).area < 45 * len(rgb)


@pytest.mark.parametrize(("gains", "offset"), [(1, 0), (0.45, 0), (0.55, 85), (WARM, 0)])
def test_dim_light_thin_haze_and_a_small_shadow_can_be_read(cane, gains, offset):
    rgb = relit(cane, gains, offset)
    rgb[100:140, 100:140] = rgb.min()
    assert illegible_parts(rgb) == {}


@pytest.mark.parametrize(("pitch_deg", "is_level"), [(-90, False), (-60, False), (-48, False), (-25, True)])
@pytest.mark.parametrize("yaw_deg", [0, 10])
def test_converging_rows_give_a_level_camera_away(pitch_deg, yaw_deg, is_level):
    ground = np.full((64, 64, 3), (140, 110, 90), np.uint8)
    ground[:, 20:44] = (70, 130, 50)
    pose = np.array([0, 0, 150, np.radians(yaw_deg), np.radians(pitch_deg), 0])
    to_ground = view_to_ground(pose, 0.7) @ px_to_view((1280, 720))
    rgb = cv2.warpPerspective(ground, to_ground, (1280, 720), flags=cv2.WARP_INVERSE_MAP, borderMode=cv2.BORDER_WRAP)
    assert Preview(rgb).looks_level(0.7, 55) == is_level


def test_sky_between_trees_is_level_but_a_river_or_a_roof_is_not(cane):
    valley, river, roof = cane.copy(), cane.copy(), cane.copy()
    cv2.fillPoly(valley, [np.array([(150, 0), (450, 0), (300, 110)])], (150, 190, 240))
    river[:, 200:400] = (150, 190, 240)
    roof[:80, 200:400] = 235
    assert [Preview(rgb).looks_level(0.7, 55) for rgb in (valley, river, roof, cane)] == [True, False, False, False]


@given(st.floats(20, 60), st.floats(20, 60), st.floats(8, 19), st.floats(0.3, 0.6))
def test_a_mask_has_its_polygons_area_and_holes(x, y, radius, hole_share):
    ring = shapely.Point(x, y).buffer(radius) - shapely.Point(x, y).buffer(hole_share * radius)
    mask = polygon_to_mask(ring, (80, 90))
    assert not mask[round(y), round(x)]
    assert mask.sum() == pytest.approx(ring.area, abs=ring.length)
