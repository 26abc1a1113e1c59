"""What a worker does with one recording."""

import shutil
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path

import shapely

from uavpipe.analyses.yolo.model import Model, load_models
from uavpipe.apps.batch.inventory import pictures_in
from uavpipe.apps.batch.layout import BatchManifest, write_batch_manifest
from uavpipe.apps.batch.recordings import BatchRecording
from uavpipe.apps.batch.visits import Visit
from uavpipe.device import choose_device
from uavpipe.errors import InputError, OutputError
from uavpipe.field_day.carry import carry_decisions
from uavpipe.job import Job, check_rates, run_job
from uavpipe.products.fields.rates import Rates
from uavpipe.products.fields.report_options import ReportOptions
from uavpipe.results import RunResult
from uavpipe.settings import Settings
from uavpipe.sources.clip import Footage
from uavpipe.store import names
from uavpipe.store.field_notes import carry_field_notes
from uavpipe.store.placed_decisions import placed_decisions
from uavpipe.store.run import read_run

_loaded: dict[str, list[Model]] = {}


class SetupError(InputError):
    """Every video would fail the same way."""


@dataclass(frozen=True)
class Setup:
    """What all of a batch's runs share."""

    settings: Settings
    fingerprint: str
    report_options: ReportOptions
    new_rates: list[Rates]
    """Those that this batch was given, which must name the models' classes."""

    def run(self, footage: Footage, folder: Path) -> RunResult:
        """Survey some footage, and leave its report for later."""
        job = Job(
            footage=footage, folder=folder, settings=self.settings, report_options=self.report_options, is_part=True
        )
        return run_job(job, threading.Event(), self._models())

    def _models(self) -> list[Model]:
        try:
            if self.fingerprint not in _loaded:
                _loaded.clear()
                _loaded[self.fingerprint] = load_models(self.settings, choose_device(self.settings.device).open_backend)
            models = _loaded[self.fingerprint]
            check_rates(self.new_rates, models, self.settings)
        except InputError as error:
            raise SetupError(str(error)) from error
        for model in models:
            model.stays_loaded = True
        return models


def survey(source: BatchRecording, setup: Setup, work: Path) -> Path:
    """Run one recording, and give its finished run folder, which is inside `work` and has no date yet."""
    parts = pictures_in(source.path) if source.path.is_dir() else list(source.parts)
    parts = [source.path / name for name in source.parts[source.path].photos] or parts
    footage = Footage(source=source.path, parts=parts, telemetry=source.log[0] if source.log else None)
    result = setup.run(footage, Path(tempfile.mkdtemp(dir=work), "run"))  # an earlier try may not be quite dead
    if result.cut_short:
        raise OutputError("The results could not all be written. Is the disk full?")
    run = read_run(result.folder)
    shapes_m = [*run.shapes_m.values(), run.seen_m]
    cause = None if run.manifest.whole_footage else result.notes[0]
    manifest = BatchManifest(
        key=source.key(setup.fingerprint),
        inputs=source.key(""),
        parts={str(path): facts.sha256 for path, facts in source.parts.items()},
        clock=source.clock.isoformat() if source.clock else None,
        day=None,
        hull_wkt=run.ground.to_lonlat(shapely.GeometryCollection(shapes_m).convex_hull).wkt,
        findings=len(run.findings),
        was_looked_at=bool(result.tiles),
        losses=list(dict.fromkeys(filter(None, [cause, run.manifest.refused_log]))),
        observations=tuple(result.observations),
        is_input_checked=True,
    )
    write_batch_manifest(result.folder, manifest)
    return result.folder


def redo_from_frames(visit: Visit, setup: Setup) -> None:
    """Survey a visit's mosaic with today's models, for its figures alone, and give that run the visit's decisions."""
    assert visit.redone
    if not (visit.redone / names.RUN_JSON).exists():
        draft = visit.redone.with_suffix(".part")
        shutil.rmtree(draft, ignore_errors=True)
        if setup.run(Footage(source=visit.folder / names.MOSAIC), draft).cut_short:
            raise OutputError("The results could not all be written. Is the disk full?")
        for pictures in (names.PICTURES, names.STORED_FRAMES):
            shutil.rmtree(draft / pictures, ignore_errors=True)
        (draft / names.MOSAIC).unlink(missing_ok=True)
        draft.rename(visit.redone)
    redone = read_run(visit.redone)
    carry_decisions(placed_decisions(read_run(visit.folder)), redone)
    carry_field_notes(visit.folder, redone)
