"""The run folder: claimed before the work starts, and never left looking more finished than it is."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from uavpipe.errors import InputError
from uavpipe.store.checks import writable
from uavpipe.store.frames import FrameStore
from uavpipe.store.manifest import Manifest, read_manifest, write_manifest
from uavpipe.store.names import (
    A_PERSONS_WORK,
    LIVE_STATE,
    PICTURES,
    RECORDINGS,
    REPORT_OPTIONS,
    REVIEW,
    REVIEW_LOCK,
    RUN_JSON,
    STORE,
    STORED_FRAMES,
    WRITTEN_BY_A_RUN,
)
from uavpipe.store.outdated import mark_outdated
from uavpipe.store.placed_decisions import placed_decisions, write_uncarried
from uavpipe.store.run import read_run
from uavpipe.support.files import check_not_inputs, unused_folder

_RESERVE = "reserve.part"
_RESERVE_BYTES = 64_000
"""For run.json and the coverage."""
_RESERVE_BYTES_PER_FINDING, _RESERVE_BYTES_PER_POINT = 750, 34
"""What each takes in the findings files."""
_KEPT = (RUN_JSON, Path(REPORT_OPTIONS).name)
_MAX_NAME = 60


def folder_name(source: Path) -> str:
    """Give a source's name, as far as it suits a folder's."""
    return re.sub(r"[^A-Za-z0-9_-]+", "_", source.absolute().stem)[:_MAX_NAME]


def default_folder(source: Path) -> Path:
    """Give a new folder that is named after a source."""
    return unused_folder(f"{source.absolute().stem}-uavpipe")


class RunFolder:
    def __init__(self, path: Path | None, inputs: Sequence[Path], overwrite: bool) -> None:
        """Check the folder, without touching it. With no `path`, take a new one named after the first input."""
        self.path = path or default_folder(inputs[0])
        self._overwrite, self._reserved_bytes = overwrite, 0
        self.frame_store = FrameStore(self.path / STORED_FRAMES)
        try:
            nearest = next(folder for folder in (self.path, *self.path.absolute().parents) if folder.exists())
            if not nearest.is_dir():
                raise InputError(f"Cannot write to {self.path}: {nearest} is a file.")
            if not os.access(nearest, os.W_OK | os.X_OK):
                raise InputError(f"Cannot write to {self.path}: no permission, or a read-only disk.")
            earlier = self._earlier_files()
            check_not_inputs(earlier, inputs)
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        if earlier and self.path / RUN_JSON not in earlier:
            raise InputError(f"{earlier[0]} is in the way, and is not from a run. Choose another folder with -o.")
        if any((self.path / name).exists() for name in A_PERSONS_WORK) and not (overwrite and self._is_of(inputs)):
            raise InputError(
                f"{self.path} holds a review. Only a run on the same footage can take it over, with --overwrite. "
                "Otherwise choose another folder with -o."
            )
        if (self.path / LIVE_STATE).exists():
            raise InputError(f"{self.path} holds the results of `uavpipe watch`. Choose another folder with -o.")
        if earlier and not overwrite:
            raise InputError(f"{self.path} holds an earlier result. Choose another folder with -o, or add --overwrite.")

    def claim(self, manifest: Manifest) -> None:
        """Clear an earlier result, and write a run.json that stands if the run dies. Decisions are kept aside."""
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            self._keep_decisions()
            (self.path / RUN_JSON).touch(exist_ok=self._overwrite)  # of two runs started together, one gets it
            try:
                write_manifest(self.path, manifest)
            finally:
                if not (self.path / RUN_JSON).stat().st_size:
                    (self.path / RUN_JSON).unlink()
            for file in self._earlier_files():
                if file.name not in _KEPT or file.parent not in (self.path, self.path / STORE):
                    file.unlink()
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error

    def _is_of(self, inputs: Sequence[Path]) -> bool:
        """Tell whether the folder's result is of footage that is among the inputs."""
        manifest = read_manifest(self.path)
        own = {Path(manifest.source).name, *(each.name for each in manifest.recordings)}
        return not own.isdisjoint(writable(path.absolute().name) for path in inputs)

    def _keep_decisions(self) -> None:
        if not (self.path / REVIEW).exists():
            return
        try:
            with FileLock(self.path / REVIEW_LOCK, timeout=0):
                mark_outdated(self.path)
                write_uncarried(self.path, placed_decisions(read_run(self.path)))
                (self.path / REVIEW).unlink()
        except Timeout as error:
            raise InputError(f"{self.path} is open in a review. End that first.") from error

    def _earlier_files(self) -> list[Path]:
        """List the files that a run writes, in this folder and in those of its recordings."""
        folders = [self.path, *(file.parent for file in self.path.glob(f"{RECORDINGS}/*/{RUN_JSON}"))]
        pictures = [
            file for each in folders for name in (PICTURES, STORED_FRAMES) for file in (each / name).glob("*.jpg")
        ]
        named = [
            file for each in folders for pattern in WRITTEN_BY_A_RUN for file in each.glob(pattern) if file.exists()
        ]
        return [*named, *(file for file in pictures if file.stem.isdigit())]

    def reserve_for(self, *, findings: int, points: int) -> bool:
        """Hold enough of the disk to save the results if it fills. False if it is full already."""
        size_bytes = _RESERVE_BYTES + _RESERVE_BYTES_PER_FINDING * findings + _RESERVE_BYTES_PER_POINT * points
        if size_bytes > self._reserved_bytes:
            try:
                with (self.path / _RESERVE).open("ab") as file:
                    file.write(os.urandom(max(size_bytes - file.tell(), 0)))  # zeros take no room on some file systems
            except OSError:
                return False
            self._reserved_bytes = size_bytes
        return self.frame_store.has_room

    def release(self) -> None:
        """Free the disk space that was reserved for the results."""
        (self.path / _RESERVE).unlink(missing_ok=True)
        self._reserved_bytes = 0
