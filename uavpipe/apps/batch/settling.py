"""Has the workers make the visits' results, and redo the earlier days that can't be compared as they are."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from uavpipe.apps.batch import layout
from uavpipe.apps.batch.entries import Entry
from uavpipe.apps.batch.inventory import status_of
from uavpipe.apps.batch.method import Method
from uavpipe.apps.batch.results import Plan, make_result, set_aside_replaced
from uavpipe.apps.batch.tasks import Setup, redo_from_frames
from uavpipe.apps.batch.visits import Visit, earlier_visits
from uavpipe.apps.batch.worker_pool import WorkerPool
from uavpipe.apps.batch.workers import Workers
from uavpipe.errors import UavpipeError
from uavpipe.products.publish import read_problems
from uavpipe.store import names
from uavpipe.store.manifest import read_manifest
from uavpipe.support.worker import StoppedError


def settle(plans: Sequence[Plan], entries: list[Entry], workers: Workers) -> list[Visit]:
    """Make the results that are not up to date, and add their problems to `entries`. Give the visits that have one."""

    def make(pool: WorkerPool, plan: Plan) -> str | None:
        try:
            try:
                pool.call(partial(make_result, plan), workers.patience_s)
            except StoppedError:  # what was surveyed still gets its report
                make_result(plan, workers.stop)
        except UavpipeError as error:
            return f"Its report could not be made. {error}"
        return None

    due = [plan for plan in plans if not plan.is_done]
    failures = {plan.visit: cause for plan, cause in zip(due, workers.each(make, due), strict=True) if cause}
    set_aside_replaced(plans, set(failures))
    visit_of = {run.name: plan.visit for plan in plans for run in plan.visit.runs}
    for row, entry in enumerate(entries):
        if visit := visit_of.get(entry.run or ""):
            problems = [failures[visit]] if visit in failures else read_problems(visit.folder)
            result = f"{visit.folder.parent.name}/{visit.folder.name}"
            entries[row] = replace(entry.with_problems(problems), result=result)
    entries += [Entry([visit.folder], "failed", cause) for visit, cause in failures.items() if not visit.is_current]
    return [plan.visit for plan in plans if plan.visit not in failures]


def redone_visits(output: Path, visits: Sequence[Visit], method: Method, setup: Setup, workers: Workers) -> list[Visit]:
    """Redo from their stored frames the earlier visits whose footage has gone, and whose models were not today's."""

    def redo(pool: WorkerPool, visit: Visit) -> None:
        with suppress(UavpipeError):  # the index says that the day has no figure
            pool.call(partial(redo_from_frames, visit, setup), workers.patience_s)

    records = {visit: read_manifest(visit.folder) for visit in visits}
    from_above = [v for v, record in records.items() if any(m.tiles and not m.closeup for m in record.models)]
    is_todays = {visit: method.has_models_of(records[visit]) for visit in from_above}
    compared = {old for visit, earlier in earlier_visits(from_above).items() if is_todays[visit] for old in earlier}
    wanted = [
        replace(visit, redone=output / layout.REDONE / f"{visit.folder.name}-{method.fingerprint[:10]}")
        for visit in from_above
        if visit in compared and not (is_todays[visit] or visit.is_current) and (visit.folder / names.MOSAIC).exists()
    ]
    workers.each(redo, [visit for visit in wanted if _is_behind(visit)])
    for stale in set((output / layout.REDONE).iterdir()) - {visit.redone for visit in wanted}:
        shutil.rmtree(stale, ignore_errors=True)
    return [visit for visit in wanted if visit.figures_folder.exists()]


def _is_behind(visit: Visit) -> bool:
    """Tell whether a visit has yet to be redone, or has been reviewed since."""
    redone = visit.figures_folder
    carried_ns = max(status_of(redone / name)[1] for name in (names.RUN_JSON, names.UNCARRIED, *names.A_PERSONS_WORK))
    return not redone.exists() or any(status_of(visit.folder / name)[1] > carried_ns for name in names.A_PERSONS_WORK)
