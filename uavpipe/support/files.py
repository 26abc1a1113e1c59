"""Checked reading and all-or-nothing writing of files."""

import hashlib
import itertools
import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from bs4.dammit import EncodingDetector, UnicodeDammit

from uavpipe.errors import InputError


def check_readable(path: Path, what: str, limit_mb: int | None = None) -> None:
    """Raise InputError unless `path` is a file with something in it that we may read."""
    try:
        size_bytes = path.stat().st_size
        if not path.is_file():
            raise InputError(f"The {what} {path} is not a file.")
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"Cannot read the {what} {path}: {error.strerror}.") from error
    if not size_bytes:
        raise InputError(f"The {what} {path} is empty.")
    if limit_mb and size_bytes > limit_mb * 1e6:
        raise InputError(f"The {what} {path} has {size_bytes / 1e6:.0f} MB; the limit is {limit_mb} MB.")


def read_text(path: Path, what: str, limit_mb: int) -> str:
    """Read a user's text file, within a limit of size."""
    check_readable(path, what, limit_mb)
    return decoded(path.read_bytes())


def decoded(data: bytes) -> str:
    """Decode text by its byte order mark or XML declaration; else as UTF-8 if it is valid, else as Windows-1252.

    Latin-1 has the five bytes that Windows-1252 lacks. A declaration that reads as ASCII is not in UTF-16.
    """
    encodings = [EncodingDetector.find_declared_encoding(data) or "utf-8", "utf-8", "windows-1252", "latin-1"]
    return UnicodeDammit(data, user_encodings=encodings, exclude_encodings=["utf-16"]).unicode_markup or ""


def unused_folder(name: str) -> Path:
    """Find a free name in the current folder, numbered if need be."""
    names = itertools.chain([name], (f"{name}-{number}" for number in itertools.count(2)))
    return next(Path(name) for name in names if not os.path.lexists(name))


def check_new_folder(folder: Path) -> None:
    """Refuse a folder that holds anything."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not an empty folder. Choose another with -o.")


def check_not_inputs(replaced: Iterable[Path], inputs: Iterable[Path]) -> None:
    """Refuse to replace a file that is an input."""
    sources = {(status.st_dev, status.st_ino) for status in (each.stat() for each in inputs if each.exists())}
    if clash := next((path for path in replaced if (path.stat().st_dev, path.stat().st_ino) in sources), None):
        raise InputError(f"{clash} is an input, and would be replaced. Move it, or choose another folder.")


def sha256_of(path: Path) -> str:
    """Hash a file."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def fingerprint(*values: object) -> str:
    """Hash values that JSON can hold, or whose text says all about them."""
    return hashlib.sha256(json.dumps(values, sort_keys=True, default=str).encode()).hexdigest()[:24]


def write_json(path: Path, values: object) -> None:
    """Write JSON, whole or not at all."""
    with replacing(path) as draft:
        draft.write_text(json.dumps(values, indent=2, default=str) + "\n")


def remove_drafts(folder: Path, names: Iterable[str]) -> None:
    """Delete the drafts that a killed process left of these files. No other process may be writing them."""
    for draft in [path for name in names for path in folder.glob(f"{name}.[0-9]*.part")]:
        draft.unlink()


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Give a draft to write to, which takes the name `path` only once it is whole and, if `durable`, on the disk."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f"{path.name}.{os.getpid()}.part")
    try:
        yield draft
        if durable:
            with draft.open("r+b") as file:
                os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
