import http.client
import json
import shlex
import subprocess
import sys
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import cv2
import numpy as np
import pyogrio
import pytest
import shapely
import supervision as sv
from flying import GSD_M, TO_LONLAT, Flight, Ground
from PIL import Image
from playwright.sync_api import expect
from stored import RATES, command, decide, features, plant, read_shapefile, table

import uavpipe
from uavpipe import InputError
from uavpipe.apps.review.server import serving_review
from uavpipe.apps.review.session import open_session
from uavpipe.products.fields.observations import read_observations
from uavpipe.store.decisions import Decisions
from uavpipe.store.run import read_run
from uavpipe.training.data_set import read_data_set
from uavpipe.training.split import split_data_set

MEAN = "=1+1<script>alert(1)</script>"


@contextmanager
def reviewing(folder):
    with open_session(folder, pytest.fail) as desk, serving_review(desk, 0) as address:
        yield address


def call(address, path, body=None, **headers):
    parts = urlsplit(address)
    headers = {"Content-Type": "application/json"} | {name.replace("_", "-"): text for name, text in headers.items()}
    with closing(http.client.HTTPConnection(parts.netloc)) as connection:
        target = path if path.startswith("/") else parts.path + path
        connection.request(
            "GET" if body is None else "POST", target, None if body is None else json.dumps(body), headers
        )
        return connection.getresponse().status


def verdicts(folder):
    return {n: each.class_name or each.verdict for n, each in Decisions(read_run(folder)).latest.items()}


def press(page, *keys):
    """Each key once the finding has been shown, as a person would."""
    for key in keys:
        expect(page.locator("#accept")).to_be_enabled()
        page.keyboard.press(key)


def test_keys_decide_the_least_certain_first_and_the_files_follow(visit, finished):
    document = json.loads((finished / "findings.geojson").read_text())
    for rank, number in enumerate([9, 4, 12, 7, 2]):
        document["features"][number - 1]["properties"] |= {"confidence": 0.2 + rank / 100, "class": "red"}
    (finished / "findings.geojson").write_text(json.dumps(document))
    with reviewing(finished) as address:
        page = visit(address)
        expect(page.locator("#name")).to_have_text("#9 red")
        for picture in ("#outlined", "#plain"):
            expect(page.locator(picture)).not_to_have_js_property("naturalWidth", 0)
        press(page, *"ar2n")
        page.keyboard.type(f"{MEAN}\n")
        press(page, "3")
        expect(page.locator("#tally")).to_contain_text("5 of")
        assert verdicts(finished) == {9: "accepted", 4: "rejected", 12: "blue", 7: MEAN, 2: MEAN}
        expect(page.locator("#files")).to_contain_text("not yet up to date")
        press(page, "u")
        expect(page.locator("#name")).to_have_text("#2 red")
        press(page, "ArrowLeft")
        expect(page.locator("#verdict")).to_have_text(f"renamed to {MEAN}, and still treated as red")
        phone = visit(address, 360)
        expect(phone.locator("#name")).to_have_text("#2 red")
        phone.locator("#reject").click()
        expect(phone.locator("#saved")).to_have_text("Saved: #2 rejected")
        assert phone.evaluate("document.documentElement.scrollWidth") <= 360
        expect(phone.locator("#files")).to_contain_text("are up to date", timeout=60_000)
        phone.locator("#report").click()
        expect(phone.locator("#limits")).to_contain_text("1 were accepted, 2 renamed, and 2 rej")
        page.close()

    rows = {int(row["id"]): row for row in table(finished / "findings.csv")}
    assert rows.keys() == set(range(1, len(document["features"]) + 1)) - {2, 4}
    assert [rows[n]["review"] for n in (9, 12, 1)] == ["accepted", "renamed", "unreviewed"]
    assert (rows[7]["class"], rows[7]["renamed_from"]) == (f"'{MEAN}", "red")
    assert {values["id"] for _, values in read_shapefile(finished / "exports/findings.shp")} == rows.keys()


