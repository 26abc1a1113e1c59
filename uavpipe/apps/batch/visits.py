"""A visit is one day's flights over one piece of ground. It has one result, however many batteries it took."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from uavpipe.apps.batch.layout import DAYS, BatchManifest
from uavpipe.products.fields.boundaries import Boundary
from uavpipe.products.fields.fields import crop_boundaries
from uavpipe.support.files import fingerprint

_NEAR_DEG = 1e-4
"""About 10 m, which is more than two receivers disagree by."""


@dataclass(frozen=True)
class Visit:
    folder: Path
    """Of its result: its only run, or the one that combines them."""
    day: date | None
    """None for an undated recording, which is a visit of its own."""
    runs: tuple[Path, ...]
    hull: shapely.Geometry
    is_current: bool
    """Some of its footage is still in the batch's folder."""
    redone: Path | None = None
    """A run on its stored frames with today's models, if this stands for that."""

    @property
    def parts(self) -> list[Path]:
        """List the runs that its result combines, if it has several."""
        return [run for run in self.runs if run != self.folder]

    @property
    def figures_folder(self) -> Path:
        """Give the run that its figures come from."""
        return self.redone or self.folder


def find_visits(runs: Mapping[Path, BatchManifest], current: set[Path], boundaries: Sequence[Boundary]) -> list[Visit]:
    """Group the runs of each day that touch each other or the same field. The latest day comes first, undated last."""
    by_day = defaultdict[date | None, list[Path]](list)
    for run in sorted(runs, key=lambda run: runs[run].clock or ""):
        by_day[runs[run].day].append(run)
    fields, visits = shapely.from_wkt([each.wkt for each in crop_boundaries(boundaries)]), []
    for day in sorted(by_day, key=lambda day: day or date.min, reverse=True):
        hulls = shapely.from_wkt([runs[run].hull_wkt for run in by_day[day]])
        for rows in _groups(hulls, fields) if day else ([row] for row in range(len(hulls))):
            own = tuple(by_day[day][row] for row in rows)
            name = f"{day}-{own[0].name.rpartition('-')[0]}-{fingerprint([run.name for run in own])[:10]}"
            folder = own[0].parents[1] / DAYS / name if own[1:] else own[0]
            visits.append(Visit(folder, day, own, shapely.union_all(hulls[rows]), not current.isdisjoint(own)))
    return visits


def _groups(hulls: np.ndarray, fields: np.ndarray) -> Iterator[list[int]]:
    groups = DisjointSet(range(len(hulls)))
    patches = shapely.get_parts(shapely.union_all(shapely.buffer(hulls, _NEAR_DEG / 2, quad_segs=1)))
    first_on: dict[int, int] = {}
    for row, ground in shapely.STRtree([*patches, *fields]).query(hulls, "intersects").T.tolist():
        groups.merge(row, first_on.setdefault(ground, row))
    return map(sorted, groups.subsets())


def earlier_visits(visits: Sequence[Visit]) -> dict[Visit, list[Visit]]:
    """Give each visit the earlier ones that it overlaps, the latest first."""
    index = shapely.STRtree([visit.hull for visit in visits])
    overlapping = {visit: [visits[row] for row in sorted(index.query(visit.hull, "intersects"))] for visit in visits}
    return {visit: _list_earlier(visit, others) for visit, others in overlapping.items()}


def _list_earlier(visit: Visit, others: Sequence[Visit]) -> list[Visit]:
    earlier = [each for each in others if each.day and visit.day and each.day < visit.day]
    return sorted(earlier, key=lambda each: each.day or date.min, reverse=True)
