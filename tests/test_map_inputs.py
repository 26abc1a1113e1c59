"""A map's bands, masks, sidecars and datum."""

import json
import select
import socket

import cv2
import numpy as np
import pyproj
import pytest
import rasterio
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import colormaps
from matplotlib.colors import LinearSegmentedColormap
from PIL import Image
from rasterio.enums import ColorInterp
from stored import command

import uavpipe
from simulate import colours
from simulate.orthomosaic import CORNER_M, UTM, write_orthomosaic
from uavpipe import InputError, Settings
from uavpipe.quality.map_colour import estimate_green_gain, has_swapped_bands, is_colour_mapped
from uavpipe.sources.map_bands import UnknownBandsError
from uavpipe.sources.map_files import is_damaged_tiff, is_map_file
from uavpipe.sources.map_sidecars import read_world_file
from uavpipe.sources.media import find_media, list_input_files
from uavpipe.sources.orthomosaic import NotColourMapError, Orthomosaic
from uavpipe.support.band_names import parse_band_list

GSD_M, SIDE_PX = 0.05, 200
SOIL, GREEN = (140, 110, 90), (60, 115, 55)
FIVE_BANDS = ("blue", "green", "red", "red_edge", "nir")
IS_PLANT = np.indices((SIDE_PX, SIDE_PX))[0] % 30 < 12
WORLD_FILE = f"{GSD_M}\n0\n0\n{-GSD_M}\n{CORNER_M[0] + GSD_M / 2}\n{CORNER_M[1] - GSD_M / 2}\n"


def draw_field(plant=GREEN, soil=SOIL):
    shading = np.random.default_rng(0).normal(1, 0.12, (SIDE_PX, SIDE_PX, 1))
    return (np.where(IS_PLANT[..., None], plant, soil) * shading).clip(1, 254).astype(np.uint8)


def draw_bands(names):
    """Return the bands called `names` of the drawn field, in 16 bits."""
    planes = dict(zip(("red", "green", "blue"), draw_field().transpose(2, 0, 1) * 100.0, strict=True))
    planes |= {"nir": planes["green"] * np.where(IS_PLANT, 3.5, 1.5), "red_edge": planes["green"] * 1.4}
    return np.dstack([planes[name] for name in names]).astype(np.uint16)


def write_map(path, bands, descriptions=None, colour_tags=None, **options):
    write_orthomosaic(path, bands, GSD_M, **options)
    with rasterio.open(path, "r+") as dataset:
        if descriptions:
            dataset.descriptions = descriptions
        if colour_tags:
            dataset.colorinterp = [ColorInterp[tag] for tag in colour_tags]
    return path


def read_map(path, band_names=(), gsd_m=GSD_M):
    """Return the (n, 3) RGB pixels of a small map that have data, and their fraction of the map."""
    orthomosaic = Orthomosaic(path, band_names)
    with orthomosaic.raster.enable_random_access():
        rgb, is_valid = orthomosaic._read(*orthomosaic.windows(gsd_m))
    return rgb[is_valid], is_valid.sum() * (gsd_m / GSD_M / SIDE_PX) ** 2


def assert_soil_is_brown(rgb):
    is_soil = rgb[..., 0] > rgb[..., 1]
    red, green, blue = np.median(rgb[is_soil], axis=0)
    assert (is_soil.mean(), green / red, blue / red) == pytest.approx((0.6, 0.8, 0.64), abs=0.07)


@pytest.mark.parametrize(
    ("bands", "options"),
    [
        (draw_bands(FIVE_BANDS), {}),
        (draw_bands(FIVE_BANDS), {"descriptions": [f"Band {number}" for number in range(1, 6)]}),
        (draw_bands(FIVE_BANDS[:3]), {"photometric": "minisblack"}),
        (draw_bands(FIVE_BANDS[:3]), {"descriptions": ["475 nm", "560 nm", "668 nm"]}),
        ((draw_bands(("blue", "green", "red", "nir")) >> 8).astype(np.uint8), {"alpha": "yes"}),
        (draw_field()[..., ::-1], {}),
        (draw_field(plant=(200, 50, 80), soil=(140, 145, 130)), {}),
    ],
    ids=["five bands", "numbered", "untagged", "wavelengths", "NIR tagged as alpha", "BGR", "colour infrared"],
)
def test_unknown_band_order_asks_for_bands(tmp_path, bands, options):
    with pytest.raises(UnknownBandsError, match="--bands"):
        Orthomosaic(write_map(tmp_path / "map.tif", bands, **options))


