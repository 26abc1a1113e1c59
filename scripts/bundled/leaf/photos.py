"""Divides the two sources of real photos into training and validation photos."""

from pathlib import Path

import cv2
import numpy as np

from bundled.leaf.blades import measure_lesion_fraction
from bundled.leaf.labels import get_class_name, load_labelled_photos
from uavpipe.training.leaves.labels import BLADE

_MIN_COLOURED_FRACTION = 0.6
"""Of a blade mask on the grey floor. A mask with fewer saturated pixels has missed the blade."""
_LESION_FRACTION_RANGES = {"red_rot": (0.001, 0.1), "yellow_leaf": (0.1, 1)}
"""Cut leaves outside the range of their class show both symptoms, or neither."""


def list_first_source(data: Path, *, validation: bool) -> list[Path]:
    """List photos of single leaves. Those in one run of ten may show one leaf, and stay together."""
    paths = sorted(data.glob("cane-leaves/train/*/*.jpg"))
    return [path for path in paths if (int(path.stem.rpartition("_")[2]) // 10 % 21 in (6, 18)) == validation]


def list_second_source(data: Path, pattern: str, *, validation: bool) -> list[Path]:
    """List the photos that match `pattern`. Every third run of ten is for validation."""
    paths = sorted(data.glob(f"cane-leaves-2/{pattern}.jpg"))
    return [path for index, path in enumerate(paths) if (index // 10 % 3 == 1) == validation]


def list_cut_leaves(data: Path, *, validation: bool) -> list[Path]:
    """List the second source's leaves on a floor. Its diseased whole plants don't show which leaf is meant."""
    patterns = ("midrib_lesions/floor_*", "yellow_leaf/floor_*")
    return [path for pattern in patterns for path in list_second_source(data, pattern, validation=validation)]


def list_healthy_plants(data: Path, *, validation: bool) -> list[Path]:
    """List the second source's photos of whole healthy plants."""
    return list_second_source(data, "healthy/*", validation=validation)


def load_training_photos(data: Path, work_directory: Path, device: str) -> list[tuple[np.ndarray, str]]:
    """Return the labelled training photos of both sources, each with its class."""
    first, second = list_first_source(data, validation=False), list_cut_leaves(data, validation=False)
    photos = load_labelled_photos(first + second, work_directory, device)
    pairs = list(zip(photos, map(get_class_name, first + second), strict=True))
    return pairs[: len(first)] + [pair for pair in pairs[len(first) :] if _is_usable_cut_leaf(*pair)]


def _is_usable_cut_leaf(photo: np.ndarray, class_name: str) -> bool:
    saturation = cv2.cvtColor(photo[..., :BLADE], cv2.COLOR_RGB2HSV)[..., 1][photo[..., BLADE] > 127]
    low, high = _LESION_FRACTION_RANGES[class_name]
    return bool((saturation > 40).mean() >= _MIN_COLOURED_FRACTION) and low <= measure_lesion_fraction(photo) <= high
