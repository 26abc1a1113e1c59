"""Marks a run's report and exports as older than its review, and takes its prescriptions away until they are remade."""

from pathlib import Path

from filelock import FileLock

from uavpipe.store import names

_TEXT = (
    "The report and the exports of this run are older than its review or its settings, and it has no prescription.\n"
    "To bring them up to date, run `uavpipe report` on the run's folder.\n"
)
_NOTICE, _HIDDEN = b'id="outdated" ', b"hidden"
"""The report has its notice ready. Blanking one word shows it, however large the page is."""
_HEAD_BYTES = 200_000


def deciding_lock(folder: Path) -> FileLock:
    """Give the lock that is held to add a decision, and to move in the files that follow from the decisions."""
    return FileLock(folder / names.STORE / "deciding.lock")


def is_outdated(folder: Path) -> bool:
    """Tell whether a run's report and exports have to be written again."""
    return (folder / names.OUTDATED).exists() or not (folder / names.REPORT).exists()


def mark_outdated(folder: Path) -> None:
    """Say so in the folder and on the report, and delete the prescriptions."""
    (folder / names.OUTDATED).write_text(_TEXT)
    for path in [path for pattern in names.PRESCRIPTION_FILES for path in folder.glob(pattern)]:
        path.unlink()
    if (folder / names.PRESCRIPTION).is_dir():
        (folder / names.PRESCRIPTION / names.OUTDATED).write_text(_TEXT)
    if (at := _notice_at(folder)) is not None:
        with (folder / names.REPORT).open("r+b") as page:
            page.seek(at)
            page.write(b" " * len(_HIDDEN))


def has_hidden_notice(folder: Path) -> bool:
    """Tell whether the report takes itself to be up to date, and could say if it were not."""
    return _notice_at(folder) is not None


def _notice_at(folder: Path) -> int | None:
    if not (folder / names.REPORT).exists():
        return None
    with (folder / names.REPORT).open("rb") as page:
        at = page.read(_HEAD_BYTES).find(_NOTICE + _HIDDEN)
    return at + len(_NOTICE) if at >= 0 else None
