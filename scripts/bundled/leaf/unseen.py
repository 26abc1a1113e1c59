"""Puts the leaves of photos on backgrounds, and in light, that the training never shows."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np

from bundled.leaf.backgrounds import other_leaves
from bundled.leaf.labels import load_labelled_photos
from bundled.real_ground import RealGround, random_view
from uavpipe.sources.pictures import read_rgb
from uavpipe.training.leaves.labels import BLADE

_BACKGROUNDS = ("seedlings", "village", "scrub", "park", "other plant", "checked cloth", "striped cloth")
_LIGHTS = ("evening", "blue shade", "haze", "flash", "bands of shadow")


def in_unseen_settings(photos: Sequence[Path], data: Path, work: Path) -> Iterator[np.ndarray]:
    """Yield each photo with all but its model-labelled blade replaced, and relit. The kinds of both take turns."""
    rng, ground, plants = np.random.default_rng(0), RealGround(data, held_back=True), other_leaves(data, held_back=True)
    for number, planes in enumerate(load_labelled_photos(photos, work)):
        (height, width), kind = planes.shape[:2], _BACKGROUNDS[number % len(_BACKGROUNDS)]
        side_px = max(height, width)
        if kind == "other plant":
            behind = random_view(read_rgb(plants[rng.integers(len(plants))]), side_px, 1.5, rng)
        elif kind.endswith("cloth"):
            behind = _cloth(side_px, kind == "checked cloth", rng)
        else:
            behind = ground.view(kind, side_px, rng, (1, 3))
        alpha = cv2.GaussianBlur(planes[..., BLADE] / 255, (0, 0), 1)[..., None]
        rgb = alpha * planes[..., :3] + (1 - alpha) * behind[:height, :width]
        yield _relit(rgb, _LIGHTS[number % len(_LIGHTS)]).clip(0, 255).astype(np.uint8)


def _cloth(side_px: int, is_checked: bool, rng: np.random.Generator) -> np.ndarray:
    rows, columns = np.indices((side_px, side_px)) // int(side_px * rng.uniform(0.03, 0.1))
    cloth = rng.integers(30, 240, (2, 3))[(rows + is_checked * columns) % 2].astype(np.uint8)
    return random_view(cloth, side_px, 1, rng)


def _relit(rgb: np.ndarray, light: str) -> np.ndarray:
    y, x = (np.indices(rgb.shape[:2]) / np.reshape(rgb.shape[:2], (2, 1, 1)) - 0.5)[..., None]
    return {
        "evening": rgb * (1.17, 1, 0.76),
        "blue shade": 0.7 * rgb * (0.85, 1, 1.2),
        "haze": 0.6 * rgb + 80,
        "flash": rgb * (1.25 - 1.8 * (x**2 + y**2)),
        "bands of shadow": rgb * (0.8 + 0.25 * np.tanh(4 * np.sin(18 * (x + y)))),
    }[light]
