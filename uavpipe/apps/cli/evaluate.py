"""`uavpipe eval`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from uavpipe.api import load_one_model
from uavpipe.apps.cli.shared import METRES, PATH, device_option, errors_as_messages, results_table, say
from uavpipe.support.files import unused_folder


@click.command("eval")
@click.argument("model", type=PATH)
@click.argument("data", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="DIR", help="Folder for the scores. [default: a new NAME-eval]")
@click.option("--gsd", type=METRES, metavar="METRES", help="Ground size of one pixel of the pictures.")
@click.option("--train-gsd", type=METRES, metavar="METRES", help="Training scale of a .pt file. [default: --gsd]")
@click.option("--all", "everything", is_flag=True, help="Score every picture, also those it was trained on.")
@click.option("--against", type=PATH, metavar="MODEL", help="Compare with this model, by a paired bootstrap.")
@click.option("--grad-cam", type=click.IntRange(0), default=4, metavar="N", help="Pictures to explain. [default: 4]")
@device_option
def eval_command(model: Path, data: Path, output: Path | None, against: Path | None, **options: Any) -> None:
    """Score MODEL on the labelled pictures in DATA. Pictures that it was trained on are left out."""
    with errors_as_messages():
        paths = [model, *filter(None, [against])]
        scales_m = [options["train_gsd"] or options["gsd"] if path.is_file() else None for path in paths]
        scales_m[0] = scales_m[0] if any(scales_m) else options["train_gsd"]  # it is refused where it has no use
        loaded = [
            load_one_model(path, scale_m, options["device"] or "auto")
            for path, scale_m in zip(paths, scales_m, strict=True)
        ]
        from uavpipe.training.evaluate import Candidate, evaluate

        first, *rival = (Candidate(*each) for each in loaded)
        folder = output or unused_folder(f"{first.origin.resolve().stem}-eval")
        report = evaluate(
            first,
            data,
            folder,
            rival=rival[0] if rival else None,
            gsd_m=options["gsd"],
            everything=options["everything"],
            grad_cams=options["grad_cam"],
        )
    click.echo("\n".join([results_table(report["results"]), *_further_lines(report)]))
    for note in report["notes"]:
        say(f"Note: {note}")
    say(f"Scored {report['pictures']} pictures: {report['which']}. The scores and plots are in {folder}.")


def _further_lines(report: dict[str, Any]) -> Iterator[str]:
    names = {"map50": "mAP50", "map50_95": "mAP50-95"}
    for key, figure in (report["intervals"] or {}).items():
        yield "{} {value:.3f} (95% interval {low:.3f} to {high:.3f})".format(names[key], **figure)
    yield "mAP50 by size: " + ", ".join(
        "{} {map50:.3f} of {objects}".format(size, **figure) for size, figure in report["by_size"].items()
    )
    yield "Errors: " + ", ".join(f"{count} {kind.replace('_', ' ')}" for kind, count in report["errors"].items())
    for key, figure in (report["against"] or {"differences": {}})["differences"].items():
        verdict = "better" if figure["low"] > 0 else "worse" if figure["high"] < 0 else "no clear difference"
        gap = "{value:+.3f} ({low:+.3f} to {high:+.3f}, p {p:g})".format(**figure)
        yield f"{report['against']['kind']} {names[key]} against {report['against']['model']}: {gap}: {verdict}"
