"""Gives each visit its one result, with the decisions of all the results that it replaces.

Each step can be repeated, and a result is marked as done last, so the next batch finishes what a kill left.
"""

import shutil
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock, Timeout

from uavpipe.apps.batch import layout
from uavpipe.apps.batch.inventory import status_of
from uavpipe.apps.batch.layout import BatchManifest
from uavpipe.apps.batch.visits import Visit, find_visits
from uavpipe.field_day.carry import carry_decisions
from uavpipe.field_day.combine import combine
from uavpipe.products.fields.report_options import ReportOptions, read_report_options, write_report_options
from uavpipe.products.publish import publish, render_imagery
from uavpipe.store import names
from uavpipe.store.field_notes import carry_field_notes
from uavpipe.store.manifest import read_manifest, write_manifest
from uavpipe.store.outdated import is_outdated, mark_outdated
from uavpipe.store.part_of import whole_result, write_part_of
from uavpipe.store.placed_decisions import PlacedDecision, placed_decisions
from uavpipe.store.run import read_run


@dataclass(frozen=True)
class Plan:
    """What a visit's result is to be made from."""

    visit: Visit
    replaced: list[Path]
    """The runs and the combined results that give way to it."""
    options: ReportOptions
    """The batch's. A visit whose footage has gone keeps its own."""
    forgets_options: bool
    """Also those that `uavpipe report` gave it."""

    @property
    def predecessors(self) -> list[Path]:
        """List the folders that give way to the result: the visit's other runs, and what it replaces."""
        return [*self.visit.parts, *self.replaced]

    @property
    def is_done(self) -> bool:
        """Tell whether the result is whole and up to date."""
        visit = self.visit
        manifest = layout.read_batch_manifest(visit.folder)
        if self.replaced or not (manifest and manifest.choices) or self.has_new_options(manifest):
            return False
        is_linked = all((run / names.PART_OF).exists() == (run != visit.folder) for run in visit.runs)
        is_linked &= all(whole_result(run).resolve() == visit.folder.resolve() for run in visit.runs)
        return is_linked and not any(map(is_outdated, {visit.folder, *visit.runs}))

    def has_new_options(self, manifest: BatchManifest) -> bool:
        """Tell whether the result has yet to take on the batch's boundaries and rates."""
        return self.visit.is_current and (self.forgets_options or manifest.choices != self.options.fingerprint)


def plan_results(
    output: Path, current: set[Path], left_out: set[str], options: ReportOptions, forgets_options: bool
) -> list[Plan]:
    """Plan a result for each visit, and set aside what nothing takes over from.

    `current` are the runs of the footage that is in the folder. `left_out` are the hashes of videos that don't count.
    """
    runs = layout.finished_runs(output / layout.RUNS)
    heirs = _heirs(runs, current)
    standing = {run: each for run, each in runs.items() if not (heirs[run] or left_out.issuperset(each.parts.values()))}
    visits = find_visits(standing, current, options.fields)
    visit_of = {run: visit for visit in visits for run in visit.runs}
    replaced = defaultdict[Visit, list[Path]](list)
    old_days = set(layout.finished_runs(output / layout.DAYS)) - {visit.folder for visit in visits}
    for old in sorted(runs.keys() - standing.keys() | old_days):
        own = [old] if old in runs else _runs_of(old)
        successors = {visit_of[each] for run in own for each in (run, *heirs.get(run, ())) if each in visit_of}
        for visit in successors:
            replaced[visit].append(old)
        if not successors:
            mark_outdated(old)
            _set_aside(old)
    return [Plan(visit, replaced[visit], options, forgets_options) for visit in visits]


def _heirs(runs: Mapping[Path, BatchManifest], current: set[Path]) -> dict[Path, list[Path]]:
    """Give each run the later runs of the same recording."""
    sharing = defaultdict(list)
    for run, manifest in runs.items():
        for clue in (*manifest.parts, *manifest.parts.values()):
            sharing[clue].append(run)
    rank = {run: (run in current, status_of(run / names.COVERAGE)[1]) for run in runs}
    heirs = {}
    for run, manifest in runs.items():
        rivals = {rival for clue in (*manifest.parts, *manifest.parts.values()) for rival in sharing[clue]}
        later = [rival for rival in sorted(rivals) if run not in current and rank[rival] > rank[run]]
        heirs[run] = [rival for rival in later if manifest.is_replaced_by(runs[rival])]
    return heirs


