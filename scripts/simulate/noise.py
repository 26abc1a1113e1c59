"""Smooth random fields."""

import cv2
import numpy as np


def smooth_noise(shape: tuple[int, ...], cell_px: float, rng: np.random.Generator) -> np.ndarray:
    """Draw (rows, columns) values with a spread of about 1, which change over about `cell_px`."""
    coarse = rng.standard_normal([int(side / max(cell_px, 1)) + 2 for side in shape[:2]], np.float32)
    return cv2.resize(coarse, (shape[1], shape[0]), interpolation=cv2.INTER_CUBIC)


def value_at(field: np.ndarray, points_px: np.ndarray) -> np.ndarray:
    """Read the pixel nearest to each (x, y)."""
    columns, rows = np.rint(points_px).astype(int).clip(0, np.array(field.shape[1::-1]) - 1).T
    return field[rows, columns]
