"""`uavpipe run`."""

import atexit
import gc
import os
import signal
import sys
from typing import Any

import click

from uavpipe.api import run
from uavpipe.apps.cli.shared import (
    EXIT_PARTIAL,
    PATH,
    bands_option,
    date_option,
    device_option,
    errors_as_messages,
    field_option,
    footage_options,
    quiet_option,
    rates_option,
    say,
    video_option,
)
from uavpipe.apps.cli.summary import format_summary
from uavpipe.support.machine import usable_cores
from uavpipe.support.stopping import stop_on_signals

_FEW_CORES = 4


def _skip_final_collection() -> None:
    """Shorten the interpreter's exit. Triton, which a model's conversion imports, reports frozen objects as leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


@click.command("run")
@click.argument("source", metavar="INPUT...", nargs=-1, required=True, type=PATH)
@click.option("-o", "--output", type=PATH, metavar="DIR", help="Folder for the results. [default: a new NAME-uavpipe]")
@footage_options
@bands_option
@date_option
@field_option
@rates_option
@device_option
@video_option
@click.option("--full-size", is_flag=True, default=None, help="Write it at the source's size, not 1080p.")
@click.option(
    "--overwrite", is_flag=True, help="Replace an earlier result in DIR. Its decisions, boundaries and rates are kept."
)
@quiet_option
def run_command(quiet: bool, **options: Any) -> None:
    """Find what the models see in INPUT, and put it on a map.

    INPUT is a video, an orthomosaic, or a folder of photos or videos. Several of one field and day give one result.

    Exit status: 0 complete, 1 failed, 2 wrong usage or unreadable input, 3 partial with results written.
    """
    gc.set_threshold(50_000)  # Python's usual hunts for cycles take a twentieth of a short run
    atexit.register(_skip_final_collection)
    if usable_cores() <= _FEW_CORES:  # decoding and the models fill them, and OpenCV's idle threads spin
        os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    with errors_as_messages(), stop_on_signals(signal.SIGINT, signal.SIGTERM) as stop:
        result = run(**options, progress=not quiet, stop=stop)
    say(format_summary(result))
    if result.status == "partial":
        raise SystemExit(EXIT_PARTIAL)