def test_no_decision_lands_on_a_finding_that_was_not_looked_at(visit, finished):
    with reviewing(finished) as address:
        page = visit(address, allowed_errors=("(CONFLICT)", "ERR_CONNECTION_REFUSED"))
        page.locator("#reject").dblclick(delay=60)
        press(page, "r")
        page.keyboard.type("rrr")
        expect(page.locator("#name")).to_contain_text("#3")
        page.locator("#new").click()
        page.locator("#class").fill("weed")
        page.locator("#skip").click()
        expect(page.locator("#naming")).to_be_hidden()
        assert verdicts(finished) == {1: "rejected", 2: "rejected"}

        page.route("**/status", lambda route: None)  # as in a tab that the browser has put to sleep
        assert call(address, "decide", {"id": 4, "verdict": "accepted"}) == 200
        page.locator("#reject").click()
        expect(page.locator("#problem")).to_contain_text("another tab")
        expect(page.locator("#verdict")).to_have_text("accepted")
    page.locator("#reject").click()
    expect(page.locator("#problem")).to_contain_text("a review that has ended")
    assert verdicts(finished) == {1: "rejected", 2: "rejected", 4: "accepted"}


def test_the_map_and_the_list_lead_to_any_finding_and_a_zone_is_decided_at_once(visit, finished):
    plant(finished, shapely.box(0, 0, 100, 50), [shapely.Point(x, 5).buffer(1) for x in (2, 5, 8, 55, 95)])
    with reviewing(finished) as address:
        page = visit(address)
        page.locator("#list button", has_text="#5").click()
        expect(page.locator("#name")).to_have_text("#5 red")
        page.locator("#number").fill("2")
        page.keyboard.press("Enter")
        page.locator(".zone").get_by_text("Reject all 3").click()
        expect(page.locator("#name")).to_have_text("#4 red")
        assert verdicts(finished) == dict.fromkeys((1, 2, 3), "rejected")
        page.evaluate("map.fit(map.whole)")
        click_on_map(page, (95, 5))
        expect(page.locator("#name")).to_have_text("#5 red")
        page.locator(".field").get_by_text("Accept all 2").click()
        expect(page.locator("#done a")).to_be_visible()
        page.locator("#undo").click()
        expect(page.locator("#tally")).to_contain_text("3 of 5")
        page.close()


def click_on_map(page, point_m):
    position = page.evaluate(
        "([lon, lat]) => map.map.latLngToContainerPoint(map.fromDegrees(lat, lon))", list(TO_LONLAT.transform(*point_m))
    )
    page.locator("#map").click(position=position)


def test_what_the_field_showed_reaches_the_report_the_exports_and_a_later_run(
    visit, finished, tmp_path, run_colours, line
):
    Image.new("RGB", (3000, 2000), "green").save(tmp_path / "leaf.png")
    lon, lat = TO_LONLAT.transform(3, 3)
    (tmp_path / "lab.csv").write_text(
        f"Leaf tests\n\nLatitude;Longitude;Laudo;S (g/kg)\n{lat};{lon};low;0,9\n".replace(".", ",")
    )
    count = len(read_run(finished).findings)
    with reviewing(finished) as address:
        page = visit(address)
        page.locator("#note").fill(MEAN)
        page.locator("#lab").fill("S 0.8 g/kg")
        page.locator("#photo").set_input_files(tmp_path / "leaf.png")
        page.locator("#skip").click()
        expect(page.locator("#name")).to_contain_text("#2")
        page.locator("#observations").set_input_files(tmp_path / "lab.csv")
        expect(page.locator("#saved")).to_contain_text("1 new observations")
        page.evaluate("map.fit(map.whole)")
        page.locator("#draw").click()
        for corner_m in ((0, 5), (6, 5), (6, 10), (0, 10)):
            click_on_map(page, corner_m)
        page.locator("#finish").click()
        expect(page.locator("#name")).to_have_text(f"#{count + 1} red")
        expect(page.locator("#outlined")).not_to_have_js_property("naturalWidth", 0)
        page.close()
    command("report", finished, "--observations", tmp_path / "lab.csv")
    command("dataset", finished, "-o", tmp_path / "set")
    labels = [label for each in read_data_set(tmp_path / "set").pictures for label in each.labels]
    assert {label.class_name for label in labels} == {"red"}

    run_colours(line[1], finished, overwrite=True)
    first, *_, drawn = uavpipe.load(finished).findings
    assert (first.note, first.lab_result, (finished / first.photo).exists()) == (MEAN, "S 0.8 g/kg", True)
    assert (drawn.review, drawn.area_m2) == ("drawn", pytest.approx(30, rel=0.1))
    notes = [(row["finding"], row["note"], row["lab_result"]) for row in table(finished / "field-notes.csv")]
    assert notes == [("1", f"'{MEAN}", "S 0.8 g/kg"), ("", "S (g/kg): 0,9", "low"), (str(count + 1), "", "")]
    assert pyogrio.read_info(finished / "exports/findings.gpkg", layer="field_notes")["features"] == 3
    assert "S (g/kg): 0,9" in (finished / "exports/findings.kml").read_text()
    page = visit(finished / "report.html")
    expect(page.locator("#notes")).to_contain_text(MEAN)
    expect(page.locator("#notes img")).not_to_have_js_property("naturalWidth", 0)
    expect(page.locator("#map .note-label")).to_have_text("N2")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (
            '<gpx version="1.1"><wpt lat="-21.2" lon="-47.8"><name>Wet</name><desc>ditch</desc></wpt></gpx>',
            "Wet; ditch",
        ),
        ("lon\tlat\tnote\n47.8 W\t21.2 S\tWet; ditch\n\n", "Wet; ditch"),
    ],
)
def test_observations_are_read(tmp_path, text, said):
    (tmp_path / "a.txt").write_text(text)
    (note,) = read_observations(tmp_path / "a.txt")
    assert (note.shape.coords[0], note.note) == ((-47.8, -21.2), said)


