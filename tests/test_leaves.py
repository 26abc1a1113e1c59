"""Lesions, verdicts, incidence and a robot's return. The model makes no mistakes, so any error is the pipeline's."""

import cv2
import numpy as np
import pytest
import shapely
import torch
from flying import TO_LONLAT, write_video
from playwright.sync_api import expect
from stored import command, decide, table, write_fields
from test_photos import save_photo

import uavpipe
from simulate.noise import smooth_noise
from simulate.passing import Passing, passing_frames
from uavpipe.analyses.yolo.decode import decode
from uavpipe.analyses.yolo.leaf_scores import weighed_by_maps
from uavpipe.analyses.yolo.model import Backend
from uavpipe.cuda.masks import decode_on_device
from uavpipe.detections.columns import detections_of
from uavpipe.detections.lesions import LeafMaps
from uavpipe.models.card import ModelCard, write_card
from uavpipe.models.lesion_maps import MAP_OUTPUTS, MAPS, as_maps
from uavpipe.products.incidence import Incidence
from uavpipe.sources.pictures import read_rgb

TILE_PX, FPS = 128, 10
CARD = ModelCard(
    name="blades",
    architecture="ef-yolov8s",
    classes=("spots", "healthy"),
    silent_classes=("healthy",),
    lesion_maps=True,
    train_gsd_m=0.001,
    gsd_range_m=(1e-5, 0.002),
    tile_px=TILE_PX,
    min_confidence=0.4,
)


