"""`uavpipe dataset`."""

from pathlib import Path

import click

from uavpipe.api import require_opencv
from uavpipe.apps.cli.shared import PATH, errors_as_messages, say
from uavpipe.support.files import unused_folder


@click.command("dataset")
@click.argument("runs", metavar="DIR...", type=PATH, nargs=-1, required=True)
@click.option("-o", "--output", type=PATH, metavar="DIR", help="Folder for the set. [default: a new NAME-dataset]")
@click.option("--model", metavar="NAME", help="Whose findings to take, if several models' were reviewed.")
def dataset_command(runs: tuple[Path, ...], output: Path | None, model: str | None) -> None:
    """Turn reviewed runs into a training set for `uavpipe train`, LabelMe and CVAT."""
    with errors_as_messages():
        require_opencv()
        from uavpipe.apps.review.data_set import export_data_set

        folder = output or unused_folder(f"{runs[0].resolve().name}-dataset")
        say(export_data_set(runs, folder, model).strip())