@pytest.mark.parametrize(
    "text", ["a,b\n1,2\n", "lat,lon\n7654321,456789\n", "<gpx", "lat,lon,note\n1.5,2.5,a\n,,wet\n"]
)
def test_observations_with_no_place_are_refused(finished, tmp_path, text):
    (tmp_path / "a.csv").write_text(text)
    assert "a.csv" in command("report", finished, "--observations", tmp_path / "a.csv", status=2)
    assert not (finished / "field-notes.jsonl").exists()


def test_the_page_does_not_move_on_when_a_decision_is_not_saved(visit, finished):
    with reviewing(finished) as address:
        page = visit(address, allowed_errors=("(INSUFFICIENT STORAGE)",))
        first = page.locator("#name").inner_text()
        (finished / "review.jsonl").mkdir()
        press(page, "a")
        expect(page.locator("#problem")).to_contain_text("Not saved")
        expect(page.locator("#name")).to_have_text(first)
        expect(page.locator("#tally")).to_contain_text("0 of")
        page.close()
        (finished / "review.jsonl").rmdir()


def test_only_its_own_page_can_reach_the_review(finished):
    accept = {"id": 1, "verdict": "accepted"}
    with reviewing(finished) as address:
        assert urlsplit(address).hostname == "127.0.0.1"
        assert call(address, "/decide", accept) == call(address, "/") == 404
        assert call(address, "", Host="other.test") == 400
        assert call(address, "decide", accept, Origin="http://other.test") == 403
        assert call(address, "outlined/1", Sec_Fetch_Site="cross-site", Sec_Fetch_Dest="image") == 403
        assert call(address, "decide", accept, Content_Type="text/plain") == 415
        for wrong in ({"id": 9999}, {"verdict": "renamed"}, {"verdict": "renamed", "class_name": " "}):
            assert call(address, "decide", accept | wrong) == 400
        assert verdicts(finished) == {}
        assert call(address, "decide", accept) == 200
        assert "another review" in command("review", finished, "--no-browser", status=2)


def test_decisions_and_undo_survive_a_kill_and_a_torn_line(finished):
    arguments = [sys.executable, "-m", "uavpipe", "review", finished, "--no-browser"]
    with subprocess.Popen(arguments, stderr=subprocess.PIPE, text=True) as server:
        address = server.stderr.readline().split()[-1]
        statuses = [call(address, "decide", {"id": number, "verdict": "rejected"}) for number in (3, 5)]
        server.kill()
    assert statuses == [200, 200]
    with (finished / "review.jsonl").open("a") as file:
        file.write('{"id": 6, "verd')
    assert verdicts(finished) == {3: "rejected", 5: "rejected"}
    with reviewing(finished) as address:
        assert call(address, "undo", {}) == 200
    assert verdicts(finished) == {3: "rejected"}
    assert [int(row["id"]) for row in table(finished / "findings.csv")][:4] == [1, 2, 4, 5]