class LeafBackend(Backend):
    """Boxes each green blade, and takes what is blue in it for lesions."""

    method = "colours"

    def __init__(self):
        self.class_names = ["spots", "healthy"]

    def infer(self, tiles):
        return map(self._outputs, tiles)

    def _outputs(self, tile):
        red, green, blue = tile.astype(int).transpose(2, 0, 1)
        lesion = blue - red > 60
        blade = cv2.morphologyEx(((green - red > 40) | lesion).astype(np.uint8), cv2.MORPH_CLOSE, np.ones((3, 3)))
        outputs = np.zeros((6 + MAP_OUTPUTS, (TILE_PX // 8) ** 2), np.float32)
        count, labels, stats, _ = cv2.connectedComponentsWithStats(blade)
        for label in (label for label in range(1, count) if stats[label, 4] > 150):
            (x, y, width, height), is_sick = stats[label, :4], lesion[labels == label].any()
            outputs[:6, label] = x, y, x + width, y + height, 0.9 * is_sick, 0.9 * (not is_sick)
        places = as_maps(np.arange(outputs[6:].size).reshape(MAP_OUTPUTS, -1), TILE_PX)
        outputs[6:].flat[places] = [
            cv2.resize(each.astype(np.float32), None, fx=0.5, fy=0.5) for each in (blade, lesion)
        ]
        return [outputs]


@pytest.fixture
def run_leaves(tmp_path, monkeypatch):
    monkeypatch.setattr("uavpipe.device.Device.open_backend", lambda *arguments: LeafBackend())
    (model := tmp_path / "blades").mkdir()
    write_card(model, CARD)
    (model / "weights.safetensors").write_text("colours")

    def run(source, **options):
        return uavpipe.run(source, tmp_path / "out", **{"models": model, "video": False, "device": "cpu"} | options)

    return run


def photo(seed, lesion_percent=None):
    """A blade of 100 x 200 px with a texture of its own, or only the ground."""
    rng = np.random.default_rng(seed)
    rgb = np.full((240, 180, 3), (150, 120, 90), float)
    if lesion_percent is not None:
        rgb[20:220, 40:140] = 50, 150, 50
        rgb[100 : 100 + 4 * lesion_percent, 64:114] = 30, 50, 190
    return (
        (rgb + 14 * (smooth_noise((240, 180), 14, rng) + smooth_noise((240, 180), 5, rng))[..., None])
        .clip(0, 255)
        .astype(np.uint8)
    )


@pytest.fixture
def scouted(run_leaves, tmp_path):
    """Photos of two fields: three leaves in the west, two of them sick, and a healthy one in the east."""
    for name, rgb, east_m in (
        ("1.jpg", photo(1, 5), -50),
        ("2.jpg", np.hstack([photo(2, 20), photo(3, 0)]), -40),
        ("3.jpg", photo(4, 0), 50),
        ("4.jpg", photo(5), 50),
        ("5.jpg", photo(6, 20) // 6, 50),
        ("6.jpg", cv2.GaussianBlur(photo(7, 20), (0, 0), 6), 50),
        ("7.jpg", photo(8, 20)[..., 1], 50),
    ):
        save_photo(tmp_path / "in" / name, rgb, TO_LONLAT.transform(east_m, 0))
    (tmp_path / "in/8.jpg").write_text("no photo")
    fields = {"West": shapely.box(-99, -9, 0, 9), "East": shapely.box(0, -9, 99, 9)}
    return run_leaves(tmp_path / "in", fields=write_fields(tmp_path / "fields.geojson", fields))


def incidence(folder):
    rows = (row for row in table(folder / "incidence.csv") if row["class"] == "any")
    return {row["field"]: (int(row["diseased_leaves"]), int(row["leaves"])) for row in rows}


def test_each_photo_gets_a_verdict_and_each_finding_its_lesions(scouted, visit):
    rows = table(scouted.folder / "photos.csv")
    assert [row["verdict"] for row in rows] == ["diseased", "diseased", "healthy", "no cane leaf", *["unusable"] * 4]
    assert [row["reason"] for row in rows[4:]] == ["too dark", "blank or smeared", "one-band", "can't be read"]
    assert [finding.lesion_percent for finding in scouted.findings] == pytest.approx([5, 20], abs=2)

    red, green, blue = read_rgb(scouted.folder / scouted.findings[0].picture).astype(int).transpose(2, 0, 1)
    marks, lesion = (np.argwhere(each) for each in ((red > green + 50) & (blue > green + 50), blue > red + 130))
    lesion = lesion[green[*lesion.T] < 100]
    assert [*marks.min(0), *marks.max(0)] == pytest.approx([*lesion.min(0), *lesion.max(0)], abs=5)

    page = visit(scouted.folder / "report.html")
    expect(page.locator("#photos td:nth-child(2)")).to_contain_text([row["verdict"] for row in rows])
    expect(page.locator(".incidence").first).to_contain_text("50%")


def test_incidence_is_by_the_leaves_seen_in_each_field_and_follows_the_review(scouted):
    assert incidence(scouted.folder) == {"": (2, 4), "West": (2, 3), "East": (0, 1)}
    decide(scouted.folder, lambda finding: "rejected" if finding.source == "1.jpg" else None)
    command("report", scouted.folder)
    assert incidence(scouted.folder) == {"": (1, 4), "West": (1, 3), "East": (0, 1)}
    assert table(scouted.folder / "photos.csv")[0]["verdict"] == "healthy"


def test_several_folders_keep_their_verdicts_and_lesions(run_leaves, tmp_path):
    for folder, percents in (("a", (0, 10)), ("b", (20, 0))):
        for number, percent in enumerate(percents):
            save_photo(tmp_path / f"{folder}/{number}.jpg", photo(number, percent))
    result = run_leaves([tmp_path / "a", tmp_path / "b"])
    percents = {row["photo"]: float(row["lesion_percent"] or 0) for row in table(result.folder / "photos.csv")}
    assert percents == pytest.approx({"a/0.jpg": 0, "a/1.jpg": 10, "b/0.jpg": 20, "b/1.jpg": 0}, abs=2)


@pytest.mark.parametrize(
    ("leaves", "diseased", "ends"), [(10, 0, (0, 27.8)), (100, 50, (40.4, 59.6)), (1, 1, (20.7, 100))]
)
def test_the_range_of_an_incidence_is_wilsons(leaves, diseased, ends):
    assert Incidence(leaves, diseased).range_percent == ends


def row_frames(percents, first_seed=0):
    """Leaves pass a camera that sees a part of its own robot."""
    photos = [photo(first_seed + number, percent) for number, percent in enumerate(percents)]
    frames = list(passing_frames(photos, Passing(size_px=(384, 216), fps=FPS, gaps=(0.3, 0.6), speed=0.7)))
    for rgb in frames:
        rgb[-40:] = np.hstack([photo(99)] * 3)[:40, :384]
    return frames + [frames[-1]] * FPS


@pytest.fixture
def run_row(run_leaves, tmp_path):
    def run(frames, north_m=None, **options):
        write_video(tmp_path / "row.mp4", ((index / FPS, rgb) for index, rgb in enumerate(frames)))
        if north_m is not None:
            lon, lat = TO_LONLAT.transform(np.zeros(len(frames)), north_m)
            rows = (f"{index / FPS},{lat[index]},{lon[index]}\n" for index in range(len(frames)))
            (tmp_path / "gps.csv").write_text("time,lat,lon\n" + "".join(rows))
            options |= {"telemetry": tmp_path / "gps.csv", "telemetry_offset": 0}
        return run_leaves(tmp_path / "row.mp4", **options)

    return run


def test_a_robot_that_comes_back_counts_its_leaves_once(run_row):
    out = row_frames([10, 0, 0, 0, 10, 10])
    closer = np.array([[1.08, 0, -9], [0, 1.08, -12]])
    back = [cv2.warpAffine(rgb, closer, (384, 216)) // 10 * 9 for rgb in out[::-1]]
    north_m = np.linspace(0, 12, len(out)).clip(0, 9.9)
    result = run_row(out + back, [*north_m, *north_m[::-1]])
    assert incidence(result.folder) == {"": (3, 6)}
    assert [finding.lesion_percent for finding in result.findings] == pytest.approx([10] * 3, abs=3)
    rows = table(result.folder / "rows.csv")
    assert [row["leaves"] for row in rows] == ["3", "3"]
    assert float(rows[-1]["to_m"]) == pytest.approx(9.9, abs=0.2)
    for row in rows:
        assert float(row["incidence_percent"]) == round(100 * int(row["findings"]) / int(row["leaves"]), 1)


def test_the_next_row_counts_though_its_leaves_are_alike(run_row):
    result = run_row(row_frames([10, 0, 10]) + row_frames([10, 0, 10], first_seed=50)[::-1])
    assert incidence(result.folder) == {"": (4, 6)}


def test_video_with_leaves_only_at_its_end_is_a_robots(run_row, tmp_path):
    leaves = row_frames([10, 10])
    result = run_row([leaves[0]] * 3 * len(leaves) + leaves[:-FPS], models=[tmp_path / "blades", "cover"])
    assert any("taken as close-ups" in note for note in result.notes)
    assert len(result.findings) == 2


def test_a_walk_with_no_leaf_near_by_does_not_pass_for_healthy(run_row, tmp_path):
    rgb = np.hstack([photo(0)] * 3)
    rgb[:70] = 215, 225, 235
    frames = [np.roll(rgb, 5 * step, axis=1) for step in range(8)]
    result = run_row(frames, models=[tmp_path / "blades", "cover"])
    assert any("taken as from the ground" in note for note in result.notes)
    assert (result.status, "without a cane leaf" in result.warning) == ("partial", True)


def test_a_quick_walk_with_no_leaf_is_read_once_and_seldom_looked_at(run_leaves, tmp_path, monkeypatch):
    monkeypatch.delattr("uavpipe.surveys.footage.survey_flight")
    greys = np.random.default_rng(0).integers(60, 200, (60, 36, 64, 1), np.uint8)
    frames = [cv2.resize(grey * np.uint8([1, 1, 0]) + np.uint8([30, 0, 40]), (384, 216)) for grey in greys]
    write_video(tmp_path / "walk.mp4", ((index / 30, rgb) for index, rgb in enumerate(frames)))
    result = run_leaves(tmp_path / "walk.mp4", models=[tmp_path / "blades", "cover"])
    assert any("taken as from the ground" in note for note in result.notes)
    assert 0 < result.tiles <= 20 * 2 + 8


@pytest.mark.parametrize(
    ("scores", "blade", "lesion_rows", "expected"),
    [
        ((0.7, 0.1, 0.1), 1, 5, "spots"),
        ((0.7, 0.1, 0.1), 0.6, 5, None),
        ((0.2, 0.1, 0.2), 1, 5, "other"),
        ((0.1, 0.7, 0.1), 1, 5, "other"),
        ((0.1, 0.7, 0.1), 1, 1, "healthy"),
    ],
)
def test_the_maps_silence_other_plants_and_keep_unclaimed_damage(scores, blade, lesion_rows, expected):
    card = CARD.model_copy(update={"classes": ("spots", "healthy", "other"), "fallback_class": "other"})
    maps = np.zeros((2, 64, 64), np.float32)
    maps[0], maps[1, 20 : 20 + lesion_rows] = blade, 1
    leaf = detections_of([shapely.box(0, 0, 120, 120)], np.array([scores]))
    weighed = weighed_by_maps(leaf, LeafMaps([(0, 0)], [maps]), card)
    assert (card.classes[weighed.class_id[0]] if weighed.confidence[0] >= card.min_confidence else None) == expected


def test_the_maps_come_back_from_the_device():
    (outputs,) = LeafBackend()._outputs(photo(0, 10)[50 : 50 + TILE_PX, :TILE_PX])
    on_host, on_device = decode([outputs], 2, TILE_PX, 0.1), decode_on_device([torch.tensor(outputs)], 2, TILE_PX, 0.1)
    assert on_host.metadata[MAPS][1].sum() == pytest.approx(40 * 50 / 4)
    assert np.array_equal(on_device.metadata[MAPS], on_host.metadata[MAPS])
