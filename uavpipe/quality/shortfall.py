"""Adds up how much of the footage could not be judged, and words the warning where that is most of it."""

from collections import Counter
from collections.abc import Iterable, Sequence

from uavpipe.quality.hindrances import Hindrance, Hindrances, worst

_MIN_JUDGED_SHARE = 1 / 3
"""Take-off, turns and the way home can use up half of a good flight's footage."""
_NOTHING_BELOW = 0.005
"""A smaller share would be printed as 0%."""


def mean_hindrances(parts: Sequence[Hindrances], weights: Sequence[float]) -> Hindrances:
    """Give the share of all the footage that each cause takes. Parts are weighted by their frames."""
    lost, total = Counter[Hindrance](), sum(weights) or 1
    for hindrances, weight in zip(parts, weights, strict=True):
        lost.update({cause: share * weight / total for cause, share in hindrances.items()})
    return lost


def least_hindrances(by_model: Iterable[Sequence[Hindrances]], weights: Sequence[float] = ()) -> Hindrances:
    """Give the mean for the model that could judge most. Without weights, all parts count alike."""
    means = [mean_hindrances(own, weights or [1] * len(own)) for own in by_model]
    return min(means, key=lambda shares: sum(shares.values()), default={Hindrance.NO_MODEL: 1})


def warning_for(lost: Hindrances) -> str | None:
    """Say why little or nothing could be analysed, and what to change. None if enough could."""
    judged = 1 - sum(lost.values())
    if judged >= _MIN_JUDGED_SHARE:
        return None
    cause = worst(lost)
    if judged < _NOTHING_BELOW:
        return f"Nothing could be analysed: the footage is {cause.words}. {cause.advice}"
    return f"Only {judged:.0%} of the footage could be analysed: most of the rest is {cause.words}. {cause.advice}"
