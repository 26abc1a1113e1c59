"""rows.csv: a robot's findings, summed by metres of its way."""

import math
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.products.incidence import Incidence
from uavpipe.store.tables import write_table


def write_rows(path: Path, reviewed: ReviewedRun, incidence: Sequence[Incidence]) -> None:
    """Write the counts along a robot's row, step by step, with the incidence if leaves were counted."""
    run, classes = reviewed.run, list(dict.fromkeys([*reviewed.classes, *(f.counts_as for f in reviewed.findings)]))
    step_m, length_m = run.manifest.row_step_m, run.path_m.length
    steps = max(math.ceil(length_m / step_m), 1)
    counts = Counter(
        (min(int(f.along_m / step_m), steps - 1), f.counts_as) for f in reviewed.findings if f.along_m is not None
    )
    rows: list[list[object]] = []
    for step in range(steps):
        from_m, to_m = step * step_m, min((step + 1) * step_m, length_m)
        middle = run.ground.to_lonlat(run.path_m.interpolate((from_m + to_m) / 2))
        numbers = [counts[step, name] for name in classes]
        rows.append([round(from_m, 1), round(to_m, 1), round(middle.y, 7), round(middle.x, 7), sum(numbers), *numbers])
        if incidence:
            rows[-1] += [incidence[step].leaves, incidence[step].percent]
    by_leaves = ["leaves", "incidence_percent"] if incidence else []
    write_table(path, ["from_m", "to_m", "lat", "lon", "findings", *classes, *by_leaves], rows)
