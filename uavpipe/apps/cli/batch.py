"""`uavpipe batch`."""

import signal
from collections import Counter
from pathlib import Path
from typing import Any

import click

from uavpipe.api import parse_date_option, require_opencv
from uavpipe.apps.cli.shared import (
    EXIT_PARTIAL,
    PATH,
    bands_option,
    date_option,
    errors_as_messages,
    rates_option,
    reset_option,
    say,
    settings_from,
    unattended_options,
)
from uavpipe.support.stopping import stop_on_signals


@click.command("batch")
@click.argument("source", metavar="FOLDER", type=PATH)
@unattended_options
@bands_option
@date_option
@rates_option
@reset_option
@click.option("--workers", type=click.IntRange(1, 1024), help="Videos at a time. [default: by cores, memory and GPUs]")
@click.option(
    "--ray", "ray_address", metavar="ADDRESS", help="Work on the Ray cluster with this head: HOST:PORT or auto."
)
@click.option(
    "--timeout",
    type=click.FloatRange(1, 1e6),
    default=600,
    metavar="SECONDS",
    help="A video fails when it makes no progress for this long. [default: 600]",
)
@click.option("-q", "--quiet", is_flag=True, help="Print only the problems.")
def batch_command(source: Path, output: Path, quiet: bool, **options: Any) -> None:
    """Run every new or changed video, map and photo survey below FOLDER, and make one result for each field and day.

    Exit status: 0 complete, 1 failed, 2 wrong usage, 3 a recording failed or is partial, or a prescription is missing.
    """
    with errors_as_messages(), stop_on_signals(signal.SIGINT, signal.SIGTERM) as stop:
        settings = settings_from(options)
        require_opencv()
        from uavpipe.apps.batch.entries import shown
        from uavpipe.apps.batch.layout import INDEX
        from uavpipe.apps.batch.runner import BatchConfig, run_batch
        from uavpipe.products.fields.report_options import ReportOptions

        config = BatchConfig(
            source=source,
            output=output,
            settings=settings,
            report_options=ReportOptions.from_files(options["fields"], options["rates"], settings.zones),
            option_date=parse_date_option(options["date"]),
            reset=options["reset"],
            patience_s=options["timeout"],
            workers=options["workers"],
            ray_address=options["ray_address"],
        )
        night = run_batch(config, stop, lambda line: None if quiet else say(line))
    entries = night.entries
    for entry in entries:
        is_notable = entry.is_new or entry.status in ("waiting", "left out") or (entry.run and not entry.day)
        if entry.is_trouble or (entry.note and is_notable and not quiet):
            say(f"{shown(entry.files[0], source.absolute())}: {entry.status}. {entry.note}")
    if not quiet:
        kinds = ("new" if each.is_new else "done before" if each.run else each.status for each in entries)
        counts = ", ".join(f"{count} {kind}" for kind, count in Counter(kinds).items())
        others = f" Other files passed over: {len(night.passed_over):,}." if night.passed_over else ""
        say(f"Recordings: {counts or 'none'}.{others} The index is {output / INDEX}")
    if any(entry.is_trouble for entry in entries):
        raise SystemExit(EXIT_PARTIAL)
