"""Random changes to a training tile: the paper's, and the defects of video."""

import cv2
import numpy as np

from uavpipe.geometry.homography import scaling, translation
from uavpipe.training.recipe import Augmentation

_OVERHANG = 0.1
"""How far, in tiles, a crop may reach past the picture. Tiles at the edge of a frame are padded too."""


def random_windows(count: int, tile_px: int, rng: np.random.Generator) -> list[tuple[int, int, int, int]]:
    """Pick the whole tile, or two parts of it: left, top, right and bottom."""
    if count == 1:
        return [(0, 0, tile_px, tile_px)]
    seam_px = int(tile_px * rng.uniform(0.3, 0.7))
    if rng.random() < 0.5:
        return [(0, 0, seam_px, tile_px), (seam_px, 0, tile_px, tile_px)]
    return [(0, 0, tile_px, seam_px), (0, seam_px, tile_px, tile_px)]


def random_crop(
    size_px: tuple[int, int], window_px: tuple[int, int], how: Augmentation, rng: np.random.Generator
) -> np.ndarray:
    """Draw the matrix from a picture of `size_px` to a random crop of it."""
    zoom, tile_px = np.exp(rng.uniform(*np.log(sorted(how.zoom)))), max(window_px)
    slack_px = np.abs(np.array(size_px) - tile_px / zoom) / 2 + _OVERHANG * tile_px / zoom
    centre_px = (np.array(size_px) - 1) / 2 + rng.uniform(-1, 1, 2) * slack_px
    quarter_turns, mirror = (rng.integers(4), rng.choice([-1, 1])) if how.flips else (0, 1)
    angle = np.radians(90 * quarter_turns + rng.uniform(-1, 1) * how.rotate_deg * rng.integers(2))
    turn = np.array([[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0], [0, 0, 1]])
    middle_px = (np.array(window_px) - 1) / 2
    return translation(*middle_px) @ turn @ scaling(mirror * zoom, zoom) @ translation(*-centre_px)


def degrade(rgb: np.ndarray, how: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """Add other light, another camera, and what motion and the encoder do to a frame."""
    rgb = _retone(_recolour(rgb, how, rng), how, rng)
    if rng.random() < how.blur_share:
        rgb = cv2.GaussianBlur(rgb, (0, 0), rng.uniform(0.4, 1.2))
    if rng.random() < how.motion_blur_share:
        rgb = cv2.filter2D(rgb, -1, _streak(rng.uniform(-2.5, 2.5, 2)))
    if rng.random() < how.compression_share:
        _, jpeg = cv2.imencode(".jpg", rgb[..., ::-1], [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(30, 95))])
        rgb = np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))
    return rgb


def _recolour(rgb: np.ndarray, how: Augmentation, rng: np.random.Generator) -> np.ndarray:
    """Turn the colours about the grey axis, and move them to or from it."""
    angle, saturation = np.radians(rng.uniform(-1, 1) * how.hue_deg), 1 + rng.uniform(-1, 1) * how.saturation
    to_grey = np.full((3, 3), 1 / 3)
    turn, _ = cv2.Rodrigues(np.full(3, angle / np.sqrt(3)))
    return cv2.transform(rgb, to_grey + saturation * (turn - to_grey))


def _retone(rgb: np.ndarray, how: Augmentation, rng: np.random.Generator) -> np.ndarray:
    brightness, contrast, gamma, stops = rng.triangular(-1, 0, 1, 4) * np.array(
        [how.brightness, how.contrast, how.gamma, how.exposure_stops]
    )
    gains = 2 ** (stops / 2.2) * (1 + rng.triangular(-1, 0, 1, 3) * how.white_balance)  # stops are of linear light
    levels = (np.linspace(0, 1, 256)[:, None] * gains) ** np.exp(gamma)
    levels = (levels - 0.5) * (1 + contrast) + 0.5 + brightness
    return cv2.LUT(rgb, np.rint(255 * levels.clip(0, 1)).astype(np.uint8)[None])


def _streak(reach_px: np.ndarray) -> np.ndarray:
    kernel = np.zeros((7, 7), np.float32)
    columns, rows = np.rint(np.linspace(-1, 1, 15)[:, None] * reach_px).astype(int).T + 3
    np.add.at(kernel, (rows, columns), 1 / 15)
    return kernel
