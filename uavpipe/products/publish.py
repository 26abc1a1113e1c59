"""Makes all that users open from what a run stored. A run ends with it, and `report` and `review` repeat it."""

import shutil
import threading
import zipfile
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from uavpipe.errors import OutputError
from uavpipe.products.colours import WHITE, class_colours
from uavpipe.products.exports.gis import write_geopackage, write_shapefile
from uavpipe.products.exports.gpx import write_gpx
from uavpipe.products.exports.kml import write_kml
from uavpipe.products.exports.layers import make_layers
from uavpipe.products.fields.crop_figures import crop_figures
from uavpipe.products.fields.figures import all_figures
from uavpipe.products.fields.noted import drawn_findings, standing_notes, with_drawn
from uavpipe.products.fields.observations import read_observations
from uavpipe.products.fields.places import places_to_walk
from uavpipe.products.fields.prescription import Prescribed, prescribe
from uavpipe.products.fields.rates import check_classes
from uavpipe.products.fields.report_options import ReportOptions, read_report_options, write_report_options
from uavpipe.products.fields.reviewed_run import ReviewedRun, apply_review
from uavpipe.products.fields.zones import class_zones, with_grid_heading
from uavpipe.products.incidence import LeafFigures
from uavpipe.products.mosaic import write_mosaic
from uavpipe.products.pictures import write_pictures
from uavpipe.products.report.data import ReportData
from uavpipe.products.report.page import write_report
from uavpipe.products.tables import write_tables
from uavpipe.products.terminals.naming import named
from uavpipe.products.terminals.sticks import write_prescriptions
from uavpipe.settings import ZoneSettings
from uavpipe.store import names
from uavpipe.store.decisions import Decisions, keep_model_findings
from uavpipe.store.field_notes import add_new_field_notes
from uavpipe.store.geojson import write_features
from uavpipe.store.layers import read_crop_rows, read_layers
from uavpipe.store.outdated import deciding_lock, mark_outdated
from uavpipe.store.part_of import read_part_of
from uavpipe.store.placed_decisions import read_uncarried
from uavpipe.store.run import StoredRun, read_run
from uavpipe.store.views import read_stored_views
from uavpipe.support.files import check_not_inputs
from uavpipe.support.progress import heartbeat
from uavpipe.support.stopping import work_until

_SHAPEFILE_LAYERS = ("findings", "finding_points", "zones")


def rebuild(
    folder: Path,
    fields: Sequence[Path],
    rates: Sequence[Path],
    observations: Sequence[Path],
    zones: ZoneSettings,
    reset: bool,
) -> ReportData:
    """Write a stored run's report and exports anew.

    What is given replaces the stored options. It is all checked before anything is written.
    """
    run = read_run(folder)
    check_not_inputs(
        [path for pattern in names.PUBLISHED for path in folder.glob(pattern)], [*fields, *rates, *observations]
    )
    given = ReportOptions.from_files(fields, rates, zones)
    renamed = [decision.class_name for decision in Decisions(run).history if decision.class_name]
    check_classes(
        given.rates, dict.fromkeys([*(name for each in run.manifest.models for name in each.classes), *renamed])
    )
    observed = [note for path in observations for note in read_observations(path)]
    try:
        add_new_field_notes(run, observed)
        render_imagery(run, threading.Event())
        return publish(run, given if reset else given.over(read_report_options(folder)))
    except OSError as error:
        raise OutputError(f"Could not write the report in {folder}: {error.strerror}.") from error


def render_imagery(run: StoredRun, stop: threading.Event) -> bool:
    """Make the findings' pictures and the mosaic, where they are missing. False if a stop cut that short."""
    must_stop = work_until(stop)
    with ThreadPoolExecutor(1) as pool:
        has_mosaic = (run.folder / names.MOSAIC).exists()
        mosaic = pool.submit(
            write_mosaic, run.folder, () if has_mosaic else read_stored_views(run.folder), run.ground, must_stop
        )
        drawn = drawn_findings(run, standing_notes(run))
        outlines_m, colours = {number: each_m for number, (_, each_m) in drawn.items()}, _colours(run)
        outlined = [*run.findings, *(finding for finding, _ in drawn.values())]
        outline_colours = {finding.id: colours.get(finding.class_name, WHITE) for finding in outlined}
        for view in read_stored_views(run.folder):
            if must_stop():
                break
            write_pictures(run.folder, with_drawn(view, outlines_m), outline_colours)
        mosaic.result()
    return not must_stop()


