"""One verdict for each blade of a photo: grouping, pixel evidence, calibrated names, and what the report shows."""

import cv2
import numpy as np
import pytest
import shapely
from playwright.sync_api import expect
from stored import table
from test_leaves import CARD, LeafBackend, photo, run_leaves, scouted  # noqa: F401
from test_photos import save_photo

from uavpipe.analyses.yolo.leaf_photos import examine_leaves, judge_leaves
from uavpipe.analyses.yolo.leaf_scores import choose_class, describe_candidates, to_scores
from uavpipe.detections.columns import detections_of
from uavpipe.detections.lesions import LeafMaps
from uavpipe.models.lesion_maps import MAPS
from uavpipe.store.leaf_thumbnails import encode_thumbnail, shrink_thumbnails

CLASSES = ("rust", "ring_spot", "mosaic", "healthy", "other_damage")
CALIBRATED_CARD = CARD.model_copy(
    update={
        "classes": CLASSES,
        "fallback_class": "other_damage",
        "causes_to_check": {"other_damage": "a pest"},
        "min_probabilities": {"rust": 0.6, "ring_spot": 0.8, "mosaic": 0.8},
    }
)


@pytest.mark.parametrize(
    ("probabilities", "has_lesions", "expected_class", "expected_causes"),
    [
        ((0.9, 0.05, 0, 0.05, 0), False, "rust", None),
        ((0.65, 0.35, 0, 0, 0), False, "rust", "rust or ring spot"),
        ((0.45, 0.5, 0, 0.05, 0), False, "other_damage", "rust or ring spot"),
        ((0, 0.7, 0, 0.3, 0), False, "other_damage", "ring spot, or a pest"),
        ((0, 0, 0, 0.1, 0.9), False, "other_damage", None),
        ((0, 0, 0.85, 0.15, 0), False, "mosaic", None),
        ((0, 0, 0.7, 0.3, 0), False, "healthy", None),
        ((0, 0, 0.7, 0.3, 0), True, "other_damage", "mosaic, or a pest"),
    ],
)
def test_a_disease_is_named_only_at_its_minimum_probability(
    probabilities, has_lesions, expected_class, expected_causes
):
    scores = choose_class(to_scores(np.array(probabilities), 0.7), CALIBRATED_CARD, lambda: has_lesions)
    assert CLASSES[scores.argmax()] == expected_class
    assert describe_candidates(scores, CALIBRATED_CARD) == expected_causes


def test_two_boxes_on_one_blade_are_one_leaf(run_leaves, tmp_path, monkeypatch):  # noqa: F811
    get_outputs = LeafBackend._outputs

    def split_boxes(backend, tile):
        (outputs,) = get_outputs(backend, tile)
        for anchor in np.flatnonzero(outputs[4:6].any(0)):
            left, right = outputs[[0, 2], anchor]
            outputs[:6, anchor + 100] = outputs[:6, anchor]
            outputs[2, anchor], outputs[0, anchor + 100] = (left + right) / 2 - 2, (left + right) / 2 + 2
        return [outputs]

    monkeypatch.setattr(LeafBackend, "_outputs", split_boxes)
    save_photo(tmp_path / "in/1.jpg", np.hstack([photo(1, 10), photo(2, 0)]))
    (row,) = table(run_leaves(tmp_path / "in").folder / "photos.csv")
    assert (row["leaves"], row["diseased_leaves"]) == ("2", "1")


def draw_leaf(*, flecks=0, spot=None, angle_deg=0):
    """Return a photo of a pale blade with veins and a midrib, and the blade's mask. `spot` is (x, radius) in pixels."""
    rng = np.random.default_rng(0)
    rgb, mask = np.full((900, 600, 3), (120, 90, 70), np.float32), np.zeros((900, 600), np.uint8)
    rgb[:, 150:450], mask[:, 150:450] = np.array((140, 175, 80)) + 5 * np.sin(np.arange(300) / 2)[:, None], 1
    for x, y in rng.integers((160, 0), (440, 900), (flecks, 2)).tolist():
        cv2.ellipse(rgb, (x, y), (2, 10), 0, 0, 360, (170, 200, 110), -1)
    rgb[:, 285:315] = 215, 220, 200
    if spot:
        cv2.ellipse(rgb, (spot[0], 400), (spot[1], 2 * spot[1]), 0, 0, 360, (170, 70, 60), -1)
    rotation = cv2.getRotationMatrix2D((300, 450), angle_deg, 1)
    rgb = cv2.warpAffine(rgb, rotation, (600, 900), borderMode=cv2.BORDER_REPLICATE) + rng.normal(0, 1, rgb.shape)
    return rgb.astype(np.uint8), cv2.warpAffine(mask, rotation, (600, 900))


@pytest.mark.parametrize(
    ("leaf", "network_class", "expected_class"),
    [
        ({"flecks": 900}, "mosaic", "mosaic"),
        ({"flecks": 900, "angle_deg": 35}, "mosaic", "mosaic"),
        ({}, "mosaic", "healthy"),
        ({"angle_deg": 35}, "mosaic", "healthy"),
        ({"spot": (300, 6)}, "mosaic", "red_rot"),
        ({"spot": (300, 6), "angle_deg": 35}, "healthy", "red_rot"),
        ({"spot": (300, 6)}, "rust", "rust"),
        ({"spot": (300, 1)}, "healthy", "healthy"),
        ({"spot": (190, 6)}, "healthy", "healthy"),  # beside the midrib
        ({"spot": (300, 60)}, "healthy", "healthy"),  # as wide as a finger
    ],
)
def test_the_photos_own_pixels_confirm_mosaic_and_show_small_midrib_lesions(leaf, network_class, expected_class):
    classes, (rgb, mask) = ("red_rot", "rust", "mosaic", "healthy"), draw_leaf(**leaf)
    card = CARD.model_copy(
        update={"classes": classes, "min_mottle": {"mosaic": 0.035}, "midrib_lesion_class": "red_rot"}
    )
    found = detections_of(
        [shapely.box(0, 0, 199, 299)], np.array([[0.7 if x == network_class else 0.05 for x in classes]])
    )
    maps = np.zeros((2, 150, 150), np.float32)
    maps[0, :, :100] = mask[3::6, 3::6]
    found.metadata[MAPS] = LeafMaps([(0, 0)], [maps])
    (class_id,) = judge_leaves(examine_leaves(found, rgb, 1 / 3, card), card).class_id
    assert classes[class_id] == expected_class


def test_the_report_shows_each_photo_and_counts_as_the_csv_does(scouted, visit):  # noqa: F811
    rows, page = table(scouted.folder / "photos.csv"), visit(scouted.folder / "report.html")
    expect(page.locator("#photos tr:has(td)")).to_have_count(len(rows))
    for name in ("1.jpg", "3.jpg", "4.jpg", "5.jpg"):  # diseased, healthy, no cane leaf, too dark
        image = page.locator("#photos tr", has_text=name).locator("img")
        image.scroll_into_view_if_needed()
        expect(image).to_have_js_property("naturalHeight", 240)
    expect(page.locator("#key")).to_contain_text("healthy leaf")


def test_thumbnails_shrink_to_their_budget():
    thumbnails = [encode_thumbnail(photo(seed, 10)) for seed in range(5)] + [None]
    budget_bytes = sum(map(len, thumbnails[:5])) / 3
    *shrunk, missing = shrink_thumbnails(thumbnails, budget_bytes)
    assert missing is None
    assert all(shrunk)
    assert sum(map(len, shrunk)) <= budget_bytes
