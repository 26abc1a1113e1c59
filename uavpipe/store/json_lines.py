"""JSON Lines files that are only ever added to, so that a crash can tear only the last line."""

import os
from collections.abc import Iterable
from pathlib import Path

_TAIL_BYTES = 4_000_000
"""More than any line."""


def append_lines(path: Path, lines: Iterable[str]) -> None:
    """Add lines, all or none, and have them on the disk. What a crash left of an earlier one is cut off."""
    with path.open("a+b") as file:
        size_bytes = file.seek(0, os.SEEK_END)
        file.seek(max(size_bytes - 1, 0))
        if file.read(1) not in (b"", b"\n"):
            start = file.seek(max(size_bytes - _TAIL_BYTES, 0))
            file.truncate(start + file.read().rfind(b"\n") + 1)
        whole_bytes = file.seek(0, os.SEEK_END)
    try:
        with path.open("ab") as file:
            file.write("".join(f"{line}\n" for line in lines).encode())
            file.flush()
            os.fsync(file.fileno())
    except OSError:
        os.truncate(path, whole_bytes)
        raise


def read_lines(path: Path, *, tail_only: bool = False) -> list[bytes]:
    """Read the whole lines of a file, or those near its end. A missing file has none."""
    if not path.exists():
        return []
    with path.open("rb") as file:
        start = file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0) if tail_only else 0)
        whole = file.read().split(b"\n")[:-1]
    return [line for line in (whole[1:] if start else whole) if line.strip()]
