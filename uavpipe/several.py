"""A run on several recordings: each is surveyed by itself, and then all become one result."""

import threading
from collections.abc import Sequence
from dataclasses import replace
from datetime import date, datetime, time, timedelta
from itertools import combinations

import pyproj

from uavpipe.analyses.yolo.model import load_models
from uavpipe.device import choose_device
from uavpipe.errors import InputError, OutputError, UavpipeError
from uavpipe.field_day.combine import combine
from uavpipe.job import Job, checked_manifest, finish, kept_options, make_products, run_job
from uavpipe.products.fields.report_options import write_report_options
from uavpipe.products.publish import publish
from uavpipe.results import RunResult
from uavpipe.sources.clip import Footage
from uavpipe.store import names
from uavpipe.store.folder import RunFolder, folder_name
from uavpipe.store.manifest import write_manifest
from uavpipe.store.part_of import write_part_of
from uavpipe.store.placed_decisions import read_uncarried
from uavpipe.store.run import StoredRun, read_run
from uavpipe.support.progress import Timer
from uavpipe.surveys.footage import Found, OpenFootage, find_recordings

_MAX_APART, _MAX_APART_M = timedelta(hours=36), 10_000
"""A field may be finished on the next morning. Further apart, recordings show other ground or another state of it."""


def run_recordings(job: Job, named: Sequence[Footage], stop: threading.Event, option_date: date | None) -> RunResult:
    """Do a job on all the recordings that the user named, with the overlaps counted once.

    `option_date` is that of --date.
    """
    found = find_recordings(named, job.settings, option_date)
    if len(found.recordings) > 1:
        return _run_several(job, found, stop)
    return run_job(replace(job, notes=found.notes, problems=found.problems), stop, opened=found.recordings[0])


def _run_several(job: Job, found: Found, stop: threading.Event) -> RunResult:
    timer, files = Timer(), [file for each in found.recordings for file in each.files]
    _check_together(found)
    folder = RunFolder(job.folder, [job.footage.source, *files, *job.option_files], job.overwrite)
    job = replace(job, report_options=kept_options(job, folder.path))
    models = load_models(job.settings, choose_device(job.settings.device).open_backend)
    for model in models:
        model.stays_loaded = True
    folder.claim(checked_manifest(job, models))
    try:
        runs, problems = list[StoredRun](), list(found.problems)
        has_footage = False  # if no recording has a date, the first one gives the result
        for number, recording in sorted(enumerate(found.recordings, 1), key=lambda each: _is_undated(each[1])):
            part = folder.path / names.RECORDINGS / f"{number}-{folder_name(recording.footage.source)}"
            if stop.is_set() and runs:
                problems.append(f"The run was stopped before {recording.footage.source.name}.")
                continue
            stands_alone = has_footage and _is_undated(recording)
            own = replace(job, footage=recording.footage, folder=part, is_part=not stands_alone)
            try:
                with timer.stage("recordings"):
                    result = run_job(own, stop, models, recording)
            except InputError as error:
                problems.append(f"{recording.footage.source.name} was left out. {error}")
                continue
            if stands_alone and recording.capture:
                problems.append(
                    f"{recording.footage.source} is not part of this result, and has its own in {part}. "
                    f"{recording.capture.request_message}"
                )
            else:
                runs.append(read_run(result.folder))
                has_footage |= recording.capture is not None
        if not runs:
            raise UavpipeError(" ".join(problems))
        with timer.stage("files"):
            write_report_options(folder.path, job.report_options)
            manifest = combine(runs, read_uncarried(folder.path), folder.path, folder.path)
        manifest.source = str(job.footage.source.absolute())
        manifest.notes = [*problems, *found.notes, *manifest.notes]
        manifest.whole_footage &= not problems
        write_manifest(folder.path, manifest)
        for run in runs:
            write_part_of(run.folder, folder.path)
            publish(run)
        with timer.stage("report"):
            products = make_products(folder.path, manifest, stop)
        is_cut_short = stop.is_set() or any(
            run.manifest.status == "partial" and run.manifest.whole_footage for run in runs
        )
        return finish(folder.path, manifest, products, timer, is_cut_short=is_cut_short)
    except OSError as error:
        raise OutputError(f"Could not write the results in {folder.path}: {error.strerror}.") from error


def _is_undated(recording: OpenFootage) -> bool:
    return recording.capture is not None and recording.capture.day is None


def _get_start_time(recording: OpenFootage) -> datetime | None:
    """Return the recording's clock without its time zone, or else noon of its capture date."""
    if recording.clock:
        return recording.clock.replace(tzinfo=None)
    return datetime.combine(recording.capture.day, time(12)) if recording.capture and recording.capture.day else None


def _check_together(found: Found) -> None:
    """Refuse recordings of different days or farms."""
    advice = "One result is of one field and day. Run them apart, or give the folder to `uavpipe batch`."
    for a, b in combinations(found.recordings, 2):
        both = f"{a.footage.source.name} and {b.footage.source.name}"
        start_a, start_b = _get_start_time(a), _get_start_time(b)
        if start_a and start_b and abs(start_a - start_b) > _MAX_APART:
            raise InputError(f"{both} are of different days, {start_a.date()} and {start_b.date()}. {advice}")
        if (
            a.lonlat
            and b.lonlat
            and (apart_m := pyproj.Geod(ellps="WGS84").inv(*a.lonlat, *b.lonlat)[2]) > _MAX_APART_M
        ):
            raise InputError(f"{both} were recorded {apart_m / 1000:,.0f} km apart. {advice}")
