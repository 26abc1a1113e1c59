"""Scores what is drawn on a video against where the true objects are."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import groupby

import numpy as np
from scipy.optimize import linear_sum_assignment

from uavpipe.products.video.overlay import Outlines

_WELL_IN_VIEW = (0.45, 0.23)
"""Of a 16:9 view. Nearer its edge, an object's centre may be in view while its mark is not."""


def switches_and_flickers(frames: Iterable[tuple[Outlines, np.ndarray]]) -> tuple[int, int]:
    """Count how often a true object's id changes, and how often its mark goes off and comes back.

    Each frame has what is drawn on it, and the (n, 2) centres of all true objects, both in its view. A mark belongs
    to one object whose centre is inside its box, and stays with the one that it had while it can.
    """
    shown, latest = defaultdict(list), dict[int, int]()
    for outlines, centres in frames:
        ids, marked = [finding.id for finding, _ in outlines], {}
        if outlines:
            boxes = np.array([(points.min(0), points.max(0)) for points in (np.concatenate(r) for _, r in outlines)])
            is_inside: np.ndarray = np.all((boxes[:, None, 0] <= centres) & (centres <= boxes[:, None, 1]), axis=-1)
            was_its = np.equal.outer(ids, [latest.get(row, 0) for row in range(len(centres))])
            gaps = np.linalg.norm(boxes.mean(1)[:, None] - centres, axis=-1)
            pairs = zip(*linear_sum_assignment(np.where(is_inside, gaps - was_its, 10)), strict=True)
            marked = {int(row): ids[mark] for mark, row in pairs if is_inside[mark, row]}
        latest |= marked
        for row in latest:
            shown[row].append(marked.get(row) if (np.abs(centres[row]) < _WELL_IN_VIEW).all() else -1)
    switches = flickers = 0
    for own in shown.values():
        switches += max(len(list(groupby(each for each in own if each not in (None, -1)))) - 1, 0)
        runs = [key for key, _ in groupby("off" if each is None else "away" if each < 0 else "on" for each in own)]
        flickers += sum(runs[start : start + 3] == ["on", "off", "on"] for start in range(len(runs)))
    return switches, flickers
