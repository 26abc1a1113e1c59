"""What a leaf is seen against, and pictures with no cane leaf."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from bundled.real_ground import RealGround, random_view
from simulate.field import cane_field
from simulate.noise import smooth_noise
from uavpipe.sources.pictures import read_rgb
from uavpipe.training.leaves.labels import BLADE

_PLAIN = (
    (250, 250, 250),
    (225, 225, 220),
    (10, 10, 10),
    (130, 130, 130),
    (200, 150, 120),
    (60, 80, 140),
    (140, 95, 60),
)
"""Paper, cloth, skin and wood."""
_TRASH = ((205, 180, 140), (170, 110, 85), (150, 70, 60), (225, 205, 180), (95, 60, 45), (190, 140, 130))
_SKY = ((70, 125, 215), (140, 185, 235), (170, 175, 185), (235, 235, 240), (240, 180, 120))
_SKIN = np.array([(235, 185, 165), (200, 140, 110), (215, 140, 135), (130, 85, 60)])
_MIN_MARGIN_PX = 120


def other_leaves(data: Path, *, held_back: bool = False) -> list[Path]:
    """List the photos of leaves that are not cane. Neighbours are alike, so whole runs of five are held back."""
    photos = sorted((data / "real-ground" / "other-leaves").glob("*.jpg"))
    return [photo for number, photo in enumerate(photos) if (number // 5 % 4 == 1) == held_back]


class Backgrounds:
    """Random views with no cane leaf from near by."""

    def __init__(self, data: Path, photos: Sequence[np.ndarray], plants: Sequence[np.ndarray], side_px: int) -> None:
        """Use the margins of the labelled `photos`, and `plants`: RGB photos of whole healthy cane plants."""
        self._plants = plants
        self._side_px, self._ground = side_px, RealGround(data)
        self._others = [read_rgb(photo) for photo in other_leaves(data)]
        self._margins = [margin for photo in photos if (margin := _margin(photo)) is not None]
        self._from_above = [cane_field((7, 7), 0.014, seed).rgb for seed in range(6)]

    def behind_a_leaf(self, rng: np.random.Generator) -> np.ndarray:
        """Draw a background, which may be out of focus."""
        if rng.random() < 0.15:
            return cv2.GaussianBlur(self._view(self._plants, (0.4, 1.2), rng), (0, 0), rng.uniform(2, 7))
        kinds = (self._field, self._plain, self._trash, self._other_plant, self._land, self._sky, self._things)
        rgb = kinds[rng.choice(len(kinds), p=(0.38, 0.16, 0.06, 0.12, 0.16, 0.04, 0.08))](rng)
        return cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.6, 6)) if rng.random() < 0.45 else rgb

    def with_no_cane_leaf(self, rng: np.random.Generator) -> np.ndarray:
        """Draw a picture in which nothing is to be found."""
        kinds = (self._other_plant, self._land, self._cane_from_above, self._trash, self._sky, self._plain)
        return kinds[rng.choice(len(kinds), p=(0.56, 0.25, 0.1, 0.05, 0.02, 0.02))](rng)

    def sample_healthy_plants(self, rng: np.random.Generator) -> np.ndarray:
        """Return a sharp view of whole healthy plants."""
        return self._view(self._plants, (0.45, 1.4), rng)

    def _view(self, pictures: Sequence[np.ndarray], zooms: tuple[float, float], rng: np.random.Generator) -> np.ndarray:
        zoom = np.exp(rng.uniform(*np.log(zooms)))
        return random_view(pictures[int(rng.integers(len(pictures)))], self._side_px, zoom, rng)

    def _field(self, rng: np.random.Generator) -> np.ndarray:
        return self._view(self._margins, (0.45, 1.3), rng)

    def _other_plant(self, rng: np.random.Generator) -> np.ndarray:
        return self._view(self._others, (0.5, 1.5), rng)

    def _cane_from_above(self, rng: np.random.Generator) -> np.ndarray:
        return self._view(self._from_above, (0.4, 2), rng)

    def _land(self, rng: np.random.Generator) -> np.ndarray:
        kind = ("potatoes", "potatoes", "seedlings", "seedlings", "park", "scrub", "village")[rng.integers(7)]
        return self._ground.view(kind, self._side_px, rng, (0.35, 3))

    def _plain(self, rng: np.random.Generator) -> np.ndarray:
        colour = np.array(_PLAIN[rng.choice(len(_PLAIN), p=(0.3, 0.2, 0.2, 0.08, 0.1, 0.05, 0.07))])
        uneven = 1 + rng.integers(2) * (0.05 * self._noise(150, rng) + 0.015 * self._noise(3, rng))
        return (colour * uneven[..., None]).clip(0, 255).astype(np.uint8)

    def _trash(self, rng: np.random.Generator) -> np.ndarray:
        """Dry leaves on the ground, some of them red."""
        rgb = np.full((self._side_px, self._side_px, 3), (45, 30, 25), np.uint8)
        for ends in rng.integers(-self._side_px // 2, 3 * self._side_px // 2, (int(rng.integers(40, 200)), 2, 2)):
            colour = np.array(_TRASH[rng.integers(len(_TRASH))]) * rng.uniform(0.5, 1.1)
            cv2.line(rgb, ends[0].tolist(), ends[1].tolist(), colour.tolist(), int(rng.integers(2, 16)), cv2.LINE_AA)
        return (rgb * (1 + 0.15 * self._noise(20, rng))[..., None]).clip(0, 255).astype(np.uint8)

    def _things(self, rng: np.random.Generator) -> np.ndarray:
        """Shapes of any colour and size, as of tools, clothes and buildings."""
        colours = rng.integers(0, 256, (int(rng.integers(3, 12)), 3))
        rgb = np.full((self._side_px, self._side_px, 3), colours[0], np.uint8)
        for reach_px in np.sort(self._side_px * np.exp(rng.uniform(-3.2, 0, int(rng.integers(5, 120)))))[::-1]:
            corners = rng.uniform(0, self._side_px, 2) + rng.uniform(-reach_px, reach_px, (int(rng.integers(3, 6)), 2))
            cv2.fillPoly(rgb, [corners.astype(np.int32)], rng.choice(colours).tolist(), cv2.LINE_AA)
        return rgb

    def _sky(self, rng: np.random.Generator) -> np.ndarray:
        top, bottom = rng.choice(np.array(_SKY), 2) * rng.uniform(0.7, 1.1)
        clear = top + np.linspace(0, 1, self._side_px)[:, None, None] * (bottom - top)
        billows = sum(self._noise(cell_px, rng) * cell_px / 200 for cell_px in (160, 60, 25, 10))
        cloud = np.clip(billows + rng.uniform(-1.5, 0.5), 0, 1)[..., None]
        return (clear + cloud * (rng.uniform(150, 255) - clear)).clip(0, 255).astype(np.uint8)

    def _noise(self, cell_px: float, rng: np.random.Generator) -> np.ndarray:
        return smooth_noise((self._side_px, self._side_px), cell_px, rng)


def draw_fingers(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a copy of the square `rgb` with one to four shaded fingers that enter from one side."""
    side_px, mask = len(rgb), np.zeros(rgb.shape[:2], np.uint8)
    width_px, angle = side_px * rng.uniform(0.07, 0.25), rng.uniform(0, 2 * np.pi)
    along, across = np.array([np.cos(angle), np.sin(angle)]), np.array([-np.sin(angle), np.cos(angle)])
    for index in range(rng.integers(1, 5)):
        tip_px = side_px * (0.5 + rng.uniform(0, 0.35) * along) + 1.05 * (index - 1) * width_px * across
        start_px, end_px = np.array([tip_px, tip_px + side_px * along]).astype(int).tolist()
        cv2.line(mask, start_px, end_px, 255, int(width_px), cv2.LINE_AA)
    alpha = cv2.GaussianBlur(mask.astype(np.float32) / 255, (0, 0), rng.uniform(0.7, 3))
    shading = 0.55 + 0.45 * np.sqrt((2 * cv2.distanceTransform(mask, cv2.DIST_L2, 3) / width_px).clip(0, 1))
    shading *= 1 + 0.06 * smooth_noise(mask.shape, 25, rng)
    skin = shading[..., None] * (rng.dirichlet(np.ones(len(_SKIN))) @ _SKIN * rng.uniform(0.7, 1.2))
    return cv2.blendLinear(skin.clip(0, 255).astype(np.uint8), rgb, alpha, 1 - alpha)


def _margin(photo: np.ndarray) -> np.ndarray | None:
    """Give the wider strip beside a photo's blade, if it is wide enough."""
    left, _, width, _ = cv2.boundingRect(np.ascontiguousarray(photo[..., BLADE]))
    strip = max(photo[:, : max(left - 15, 0), :3], photo[:, left + width + 15 :, :3], key=lambda each: each.shape[1])
    return np.ascontiguousarray(strip) if strip.shape[1] >= _MIN_MARGIN_PX else None
