"""A run from start to end: check the input, survey it, store the findings, draw the video, write the report."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import shapely

from uavpipe.analyses.yolo.model import Model, crop_analyses, load_models
from uavpipe.cuda.health import cause_of, is_of_the_card, note_failure
from uavpipe.device import choose_device
from uavpipe.errors import OutputError, UavpipeError
from uavpipe.field_day.carry import carry_decisions
from uavpipe.models.catalogue import BUNDLED, COVER, GREENNESS, ROWS
from uavpipe.products.colours import class_colours
from uavpipe.products.fields.rates import Rates, check_classes
from uavpipe.products.fields.report_options import ReportOptions, read_report_options, write_report_options
from uavpipe.products.publish import publish, render_imagery
from uavpipe.products.report.data import ReportData
from uavpipe.products.result import bare_result, full_result
from uavpipe.products.video.annotated import Drawing, output_size_px, write_annotated
from uavpipe.quality.shortfall import warning_for
from uavpipe.results import Finding, RunResult
from uavpipe.settings import Settings
from uavpipe.sources.clip import Footage
from uavpipe.store import names
from uavpipe.store.checks import writable
from uavpipe.store.coverage import Coverage
from uavpipe.store.findings_files import write_findings_csv
from uavpipe.store.folder import RunFolder, default_folder
from uavpipe.store.layers import GAP_SHARE, write_crop_rows, write_layer
from uavpipe.store.leaves import write_leaf_samples
from uavpipe.store.manifest import NO_NETWORK, Manifest, ModelRecord, write_manifest
from uavpipe.store.poses import write_poses
from uavpipe.store.run import read_run, write_findings, write_unverified_heading
from uavpipe.store.views import write_stored_views
from uavpipe.support.progress import Timer, progress_bar
from uavpipe.support.shell import format_command
from uavpipe.surveys.context import Outcome, RunContext
from uavpipe.surveys.footage import OpenFootage, open_footage
from uavpipe.surveys.notes import wrong_view_note


@dataclass(frozen=True, kw_only=True)
class Job:
    """What to run, and where its results go."""

    footage: Footage
    settings: Settings
    folder: Path | None = None
    report_options: ReportOptions = field(default_factory=ReportOptions)
    option_files: Sequence[Path] = ()
    """Those that `report_options` were read from."""
    overwrite: bool = False
    is_part: bool = False
    """It is to become part of a result, so its report and exports are left for later."""
    notes: Sequence[str] = ()
    problems: Sequence[str] = ()
    """Of other files that came with the footage, and can't be read."""
    shows_progress: bool = False


@dataclass(frozen=True)
class Products:
    """What came of the report and the exports."""

    findings: list[Finding]
    """After any review, each with its field."""
    problems: list[str] = field(default_factory=list)
    """What `uavpipe report` could still mend."""
    is_whole: bool = True
    report: ReportData | None = None


def run_job(
    job: Job, stop: threading.Event, loaded: Sequence[Model] = (), opened: OpenFootage | None = None
) -> RunResult:
    """Do a job. `loaded` are its models and `opened` is its footage, if the caller has them already.

    A card that fails takes its frames with it, so the job is then begun again on the CPU.
    """
    job = replace(job, folder=job.folder or default_folder(job.footage.source))
    try:
        return _run(job, stop, loaded, opened)
    except RuntimeError as error:
        if not is_of_the_card(error):
            raise
        note_failure(error)
        note = f"The GPU failed ({cause_of(error)}), so the run was done on the CPU."
    on_cpu = job.settings.model_copy(update={"device": "cpu"})
    return _run(replace(job, settings=on_cpu, overwrite=True, notes=[*job.notes, note]), stop, (), None)


def _run(job: Job, stop: threading.Event, loaded: Sequence[Model], opened: OpenFootage | None) -> RunResult:
    timer = Timer()
    with timer.stage("setup"):
        footage = opened or open_footage(job.footage, job.settings)
        folder = RunFolder(job.folder, [job.footage.source, *footage.files, *job.option_files], job.overwrite)
        job = replace(job, report_options=kept_options(job, folder.path))
        device = choose_device(job.settings.device)
        models = loaded or load_models(job.settings, device.open_backend)
        manifest = checked_manifest(job, models)
    if stop.is_set():
        raise UavpipeError("Stopped before the first frame. Nothing was written.")
    context = RunContext(
        settings=job.settings,
        models=models,
        crop_cards=[card for card, _ in crop_analyses(job.settings)],
        fields=[shapely.from_wkt(boundary.wkt) for boundary in job.report_options.fields],
        device=device,
        folder=folder,
        stop=stop,
        timer=timer,
        shows_progress=job.shows_progress,
    )
    folder.claim(manifest)
    try:
        write_report_options(folder.path, job.report_options)
        outcome = footage.survey(context)
        fallbacks = dict.fromkeys([*device.notes, *(note for model in models for note in model.notes)])
        outcome = replace(outcome, notes=[*job.notes, *fallbacks, *outcome.notes])
        return _deliver(outcome, manifest, context, job)
    except OSError as error:
        raise OutputError(f"Could not write the results in {folder.path}: {error.strerror}.") from error
    finally:
        folder.release()


