import numpy as np
import pytest
import shapely
import supervision as sv
from supervision.metrics import MeanAveragePrecision

from uavpipe.detections.columns import detections_of
from uavpipe.training.bootstrap import differences, drawn_means, intervals
from uavpipe.training.error_analysis import error_causes
from uavpipe.training.metrics import Comparison, Scores
from uavpipe.training.sample import Sample


def compared(predictions, labels, side_px=10):
    """Both are squares, by their left edge and class; a prediction has its confidence too."""
    found, wanted = (
        np.array([shapely.box(x, 0, x + side_px, side_px) for x, *_ in rows], object) for rows in (predictions, labels)
    )
    seen = detections_of(
        found, np.array([np.eye(2)[c] * confidence for _, c, confidence in predictions]).reshape(-1, 2)
    )
    return Comparison.of(seen, Sample(np.empty(0), wanted, np.array([c for _, c in labels], int)), boxes=True)


def scores_of(predictions, labels):
    return Scores([compared(predictions, labels)], ["a", "b"])


def test_a_worked_example():
    predictions = [(0, 0, 0.9), (1, 0, 0.8), (21, 0, 0.7), (60, 0, 0.6), (100, 1, 0.3)]
    scores = scores_of(predictions, [(0, 0), (20, 0), (40, 0), (60, 1)])
    a = scores.table(0.5)["classes"]["a"]
    assert (a["objects"], a["precision"], a["recall"], a["f1"]) == (3, 0.5, 0.667, 0.571)
    assert a["map50"] == pytest.approx(1 / 3 + 1 / 3 * 2 / 3, abs=0.01)
    assert a["map50_95"] == pytest.approx(1 / 3 + 0.7 * 1 / 3 * 2 / 3, abs=0.01)  # the third has an IoU of 0.82
    assert scores.table(0.5)["all"]["map50"] == pytest.approx(a["map50"] / 2, abs=0.001)
    assert scores.confusion(0.5).tolist() == [[2, 0, 1], [1, 0, 0], [1, 0, 0]]


def test_the_threshold_lies_between_right_and_wrong():
    assert scores_of([(0, 0, 0.6), (50, 0, 0.2)], [(0, 0)]).best_threshold() == pytest.approx(0.4, abs=0.015)


def test_seeing_nothing_scores_nothing():
    assert set(scores_of([], [(0, 0)]).table(0.5)["all"].values()) == {1, 0}


def test_each_error_gets_its_cause():
    labels = [(0, 0), (20, 0), (40, 0), (60, 0)]
    kept = [(0, 0, 0.9), (1, 0, 0.8), (20, 1, 0.7), (100, 0, 0.6)]
    causes = list(error_causes(compared(kept, labels), compared([*kept, (41, 0, 0.5)], labels)))
    assert causes == ["duplicate", "wrong_class", "background", "suppressed", "missed"]


def test_average_precision_by_size():
    small, large = compared([(500, 0, 0.95), (0, 0, 0.9)], [(0, 0)]), compared([(0, 0, 0.8)], [(0, 0)], side_px=100)
    sizes = Scores([small, large], ["a", "b"]).by_size()
    assert {size: figures["map50"] for size, figures in sizes.items()} == pytest.approx(
        {"small": 0.5, "large": 1}, abs=0.01
    )


def test_a_draw_scores_as_its_pictures_would():
    pictures = [
        compared([(0, 0, 0.9), (30, 0, 0.7)], [(0, 0)]),
        compared([(0, 0, 0.6)], [(1, 0), (50, 1)]),
        compared([], []),
    ]
    table = Scores([pictures[0], pictures[1], pictures[1]], ["a", "b"]).table(0.5)["all"]
    means = Scores(pictures, ["a", "b"]).means(np.array([1, 2, 0]))
    assert means == pytest.approx((table["map50"], table["map50_95"]), abs=0.001)


def test_pairing_shows_a_small_steady_gain_that_the_separate_intervals_hide():
    def means(found):
        labels = [(20 * place, 0) for place in range(10)]
        return drawn_means(Scores([compared([(x, 0, 0.9) for x, _ in labels[:n]], labels) for n in found], ["a", "b"]))

    found = np.random.default_rng(0).integers(0, 10, 12)
    better, worse = means(found + 1), means(found)
    gain = differences(better, worse)["map50"]
    assert intervals(better)["map50"]["low"] < intervals(worse)["map50"]["high"]
    assert 0 < gain["low"] <= gain["value"] <= gain["high"]
    assert gain["p"] < 0.01


@pytest.mark.parametrize("seed", range(3))
def test_map_agrees_with_supervision(seed):
    rng, comparisons, reference = np.random.default_rng(seed), [], MeanAveragePrecision()
    for _ in range(12):
        corners = rng.uniform(0, 400, (15, 2))
        labels, true_ids = np.hstack([corners, corners + rng.uniform(20, 80, (15, 2))]), rng.integers(2, size=15)
        rows = rng.integers(15, size=20)  # some labels are missed, and some are found twice
        boxes, confidences = labels[rows] + rng.normal(0, 3, (20, 4)), np.sort(rng.uniform(0.05, 1, 20))[::-1]
        class_ids = np.where(rng.random(20) < 0.85, true_ids[rows], 1 - true_ids[rows])
        seen = detections_of(shapely.box(*boxes.T), np.eye(2)[class_ids] * confidences[:, None])
        comparisons.append(Comparison.of(seen, Sample(np.empty(0), shapely.box(*labels.T), true_ids), boxes=True))
        predicted = sv.Detections(boxes, confidence=confidences, class_id=class_ids)
        reference.update(predicted, sv.Detections(labels, class_id=true_ids))
    ours, theirs = Scores(comparisons, ["a", "b"]).table(0.5)["all"], reference.compute()
    assert 0.2 < theirs.map50 < 0.8
    assert (ours["map50"], ours["map50_95"]) == pytest.approx((theirs.map50, theirs.map50_95), abs=0.005)
