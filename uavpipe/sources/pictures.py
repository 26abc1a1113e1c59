"""Finds picture files, and reads them upright."""

import os
import re
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps
from pillow_heif import register_heif_opener

from uavpipe.errors import InputError

SUFFIXES = (".jpg", ".jpeg", ".png", ".tif", ".tiff", ".bmp", ".webp", ".heic", ".heif")
MAX_MEGAPIXELS = 170
"""Just below the size that Pillow itself refuses."""
MAX_FILES = 500_000
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "HEIF")
_FAULTS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError, ImportError)
"""The last is because ultralytics makes Pillow look for a plug-in."""
_HIDDEN = (".", "__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir")
_SIDEWAYS = (5, 6, 7, 8)

register_heif_opener()


def walk(folder: Path, skip: Iterable[Path] = (), on_error: Callable[[OSError], None] | None = None) -> list[Path]:
    """List all files below a folder, but for hidden ones and those in the folders to `skip`, in counting order."""
    files: list[Path] = []
    visited = {each.resolve() for each in (folder, *skip)}
    for parent, folders, names in os.walk(folder, onerror=on_error, followlinks=True):
        real = {Path(parent, name).resolve(): name for name in sorted(folders) if not name.startswith(_HIDDEN)}
        folders[:] = [name for path, name in real.items() if path not in visited]
        visited |= real.keys()
        files += [Path(parent, name) for name in names if not name.startswith(".")]
        if len(files) > MAX_FILES:
            raise InputError(f"{folder} holds more than {MAX_FILES:,} files, which is the limit.")
    return sorted(files, key=counting_order)


def counting_order(path: Path) -> str:
    """Give a key that sorts 2 before 10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(20), str(path).casefold())


def is_picture(path: Path) -> bool:
    """Tell by its ending whether a file is a picture."""
    return path.suffix.lower() in SUFFIXES


@contextmanager
def opened(path: Path) -> Iterator[Image.Image]:
    """Open a picture, and turn any fault in reading it into a clear error."""
    try:
        with warnings.catch_warnings(action="ignore"), Image.open(path, formats=_FORMATS) as image:
            if image.width * image.height > MAX_MEGAPIXELS * 1e6:
                raise Image.DecompressionBombError
            yield image
    except Image.DecompressionBombError as error:
        raise InputError(f"The picture {path} has over {MAX_MEGAPIXELS} megapixels: cut it into parts.") from error
    except _FAULTS as error:
        cause = getattr(error, "strerror", None) or "it is damaged, or not a JPEG, HEIC, PNG, TIFF, BMP or WebP file"
        raise InputError(f"Cannot read the picture {path}: {cause}.") from error


def upright_size_px(image: Image.Image) -> tuple[int, int]:
    """Give a picture's size once it is turned upright."""
    return image.size[::-1] if image.getexif().get(ExifTags.Base.Orientation) in _SIDEWAYS else image.size


def read_rgb(path: Path, enough_px: int | None = None) -> np.ndarray:
    """Read a picture upright, as RGB bytes. A JPEG is halved in decoding while its long side has `enough_px`."""
    with opened(path) as image:
        if enough_px and image.format in ("JPEG", "MPO"):
            image.draft(None, (enough_px * image.width // max(image.size), enough_px * image.height // max(image.size)))
        upright = ImageOps.exif_transpose(image)
        if upright.mode.startswith("I;16"):  # Pillow would clip these to white
            upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
        return np.array(upright.convert("RGB"))
