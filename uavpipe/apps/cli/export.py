"""`uavpipe export`."""

from pathlib import Path

import click

from uavpipe.api import choose_settings, require_opencv
from uavpipe.apps.cli.shared import METRES, PATH, errors_as_messages, say
from uavpipe.support.files import unused_folder

_FORMATS = ("onnx", "openvino")


@click.command("export")
@click.argument("model", type=PATH)
@click.option("-o", "--output", type=PATH, metavar="DIR", help="Folder for the files. [default: a new NAME-export]")
@click.option(
    "--format", "formats", type=click.Choice(_FORMATS, case_sensitive=False), multiple=True, help="[default: both]"
)
@click.option("--train-gsd", type=METRES, metavar="METRES", help="Training scale of a .pt file, for its card.")
def export_command(model: Path, output: Path | None, formats: tuple[str, ...], train_gsd: float | None) -> None:
    """Write MODEL as ONNX and OpenVINO, and check each against torch's results."""
    with errors_as_messages():
        settings = choose_settings(None, model, train_gsd or (), "cpu", {})
        require_opencv()
        from uavpipe.training.export import export

        folder = output or unused_folder(f"{settings.models[0].weights.resolve().stem}-export")
        differences = export(settings, list(dict.fromkeys(formats or _FORMATS)), folder)
    for name, difference in differences.items():
        say(f"{folder / name}: agrees with torch to {difference:.1g} of each output's range.")
