"""The footage and the logs below a folder, and which of them are still arriving."""

import contextlib
import os
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import psutil

from uavpipe.apps.batch.layout import DAYS, INDEX, REPLACED, RUNS, SEASON, SUMMARY
from uavpipe.errors import InputError
from uavpipe.sources.map_files import exclude_odm_work_files, is_damaged_tiff, is_map_file
from uavpipe.sources.map_sidecars import find_sidecars
from uavpipe.sources.pictures import counting_order, is_picture, walk
from uavpipe.sources.video.reader import SUFFIXES
from uavpipe.store.names import FINDINGS_GEOJSON, STORE, without_results

_LOG_SUFFIXES = (".csv", ".gpx", ".ulg", ".bin", ".log", ".tlog")
_RECENT_S, _SETTLE_S = 600, 3
"""A file written this lately may still be arriving. A short wait shows whether it grows."""
MIN_SURVEY_PHOTOS = 5
"""Of a drone's, in one folder. Fewer are snapshots."""
Status = tuple[int, int, int]
"""The size, and the times of the last change to the contents and to the file. A copy can fake only the first time."""


@dataclass(frozen=True)
class Inventory:
    files: list[Path]
    videos: dict[Path, Path | None]
    """Each with the SRT beside it. Orthomosaics, and folders with enough photos for a survey, count as videos."""
    map_sidecars: dict[Path, list[Path]]
    """By map. A damaged TIFF counts as a map, so that it fails."""
    logs: list[Path]
    statuses: dict[Path, Status]
    arriving: set[Path]
    unreadable: dict[Path, str]
    """Folders, each with the cause."""

    def get_sidecars(self, path: Path) -> list[Path]:
        """Return the SRT of the video `path`, or the sidecar files of the map `path`."""
        return [*filter(None, [self.videos.get(path)]), *self.map_sidecars.get(path, ())]

    def has_changed(self, path: Path) -> bool:
        """Tell whether a file was written to since the inventory."""
        return status_of(path) != self.statuses[path]


def take_inventory(source: Path, output: Path) -> Inventory:
    """List the videos and logs below a folder."""
    if not source.is_dir():
        raise InputError(f"{source} is not a folder." if source.exists() else f"There is no folder {source}.")
    errors: list[OSError] = []
    files = without_results(walk(source, [output / name for name in (RUNS, DAYS, REPLACED, STORE)], errors.append))
    own = {output / name for name in (INDEX, SUMMARY, SEASON, FINDINGS_GEOJSON)}
    all_files = [path for path in files if path not in own]
    files = exclude_odm_work_files(all_files, source)
    srts = {str(path).casefold(): path for path in files if path.suffix.lower() == ".srt"}
    videos = {p: srts.get(str(p.with_suffix(".srt")).casefold()) for p in files if p.suffix.lower() in SUFFIXES}
    maps = {path: find_sidecars(path).all_paths for path in files if is_map_file(path) or is_damaged_tiff(path)}
    photos = Counter(path.parent for path in set(filter(is_picture, files)) - set(maps))
    videos |= dict.fromkeys([*maps, *sorted(folder for folder, count in photos.items() if count >= MIN_SURVEY_PHOTOS)])
    logs = [path for path in files if path.suffix.lower() in _LOG_SUFFIXES]
    statuses = {path: status_of(path) for path in (*videos, *srts.values(), *chain(*maps.values()), *logs)}
    unreadable = {Path(error.filename): f"Cannot read this folder: {error.strerror}." for error in errors}
    return Inventory(all_files, videos, maps, logs, statuses, _arriving(statuses), unreadable)


def pictures_in(folder: Path) -> list[Path]:
    """List the pictures in a folder itself, but for hidden ones."""
    return sorted(
        (p for p in folder.iterdir() if is_picture(p) and not p.name.startswith(".") and p.is_file()),
        key=counting_order,
    )


def status_of(path: Path) -> Status:
    """Give a file's size and its times of change, or zeros if it is gone. A folder has those of all its photos."""
    try:
        if path.is_dir():
            sizes, changed_ns, touched_ns = zip((0, 0, 0), *map(status_of, pictures_in(path)), strict=True)
            return sum(sizes), max(changed_ns), max(touched_ns)
        status = path.stat()
    except OSError:
        return 0, 0, 0
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


def _arriving(statuses: dict[Path, Status]) -> set[Path]:
    """Of the files that changed lately: those that go on changing, and those that a program still holds to write."""
    recent = [path for path, (_, *times_ns) in statuses.items() if time.time() - max(times_ns) / 1e9 < _RECENT_S]
    if not recent:
        return set()
    time.sleep(_SETTLE_S)
    return {path for path in recent if status_of(path) != statuses[path]} | _open_for_writing(recent)


def _open_for_writing(paths: Sequence[Path]) -> set[Path]:
    """Only Linux tells, and only of processes that this user may look into."""
    written = set()
    for process in psutil.process_iter() if psutil.LINUX else ():
        with contextlib.suppress(psutil.Error, OSError):
            written |= {file.path for file in process.open_files() if file.mode != "r"}
    return {path for path in paths if os.path.realpath(path) in written}
