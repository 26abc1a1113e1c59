"""Estimates the level of a field's best ground, against which `pale` and `thin` are measured."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

EDGE_SHARE = 0.6
"""Of the drop that makes a patch. A patch's outline follows this weaker drop, and sound ground stays above it."""
_START_PERCENTILE = 80
"""Where the search for the upper mode starts. It finds any better ground of a fifth of the field or more."""
_MIN_REMNANT_SHARE = 0.01
"""Of the field. Less ground that is clearly better than the mode is an outlier, and not a remnant of sound crop."""
_MIN_REFERENCE_SHARE = 0.05
"""Of the field. A smaller remnant shows that the rest may be deficient, but is too small to measure it against."""
_MAX_SAMPLES = 50_000
"""Bounds the work on a large field."""
_MAX_ITERATIONS = 30

type DropRule = Callable[[np.ndarray | float, float], np.ndarray | float]
"""Maps a reference's level and standard deviation to the smallest drop that makes a patch."""


@dataclass(frozen=True)
class Reference:
    """The upper mode of a field's values."""

    level: float
    min_drop: float
    """The smallest drop below `level` that makes a patch."""
    is_sufficient: bool = True
    """False if clearly better ground exists, but on less than `_MIN_REFERENCE_SHARE` of the field."""

    def compute_drop(self, values: np.ndarray) -> np.ndarray:
        """Return how far `values` lie below the level, in units of `min_drop`."""
        return (self.level - values) / self.min_drop


def find_reference(values: np.ndarray, may_be_remnant: np.ndarray, drop_rule: DropRule) -> Reference:
    """Return the upper mode of the 1-D `values`, where higher is better.

    In an even field it is close to the median. Where most of a field is damaged, it is the level of the sound rest.
    Only cells that are marked in `may_be_remnant` count as a sound remnant of less than a fifth of the field.
    """
    stride = len(values) // _MAX_SAMPLES + 1
    values, may_be_remnant = values[::stride], may_be_remnant[::stride]
    level, sigma = _seek_mode(np.sort(values), drop_rule)
    remnant = values[may_be_remnant & (values - drop_rule(values, sigma) > level)]
    share = len(remnant) / len(values)
    if share >= _MIN_REFERENCE_SHARE:
        level = float(np.median(remnant))
    return Reference(level, float(drop_rule(level, sigma)), not _MIN_REMNANT_SHARE <= share < _MIN_REFERENCE_SHARE)


def _seek_mode(sorted_values: np.ndarray, drop_rule: DropRule) -> tuple[float, float]:
    """Return the level that is the median of the values not clearly below it, and their standard deviation.

    The standard deviation is estimated from the values above the level, which damage does not widen.
    """
    count = len(sorted_values)
    index = count * _START_PERCENTILE // 100
    for _ in range(_MAX_ITERATIONS):
        level = float(sorted_values[index])
        sigma = 1.48 * (float(sorted_values[(index + count) // 2]) - level)
        next_index = (int(np.searchsorted(sorted_values, level - EDGE_SHARE * drop_rule(level, sigma))) + count) // 2
        if next_index == index:
            break
        index = next_index
    return level, sigma