@pytest.mark.parametrize(
    ("options", "band_names"),
    [
        ({}, FIVE_BANDS),
        ({"descriptions": ["Blue-475", "GREEN", "Red (668 nm)", "RedEdge", "Near Infrared"]}, ()),
        ({"descriptions": ["Red", "Green", "Blue", "Red edge", "NIR"]}, FIVE_BANDS),
        ({"colour_tags": ["blue", "green", "red", "gray", "gray"], "photometric": "minisblack"}, ()),
    ],
)
@pytest.mark.parametrize("divisor", [None, 60_000])
def test_named_bands_are_read_as_rgb(tmp_path, options, band_names, divisor):
    bands = draw_bands(FIVE_BANDS)
    path = write_map(tmp_path / "map.tif", (bands / divisor).astype(np.float32) if divisor else bands, **options)
    assert_soil_is_brown(read_map(path, band_names)[0])


def test_spectral_band_on_a_wide_white_background_is_not_alpha(tmp_path):
    bands = draw_bands(FIVE_BANDS)
    bands[:, 50:] = 65535
    with pytest.raises(UnknownBandsError, match="5 bands"):
        Orthomosaic(write_map(tmp_path / "map.tif", bands, nodata=65535))


def test_four_spectral_names_do_not_apply_to_an_rgba_map(tmp_path):
    path = write_map(tmp_path / "map.tif", np.insert(draw_field(), 3, 255, axis=2), alpha="yes")
    orthomosaic = Orthomosaic(path, ("blue", "green", "red", "nir"))
    assert orthomosaic.bands.names == ("red", "green", "blue", "alpha")
    assert "--bands does not apply" in orthomosaic.notes[0]


def test_uncalibrated_green_band_does_not_make_soil_green(tmp_path):
    bands = (draw_bands(FIVE_BANDS) * (1, 1.6, 1, 1, 1)).astype(np.float32)
    assert_soil_is_brown(read_map(write_map(tmp_path / "map.tif", bands), FIVE_BANDS)[0])


def test_map_without_blue_is_excluded_despite_rgb_tags(tmp_path):
    names = ("green", "red", "red_edge", "nir")
    media = find_media(write_map(tmp_path / "map.tif", draw_bands(names), descriptions=names))
    assert (media.orthomosaic, list(media.not_colour.values())) == (None, ["multispectral"])
    assert media.left_out_notes[-1].endswith("need: blue.")


def test_bands_option_reaches_probe_settings_and_python_call(tmp_path):
    path = write_map(tmp_path / "2026-05-01.tif", draw_bands(FIVE_BANDS))
    assert "--bands" in command("probe", path, status=2)
    assert "5 bands are, and --bands names 3" in command("probe", path, "--bands", "r,g,b", status=2)
    assert "'grene'" in command("probe", path, "--bands", "grene", status=2)
    (tmp_path / "settings.yaml").write_text("bands: [Blue, Green, Red, Red edge, NIR]")
    report = json.loads(command("probe", path, "--config", tmp_path / "settings.yaml", "--json"))
    assert (report["map"]["bands"], report["date"]) == (list(FIVE_BANDS), "2026-05-01")
    result = uavpipe.run(path, tmp_path / "out", models="cover", bands=FIVE_BANDS)
    assert result.fields[0].stand.cover_percent == pytest.approx(100 * IS_PLANT.mean(), abs=4)


def test_band_lists_accept_other_spellings_and_refuse_duplicates():
    assert parse_band_list("B; G; R; red-edge; NIR;") == Settings(bands=",".join(FIVE_BANDS)).bands == FIVE_BANDS
    with pytest.raises(ValueError, match="'red' is named twice"):
        parse_band_list("red,red,blue")


