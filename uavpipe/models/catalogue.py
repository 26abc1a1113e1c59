"""The names of the architectures, of the bundled models, and of the files in a model folder."""

from pathlib import Path

from uavpipe.errors import InputError
from uavpipe.models.design import read_designs
from uavpipe.support.files import check_readable

CARD, WEIGHTS = "card.yaml", "weights.safetensors"
MAX_WEIGHTS_MB = 2000
"""Many times the largest YOLO checkpoint."""
BUNDLED = {name: Path(__file__).with_name("bundled") / name for name in ("canopy", "leaf")}
COVER, GREENNESS, ROWS = "cover", "greenness", "rows"
CROP_ANALYSES = {name: Path(__file__).with_name("bundled") / name for name in (COVER, GREENNESS, ROWS)}
"""They have cards and are named like models, but follow rules and have no weights."""
ARCHITECTURES = read_designs(Path(__file__).with_name("designs"))


def locate(model: Path, base: Path = Path()) -> Path:
    """Find the model that the user names. Their own model folder wins over a bundled one of its name."""
    own = base / model.expanduser()
    return own if (own / CARD).exists() else (BUNDLED | CROP_ANALYSES).get(str(model).lower(), own)


def weights_file(model: Path) -> Path:
    """Give the checked file that holds the numbers of a model folder or checkpoint."""
    if model in CROP_ANALYSES.values():
        raise InputError(f"{model.name} has no network, so it can't be trained, scored or exported.")
    if not model.exists() and not model.suffix:
        raise InputError(
            f"There is no model {model}. Give {', '.join(BUNDLED | CROP_ANALYSES)}, a model folder, or a .pt file."
        )
    file = model / WEIGHTS if model.is_dir() else model
    check_readable(file, "weights file", MAX_WEIGHTS_MB)
    if file == model and model.suffix.lower() != ".pt":
        raise InputError(f"{model} is neither an Ultralytics .pt file nor a model folder.")
    return file
