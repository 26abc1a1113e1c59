"""Options and error handling that the commands share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import reduce
from pathlib import Path
from typing import Any

import click

from uavpipe.api import choose_settings
from uavpipe.errors import UavpipeError
from uavpipe.settings import Settings
from uavpipe.support.verbose import log_decisions

EXIT_PARTIAL = 3
PATH = click.Path(readable=False, path_type=Path)  # checked by the job, which explains in one line
METRES = click.FloatRange(1e-5, 0.5)

device_option = click.option("--device", type=click.Choice(["auto", "cpu", "cuda"]), help="[default: auto]")
quiet_option = click.option("-q", "--quiet", is_flag=True, help="Show no progress bar.")
verbose_option = click.option(
    "-v",
    "--verbose",
    is_flag=True,
    expose_value=False,
    callback=lambda context, option, is_given: log_decisions() if is_given else None,
    help="Log why each decision fell as it did.",
)
field_option = click.option(
    "--field",
    "fields",
    type=PATH,
    multiple=True,
    metavar="FILE",
    help="Field boundaries as GeoJSON, KML or Shapefile, for figures by field. Repeat for several files.",
)
reset_option = click.option(
    "--reset", is_flag=True, help="Forget the boundaries, rates and zone settings that were given before."
)
rates_option = click.option(
    "--rates", type=PATH, multiple=True, metavar="FILE", help="Your rates as YAML, for a prescription. One a product."
)

bands_option = click.option(
    "--bands",
    metavar="NAMES",
    help="A map's bands in order, such as blue,green,red,red_edge,nir. [default: the map's own]",
)
date_option = click.option(
    "--date", metavar="YYYY-MM-DD", help="The capture date of inputs that have none in their metadata or path."
)
video_option = click.option("--video/--no-video", default=None, help="Write the annotated video. [default: video]")
_Decorator = Callable[[Callable[..., None]], Callable[..., None]]


def _together(*options: _Decorator) -> _Decorator:
    return lambda command: reduce(lambda decorated, option: option(decorated), reversed(options), command)


looking_options = _together(
    click.option(
        "--model",
        "models",
        type=PATH,
        multiple=True,
        metavar="NAME_OR_PATH",
        help="canopy, leaf, cover, greenness, rows, a model folder, or Ultralytics .pt weights. Repeat for several. "
        "[default: the first five]",
    ),
    click.option(
        "--train-gsd",
        type=float,
        multiple=True,
        metavar="METRES",
        help="Metres a pixel that .pt weights were trained at. Once for all, or once for each.",
    ),
    click.option("--height", type=float, metavar="METRES", help="From the camera to the crop, where no log says."),
    click.option("--view", type=click.Choice(["auto", "aerial", "closeup"]), help="[default: auto]"),
    click.option("--config", type=PATH, metavar="FILE", help="YAML settings. Flags win over it."),
    verbose_option,
)
footage_options = _together(
    looking_options,
    click.option(
        "--telemetry",
        type=PATH,
        metavar="FILE",
        help="SRT, CSV, GPX, ULog or ArduPilot log. [default: the video's own]",
    ),
    click.option(
        "--telemetry-offset", type=float, metavar="SECONDS", help="The log's time at the video's first frame."
    ),
)
unattended_options = _together(
    click.option(
        "-o", "--output", type=PATH, required=True, metavar="DIR", help="Folder for the results, new or used."
    ),
    *(looking_options, field_option, device_option, video_option),
)


def settings_from(options: dict[str, Any], **sections: dict[str, object]) -> Settings:
    """Build the settings from a command's options.

    `options` are the `unattended_options`, and `sections` a command's own flags.
    """
    flags = {"camera": {"height_m": options["height"], "view": options["view"]}, "video": {"enabled": options["video"]}}
    return choose_settings(
        options["config"],
        options["models"],
        options["train_gsd"],
        options["device"],
        flags | sections,
        options.get("bands"),
    )


def say(line: str) -> None:
    """Print a line on standard error."""
    click.echo(line, err=True)


@contextmanager
def errors_as_messages() -> Iterator[None]:
    """Turn the product's errors into a message and an exit status."""
    try:
        yield
    except UavpipeError as error:
        say(f"Error: {error}")
        raise SystemExit(error.exit_status) from error


def results_table(results: dict[str, Any]) -> str:
    """Lay out the results of a card or an evaluation as text."""
    lines = []
    for kind, table in results.items():
        rows = [*table["classes"].items(), ("all", table["all"])]
        width = max(len(name) for name, _ in [*rows, (kind, None)])
        lines.append(f"{kind:<{width}}    objects  precision     recall         F1      mAP50   mAP50-95")
        for name, row in rows:
            objects, *rates = row.values()
            lines.append(f"{name:<{width}}{objects:>11}" + "".join(f"{rate:>11.3f}" for rate in rates))
    return "\n".join(lines)