@pytest.mark.parametrize(
    "palette",
    [
        colormaps["RdYlGn"],
        colormaps["YlGn"],
        LinearSegmentedColormap.from_list("own", ["#e03020", "#f0e040", "#20a030"]),
    ],
    ids=lambda palette: palette.name,
)
def test_rendered_index_map_is_excluded(tmp_path, palette):
    index = cv2.GaussianBlur(IS_PLANT + np.random.default_rng(0).normal(0, 0.5, IS_PLANT.shape), (0, 0), 4)
    path = write_map(tmp_path / "map.tif", palette(index, bytes=True)[..., :3], compress="jpeg", blockysize=16)
    with pytest.raises(NotColourMapError, match="false-colour"):
        Orthomosaic(path)


@pytest.mark.parametrize(
    ("palette", "index_range"),
    [
        (colormaps["RdYlGn"], (0.7, 0.9)),
        (colormaps["viridis"].resampled(5), (0, 1)),
        (LinearSegmentedColormap.from_list("pure", ["red", "yellow"]), (0, 1)),
    ],
    ids=["narrow range", "classed", "unlisted pure colours"],
)
def test_palette_pixels_are_colour_mapped(palette, index_range):
    assert is_colour_mapped(palette(np.linspace(*index_range, 1000), bytes=True)[:, :3])


@pytest.mark.parametrize("gains", [(1.1, 1, 0.85), (0.9, 1, 1.13), 1.65], ids=["warm", "cool", "overexposed"])
@pytest.mark.parametrize("symptom", colours.SYMPTOMS)
def test_discoloured_field_in_any_light_is_natural_colour(symptom, gains):
    for soil in colours.SOILS:
        pixels = (draw_field(colours.SYMPTOMS[symptom][0], soil).reshape(-1, 3)[::20] * np.array(gains)).clip(0, 255)
        assert not is_colour_mapped(pixels)
        assert not has_swapped_bands(pixels)


def test_blue_green_leaves_with_blue_shade_are_natural_colour():
    assert not has_swapped_bands(np.repeat([(60, 150, 100), (20, 30, 70)], (60, 40), axis=0))


@pytest.mark.parametrize("order", ["BGR", "BRG", "RBG", "GBR"])
def test_permuted_bands_are_detected(order):
    assert has_swapped_bands(draw_field().reshape(-1, 3)[:, ["RGB".index(band) for band in order]])


@pytest.mark.parametrize(
    ("soil_count", "band_gain", "expected_gain"),
    [(50, 1, 1), (50, 1.5, 1 / 1.5), (1, 1.5, 1), (100, 1.5, 1)],
    ids=["calibrated", "uncalibrated", "closed canopy", "no plants"],
)
def test_green_gain_needs_green_soil_and_plants(soil_count, band_gain, expected_gain):
    reflectances = np.repeat([(0.16, 0.12, 0.08, 0.24), (0.04, 0.1, 0.04, 0.5)], (soil_count, 100 - soil_count), axis=0)
    assert estimate_green_gain(reflectances * (1, band_gain, 1, 1)) == pytest.approx(expected_gain)


@pytest.mark.parametrize("soil", [SOIL, (165, 85, 60), (60, 55, 55)], ids=["brown", "red", "burnt"])
@pytest.mark.parametrize("plant", [GREEN, (205, 190, 70), (170, 145, 105)], ids=["green", "yellow", "dead"])
def test_any_state_of_field_is_natural_colour(tmp_path, plant, soil):
    assert Orthomosaic(write_map(tmp_path / "map.tif", draw_field(plant, soil))).bands.names == ("red", "green", "blue")


@pytest.mark.parametrize(("index", "colour_tag"), [(0, "alpha"), (5, "alpha"), (5, "undefined")])
def test_alpha_in_any_position_combines_with_nodata(tmp_path, index, colour_tag):
    bands, alpha = draw_bands(FIVE_BANDS), np.full((SIDE_PX, SIDE_PX), 65535, np.uint16)
    alpha[:, :50], bands[:, 150:] = 0, 0
    tags = ["undefined"] * 5
    tags.insert(index, colour_tag)
    path = write_map(
        tmp_path / "map.tif", np.insert(bands, index, alpha, axis=2), None, tags, nodata=0, photometric="minisblack"
    )
    assert read_map(path, FIVE_BANDS)[1] == pytest.approx(0.5, abs=0.02)


