"""The folder of a batch, and the manifest that marks a finished run in it."""

import json
from dataclasses import asdict, dataclass, replace
from datetime import date
from pathlib import Path

from pydantic import TypeAdapter

from uavpipe.errors import InputError
from uavpipe.products.fields.report_options import ReportOptions, read_report_options
from uavpipe.sources.capture_date import DateSource
from uavpipe.store.names import FINDINGS_GEOJSON, REPORT_OPTIONS, STORE
from uavpipe.support.files import unused_folder, write_json

INDEX, SUMMARY, SEASON = "index.html", "batch.json", "season.csv"
RUNS, DAYS, REPLACED = "runs", "days", "replaced"
FACTS, LOCKS, VISITS, WORK = (f"{STORE}/{name}" for name in ("facts", "locks", "visits", "work"))
COMBINING, REDONE = f"{STORE}/combining", f"{STORE}/redone"
_MANIFEST = f"{STORE}/batch.json"


@dataclass(frozen=True, kw_only=True)
class BatchManifest:
    key: str
    """The fingerprint of the footage, the log, the settings and the weights."""
    inputs: str | None = None
    """That of the footage and the log alone. Release 0.1.0 stored none."""
    choices: str = ""
    """That of the batch's fields, zones and rates when it was published. Empty until that is done."""
    parts: dict[str, str]
    """The hash of each file of the recording, by its path."""
    clock: str | None
    day: date | None
    """None for an undated recording."""
    date_source: DateSource | None = None
    hull_wkt: str
    """Around all that it put on the map, in longitude and latitude."""
    findings: int
    was_looked_at: bool
    losses: list[str]
    """Of footage that is damaged or could not be judged, and of a log that was refused."""
    observations: tuple[str, ...] = ()
    is_input_checked: bool = False
    """Up to release 0.2.0, a map's bands and datum were not checked."""

    def is_replaced_by(self, other: "BatchManifest") -> bool:
        """Tell whether another run is of the same recording.

        A card that was wiped holds new flights under the old names, so the name alone doesn't tell.
        """
        same_footage = set(self.parts.values()) & set(other.parts.values())
        same_start = self.clock == other.clock and (self.clock or (self.day and self.day == other.day))
        return bool(same_footage or (same_start and self.parts.keys() & other.parts.keys()))


_MANIFESTS = TypeAdapter(BatchManifest)


def claim(folder: Path) -> None:
    """Make a batch's folders, and refuse a folder that holds other files of their names."""
    if not (folder / LOCKS).is_dir():
        taken = [
            name
            for name in (INDEX, SUMMARY, SEASON, FINDINGS_GEOJSON, RUNS, DAYS, REPLACED)
            if (folder / name).exists()
        ]
        if taken and not (folder / LOCKS).is_dir():  # a batch that started with this one makes LOCKS first
            raise InputError(f"{folder / taken[0]} is in the way, and is not from a batch. Choose another folder.")
    try:
        for name in (LOCKS, FACTS, VISITS, WORK, REDONE, RUNS, DAYS):
            (folder / name).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}.") from error


def read_stored[T](schema: TypeAdapter[T], path: Path) -> T | None:
    """Read a file of the batch's own. None if it is missing or damaged, in which case the work is done again."""
    try:
        return schema.validate_python(json.loads(path.read_bytes()))
    except (OSError, ValueError):
        return None


def read_batch_manifest(run_folder: Path) -> BatchManifest | None:
    """Read the manifest of a run, if that is finished."""
    manifest = read_stored(_MANIFESTS, run_folder / _MANIFEST) if (run_folder / FINDINGS_GEOJSON).exists() else None
    if manifest and manifest.parts and not (manifest.clock or manifest.date_source):
        return replace(manifest, day=None)  # up to release 0.2.0, this was the file's modification date
    return manifest


def write_batch_manifest(run_folder: Path, manifest: BatchManifest) -> None:
    """Mark a run as finished."""
    write_json(run_folder / _MANIFEST, asdict(manifest))


def finished_runs(folder: Path) -> dict[Path, BatchManifest]:
    """List the finished runs in a folder, with their manifests."""
    return {run: manifest for run in sorted(folder.iterdir()) if (manifest := read_batch_manifest(run))}


def kept_options(folder: Path) -> ReportOptions:
    """Give the boundaries, rates and zones that a batch was last given. Release 0.1.0 kept them only in its runs."""
    if (folder / REPORT_OPTIONS).exists():
        return read_report_options(folder)
    stored = sorted((folder / RUNS).glob(f"*/{REPORT_OPTIONS}"), key=lambda path: path.stat().st_mtime)
    return read_report_options(stored[-1].parents[1]) if stored else ReportOptions()


def set_aside(run_folder: Path) -> None:
    """Move a run that was replaced out of the way.

    It may hold a review, or files of the user's, so it is never deleted.
    """
    shelf = run_folder.parents[1] / REPLACED
    shelf.mkdir(exist_ok=True)
    run_folder.rename(unused_folder(str(shelf / run_folder.name)))
