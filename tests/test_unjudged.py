"""Footage that can't be judged is named, and never passes for healthy."""

import json
import warnings

import cv2
import numpy as np
import pytest
import rasterio
import shapely
from flying import GSD_M, TO_LONLAT, Flight, to_metres, write_video
from PIL import Image
from stored import command
from test_photos import save_photo

import uavpipe

NORTH = [(0, 0, -30, 16, 0, -90), (8, 0, 30, 16, 0, -90)]
SHORT = [(0, 0, -5, 16, 0, -90), (2, 0, 5, 16, 0, -90)]


def thermal(time_s, rgb):
    return cv2.applyColorMap(cv2.equalizeHist(rgb[..., 1]), cv2.COLORMAP_INFERNO)[..., ::-1]


def grey(time_s, rgb):
    return np.dstack([rgb[..., 1]] * 3)


def covered_m(result):
    (feature,) = json.loads((result.folder / "coverage.geojson").read_text())["features"]
    return to_metres(shapely.geometry.shape(feature["geometry"]))


def essentials(result):
    return [(finding.class_name, finding.lat, finding.lon, finding.area_m2) for finding in result.findings]


@pytest.mark.parametrize(
    ("gain", "offset", "words"), [(0.08, 0, "too dark"), (0.08, 190, "too hazy"), (3, 0, "overexposed")]
)
def test_a_flight_that_cannot_be_read_is_partial_and_says_so_first(run_colours, plants, gain, offset, words):
    result = run_colours(Flight(plants, SHORT, spoil=lambda _, rgb: cv2.convertScaleAbs(rgb, None, gain, offset)))
    assert (result.status, result.findings, result.looked_at_m2) == ("partial", [], {"colours": 0})
    assert result.notes[0] == result.warning
    assert result.warning.startswith(f"Nothing could be analysed: the footage is {words}")
    assert result.warning in (result.folder / "report.html").read_text()


def test_the_command_leads_with_how_little_was_analysed(colour_weights, plants, tmp_path):
    video = Flight(plants, NORTH, spoil=lambda time_s, rgb: rgb if time_s < 1.5 else rgb // 14).write(tmp_path)
    options = ["--model", colour_weights, "--train-gsd", GSD_M, "--no-video", "-q"]
    first_line = command("run", video, "-o", tmp_path / "out", *options, status=3).splitlines()[0]
    assert first_line.startswith("Only ")
    assert first_line.endswith("too dark. Fly in brighter light, or raise the exposure.")
    assert "<h1>Little could be analysed." in (tmp_path / "out/report.html").read_text()


def test_a_dark_side_of_the_picture_is_not_seen(run_colours, plants):
    def shaded(time_s, rgb):
        return np.hstack([rgb[:, :600], rgb[:, 600:] // 14])

    result = run_colours(Flight(plants, SHORT, spoil=shaded))
    assert [covered_m(result).contains(shapely.Point(east_m, 0)) for east_m in (-8, 0, 8)] == [True, True, False]
    assert result.status == "complete"
    assert any("too dark" in note for note in result.notes)


def test_a_switch_to_the_thermal_camera_is_not_seen(run_colours, plants):
    result = run_colours(Flight(plants, NORTH, spoil=lambda t, rgb: thermal(t, rgb) if 2.5 < t < 5.5 else rgb))
    assert [covered_m(result).contains(shapely.Point(0, north_m)) for north_m in (-20, 0, 20)] == [True, False, True]
    assert any("not in natural colour" in note for note in result.notes)


def test_footage_for_none_of_the_models_is_partial(run_colours, line):
    result = run_colours(line[1], train_gsd=3e-4)
    assert (result.status, "none of the models" in result.warning) == ("partial", True)


@pytest.mark.parametrize(("spoil", "kind"), [(thermal, "false-colour"), (grey, "grey")])
def test_a_video_that_is_not_colour_is_left_out_whatever_its_name(run_colours, plants, spoil, kind):
    result = run_colours(Flight(plants, SHORT, spoil=spoil))
    assert (result.status, result.findings, result.tiles) == ("partial", [], 0)
    assert result.notes[1] == f"Left out as {kind}, since the models need natural colour: flight.mp4."


def test_a_thermal_cameras_card_gives_what_its_colour_video_gives(run_colours, plants, tmp_path):
    (card := tmp_path / "card").mkdir()
    alone = run_colours(Flight(plants, SHORT).write(card, "DJI_0001_V"), tmp_path / "alone")
    Flight(plants, SHORT, spoil=thermal).write(card, "DJI_0001_T")
    write_video(card / "DJI_0002_T.mp4", [(0, plants.rgb[:512, :640])])  # a palette that passes for natural
    Image.fromarray(plants.rgb[:200, :200, 1].astype(np.uint16) << 8).save(card / "DJI_0001_MS_G.TIF")
    result = run_colours(card)
    assert (result.status, essentials(result)) == ("complete", essentials(alone))
    assert all(name in " ".join(result.notes) for name in ("DJI_0001_T.mp4", "DJI_0002_T.mp4", "DJI_0001_MS_G.TIF"))


def test_a_multispectral_card_gives_what_its_colour_photos_give(run_colours, plants, tmp_path):
    flight, card = Flight(plants, SHORT), tmp_path / "card"
    places = [
        {"lonlat": TO_LONLAT.transform(*flight.pose(n)[:2]), "second": n, "RelativeAltitude": 16, "GimbalYawDegree": 0}
        for n in range(3)
    ]
    for n, place in enumerate(places):
        save_photo(card / f"{n}_D.JPG", flight.picture(n), **place)
    alone = run_colours(card, tmp_path / "alone")
    rgb = flight.picture(0)
    save_photo(card / "band.JPG", rgb[..., 0], **places[0])
    save_photo(card / "white-hot.JPG", grey(0, rgb), **places[0])
    save_photo(card / "iron.JPG", thermal(0, rgb), **places[0])
    Image.fromarray(rgb).save(card / "tagged.JPG", xmp=b'<rdf:Description drone-dji:ImageSource="InfraredCamera"/>')
    Image.fromarray(rgb[..., 0].astype(np.float32)).save(card / "index.tif")
    profile = {"driver": "GTiff", "width": 64, "height": 64, "count": 5, "dtype": "uint16"}
    with warnings.catch_warnings(action="ignore"), rasterio.open(card / "stack.tif", "w", **profile) as file:
        file.write(np.ones((5, 64, 64), np.uint16))
    result = run_colours(card)
    assert (result.status, result.frames, essentials(result)) == ("complete", 3, essentials(alone))
    named = {note.split()[3].rstrip(","): note.rpartition(": ")[2] for note in result.notes if "Left out" in note}
    assert named == {
        "one-band": "band.JPG, index.tif.",
        "grey": "white-hot.JPG.",
        "false-colour": "iron.JPG.",
        "thermal": "tagged.JPG.",
        "multispectral": "stack.tif.",
    }


def test_dark_photos_are_not_judged(colour_weights, plants, tmp_path):
    for n in range(2):
        save_photo(tmp_path / f"in/{n}.jpg", plants.rgb[:540, :960] // 14)
    result = uavpipe.run(tmp_path / "in", tmp_path / "out", models=colour_weights, train_gsd=GSD_M, height=16)
    assert (result.status, result.tiles, "too dark" in result.warning) == ("partial", 0, True)