def test_geotiff_mask_sidecar_is_applied(tmp_path):
    path = write_map(tmp_path / "map.tif", draw_field())
    with rasterio.Env(GDAL_TIFF_INTERNAL_MASK=False), rasterio.open(path, "r+") as dataset:
        dataset.write_mask(np.indices((SIDE_PX, SIDE_PX))[1] < 50)
    assert (tmp_path / "map.tif.msk").exists()
    assert read_map(path)[1] == pytest.approx(0.25, abs=0.02)


@pytest.mark.parametrize(
    ("name", "world_name", "crs_name", "crs_text"),
    [
        ("map.jpg", "map.jgw", "map.jpg.aux.xml", f"<PAMDataset><SRS>{pyproj.CRS(UTM).to_wkt()}</SRS></PAMDataset>"),
        ("map.tif", "map.TFW", "map.prj", pyproj.CRS(UTM).to_wkt("WKT1_ESRI")),
        ("map.png", "map.wld", "map.prj", f"{UTM}\r\n"),
    ],
    ids=["JPEG", "TIFF", "PNG"],
)
def test_image_with_world_file_is_a_map(tmp_path, name, world_name, crs_name, crs_text):
    Image.fromarray(draw_field()).save(tmp_path / name)
    (tmp_path / world_name).write_text(WORLD_FILE)
    with pytest.raises(InputError, match=r"Put a file map\.prj"):
        find_media(tmp_path)
    (tmp_path / crs_name).write_text(crs_text)
    orthomosaic = find_media(tmp_path).orthomosaic
    expected = Orthomosaic(write_map(tmp_path / "expected.tif", draw_field()))
    assert orthomosaic.ground.origin == pytest.approx(expected.ground.origin, abs=1e-8)
    assert orthomosaic.datum_accuracy_m == 0
    assert_soil_is_brown(read_map(tmp_path / name)[0])
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:-2000])
    with pytest.raises(InputError, match="damaged"):
        read_map(tmp_path / name)


@given(st.floats(0.01, 5), st.floats(-180, 180), st.floats(-1e7, 1e7), st.sampled_from(".,"))
def test_world_file_refers_to_the_first_pixel_centre(tmp_path_factory, gsd_m, angle_deg, origin_m, decimal_mark):
    expected = Affine.translation(origin_m, -origin_m) @ Affine.rotation(angle_deg) @ Affine.scale(gsd_m, -gsd_m)
    terms = (expected.a, expected.d, expected.b, expected.e, *expected @ (0.5, 0.5))
    path = tmp_path_factory.getbasetemp() / "generated.tfw"
    path.write_text("\r\n".join(map(repr, terms)).replace(".", decimal_mark))
    assert read_world_file(path).almost_equals(expected, 1e-6)


@pytest.mark.parametrize("text", ["1\n0\n0\n-1\n5", "0\n0\n0\n0\n1\n1", "nan\n0\n0\n-1\n1\n1", "text"])
def test_invalid_world_file_is_named(tmp_path, text):
    (tmp_path / "map.tfw").write_text(text)
    with pytest.raises(InputError, match=r"map\.tfw"):
        read_world_file(tmp_path / "map.tfw")


@pytest.mark.parametrize(
    ("crs", "lon", "lat", "expected_accuracy_m"),
    [
        ("EPSG:2431", 102.7, 25, None),  # Beijing 1954
        ("+proj=utm +zone=23 +south +ellps=intl +towgs84=0,0,0", -45, -21, None),
        ("EPSG:29193", -45, -21, 5),  # SAD69
        ("EPSG:4543", 102.7, 25, 1),  # CGCS2000
    ],
)
def test_datum_shift_is_applied_or_refused(tmp_path, crs, lon, lat, expected_accuracy_m):
    x, y = pyproj.Transformer.from_crs("EPSG:4326", crs, always_xy=True).transform(lon, lat)
    path = write_map(tmp_path / "map.tif", draw_field(), crs=crs, transform=Affine(GSD_M, 0, x - 5, 0, -GSD_M, y + 5))
    if expected_accuracy_m is None:
        with pytest.raises(InputError, match="no known transformation"):
            Orthomosaic(path)
    else:
        orthomosaic = Orthomosaic(path)
        assert orthomosaic.ground.origin == pytest.approx((lat, lon), abs=1e-7)
        assert orthomosaic.datum_accuracy_m == expected_accuracy_m
        assert read_map(path)[1] == pytest.approx(1, abs=0.02)


