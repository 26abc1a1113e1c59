"""Keeps the capture date of each finished run up to date. A new date needs no new run."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from datetime import date, datetime
from pathlib import Path

from uavpipe.apps.batch.layout import BatchManifest, write_batch_manifest
from uavpipe.sources.capture_date import CaptureDate, resolve_capture_date
from uavpipe.store.manifest import read_manifest, write_manifest
from uavpipe.store.outdated import deciding_lock, mark_outdated


@dataclass(frozen=True)
class DateResolver:
    """The inputs of one batch that decide capture dates."""

    input_directory: Path
    option_date: date | None
    """That of --date."""

    def resolve_date(
        self, run: Path, path: Path, clock: datetime | None, earlier: Iterable[BatchManifest]
    ) -> CaptureDate:
        """Return the date of the recording at `path`, whose run is `run` and whose metadata gives `clock`.

        Directories above the input directory don't count, since that holds a whole season. A date from one of the
        `earlier` runs of the same footage wins over --date, which is meant for the footage that is new tonight.
        """
        root = self.input_directory
        relative_path = path.relative_to(root.parent) if path.is_relative_to(root) else Path(path.name)
        origin = read_manifest(run).origin if clock else None
        capture = resolve_capture_date(clock, origin[1] if origin else 0, relative_path, self.option_date)
        if capture.source in ("metadata", "path"):
            return capture
        return next((CaptureDate(each.day, each.date_source) for each in earlier if each.date_source), capture)


def store_capture_date(
    run: Path, manifest: BatchManifest, capture: CaptureDate, clock: datetime | None
) -> BatchManifest:
    """Write `capture` and `clock` to `manifest` and run.json of the directory `run`, and return the new manifest."""
    updated = replace(manifest, day=capture.day, date_source=capture.source, clock=clock.isoformat() if clock else None)
    if (updated.day, updated.clock) == (manifest.day, manifest.clock):
        return manifest
    record = read_manifest(run)
    record.recorded = (record.recorded if manifest.clock else None) or clock or capture.midnight
    with deciding_lock(run):
        mark_outdated(run)
    write_manifest(run, record)
    write_batch_manifest(run, updated)
    return updated
