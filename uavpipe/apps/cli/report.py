"""`uavpipe report`."""

from pathlib import Path

import click

from uavpipe.api import require_opencv
from uavpipe.apps.cli.shared import (
    EXIT_PARTIAL,
    PATH,
    errors_as_messages,
    field_option,
    rates_option,
    reset_option,
    say,
)
from uavpipe.settings import ZoneSettings, read_settings
from uavpipe.store.names import REPORT


@click.command("report")
@click.argument("folder", metavar="DIR", type=PATH)
@field_option
@rates_option
@click.option("--config", type=PATH, metavar="FILE", help="YAML settings, of which `zones` is used.")
@click.option(
    "--observations", type=PATH, multiple=True, metavar="FILE", help="Add field observations from CSV or GPX."
)
@reset_option
def report_command(
    folder: Path,
    fields: tuple[Path, ...],
    rates: tuple[Path, ...],
    observations: tuple[Path, ...],
    config: Path | None,
    reset: bool,
) -> None:
    """Rebuild the report, exports and prescriptions of the run in DIR. It needs no models and no footage."""
    with errors_as_messages():
        zones = read_settings(config).zones if config else ZoneSettings()
        require_opencv()
        from uavpipe.products.publish import rebuild
        from uavpipe.store.part_of import whole_result

        folder = whole_result(folder)
        report = rebuild(folder, fields, rates, observations, zones, reset)
    for each in (named.prescription for named in report.maps):
        where, unit = f" on {each.field.name}" if each.field else "", each.rates.amount_unit
        draft = f" (DRAFT: {each.draft_reason})" if each.is_draft else ""
        say(f"{each.rates.product}{where}: {each.total:.1f} {unit} over {each.treated_m2 / 1e4:.3g} ha{draft}")
        for rate, area_m2 in each.m2_by_rate.items():
            say(f"  {rate:g} {each.rates.unit} on {area_m2 / 1e4:.3g} ha")
        measured = f"on the {each.measured_percent:.0f}% that was measured"
        say(f"  Saving against a flat {each.flat_rate:g} {each.rates.unit}: {each.saving:.1f} {unit}, {measured}")
    for note in (*report.problems, *report.remarks):
        say(f"Note: {note}")
    say(f"Report in {folder / REPORT}")
    if report.problems:
        raise SystemExit(EXIT_PARTIAL)
