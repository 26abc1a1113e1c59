"""Random views of the real aerial pictures. The reference flight's strip, potato-field/test.jpg, is never read."""

from pathlib import Path

import cv2
import numpy as np

from simulate import colours
from uavpipe.sources.pictures import read_rgb

_SOURCES = {
    "potatoes": ("potato-field/train.jpg", 0.25),
    "park": ("dji-photos/*.JPG", 0.35),
    "seedlings": ("real-ground/seedlings/*.jpg", 1),
    "village": ("real-ground/village/*.jpg", 1),
    "scrub": ("real-ground/scrub/*.jpg", 0.8),
}
"""The files of each kind of ground, and how far they are shrunk, so that a view needs little more shrinking."""
_HELD_BACK_EVERY = 5


class RealGround:
    """With `held_back`, it has the pictures that are kept out of training; the one potato strip is in both sets."""

    def __init__(self, data: Path, *, held_back: bool = False) -> None:
        self._pictures: dict[str, list[np.ndarray]] = {}
        for kind, (pattern, zoom) in _SOURCES.items():
            paths = sorted(data.glob(pattern))
            own = [path for number, path in enumerate(paths, 2) if (number % _HELD_BACK_EVERY == 0) == held_back]
            self._pictures[kind] = [
                cv2.resize(read_rgb(path), None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
                for path in own or paths
            ]

    def view(
        self, kind: str, side_px: int, rng: np.random.Generator, zooms: tuple[float, float] = (0.3, 1.3)
    ) -> np.ndarray:
        """Cut a square at a random place, turn and scale. The picture is mirrored at its edges."""
        rgb = self._pictures[kind][rng.integers(len(self._pictures[kind]))]
        return random_view(rgb, side_px, np.exp(rng.uniform(*np.log(zooms))), rng)

    def soil(self, side_px: int, rng: np.random.Generator) -> np.ndarray:
        """Cut a view of ridges with young plants. In half of the views the bare ground takes another soil's colour."""
        view = self.view("potatoes", side_px, rng, (0.4, 2.5)).astype(np.float32)
        if rng.random() < 0.5:
            bare = view[..., 0] > view[..., 1]
            view[bare] *= 255 * colours.pick(colours.SOILS, rng) / view[bare].mean(0)
        return view.clip(0, 255).astype(np.uint8)


def random_view(picture: np.ndarray, side_px: int, zoom: float, rng: np.random.Generator) -> np.ndarray:
    """Cut a turned square from a picture of up to four channels, which is mirrored at its edges."""
    finer = 2 if zoom < 0.7 else 1  # a warp alone would alias
    size_px = np.array(picture.shape[1::-1])
    centre_px = size_px / 2 + rng.uniform(-0.5, 0.5, 2) * np.maximum(size_px - side_px / zoom, 0)
    to_view = cv2.getRotationMatrix2D(tuple(centre_px), rng.uniform(0, 360), finer * zoom)
    to_view[:, 2] += finer * side_px / 2 - centre_px
    view = cv2.warpAffine(picture, to_view, (finer * side_px,) * 2, borderMode=cv2.BORDER_REFLECT)
    return cv2.resize(view, (side_px, side_px), interpolation=cv2.INTER_AREA)