def test_a_review_changes_the_prescription_and_is_not_overwritten(finished, tmp_path, run_colours, line):
    (tmp_path / "rates.yaml").write_text(RATES)
    assert " 0.0 kg" not in command("report", finished, "--rates", tmp_path / "rates.yaml")
    decide(finished, lambda finding: finding.class_name == "red" and "rejected")
    assert "Sulfate: 0.0 kg" in command("report", finished)
    with pytest.raises(InputError, match="holds a review"):
        run_colours(line[1], finished)
    (finished / "review.jsonl").unlink()
    assert " 0.0 kg" not in command("report", finished)


def colour_masks(picture):
    blue, green, red = cv2.split(cv2.imread(str(picture)).astype(int))
    return red - green > 90, blue - green > 85


def test_a_training_set_labels_what_was_accepted_and_nothing_else(finished, tmp_path):
    assert "No finding has been reviewed" in command("dataset", finished, "-o", tmp_path / "set", status=2)
    decide(finished, lambda finding: "sulfur" if finding.class_name == "red" else "rejected")
    (tmp_path / "my runs").symlink_to(tmp_path)
    said = command("dataset", finished, "-o", tmp_path / "my runs/set")
    _, train, folder, *scale, _, weights = shlex.split(said.partition("Train with: ")[2])
    assert (train, Path(folder).is_dir(), scale, Path(weights).is_file()) == (
        "train",
        True,
        ["--gsd", str(GSD_M)],
        True,
    )
    data = read_data_set(tmp_path / "set")
    assert data.classes == ("sulfur",)
    assert all(split_data_set(data).parts.values())
    shared = either = blue_px = 0
    for each in data.pictures:
        red, blue = colour_masks(each.picture)
        labelled = shapely.contains_xy(
            shapely.union_all([shapely.Polygon(), *(x.outline_px for x in each.labels)]), *np.mgrid[:256, :256][::-1]
        )
        shared, either, blue_px = shared + (red & labelled).sum(), either + (red | labelled).sum(), blue_px + blue.sum()
    assert shared / either > 0.85
    found_m2 = sum(outline.area for outline, _ in features(finished / "store/findings.geojson"))
    assert 0.9 < (either + blue_px) * GSD_M**2 / found_m2 < 1.7

    zipfile.ZipFile(tmp_path / "set/cvat.zip").extractall(tmp_path / "cvat")
    folders = (tmp_path / "cvat/images/default", tmp_path / "cvat/annotations/instances_default.json")
    coco = sv.DetectionDataset.from_coco(*map(str, folders), mask_rasterizer="supervision")
    assert [len(labels) for _, _, labels in coco] == [len(each.labels) for each in data.pictures]


def test_an_unreviewed_finding_is_neither_a_label_nor_background(finished, tmp_path):
    decide(finished, lambda finding: finding.class_name == "red" and "accepted")
    command("dataset", finished, "-o", tmp_path / "set")
    data = read_data_set(tmp_path / "set")
    red_px, blue_px = np.sum([[mask.sum() for mask in colour_masks(each.picture)] for each in data.pictures], axis=0)
    assert (data.classes, blue_px < 0.02 * red_px) == (("red",), True)


def test_a_large_rejected_area_gives_many_tiles(run_colours, tmp_path):
    flight = Flight(Ground([("red", shapely.box(-9, -9, 9, 9))], 60), [(0, 0, -6, 16, 0, -90), (2, 0, 6, 16, 0, -90)])
    folder = run_colours(flight).folder
    decide(folder, lambda finding: "rejected")
    command("dataset", folder, "-o", tmp_path / "set")
    assert len(list((tmp_path / "set/tiles").glob("*.jpg"))) >= 0.6 * (18 / (256 * GSD_M)) ** 2
