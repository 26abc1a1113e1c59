"""One batch, from the folder to the index.

A run is made in a work folder and moved into place in one step, so a batch that is killed leaves each recording
either finished or not begun.
"""

import shutil
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from itertools import chain
from pathlib import Path

from filelock import FileLock, Timeout

from uavpipe.apps.batch import layout
from uavpipe.apps.batch.dates import DateResolver, store_capture_date
from uavpipe.apps.batch.earlier_runs import is_run_of, keep, lacks_video, take_video
from uavpipe.apps.batch.entries import Entry
from uavpipe.apps.batch.facts import Facts, facts_path, kept_facts, learn_facts
from uavpipe.apps.batch.inventory import Inventory, pictures_in, take_inventory
from uavpipe.apps.batch.method import Method
from uavpipe.apps.batch.recordings import BatchRecording, find_copies, group_parts, run_name, with_logs
from uavpipe.apps.batch.results import plan_results
from uavpipe.apps.batch.settling import redone_visits, settle
from uavpipe.apps.batch.summary import Night, write_summary
from uavpipe.apps.batch.tasks import Setup, SetupError, survey
from uavpipe.apps.batch.worker_pool import WorkerPool
from uavpipe.apps.batch.workers import Workers
from uavpipe.errors import OutputError, UavpipeError
from uavpipe.products.fields.report_options import ReportOptions, write_report_options
from uavpipe.settings import Settings
from uavpipe.sources.capture_date import CaptureDate
from uavpipe.sources.pictures import is_picture
from uavpipe.support.files import unused_folder
from uavpipe.support.worker import StoppedError

_SLOWEST_READ_BYTES_S = 5e6
"""Of a slow card reader or network share. Hashing a file shows no progress meanwhile."""
_ARRIVING = "It, or its log, is still being copied."
_NOT_COLOUR = "It is {}, and the models need natural colour."


@dataclass(frozen=True, kw_only=True)
class BatchConfig:
    source: Path
    output: Path
    settings: Settings
    report_options: ReportOptions
    option_date: date | None
    """That of --date."""
    reset: bool
    """Forget the options that earlier batches were given."""
    patience_s: float
    workers: int | None
    ray_address: str | None


def run_batch(config: BatchConfig, stop: threading.Event, say: Callable[[str], None]) -> Night:
    """Run a batch, and give how it went."""
    config = replace(config, source=config.source.absolute(), output=config.output.absolute())
    method, inventory = Method.of(config.settings), take_inventory(config.source, config.output)
    layout.claim(config.output)
    models = [each.model_copy(update={"weights": each.weights.absolute()}) for each in config.settings.models]
    settings = config.settings.model_copy(update={"models": tuple(models)})
    options = config.report_options if config.reset else config.report_options.over(layout.kept_options(config.output))
    setup = Setup(settings, method.fingerprint, options, config.report_options.rates)
    try:
        with Workers(config.workers, config.ray_address, settings.device, stop, config.patience_s) as workers:
            runner = _BatchRunner(config, inventory, method, setup, workers, say)
            night = runner.work()
            with FileLock(config.output / layout.LOCKS / "summary"):
                write_report_options(config.output, options)
                current = {config.output / layout.RUNS / entry.run for entry in night.entries if entry.run}
                plans = plan_results(config.output, current, runner.left_out, options, config.reset)
                visits = settle(plans, night.entries, workers)
                visits += redone_visits(config.output, visits, method, setup, workers)
                write_summary(config.source, config.output, night, visits, options.fields)
    except OSError as error:
        raise OutputError(f"Could not write in {config.output}: {error.strerror}.") from error
    return night


