"""What every reader of a stored file shares."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator
from shapely.errors import ShapelyError

from uavpipe.errors import InputError

_UNWRITABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff\ufffe\uffff]")


def writable(text: Any) -> Any:
    """Replace the characters that a file's name can hold but XML and UTF-8 can't."""
    return _UNWRITABLE.sub("\ufffd", text) if isinstance(text, str) else text


Text = Annotated[str, BeforeValidator(writable)]


@contextmanager
def damage_as_error(path: Path) -> Iterator[None]:
    """Turn any fault in reading a stored file into an error that names it."""
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, ShapelyError) as error:
        raise InputError(f"{path} is damaged, or was changed by another program.") from error
