"""Turn drone video of sugarcane into findings on a map."""

from importlib.metadata import version

from uavpipe import api
from uavpipe.api import load
from uavpipe.errors import InputError, OutputError, UavpipeError
from uavpipe.results import FieldFigures, Finding, Place, RunResult, Zone
from uavpipe.settings import Settings

run = api.naming_keywords(api.run)
__version__ = version("uavpipe")
__all__ = [
    "FieldFigures",
    "Finding",
    "InputError",
    "OutputError",
    "Place",
    "RunResult",
    "Settings",
    "UavpipeError",
    "Zone",
    "load",
    "run",
]