class _BatchRunner:
    """Gives each recording a run."""

    def __init__(
        self,
        config: BatchConfig,
        inventory: Inventory,
        method: Method,
        setup: Setup,
        workers: Workers,
        say: Callable[[str], None],
    ) -> None:
        self._config, self._inventory, self._method, self._setup = config, inventory, method, setup
        self._workers, self._stop, self._say = workers, workers.stop, say
        self.left_out: set[str] = set()
        """The hashes of the videos that are not in natural colour, and of the maps that an older release misread."""
        self._dates = DateResolver(config.source, config.option_date)

    def work(self) -> Night:
        inventory = self._inventory
        ready = [
            path for path in inventory.videos if inventory.arriving.isdisjoint([path, *inventory.get_sidecars(path)])
        ]
        facts = self._facts(ready)
        self.left_out = {each.sha256 for each in facts.values() if each.not_colour}
        entries = [
            *(Entry([path], "failed", cause) for path, cause in inventory.unreadable.items()),
            *(Entry([path], "waiting", _ARRIVING) for path in inventory.videos if path not in facts),
            *(self._failure([path], each.problem) for path, each in facts.items() if each.problem),
            *(
                Entry([path], "left out", f"{_NOT_COLOUR.format(each.not_colour)} {each.not_colour_detail}".strip())
                for path, each in facts.items()
                if each.not_colour
            ),
        ]
        sources = group_parts(
            {path: each for path, each in facts.items() if each.extent and not each.not_colour},
            self._setup.settings.video.join_parts,
        )
        if any(source.needs_log for source in sources):
            logs = self._facts([path for path in inventory.logs if path not in inventory.arriving])
            sources = list(with_logs(sources, {path: each for path, each in logs.items() if not each.problem}))
        copies = find_copies(sources)
        for source in sources:
            if original := copies.get(source.path):
                entries.append(Entry(list(source.parts), "copy", f"The same as {self._shown(original)}."))
        entries += self._finish_all([source for source in sources if source.path not in copies])
        self._update_old_runs(entries, facts.values())
        named = {path for entry in entries for path in entry.files}
        used = {
            *named,
            *chain(*map(inventory.get_sidecars, named)),
            *(source.log[0] for source in sources if source.log),
        }
        unused = [path for path in inventory.files if path not in used]
        return Night(entries, [path for path in unused if not (path.parent in named and is_picture(path))])

    def _update_old_runs(self, entries: Sequence[Entry], facts: Iterable[Facts]) -> None:
        """Correct what release 0.2.0 guessed in the runs that no entry refers to.

        An undated one takes the date in its recording's last path. That of a map which is now refused is left out.
        """
        current, resolver = {entry.run for entry in entries}, replace(self._dates, option_date=None)
        for run, manifest in chain(*(runs.items() for runs in self._known.values())):
            if not (manifest.day or manifest.is_input_checked or run.name in current):
                capture = resolver.resolve_date(run, Path(next(iter(manifest.parts))), None, [])
                if capture.day:
                    layout.write_batch_manifest(run, replace(manifest, day=capture.day, date_source=capture.source))
        for sha256 in (each.sha256 for each in facts if each.problem and each.sha256):
            if not any(manifest.is_input_checked for manifest in self._known[sha256,].values()):
                self.left_out.add(sha256)

    def _facts(self, paths: Sequence[Path]) -> dict[Path, Facts]:
        bands = self._setup.settings.bands
        kept = {path: facts_path(self._config.output, path, self._inventory, bands) for path in paths}
        known = {path: kept_facts(kept[path]) for path in paths}

        def learn(pool: WorkerPool, path: Path) -> Facts:
            patience_s = self._config.patience_s + self._inventory.statuses[path][0] / _SLOWEST_READ_BYTES_S
            try:
                return pool.call(
                    partial(learn_facts, path, path in self._inventory.videos, kept[path], bands), patience_s
                )
            except UavpipeError as error:
                return Facts(problem=str(error), not_colour=None)

        new = [path for path in paths if not known[path]]
        known |= zip(new, self._workers.each(learn, new), strict=True)
        return {path: facts for path, facts in known.items() if facts}

    def _finish_all(self, sources: Sequence[BatchRecording]) -> list[Entry]:
        """Run the recordings. What another batch is at is left for last, and then waited for."""
        self._known = defaultdict[tuple[str, ...], dict[Path, layout.BatchManifest]](dict)
        for known, manifest in layout.finished_runs(self._config.output / layout.RUNS).items():
            self._known[tuple(manifest.parts.values())][known] = manifest
        entries, left = [], []
        for source in sources:
            run = self._run_of(source, self._known[source.footage])
            if run and not lacks_video(run, self._setup.settings):
                entries.append(self._kept(source, run))
            else:
                left.append(source)
        for number, entry in enumerate(self._workers.each(self._try, left)):
            entries.append(entry or self._wait_for(left[number]))
        for work in (self._config.output / layout.WORK).iterdir():
            with suppress(Timeout), self._lock(work.name):
                shutil.rmtree(work, ignore_errors=True)
        return entries

    def _wait_for(self, source: BatchRecording) -> Entry:
        """If the other batch dies, this one does the work."""
        while not (entry := self._try(self._workers.pool, source)):
            self._stop.wait(0.2)
        return entry

    def _try(self, pool: WorkerPool, source: BatchRecording) -> Entry | None:
        """None if another batch is at it."""
        try:
            if self._stop.is_set():
                raise StoppedError
            with self._lock(source.key("")):
                entry = self._finish(pool, source)
        except Timeout:
            return None
        except SetupError:
            self._stop.set()
            raise
        except UavpipeError as error:
            entry = self._failure(list(source.parts), str(error))
        if entry.is_new:
            self._say(f"{self._shown(source.path)}: {entry.findings} findings")
        return entry

    def _run_of(self, source: BatchRecording, folders: Iterable[Path]) -> Path | None:
        """Find the run that has a recording's findings already, among the known ones and those of its key in `folders`.

        The video may have been renamed.
        """
        pattern = run_name("*", source.key(self._setup.fingerprint)) + "*"
        alike = (folder for folder in folders if folder.match(pattern))
        runs = {run: manifest for run in sorted(alike, reverse=True) if (manifest := layout.read_batch_manifest(run))}
        runs |= self._known[source.footage]
        return next((run for run, manifest in runs.items() if is_run_of(source, run, manifest, self._method)), None)

    def _kept(self, source: BatchRecording, run: Path) -> Entry:
        manifest, capture = self._update_date(source, run)
        keep(source, run, manifest, self._setup.settings)
        return Entry.finished(source, run, manifest, capture, is_new=False)

    def _update_date(self, source: BatchRecording, run: Path) -> tuple[layout.BatchManifest, CaptureDate]:
        """Store the capture date of `source` in its finished `run`, and return the manifest and that date."""
        manifest = layout.read_batch_manifest(run)
        assert manifest
        earlier = [manifest, *self._known[source.footage].values()]
        photos = pictures_in(source.path) if source.path.is_dir() else []
        capture = self._dates.resolve_date(run, photos[0] if photos else source.path, source.clock, earlier)
        return store_capture_date(run, manifest, capture, source.clock), capture

    def _finish(self, pool: WorkerPool, source: BatchRecording) -> Entry:
        config, earlier = self._config, self._run_of(source, (self._config.output / layout.RUNS).iterdir())
        if earlier and not lacks_video(earlier, self._setup.settings):
            return self._kept(source, earlier)
        work = config.output / layout.WORK / source.key("")
        shutil.rmtree(work, ignore_errors=True)
        work.mkdir(exist_ok=True)
        try:
            draft = pool.call(partial(survey, source, self._setup, work), config.patience_s)
            if self._is_arriving([*source.parts, *(source.log or ())[:1]]):
                return Entry(list(source.parts), "waiting", _ARRIVING)
            if earlier and take_video(earlier, draft):
                return self._kept(source, earlier)
            manifest, capture = self._update_date(source, draft)
            name = run_name(source.stem, source.key(self._setup.fingerprint))
            run = draft.rename(unused_folder(str(config.output / layout.RUNS / name)))
        finally:
            shutil.rmtree(work, ignore_errors=True)
        return Entry.finished(source, run, manifest, capture, is_new=True)

    def _failure(self, paths: list[Path], cause: str) -> Entry:
        if self._is_arriving(paths):
            return Entry(paths, "waiting", _ARRIVING)
        return Entry(paths, "stopped" if self._stop.is_set() else "failed", cause)

    def _is_arriving(self, paths: Sequence[Path]) -> bool:
        return any(map(self._inventory.has_changed, chain(paths, *map(self._inventory.get_sidecars, paths))))

    def _lock(self, key: str) -> FileLock:
        return FileLock(self._config.output / layout.LOCKS / key, timeout=0)

    def _shown(self, path: Path) -> Path:
        return path.relative_to(self._config.source)
