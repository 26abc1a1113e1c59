"""The main job as a Python call."""

import datetime
import inspect
import os
import re
import signal
import threading
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec

from uavpipe.errors import InputError, UavpipeError
from uavpipe.models.catalogue import BUNDLED, CROP_ANALYSES, locate, weights_file
from uavpipe.results import RunResult
from uavpipe.settings import DeviceName, Settings, View, read_settings
from uavpipe.support.stopping import stop_on_signals
from uavpipe.support.yaml_files import check_section

if TYPE_CHECKING:
    from uavpipe.analyses.yolo.model import Model
    from uavpipe.sources.clip import Footage

_MAX_OFFSET_S = 1e7
"""Four months. No log is that long."""
_FLAG = re.compile(r"(?<!\S)--?[a-z][a-z-]*(?![\w/\\])")
P = ParamSpec("P")
StrPath = str | os.PathLike[str]


def run(
    source: StrPath | Sequence[StrPath],
    output: StrPath | None = None,
    *,
    models: StrPath | Sequence[StrPath] = (),
    train_gsd: float | Sequence[float] = (),
    telemetry: StrPath | None = None,
    telemetry_offset: float | None = None,
    height: float | None = None,
    view: View | None = None,
    bands: str | Sequence[str] | None = None,
    date: datetime.date | str | None = None,
    fields: StrPath | Sequence[StrPath] = (),
    rates: StrPath | Sequence[StrPath] = (),
    config: Settings | StrPath | None = None,
    device: DeviceName | None = None,
    video: bool | None = None,
    full_size: bool | None = None,
    overwrite: bool = False,
    progress: bool = False,
    stop: threading.Event | None = None,
) -> RunResult:
    """Find what the models see in videos, photos or an orthomosaic, and write the results to `output`.

    `source` is a file or a folder, or several. The recordings of one field and day give one result.

    The arguments are the flags of `uavpipe run`, and win over `config`. `train_gsd` is in metres a pixel:
    one figure for all the weights that have no card, or one for each. `bands` names a map's bands in order, and
    `date` is the capture date of inputs that state none.

    Setting `stop` ends the run early with a partial result. Without `stop`, Ctrl-C writes the partial
    result and then raises KeyboardInterrupt.

    Raises:
        InputError: The video, log, weights, settings or folder can't be used. Nothing was written.
        OutputError: The findings could not be written.
    """
    flags: dict[str, dict] = {
        "camera": {"height_m": height, "view": view},
        "video": {"enabled": video, "full_size": full_size},
    }
    settings = choose_settings(config, models, train_gsd, device, flags, bands)
    option_date = parse_date_option(date)
    named = [name_footage(path, telemetry, telemetry_offset) for path in _paths(source)]
    if not named:
        raise InputError("Give a video, a folder or a map to run on.")
    from uavpipe.job import Job
    from uavpipe.products.fields.report_options import ReportOptions
    from uavpipe.several import run_recordings

    job = Job(
        footage=named[0],
        settings=settings,
        folder=None if output is None else Path(output),
        report_options=ReportOptions.from_files(_paths(fields), _paths(rates), settings.zones),
        option_files=_paths(fields) + _paths(rates),
        overwrite=overwrite,
        shows_progress=progress,
    )
    if stop is not None:
        return run_recordings(job, named, stop, option_date)
    with stop_on_signals(signal.SIGINT) as interrupted:
        result = run_recordings(job, named, interrupted, option_date)
    if interrupted.is_set():
        raise KeyboardInterrupt
    return result


def load(folder: StrPath) -> RunResult:
    """Read a stored result as it stands now, with its review. For one of several recordings, read the whole.

    Raises:
        InputError: The folder holds no run, or a damaged one.
    """
    require_opencv()
    from uavpipe.products.fields.report_options import read_report_options
    from uavpipe.products.publish import report_data
    from uavpipe.products.result import full_result
    from uavpipe.store.part_of import whole_result
    from uavpipe.store.run import read_run

    stored = read_run(whole_result(Path(folder)))
    return full_result(report_data(stored, read_report_options(stored.folder)), stored.manifest)


def naming_keywords[**P](function: Callable[P, RunResult]) -> Callable[P, RunResult]:
    """Have a function's errors name its keywords in place of the command's flags."""
    keywords = {f"--{name.replace('_', '-')}": f"{name}=" for name in inspect.signature(function).parameters}
    keywords |= {"-o": "output=", "--model": "models=", "--field": "fields=", "--overwrite": "overwrite=True"}

    @wraps(function)
    def called(*arguments: P.args, **options: P.kwargs) -> RunResult:
        try:
            return function(*arguments, **options)
        except UavpipeError as error:
            error.args = (_FLAG.sub(lambda flag: keywords.get(flag[0], flag[0]), str(error)),)
            raise

    return called


