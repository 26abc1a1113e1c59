"""`uavpipe train`."""

from pathlib import Path
from typing import Any

import click

from uavpipe.api import require_opencv
from uavpipe.apps.cli.shared import METRES, PATH, device_option, errors_as_messages, quiet_option, results_table, say
from uavpipe.errors import InputError
from uavpipe.models.catalogue import ARCHITECTURES, locate
from uavpipe.settings import DeviceName
from uavpipe.support.files import unused_folder
from uavpipe.support.shell import format_command
from uavpipe.support.yaml_files import check_section, read_section
from uavpipe.training.recipe import Recipe

_RECIPE_FLAGS = ("architecture", "closeup", "epochs", "batch", "tile_px")


@click.command("train")
@click.argument("data", type=PATH, required=False)
@click.option("-o", "--output", type=PATH, metavar="DIR", help="The new model's folder. [default: a new NAME-model]")
@click.option("--gsd", type=METRES, metavar="METRES", help="Ground size of one pixel of your pictures.")
@click.option("--train-gsd", type=METRES, metavar="METRES", help="The scale to train at. [default: --from's, or --gsd]")
@click.option("--closeup", is_flag=True, default=None, help="The pictures are close-ups of leaves, with no scale.")
@click.option("--from", "start", type=PATH, metavar="MODEL", help="canopy, leaf, a model folder, or a YOLOv8 .pt file.")
@click.option("--recipe", type=PATH, metavar="FILE", help="YAML settings of the training. Flags win over it.")
@click.option("--architecture", type=click.Choice(list(ARCHITECTURES), case_sensitive=False))
@click.option("--epochs", type=int)
@click.option("--batch", type=int)
@click.option("--tile-px", type=int)
@click.option("--source", metavar="TEXT", help="Whose data it is, for the card. [default: the folder's name]")
@click.option("--licence", "--license", metavar="TEXT", help="The data's licence, for the card.")
@click.option("--resume", type=PATH, metavar="DIR", help="Go on with the training in this folder.")
@device_option
@quiet_option
def train_command(resume: Path | None, device: DeviceName | None, quiet: bool, **options: Any) -> None:
    """Train a model on the pictures in DATA, labelled as YOLO, Pascal VOC, LabelMe or COCO.

    With --from leaf, DATA can also be a directory of leaf photos for each class, with no labels.
    """
    with errors_as_messages():
        if resume and any(value is not None for value in options.values()):
            raise InputError("--resume takes the data and the settings from its folder. Give it alone.")
        if not resume and not options["data"]:
            raise InputError("Give the folder of labelled pictures, or --resume DIR.")
        values = None if resume else _plan_values(options)
        folder = resume or options["output"] or unused_folder(f"{options['data'].resolve().stem}-model")
        require_opencv()
        from uavpipe.training import train
        from uavpipe.training.plan import Plan

        try:
            if values is None:
                card = train.resume(folder, device or "auto", say, not quiet)
            else:
                card = train.train(check_section(Plan, values, "Options"), folder, device or "auto", say, not quiet)
        except KeyboardInterrupt:
            advice = f" Go on from the last whole epoch with: {format_command('uavpipe', 'train', '--resume', folder)}"
            say("Stopped." + advice * folder.exists())
            raise SystemExit(1) from None
    command = format_command("uavpipe", "run", "INPUT", "--model", folder)
    say(f"Tested on {card.tested_on}\n{results_table(card.results)}\nUse it with: {command}")


def _plan_values(options: dict[str, Any]) -> dict[str, Any]:
    recipe = read_section(Recipe, options["recipe"], "recipe") if options["recipe"] else Recipe()
    flags = {name: options[name] for name in _RECIPE_FLAGS if options[name] is not None}
    data = options["data"].resolve()
    return {
        "data": data,
        "gsd_m": options["gsd"],
        "train_gsd_m": options["train_gsd"],
        "start": locate(options["start"]).resolve() if options["start"] else None,
        "source": {"source": options["source"] or data.name, "licence": options["licence"] or "not stated"},
        "recipe": check_section(Recipe, recipe.model_dump(exclude_unset=True) | flags, "Options"),
    }
