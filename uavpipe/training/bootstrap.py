"""How sure a score is: the pictures are drawn again and again, with replacement."""

from collections.abc import Iterator

import numpy as np

from uavpipe.training.metrics import Scores

DRAWS, MIN_PICTURES = 1000, 10
"""Enough draws for the 2.5% tails. Fewer pictures give no interval worth the name."""
_KEYS = ("map50", "map50_95")
Figures = dict[str, dict[str, float]]


def drawn_means(scores: Scores) -> np.ndarray:
    """Draw (1 + draws, 2) mAP50 and mAP50-95, with the pictures as they are first.

    The draws depend only on the number of pictures, so those of two models on the same pictures are paired.
    """
    return np.array([scores.means(counts) for counts in _draws(len(scores.comparisons))])


def intervals(means: np.ndarray) -> Figures:
    """Give each mean with the interval that holds the truth 19 times in 20."""
    means = means[np.isfinite(means[:, 0])]  # a draw may hold no label
    lows, highs = np.quantile(means[1:], [0.025, 0.975], axis=0)
    return {
        key: {"value": round(value, 4), "low": round(low, 4), "high": round(high, 4)}
        for key, value, low, high in zip(_KEYS, *(each.tolist() for each in (means[0], lows, highs)), strict=True)
    }


def differences(means: np.ndarray, other_means: np.ndarray) -> Figures:
    """Give the first less the second, with a two-sided p-value."""
    gaps = means - other_means
    drawn = gaps[1:][np.isfinite(gaps[1:, 0])]
    rarer = np.minimum((drawn <= 0).sum(0), (drawn >= 0).sum(0))
    chances = np.minimum(2 * (rarer + 1) / (len(drawn) + 1), 1).tolist()
    return {key: each | {"p": round(p, 3)} for (key, each), p in zip(intervals(gaps).items(), chances, strict=True)}


def _draws(pictures: int) -> Iterator[np.ndarray]:
    """How often each picture is taken."""
    yield np.ones(pictures, int)
    yield from np.random.default_rng(0).multinomial(pictures, np.full(pictures, 1 / pictures), DRAWS)