def start_manifest(source: str, models: Sequence[Model], settings: Settings) -> Manifest:
    """Describe a run or a watch that is about to begin."""
    records = [ModelRecord.of(model.card, model.sha256, model.method) for model in models]
    return Manifest(source=source, models=records, settings=settings.model_dump(mode="json"))


def checked_manifest(job: Job, models: Sequence[Model]) -> Manifest:
    """Describe a job that is about to begin, and refuse new rates for a class that none of its models knows."""
    manifest = start_manifest(str(job.footage.source.absolute()), models, job.settings)
    manifest.models += [ModelRecord.of(card, sha256, NO_NETWORK) for card, sha256 in crop_analyses(job.settings)]
    if job.option_files and not job.is_part:
        check_rates(job.report_options.rates, models, job.settings)
    return manifest


def check_rates(rates: Sequence[Rates], models: Sequence[Model], settings: Settings) -> None:
    """Refuse rates for a class that neither the models nor the crop analyses know."""
    cards = [*(model.card for model in models), *(card for card, _ in crop_analyses(settings))]
    check_classes(rates, [name for card in cards for name in card.classes])


def kept_options(job: Job, folder: Path) -> ReportOptions:
    """Give a job's options, with the boundaries and rates of the folder's earlier result where it has none."""
    is_stored = job.overwrite and (folder / names.REPORT_OPTIONS).exists()
    return job.report_options.over(read_report_options(folder)) if is_stored else job.report_options


def _deliver(outcome: Outcome, manifest: Manifest, context: RunContext, job: Job) -> RunResult:
    """Store the findings before all else. Then make the report, and last the video, which a full disk may cut short."""
    folder, timer = context.folder, context.timer

    def report() -> Products:
        with timer.stage("report"):
            if job.is_part:
                return Products(outcome.fused.findings, is_whole=render_imagery(read_run(folder.path), context.stop))
            return make_products(folder.path, manifest, context.stop)

    _record(manifest, outcome, context.models, job.problems)
    folder.release()
    with timer.stage("files"):
        _store_findings(outcome, manifest, folder.path)
    write_manifest(folder.path, manifest)
    folder.reserve_for(findings=0, points=0)

    unwritten = _store_layers(outcome, context) + _store_imagery(outcome, context)
    manifest.notes += unwritten
    manifest.is_drawing = bool(outcome.drawing and context.settings.video.enabled)
    products, reported = report(), list(manifest.notes)

    undrawn, manifest.is_drawing = _draw(outcome.drawing, manifest, context), False
    if outcome.drawing and not outcome.shortfalls:  # only the drawing decodes every frame
        _record(manifest, replace(outcome, shortfalls=outcome.drawing.video.damage), context.models, job.problems)
        manifest.notes += unwritten
    manifest.notes += undrawn
    if manifest.notes != reported and products.is_whole:
        again = report()
        products = again if again.is_whole or not manifest.whole_footage else products
    folder.release()
    return finish(folder.path, manifest, products, timer, is_cut_short=outcome.was_ended or bool(unwritten + undrawn))


def make_products(folder: Path, manifest: Manifest, stop: threading.Event) -> Products:
    """Take over the decisions that the folder kept from an earlier result, and write the report and the exports."""
    again = f"`{format_command('uavpipe', 'report', folder)}` finishes it."
    run = read_run(folder, Manifest.model_validate(dict(manifest)))
    try:
        carry_decisions([], run)
        is_whole = render_imagery(run, stop)
        report = publish(run)
    except OSError as error:
        return Products(run.findings, [f"The report could not be written: {error.strerror}. {again}"], False)
    stopped = [] if is_whole else [f"The run was stopped before the mosaic and all the pictures were made. {again}"]
    return Products(report.reviewed.findings, stopped + report.problems, is_whole, report)


def finish(folder: Path, manifest: Manifest, products: Products, timer: Timer, *, is_cut_short: bool) -> RunResult:
    """Write the final run.json, and give the result."""
    manifest.report_notes, manifest.seconds = products.problems, timer.seconds()
    manifest.notes += products.problems
    is_complete = manifest.whole_footage and products.is_whole and not (is_cut_short or products.problems)
    manifest.status = "complete" if is_complete else "partial"
    write_manifest(folder, manifest)
    result = (
        full_result(products.report, manifest) if products.report else bare_result(folder, manifest, products.findings)
    )
    return replace(result, cut_short=is_cut_short or not products.is_whole)


