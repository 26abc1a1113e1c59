"""Reads an Ultralytics checkpoint without running code from it. Importing this module imports torch."""

import errno
import shutil
import tempfile
import warnings
from pathlib import Path

import torch

from uavpipe.errors import InputError
from uavpipe.support.offline import isolate_libraries

_MAX_NAMED = 5


def load_checkpoint(path: Path) -> torch.nn.Module:
    """Load the network in an Ultralytics checkpoint, without running any code from the file."""
    isolate_libraries()
    from ultralytics.nn.modules import Detect
    from ultralytics.nn.tasks import guess_model_task, torch_safe_load

    # Ultralytics rewrites some paths (it drops apostrophes), and asks GitHub for the file that it then can't find.
    if "'" in tempfile.gettempdir():
        raise InputError("Ultralytics can't load weights through a temporary folder with ' in its path. Set TMPDIR.")
    try:
        with tempfile.TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"):
            plain_copy = shutil.copyfile(path, Path(scratch, "weights.pt"))
            checkpoint, _ = torch_safe_load(str(plain_copy), safe_only=True)
        model = (checkpoint.get("ema") or checkpoint["model"]).float().eval()
        head, task = model.model[-1], guess_model_task(model)
        model.names = {index: str(model.names[index]) for index in range(len(model.names))}
    except Exception as error:  # a stranger's file can fail in any way
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:
            raise InputError(f"There is no room in {tempfile.gettempdir()} to load the weights.") from error
        if unknown := _unknown_names(path):
            raise InputError(
                f"The weights {path} use {', '.join(unknown[:_MAX_NAMED])}, which stock Ultralytics does not have. "
                "A checkpoint that needs such a layer, or holds code, is not loaded."
            ) from error
        raise InputError(
            f"The weights {path} are not an Ultralytics checkpoint that loads safely: "
            "the file is damaged, of another kind, or holds code."
        ) from error
    if task not in ("detect", "segment") or not isinstance(head, Detect):
        raise InputError(
            f"The weights {path} have a {type(head).__name__} head; YOLO detection or segmentation is needed."
        )
    return model


def _unknown_names(path: Path) -> list[str]:
    """List the classes and functions in a checkpoint that are not allowed, once a load has allowed the stock ones."""
    try:
        return sorted(ascii(name[:100]) for name in torch.serialization.get_unsafe_globals_in_checkpoint(path))
    except Exception:  # a damaged file can fail in any way
        return []