@pytest.fixture
def listener(monkeypatch):
    """A loopback socket that no test should cause a connection to."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("GDAL_HTTP_TIMEOUT", "1")
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server


@pytest.mark.parametrize("carrier", [".msk", ".ovr", ".aux.xml", "tag"])
@pytest.mark.parametrize("is_remote", [True, False])
def test_sidecar_cannot_refer_to_another_file(tmp_path, listener, carrier, is_remote):
    path = write_map(tmp_path / "map.tif", draw_field())
    target = write_map(tmp_path / "other/white.tif", np.full((SIDE_PX // 2, SIDE_PX // 2, 3), 255, np.uint8))
    target = f"/vsicurl/http://127.0.0.1:{listener.getsockname()[1]}/white.tif" if is_remote else str(target)
    side_px = SIDE_PX if carrier == ".msk" else SIDE_PX // 2
    source = f"<SimpleSource><SourceFilename>{target}</SourceFilename></SimpleSource>"
    bands = "".join(f'<VRTRasterBand dataType="Byte" band="{band}">{source}</VRTRasterBand>' for band in (1, 2, 3))
    flags = '<Metadata><MDI key="INTERNAL_MASK_FLAGS_1">2</MDI></Metadata>'
    if carrier == "tag":
        with rasterio.open(path, "r+") as dataset:
            dataset.update_tags(ns="OVERVIEWS", OVERVIEW_FILE=target)
    elif carrier == ".aux.xml":
        item = f'<Metadata domain="OVERVIEWS"><MDI key="OVERVIEW_FILE">{target}</MDI></Metadata>'
        (tmp_path / "map.tif.aux.xml").write_text(f"<PAMDataset>{item}</PAMDataset>")
    else:
        vrt = f'<VRTDataset rasterXSize="{side_px}" rasterYSize="{side_px}">{flags}{bands}</VRTDataset>'
        (tmp_path / f"map.tif{carrier}").write_text(vrt)
    if carrier in (".msk", "tag"):
        with pytest.raises(InputError, match=r"map\.tif\.msk|OVERVIEW_FILE"):
            find_media(path)
    else:
        assert_soil_is_brown(read_map(path, gsd_m=2 * GSD_M)[0])
    assert not select.select([listener], [], [], 0)[0]


def test_odm_project_gives_only_its_orthophoto(tmp_path):
    expected = ["flight.mp4", "images/leaf.jpg", "project/odm_orthophoto/odm_orthophoto.tif"]
    excluded = [
        *("odm_orthophoto/odm_orthophoto.original.tif", "odm_texturing/atlas.png", "images/DJI_0001.JPG"),
        *("opensfm/undistorted/images/DJI_0001.JPG.tif", "submodels/a/odm_orthophoto/odm_orthophoto.tif"),
    ]
    for name in [*expected, *(f"project/{name}" for name in excluded)]:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert list_input_files(tmp_path) == [tmp_path / name for name in expected]
    assert list_input_files(tmp_path / "project/odm_orthophoto") == [tmp_path / expected[-1]]


@pytest.mark.parametrize("options", [{}, {"bigtiff": "yes"}, {"descriptions": ["Red", "Green", "Blue"]}])
def test_truncated_map_is_always_recognised_and_refused(tmp_path, options):
    path = write_map(tmp_path / "map.tif", draw_field(), **options)
    data = path.read_bytes()
    assert not is_damaged_tiff(path)
    for size in (0, 5, 100, 300, 500, len(data) // 2, *(len(data) - missing for missing in (400, 200, 100, 20))):
        path.write_bytes(data[:size])
        assert is_map_file(path) or is_damaged_tiff(path)
        with pytest.raises(InputError, match="damaged"):
            Orthomosaic(path)
