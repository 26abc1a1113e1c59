"""`uavpipe probe`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from uavpipe.api import choose_settings, name_footage
from uavpipe.apps.cli.shared import PATH, bands_option, errors_as_messages, footage_options

_VERDICTS = {True: "will run", False: "will be left out", None: "runs if the pictures show its kind of view"}


@click.command("probe")
@click.argument("source", metavar="FILE", type=PATH)
@footage_options
@bands_option
@click.option("--json", "as_json", is_flag=True, help="Print it as JSON.")
def probe_command(source: Path, as_json: bool, **options: Any) -> None:
    """Tell what a video, a log, a map or a folder of photos holds, and which models will apply."""
    with errors_as_messages():
        flags = {"camera": {"height_m": options["height"], "view": options["view"]}}
        settings = choose_settings(
            options["config"], options["models"], options["train_gsd"], None, flags, options["bands"]
        )
        footage = name_footage(source, options["telemetry"], options["telemetry_offset"])
        from uavpipe.apps.probe import probe

        report = probe(footage, settings)
    click.echo(json.dumps(report, indent=2) if as_json else "\n".join(_lines(report)))


def _lines(report: dict[str, Any]) -> Iterator[str]:
    if video := report["video"]:
        yield "Video: {size_px[0]} x {size_px[1]}, {fps:g} fps, {seconds:g} s, {codec}, {colour} colours".format(
            **video
        )
    if report["photos"]:
        yield f"Photos: {report['photos']}"
    if place := report["map"]:
        yield "Map: {size_px[0]} x {size_px[1]}, around latitude {lat:.6f}, longitude {lon:.6f}".format(**place)
        yield f"Bands: {', '.join(place['bands'])}"
    if report["video"] or report["photos"] or report["map"]:
        yield f"Capture date: {report['date'] or 'unknown'}"
    if log := report["log"]:
        counts = f"{report['records']} records, {report['records_with_fix']} with a position"
        yield f"Log: {Path(log['file']).name} ({log['kind']}), {counts}"
    if fix := report["first_fix"]:
        height = "" if fix["rel_alt_m"] is None else f", {fix['rel_alt_m']:g} m above the take-off point"
        yield f"First position: latitude {fix['lat']:.6f}, longitude {fix['lon']:.6f}{height}"
    for start_s, end_s in report["recordings_s"]:
        yield f"The camera recorded from {start_s:.1f} s to {end_s:.1f} s of the log"
    yield f"Camera: {report['camera'] or 'not recognised'}"
    for name, effect in report["missing"].items() if log else ():
        yield f"Missing: {name}. {effect}"
    yield (
        f"Ground scale: {_millimetres(report['gsd_m'])}, looking straight down"
        if report["gsd_m"]
        else "Ground scale: unknown"
    )
    for model in report["models"]:
        height = f", or up to {model['max_height_m']} m with this camera" if model["max_height_m"] else ""
        yield f"Model {model['name']}, for {_millimetres(model['gsd_range_m'])}{height}: {_VERDICTS[model['applies']]}"
    for note in report["notes"]:
        yield f"Note: {note}"


def _millimetres(range_m: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{1000 * gsd_m:.3g}" for gsd_m in range_m)) + " mm a pixel"
