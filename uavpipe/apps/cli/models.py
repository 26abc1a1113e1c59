"""`uavpipe models`."""

import json
from pathlib import Path
from typing import Any

import click

from uavpipe.api import require_opencv
from uavpipe.apps.cli.shared import PATH, errors_as_messages
from uavpipe.models.card import ModelCard, read_card
from uavpipe.models.catalogue import ARCHITECTURES, BUNDLED, CROP_ANALYSES, locate


@click.command("models")
@click.argument("folders", metavar="[FOLDER]...", type=PATH, nargs=-1)
@click.option("--json", "as_json", is_flag=True, help="Print it all, with the whole cards, as JSON.")
def models_command(folders: tuple[Path, ...], as_json: bool) -> None:
    """List the bundled models, your own in each FOLDER, and the architectures that can be trained."""
    with errors_as_messages():
        cards = [read_card(folder) for folder in dict.fromkeys([*BUNDLED.values(), *map(locate, folders)])]
        architectures = [_architecture(name) for name in ARCHITECTURES]
    analyses = [read_card(folder) for folder in CROP_ANALYSES.values()]
    if as_json:
        models, crop = ([card.model_dump(mode="json") for card in each] for each in (cards, analyses))
        click.echo(json.dumps({"models": models, "analyses": crop, "architectures": architectures}, indent=2))
        return
    click.echo("\n".join(map(_describe, cards)))
    for card in analyses:
        click.echo(f"{card.name} (no network), for aerial views up to {card.gsd_range_m[1] * 1000:.0f} mm a pixel")
        click.echo(f"  Tested on {card.tested_on}\n")
    click.echo("Architecture   Finds      Parameters")
    for each in architectures:
        click.echo("{name:<15}{finds:<11}{parameters:>10,} with {classes} classes".format(**each))


def _architecture(name: str) -> dict[str, Any]:
    entry = ARCHITECTURES[name]
    return {
        "name": name,
        "finds": "outlines" if entry.segments else "boxes",
        "classes": entry.design.paper_classes,
        "parameters": entry.design.parameters.get(name) or _counted(name),
        "parts": list(entry.design.parts),
    }


def _counted(name: str) -> int:
    require_opencv()
    from uavpipe.models.architectures import as_in_paper, count_parameters

    return count_parameters(as_in_paper(name))


def _describe(card: ModelCard) -> str:
    finest_mm, coarsest_mm = (1000 * gsd_m for gsd_m in card.gsd_range_m)
    view = "close-ups" if card.is_closeup else "aerial views"
    classes = ", ".join(name for name in card.classes if name not in card.silent_classes)
    return (
        f"{card.name} ({card.architecture}): {classes}\n"
        f"  For {view} of {finest_mm:.2g} to {coarsest_mm:.3g} mm a pixel\n"
        f"  Trained on {card.trained_on}\n  Tested on {card.tested_on}\n"
    )