def _runs_of(combined: Path) -> list[Path]:
    runs = combined.parents[1] / layout.RUNS
    return [runs / Path(each.folder).name for each in read_manifest(combined).recordings]


def make_result(plan: Plan, stop: threading.Event | None = None) -> None:
    """Combine a visit's runs if it has several, carry the decisions over, and write the reports."""
    visit = plan.visit
    manifest = layout.read_batch_manifest(visit.folder) or _combine(visit, _decisions(plan))
    options = _options(plan, manifest)
    if plan.has_new_options(manifest):
        manifest = replace(manifest, choices="")
        layout.write_batch_manifest(visit.folder, manifest)
    write_part_of(visit.folder, None)
    for folder in plan.predecessors:
        write_part_of(folder, visit.folder)
    result = read_run(visit.folder)
    carry_decisions(_decisions(plan), result)  # read anew, since a review may have gone on during the combining
    for folder in plan.predecessors:
        carry_field_notes(folder, result)
    is_whole = render_imagery(result, stop or threading.Event())
    publish(result, options)
    for part in visit.parts:
        if is_outdated(part) or read_report_options(part) != options:
            publish(read_run(part), options)
    if is_whole:
        layout.write_batch_manifest(
            visit.folder, replace(manifest, choices=manifest.choices or plan.options.fingerprint)
        )


def _decisions(plan: Plan) -> list[PlacedDecision]:
    reviewed = [
        each for each in plan.predecessors if (each / names.REVIEW).exists() or (each / names.UNCARRIED).exists()
    ]
    return [decision for folder in reviewed for decision in placed_decisions(read_run(folder))]


def _combine(visit: Visit, decisions: list[PlacedDecision]) -> BatchManifest:
    """Build the combined run aside, and move it into place in one step."""
    draft = visit.folder.parents[1] / layout.COMBINING / visit.folder.name
    shutil.rmtree(draft, ignore_errors=True)
    combined = combine([read_run(run) for run in visit.runs], decisions, draft, visit.folder)
    combined.status = "complete" if combined.whole_footage else "partial"
    write_manifest(draft, combined)
    write_report_options(draft, ReportOptions())
    manifest = BatchManifest(
        key=visit.folder.name,
        parts={},
        clock=None,
        day=visit.day,
        hull_wkt=visit.hull.wkt,
        findings=combined.findings,
        was_looked_at=bool(combined.tiles),
        losses=[],
    )
    layout.write_batch_manifest(draft, manifest)
    if visit.folder.exists():
        layout.set_aside(visit.folder)
    draft.rename(visit.folder)
    return manifest


def _options(plan: Plan, manifest: BatchManifest) -> ReportOptions:
    """Give the boundaries and rates that were given last: to the batch, or with `uavpipe report` to this visit."""
    visit, kept, is_up_to_date = plan.visit, read_report_options(plan.visit.runs[-1]), False
    if visit.is_current and plan.forgets_options:
        return plan.options
    folders = [visit.folder] if manifest.choices else [*visit.runs, *plan.replaced]
    for folder in sorted(folders, key=lambda folder: status_of(folder / names.REPORT_OPTIONS)[1]):
        if (own := layout.read_batch_manifest(folder)) and own.choices:
            kept, is_up_to_date = read_report_options(folder), own.choices == plan.options.fingerprint
    return kept if is_up_to_date or not visit.is_current else plan.options.over(kept)


def set_aside_replaced(plans: Sequence[Plan], failed: set[Visit]) -> None:
    """Move away the results whose successors all have their decisions."""
    needed = {folder for plan in plans if plan.visit in failed for folder in plan.replaced}
    for folder in sorted({folder for plan in plans for folder in plan.replaced} - needed):
        _set_aside(folder)


def _set_aside(folder: Path) -> None:
    """Leave a result that is open in a review for a later night."""
    with suppress(Timeout):
        with FileLock(folder / names.REVIEW_LOCK, timeout=0):
            pass  # Windows can't move a folder that holds an open file
        layout.set_aside(folder)