def publish(run: StoredRun, report_options: ReportOptions | None = None) -> ReportData:
    """Write a run's report and exports.

    New options are stored. Files are made aside and moved in together, so a failure leaves the earlier set whole.
    """
    store = run.folder / names.STORE
    with FileLock(store / "publish.lock"), TemporaryDirectory(".part", dir=store) as temporary:
        draft, basis = Path(temporary), _basis(run.folder)
        report = report_data(run, report_options or read_report_options(run.folder))
        for stale in set(store.glob("tmp*.part")) - {store / draft.name}:  # of a process that was killed
            shutil.rmtree(stale, ignore_errors=True)
        for write, target in ((write_tables, draft), (_write_exports, draft), (write_report, draft / names.REPORT)):
            heartbeat.set()
            write(target, report)
        _write_problems(draft, report.problems)
        with deciding_lock(run.folder):
            if _basis(run.folder) != basis:
                mark_outdated(draft)
            mark_outdated(run.folder)
            if report.reviewed.notes:
                keep_model_findings(run)
            if report_options:
                write_report_options(run.folder, report_options)
            _move_in(draft, run.folder)
    return report


def read_problems(folder: Path) -> list[str]:
    """Read why something that was asked for is missing from a run's published files."""
    path = folder / names.REPORT_PROBLEMS
    return path.read_text("utf-8").splitlines() if path.exists() else []


def _write_problems(draft: Path, problems: Sequence[str]) -> None:
    if problems:
        (draft / names.STORE).mkdir()
        (draft / names.REPORT_PROBLEMS).write_text("\n".join(problems), encoding="utf-8")


def _basis(folder: Path) -> object:
    """Give what changes with each decision, so that one that comes during the writing is noticed."""
    return [
        path.exists() and path.stat().st_size
        for path in (folder / name for name in (*names.A_PERSONS_WORK, names.PART_OF))
    ]


def _move_in(draft: Path, folder: Path) -> None:
    """Replace a folder's published files. Its notices that they are out of date go last."""
    new = {path.relative_to(draft) for path in draft.rglob("*") if path.is_file()}
    for name in sorted(new):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (draft / name).replace(folder / name)
    for old in [path for pattern in (*names.PUBLISHED, *names.OUTDATED_NOTICES) for path in folder.glob(pattern)]:
        if old.relative_to(folder) not in new:
            old.unlink()


def report_data(run: StoredRun, options: ReportOptions) -> ReportData:
    """Work out all that a run's report tells, and write nothing."""
    reviewed = apply_review(run, Decisions(run).latest, options.fields)
    layers, crop_rows = read_layers(run.folder), read_crop_rows(run.folder, run.ground)
    zone_settings, part_of = with_grid_heading(options.zones, crop_rows), read_part_of(run.folder)
    prescribed = Prescribed() if part_of else _prescribed(reviewed, options, zone_settings)
    return ReportData(
        layers=layers,
        crop_rows=crop_rows,
        crop_figures=crop_figures(reviewed, layers, crop_rows),
        leaves=LeafFigures.of(reviewed),
        reviewed=reviewed,
        figures=all_figures(reviewed),
        zones=class_zones(reviewed, zone_settings),
        zone_settings=zone_settings,
        places=places_to_walk(reviewed, crop_rows),
        maps=named(prescribed.prescriptions, [boundary.name for boundary in options.fields]),
        colours=_colours(run, reviewed.coverage_by_name),
        problems=prescribed.problems,
        remarks=prescribed.remarks,
        uncarried=read_uncarried(run.folder),
        part_of=part_of,
    )


def _colours(run: StoredRun, others: Iterable[str] = ()) -> dict[str, str]:
    return class_colours(run.manifest.classes_looked_for, [*(finding.class_name for finding in run.findings), *others])


def _prescribed(reviewed: ReviewedRun, options: ReportOptions, zone_settings: ZoneSettings) -> Prescribed:
    if options.fields and not reviewed.fields:
        missing = "no figures by field" + "".join(f", and no prescription for {each.product}" for each in options.rates)
        return Prescribed(problems=[f"The run touches none of the field boundaries, so there are {missing}."])
    return prescribe(reviewed, options.rates, zone_settings)


def _write_exports(draft: Path, report: ReportData) -> None:
    run, exports = report.reviewed.run, draft / names.EXPORTS
    if not run.manifest.origin:
        return
    layers = make_layers(report.reviewed, report.zones)
    exports.mkdir()
    write_features(draft / names.ZONES, layers["zones"].rows)
    write_geopackage(exports / "findings.gpkg", layers)
    for name in _SHAPEFILE_LAYERS:
        if layers[name].rows:
            write_shapefile(exports / f"{name}.shp", layers[name])
    if shapefiles := [path for name in _SHAPEFILE_LAYERS for path in sorted(exports.glob(f"{name}.???"))]:
        with zipfile.ZipFile(draft / names.SHAPEFILES, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for path in shapefiles:
                archive.write(path, path.name)
    write_kml(exports / "findings.kml", run.name, layers, report.colours)
    write_gpx(draft / names.SCOUTING, report.places)
    if report.maps:
        write_prescriptions(draft, report.maps, run.ground)
