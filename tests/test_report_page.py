import io
import re
import shutil
from itertools import combinations
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
import shapely
from flying import TO_LONLAT, Flight, Ground
from PIL import Image
from playwright.sync_api import expect
from stored import RATES, command, plant, write_fields

import uavpipe
from uavpipe.models.card import read_card
from uavpipe.models.catalogue import BUNDLED, CROP_ANALYSES
from uavpipe.products.colours import BLUE, PURPLE, RED, YELLOW, class_colours
from uavpipe.products.report.thumbnails import thumbnails
from uavpipe.products.video.lettering import text_mask

MEAN = "</script><img src=x onerror=alert(1)>"


def map_pixels(page):
    return np.array(Image.open(io.BytesIO(page.locator("#map").screenshot())).convert("RGB")).astype(int)


def count_of(rgb, colour):
    return int((np.abs(rgb - tuple(bytes.fromhex(colour[1:]))).max(-1) < 25).sum())


@pytest.fixture(scope="module")
def farm(first_run, tmp_path_factory):
    """Two fields with rates. The east has a large patch, a crowd of specks and 400 more in a corner."""
    folder = shutil.copytree(first_run.folder, tmp_path_factory.mktemp("farm") / "run")
    crowd_m = [shapely.Point(160 + x % 20 * 0.4, 10 + x // 20 * 0.4).buffer(0.15, 2) for x in range(400)]
    plant(folder, shapely.box(0, 0, 200, 100), [shapely.box(110, 50, 149, 86), shapely.box(20, 20, 30, 30), *crowd_m])
    fields_m = {"Oeste": shapely.box(0, 0, 100, 100), "Talhão 1.3": shapely.box(100, 0, 200, 100)}
    (folder.parent / "rates.yaml").write_text(RATES)
    command(
        "report",
        folder,
        "--field",
        write_fields(folder.parent / "a.json", fields_m),
        "--rates",
        folder.parent / "rates.yaml",
    )
    return folder


@pytest.mark.parametrize("width_px", [1300, 390])
def test_the_first_screen_tells_each_field_and_shows_the_map(visit, farm, tmp_path, width_px):
    page = visit(shutil.copyfile(farm / "report.html", tmp_path / "report.html"), width_px)
    expect(page.locator("#sentences li")).to_have_text(
        ["Talhão 1.3: 14% red; walk this place", "Oeste: 1% red; walk this place"]
    )
    expect(page.locator("#map")).to_be_in_viewport(ratio=1)
    expect(page.locator("#map .field-label")).to_have_text(["Oeste", "Talhão 1.3"])
    expect(page.locator("#limits")).to_contain_text("Nobody has checked")
    assert "%" not in page.locator("#gallery").inner_text()  # a confidence would read as a severity
    page.locator("#limits summary").click()
    assert page.evaluate(
        "[document.documentElement, ...document.querySelectorAll('.wide')].every((e) => e.scrollWidth <= e.clientWidth)"
    )


def test_numbers_follow_the_readers_locale(visit, farm):
    page = visit(farm / "report.html", locale="pt-BR")
    expect(page.locator("#walk")).to_contain_text("1.404\N{NO-BREAK SPACE}m²")
    expect(page.locator("#load")).to_contain_text("36,8\N{NO-BREAK SPACE}kg")
    expect(page.locator("#sentences")).to_contain_text("Talhão 1.3")
    expect(page.locator("#gallery button").first).to_contain_text("1.400")
    assert "1,404" not in (farm / "report.html").read_text()


def test_the_places_are_the_same_in_the_page_and_the_gpx_and_the_phone_can_be_shown(visit, farm):
    marks = ElementTree.parse(farm / "exports/scouting.gpx").findall("{*}wpt")
    lon, lat = TO_LONLAT.transform(25, 25)
    page = visit(farm / "report.html", geolocation={"latitude": lat, "longitude": lon}, permissions=["geolocation"])
    assert [mark.findtext("{*}name") for mark in marks] == ["01 red", "02 red"]
    expect(page.locator("#map .place-label")).to_have_text(["1", "2"])
    for mark, link in zip(marks, page.locator("#walk li a").all(), strict=True):
        assert link.get_attribute("href").endswith(f"{float(mark.get('lat')):.6f}%2C{float(mark.get('lon')):.6f}")
    expect(page.locator(".you-label")).to_have_count(0)
    page.locator("#locate").click()
    middles_px = [
        page.locator(each).last.evaluate("e => e.parentNode.getBoundingClientRect()")
        for each in (".you-label", "#map .place-label")
    ]
    assert [middles_px[0][axis] for axis in "xy"] == pytest.approx([middles_px[1][axis] for axis in "xy"], abs=2)


def test_specks_make_one_place_no_smaller_than_their_error(finished):
    crowd_m = [shapely.Point(x, y).buffer(0.3) for x in range(4) for y in range(4)]
    plant(
        finished,
        shapely.box(-9, -9, 200, 60),
        [*(shapely.Point(x, 40).buffer(0.33) for x in range(0, 200, 20)), *crowd_m],
    )
    (finished / "findings.geojson").write_text((finished / "findings.geojson").read_text().replace('_m": 3', '_m": 8'))
    (place,) = uavpipe.load(finished).places
    assert (place.radius_m, len(place.finding_ids)) == (8, 16)


def test_every_file_is_offered(visit, farm):
    page = visit(farm / "report.html")
    offered = {farm / link.get_attribute("href") for link in page.locator("#files a, #loading a").all()}
    made = {
        path
        for pattern in ("*.csv", "*.geojson", "*.tif", "*.mp4", "exports/*", "prescription/*.*", "*/sticks/*")
        for path in farm.glob(pattern)
    }
    assert offered == {path for path in made if path.suffix not in (".shp", ".shx", ".dbf", ".prj", ".cpg")}


def test_paper_holds_all_findings_and_the_maps_labels(visit, farm):
    page = visit(farm / "report.html")
    page.select_option("#view-menu", "Zones of red")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    assert len(set(re.findall(r"#\d+ red", page.locator("#findings").inner_text()))) == 402
    for label in (".zone-label", ".field-label"):
        expect(page.locator(label).first).to_be_visible()


def test_one_control_picks_the_map_and_the_crop_stays_visible(visit, first_run):
    page, shown = visit(first_run.folder / "report.html"), {}
    for view in ("All findings", "Zones of red", "The crop alone"):
        page.select_option("#view-menu", view)
        shown[view] = map_pixels(page)
    assert [count_of(each, BLUE) > 100 for each in shown.values()] == [True, False, False]
    assert count_of(shown["Zones of red"], RED) > 100
    assert np.corrcoef(shown["Zones of red"][..., 1].ravel(), shown["The crop alone"][..., 1].ravel())[0, 1] > 0.8


def test_a_finding_leads_to_its_place_and_is_pointed_out_in_the_video(visit, first_run):
    page, finding = visit(first_run.folder / "report.html"), first_run.findings[20]
    page.locator("#order").select_option("id")
    page.locator("#gallery button").nth(20).click()
    assert page.locator("#view img").evaluate("image => image.naturalWidth") > 50
    assert page.locator("#facts a").get_attribute("href").endswith(f"query={finding.lat:.6f}%2C{finding.lon:.6f}")
    expect(page.locator("#facts")).to_contain_text("not how bad it is")
    page.get_by_text("Show in the video").click()
    expect(page.locator("video")).to_have_js_property("readyState", 4)
    assert page.locator("video").evaluate("video => video.currentTime") == pytest.approx(finding.best_seen_s, abs=0.01)
    ringed = np.array(Image.open(io.BytesIO(page.locator("#ring").screenshot())).convert("RGB")).astype(int)
    red, _, blue = ringed[len(ringed) // 2, ringed.shape[1] // 2]
    assert (red - blue) * (1 if finding.class_name == "red" else -1) > 100
    page.get_by_text("Show on the map").click()
    expect(page.locator("#detail")).to_be_hidden()
    page.locator("#map").click()
    expect(page.locator("#name")).to_have_text(f"#{finding.id} {finding.class_name}")
    page.keyboard.press("Escape")
    assert b"/SMask" in page.pdf(format="A4")  # the findings let the mosaic show through


def test_names_stay_text(visit, finished, tmp_path):
    plant(finished, shapely.box(0, 0, 50, 50), [shapely.box(5, 5, 9, 9)], class_name=MEAN)
    command("report", finished, "--field", write_fields(tmp_path / "a.geojson", {MEAN: shapely.box(0, 0, 40, 80)}))
    page = visit(finished / "report.html", 360)
    page.locator("#gallery button").click()
    for part in ("h1", "#limits", "#walk", "#figures", "#view-menu", "#key", ".field-label", "#name", "#facts"):
        expect(page.locator(part)).to_contain_text(MEAN)
    expect(page.locator("img[src=x]")).to_have_count(0)
    expect(page.locator("#limits")).to_contain_text("1,200 m² (")


def test_nothing_found_reads_otherwise_than_nothing_looked_at(visit, run_colours, tmp_path):
    route = [(0, 0, -5, 16, 0, -90), (1, 0, 0, 16, 0, -90)]
    bare = visit(run_colours(Flight(Ground([], 50), route), tmp_path / "bare").folder / "report.html")
    expect(bare.locator("h1")).to_contain_text("ha seen: nothing found")
    expect(bare.locator("#map")).to_be_visible()
    dark = visit(run_colours(Flight(Ground([], 50), route, spoil=lambda _, rgb: 0 * rgb)).folder / "report.html")
    expect(dark.locator("h1")).to_have_text("Nothing could be looked at")
    expect(dark.locator(".classes")).to_have_count(0)
    expect(dark.locator("#limits")).to_contain_text("says nothing about red, blue")


def test_footage_without_positions_has_a_timeline(visit, run_colours, line, tmp_path):
    result = run_colours(shutil.copy(line[1], tmp_path / "<script>.mp4"), height=16)
    page = visit(result.folder / "report.html")
    expect(page.locator("#answer")).to_contain_text("<script>.mp4")
    expect(page.locator("#map")).to_have_count(0)
    page.locator("#bars button").nth(1).click()
    expect(page.locator("#shown")).to_contain_text(f"{sum(1 <= f.best_seen_s < 2 for f in result.findings)} of")
    page.locator("#gallery button").first.click()
    expect(page.locator("#facts")).to_contain_text("not known")


@pytest.mark.parametrize("count", [3, 40, 400])
def test_pictures_shrink_to_the_room_that_is_left(tmp_path, count):
    cv2.imwrite(str(tmp_path / "a.jpg"), np.random.default_rng(0).integers(0, 255, (150, 200, 3), np.uint8))
    urls = list(filter(None, thumbnails([tmp_path / "a.jpg"] * count, 200_000)))
    assert sum(map(len, urls)) <= 200_000
    assert len(urls) >= min(count, 150)


# Machado, Oliveira and Fernandes (2009), at full severity, for linear RGB.
SIGHTS = {
    "protanopia": [[0.152, 1.053, -0.205], [0.115, 0.786, 0.099], [-0.004, -0.048, 1.052]],
    "deuteranopia": [[0.367, 0.861, -0.228], [0.280, 0.673, 0.047], [-0.012, 0.043, 0.969]],
    "tritanopia": [[1.256, -0.077, -0.179], [-0.078, 0.931, 0.148], [0.005, 0.691, 0.304]],
}


@pytest.mark.parametrize("sight", SIGHTS)
@pytest.mark.parametrize("view", [("canopy", "cover", "greenness", "rows"), ("leaf",)])
def test_the_bundled_classes_stay_apart_for_colour_blind_readers(sight, view):
    cards = [read_card((BUNDLED | CROP_ANALYSES)[name]) for name in view]
    colours = class_colours(name for card in cards for name in card.classes if name != "healthy").values()
    linear = (np.array([list(bytes.fromhex(colour[1:])) for colour in colours]) / 255) ** 2.2
    lab = cv2.cvtColor((linear @ np.transpose(SIGHTS[sight])).clip(0, 1)[None].astype(np.float32), cv2.COLOR_LRGB2Lab)
    assert min(np.linalg.norm(a - b) for a, b in combinations(lab[0], 2)) > 15


def test_a_class_keeps_the_colour_of_its_name():
    assert class_colours(["purpling"]) == {"purpling": PURPLE}
    assert class_colours(["weed", "yellowing", "purpling"], ["a"]).items() >= {
        ("yellowing", YELLOW),
        ("purpling", PURPLE),
    }
    assert len(set(class_colours(["weed", "potato", "yellow spot", "yellowing"]).values())) == 4


def test_the_videos_labels_tell_names_apart_in_any_script():
    masks = [text_mask(name, 30) for name in ("ржа", "жар", "锈病", "黄叶", "açu", "acu")]
    assert len({mask.tobytes() for mask in masks}) == len(masks)
