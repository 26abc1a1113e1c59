"""The range of each layer's inputs, which lets a network run in 8 bits. It is kept in its weights' own header."""

from pathlib import Path
from typing import Annotated

import safetensors
from pydantic import Field, TypeAdapter, ValidationError

from uavpipe.errors import InputError
from uavpipe.models.catalogue import WEIGHTS

InputRanges = dict[
    str, tuple[Annotated[float, Field(le=0, allow_inf_nan=False)], Annotated[float, Field(gt=0, allow_inf_nan=False)]]
]
"""The lowest and the highest value, by the layer's name."""
_KEY, _AS_JSON = "input_ranges", TypeAdapter(InputRanges)


def as_metadata(ranges: InputRanges) -> dict[str, str]:
    """Give ranges in the form that a safetensors header takes."""
    return {_KEY: _AS_JSON.dump_json(ranges).decode()}


def read_input_ranges(model: Path) -> InputRanges:
    """Read the ranges of a model folder. Most have none, nor has any checkpoint."""
    if not (path := model / WEIGHTS).is_file():
        return {}
    try:
        with safetensors.safe_open(path, "numpy") as file:
            return _AS_JSON.validate_json((file.metadata() or {}).get(_KEY, "{}"))
    except (safetensors.SafetensorError, OSError, ValidationError) as error:
        raise InputError(f"The weights {path} are damaged, or not a safetensors file.") from error