def _paths(given: StrPath | Sequence[StrPath]) -> list[Path]:
    return [Path(given)] if isinstance(given, str | os.PathLike) else [Path(each) for each in given]


def _choose_models(
    configured: Sequence[dict], weights: StrPath | Sequence[StrPath], train_gsd_m: float | Sequence[float]
) -> list[dict]:
    """Named models replace the configured list, but keep what it says about the same one."""
    entries = [entry | {"weights": locate(entry["weights"])} for entry in configured]
    by_file = {entry["weights"].resolve(): entry for entry in entries}
    entries = [by_file.get(path.resolve(), {"weights": path}) for path in map(locate, _paths(weights))] or entries
    entries = entries or [{"weights": path} for path in (BUNDLED | CROP_ANALYSES).values()]
    scales_m = list(train_gsd_m) if isinstance(train_gsd_m, Sequence) else [train_gsd_m]
    cardless = [entry for entry in entries if not entry["weights"].is_dir()]
    if scales_m and not cardless:
        raise InputError("--train-gsd is for .pt weights. These models have cards, which give their scales.")
    if len(scales_m) == 1:
        scales_m *= len(cardless)
    if scales_m and len(scales_m) != len(cardless):
        raise InputError(f"Give --train-gsd once, or once for each .pt file: {len(scales_m)} for {len(cardless)}.")
    for entry, scale_m in zip(cardless, scales_m, strict=False):
        entry["train_gsd_m"] = scale_m
    return entries


def choose_settings(
    config: Settings | StrPath | None,
    models: StrPath | Sequence[StrPath],
    train_gsd_m: float | Sequence[float],
    device: DeviceName | None,
    flags: Mapping[str, Mapping[str, object]],
    bands: str | Sequence[str] | None = None,
) -> Settings:
    """Combine the settings file with the options.

    `flags` are by section. They and `bands` win over the file unless they are None.
    """
    settings = config if isinstance(config, Settings) else read_settings(Path(config)) if config else Settings()
    values = settings.model_dump()
    values["zones"] = settings.zones  # which knows what the user set
    values |= {"models": _choose_models(values["models"], models, train_gsd_m), "device": device or settings.device}
    values["bands"] = settings.bands if bands is None else bands
    for section, given in flags.items():
        values[section] |= {key: flag for key, flag in given.items() if flag is not None}
    return check_section(Settings, values, "Options")


def parse_date_option(value: datetime.date | str | None) -> datetime.date | None:
    """Return the value of --date as a date."""
    if value is None:
        return None
    try:
        text = value.strip() if isinstance(value, str) else f"{value:%Y-%m-%d}"
        return datetime.datetime.strptime(text, "%Y-%m-%d").date()
    except ValueError as error:
        raise InputError(f"--date must be a date in the form YYYY-MM-DD (got {value!r}).") from error


def name_footage(source: StrPath, telemetry: StrPath | None, offset_s: float | None) -> "Footage":
    """Check the options that say what to read."""
    if offset_s is not None and not abs(offset_s) < _MAX_OFFSET_S:
        raise InputError(f"--telemetry-offset should be seconds into the log, not {offset_s}.")
    require_opencv()
    from uavpipe.sources.clip import Footage

    log = None if telemetry is None else Path(telemetry)
    return Footage(source=Path(source), telemetry=log, telemetry_offset_s=offset_s)


def load_one_model(model: Path, train_gsd_m: float | None, device: DeviceName) -> tuple[Path, "Model"]:
    """Find and load the model that a user names, in 32 bits so that its scores are the same on every machine."""
    settings = choose_settings(None, model, train_gsd_m or (), device, {}).model_copy(update={"half_precision": False})
    weights_file(settings.models[0].weights)
    require_opencv()
    from uavpipe.analyses.yolo.model import load_models
    from uavpipe.device import choose_device

    return settings.models[0].weights, load_models(settings, choose_device(device).open_backend)[0]


def require_opencv() -> None:
    """Raise an error that names the cure if OpenCV does not load."""
    try:
        import cv2  # noqa: F401
    except ImportError as error:
        raise UavpipeError(
            f"OpenCV does not load ({error}). On a server without a desktop, install libgl1 and libglib2.0-0, "
            "or run: pip install --force-reinstall --no-deps 'opencv-python-headless<5'"
        ) from error
