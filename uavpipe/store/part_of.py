"""The link from a recording's run to the result that it is a part of, which has the review and the prescriptions."""

import os
from pathlib import Path

from uavpipe.store import names
from uavpipe.store.checks import damage_as_error
from uavpipe.store.outdated import deciding_lock, mark_outdated
from uavpipe.support.files import replacing


def relative_link(target: Path, folder: Path) -> str:
    """Give the way from a folder to a target, which holds when both are moved together."""
    return Path(os.path.relpath(target, folder)).as_posix()


def read_part_of(folder: Path) -> Path | None:
    """Give the result that a run is a part of, if it is one."""
    if not (folder / names.PART_OF).exists():
        return None
    with damage_as_error(folder / names.PART_OF):
        return Path(os.path.normpath(folder.resolve() / (folder / names.PART_OF).read_text("utf-8")))


def write_part_of(folder: Path, result: Path | None) -> None:
    """Make a run a part of a result or, with None, a result of its own."""
    if read_part_of(folder) == (result and result.resolve()):
        return
    with deciding_lock(folder):
        mark_outdated(folder)
        if result:
            with replacing(folder / names.PART_OF) as draft:
                draft.write_text(relative_link(result.resolve(), folder.resolve()), encoding="utf-8")
        else:
            (folder / names.PART_OF).unlink()


def whole_result(folder: Path) -> Path:
    """Give the result that a run is a part of or, if there is none or that is gone, the run itself."""
    result = read_part_of(folder)
    return result if result and (result / names.RUN_JSON).exists() else folder
