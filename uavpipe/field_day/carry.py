"""Carries decisions over to the findings of a run that replaces or combines the ones that they were made in."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

import numpy as np
import shapely

from uavpipe.fusion.registration import SeenObjects, pair_up, shifted
from uavpipe.geometry.polygons import made_valid
from uavpipe.results import Finding
from uavpipe.store.decisions import Decision, Decisions
from uavpipe.store.outdated import deciding_lock, mark_outdated
from uavpipe.store.placed_decisions import PlacedDecision, names_of, read_uncarried, write_uncarried
from uavpipe.store.run import StoredRun

_MIN_SEEN_SHARE = 0.5
"""Of a new finding, that the person must have had before them. A word on a sliver is none on the whole patch."""
_SLACK_M = 0.15
"""Two runs on one video put an outline this far apart."""
_PATTERN_GATE_M = 5
"""A corrected log moves all findings alike, by up to twice this."""
_MIN_SHARED_TIME = 0.5
_LONG_AGO = datetime.min.replace(tzinfo=UTC)


def carry_decisions(earlier: Sequence[PlacedDecision], run: StoredRun) -> None:
    """Give each of a run's findings the latest decision on it, and keep the decisions that fit no finding.

    Doing it twice changes nothing.
    """
    waiting = read_uncarried(run.folder)
    placed = list({each.model_dump_json(): each for each in [*waiting, *earlier]}.values())
    rows_by_finding = defaultdict[int, set[int]](set)
    for finding, row in (*_by_name(placed, run), *_by_ground(placed, run), *_by_picture(placed, run)):
        rows_by_finding[finding.id].add(row)
    decisions, carried = Decisions(run), []
    own = decisions.latest
    for finding_id, rows in sorted(rows_by_finding.items()):
        latest = max((placed[row].decision for row in sorted(rows)), key=_when)
        if finding_id not in own or _when(latest) > _when(own[finding_id]):
            carried.append(latest.model_copy(update={"id": finding_id}))
    decisions.add(*carried)
    used = set().union(*rows_by_finding.values())
    if (left := [each for row, each in enumerate(placed) if row not in used]) != waiting:
        with deciding_lock(run.folder):
            mark_outdated(run.folder)
            write_uncarried(run.folder, left)


def _when(decision: Decision) -> datetime:
    return decision.at or _LONG_AGO


def _by_name(placed: Sequence[PlacedDecision], run: StoredRun) -> Iterator[tuple[Finding, int]]:
    """Pair the findings of a combined result with the decisions on the recordings' own findings."""
    rows_by_name = defaultdict(list)
    for row, each in enumerate(placed):
        for name in each.seen_as:
            rows_by_name[name, each.class_name].append(row)
    for finding in run.findings:
        rows = {r for name in names_of(finding, run) for r in rows_by_name.get((name, finding.class_name), ())}
        decided_m2 = sum(placed[row].area_m2 or 0 for row in rows)
        if finding.seen_as and decided_m2 >= _MIN_SEEN_SHARE * (finding.area_m2 or 0):
            yield from ((finding, row) for row in rows)


def _by_ground(placed: Sequence[PlacedDecision], run: StoredRun) -> Iterator[tuple[Finding, int]]:
    """Pair each outline with the decisions on its class that cover most of it, and that agree."""
    shapes = shapely.from_wkt(np.array([each.wkt for each in placed], object))
    rows = np.flatnonzero(shapely.area(shapes) > 0)
    findings = [finding for finding in run.findings if finding.geometry and finding.geometry.area]
    if not (len(rows) and findings):
        return
    old_m, new_m = made_valid(run.ground.from_lonlat(shapes[rows])), np.array([run.shapes_m[f.id] for f in findings])
    everywhere_m = shapely.box(*shapely.total_bounds([*old_m, *new_m]))
    new = SeenObjects(new_m, np.array([finding.class_name for finding in findings]), everywhere_m)
    old = SeenObjects(old_m, np.array([placed[int(row)].class_name for row in rows]), everywhere_m)
    old_m = shapely.buffer(shifted(old_m, pair_up(new, old, _PATTERN_GATE_M)[1]), _SLACK_M, quad_segs=2)
    index = shapely.STRtree(old_m)
    for finding, outline_m in zip(findings, new_m, strict=True):
        by_verdict = defaultdict(list)
        for near in index.query(outline_m, "intersects"):
            if (each := placed[rows[near]]).class_name == finding.class_name:
                by_verdict[each.decision.verdict, each.decision.class_name, each.decision.is_other].append(near)
        for alike in by_verdict.values():
            if (shapely.union_all(old_m[alike]) & outline_m).area > _MIN_SEEN_SHARE * outline_m.area:
                yield from ((finding, int(rows[near])) for near in alike)


def _by_picture(placed: Sequence[PlacedDecision], run: StoredRun) -> Iterator[tuple[Finding, int]]:
    """Pair findings that have no outline by their source and time, where that leaves no doubt."""
    by_source = defaultdict(list)
    for finding in run.findings:
        by_source[finding.source, finding.class_name].append(finding)
    rows_by_finding = defaultdict(list)
    for row, each in enumerate(placed):
        alike = [f for f in by_source[each.source, each.class_name] if _seen_together(f, each)]
        same = [f for f in alike if (f.confidence, (f.first_seen_s, f.last_seen_s)) == (each.confidence, each.seen_s)]
        if len(fitting := same or alike) == 1 and not ("POLYGON" in (each.wkt or "") and _has_outline(fitting[0])):
            rows_by_finding[fitting[0]].append(row)
    for finding, rows in rows_by_finding.items():
        if len({(placed[row].confidence, placed[row].seen_s) for row in rows}) == 1:
            yield from ((finding, row) for row in rows)


def _has_outline(finding: Finding) -> bool:
    return bool(finding.geometry and finding.geometry.area)


def _seen_together(finding: Finding, placed: PlacedDecision) -> bool:
    """Tell whether two findings of one source were in view for mostly the same time. In a photo, all are."""
    starts_s, ends_s = (
        [time_s or 0 for time_s in pair]
        for pair in zip((finding.first_seen_s, finding.last_seen_s), placed.seen_s, strict=True)
    )
    return min(ends_s) - max(starts_s) >= _MIN_SHARED_TIME * (max(ends_s) - min(starts_s))