def _record(manifest: Manifest, outcome: Outcome, models: Sequence[Model], problems: Sequence[str]) -> None:
    """Enter what came of the footage."""
    manifest.source_kind, manifest.recorded, manifest.duration_s = outcome.kind, outcome.recorded, outcome.duration_s
    manifest.frames, manifest.frames_leapt = outcome.frames, outcome.frames_skipped
    manifest.tiles, manifest.findings = sum(outcome.tiles.values()), len(outcome.fused.findings)
    manifest.telemetry = str(outcome.log_path.absolute()) if outcome.log_path else None
    manifest.refused_log = outcome.refused_log
    manifest.origin = outcome.fused.ground.origin if outcome.fused.ground else None
    methods = {writable(model.card.name): model.method for model in models}
    tiles = {writable(name): count for name, count in outcome.tiles.items()}
    for record in manifest.models:
        record.tiles, record.backend = tiles.get(record.name, 0), methods.get(record.name, NO_NETWORK)
    if outcome.drawing:
        manifest.codecs["decoder"] = outcome.drawing.video.decoder
    manifest.warning, manifest.observations = warning_for(outcome.unjudged), list(outcome.field_remarks)
    reasons_partial = [*filter(None, [manifest.warning]), *outcome.shortfalls]
    is_expected = {model.card.name for model in models} == BUNDLED.keys() and any(outcome.tiles.values())
    left_out = [wrong_view_note(m.card) for m in models if not (m.card.name in outcome.tiles or is_expected)]
    manifest.whole_footage = not (reasons_partial or problems)
    manifest.notes = list(
        map(writable, [*reasons_partial, *problems, *outcome.field_remarks, *outcome.notes, *left_out])
    )


def _coverages(outcome: Outcome, manifest: Manifest) -> list[Coverage]:
    by_model = {writable(coverage.model): coverage for coverage in outcome.fused.coverages}
    return [by_model.get(model.name, Coverage(model.name, area_m2=0)) for model in manifest.models]


def _store_findings(outcome: Outcome, manifest: Manifest, folder: Path) -> None:
    findings, ground = outcome.fused.findings, outcome.fused.ground
    write_findings(folder, findings, _coverages(outcome, manifest), outcome.path_m, ground)
    write_findings_csv(folder / names.FINDINGS_CSV, findings)
    write_unverified_heading(folder, outcome.unverified_heading_m, ground)
    write_leaf_samples(folder, outcome.fused.leaf_samples)


def _store_layers(outcome: Outcome, context: RunContext) -> list[str]:
    """Store what the crop analyses that were asked for give. Give the reason, if any, why that is lost."""
    crop, ground, asked = outcome.fused.crop, outcome.fused.ground, [card.name for card in context.crop_cards]
    if not (crop and ground):
        return []
    try:
        with context.timer.stage("files"):
            for analysis, name in ((COVER, COVER), (GREENNESS, GREENNESS), (ROWS, GAP_SHARE)):
                if analysis in asked and name in crop.layers:
                    write_layer(context.folder.path, name, crop.layers[name], ground)
            if ROWS in asked and crop.rows:
                write_crop_rows(context.folder.path, crop.rows, ground)
    except OSError as error:
        return [f"The layers and the rows could not be written: {error.strerror}."]
    return []


def _store_imagery(outcome: Outcome, context: RunContext) -> list[str]:
    """Store where each image lies and what it shows. Give the reason, if any, why that is lost."""
    try:
        with context.timer.stage("files"):
            write_stored_views(context.folder.path, outcome.fused.stored_views)
            write_poses(context.folder.path, outcome.poses)
    except OSError as error:
        return [f"The findings have no pictures, and there is no mosaic: {error.strerror}."]
    return []


def _draw(drawing: Drawing | None, manifest: Manifest, context: RunContext) -> list[str]:
    """Write the annotated video. Give the reason, if any, why it is not whole."""
    if not (drawing and context.settings.video.enabled):
        return []
    with context.timer.stage("video"), progress_bar("Drawing", drawing.frames, context.shows_progress) as bar:
        size_px = output_size_px(drawing.video.size_px, context.settings.video.full_size)
        encoder = manifest.codecs["encoder"] = context.device.encoder(size_px)
        colours = class_colours(manifest.classes_looked_for, (finding.class_name for finding in drawing.findings))
        note = write_annotated(
            context.folder.path / names.ANNOTATED, drawing, colours, size_px, encoder, context.stop, bar
        )
    return [note] if note else []
