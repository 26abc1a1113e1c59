"""Filters and connected regions on arrays of cells."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_MEDIAN_CELLS = 21
"""A side of the running median's window, in the coarse cells that it is taken over."""


def smoothed(values: np.ndarray, weights: np.ndarray, sigma_cells: float) -> np.ndarray:
    """Average values over their surroundings, by their weights."""
    weights = weights.astype(np.float32)
    return blurred(values * weights, sigma_cells) / np.maximum(blurred(weights, sigma_cells), 1e-6)


def blurred(values: np.ndarray, sigma_cells: float) -> np.ndarray:
    """Blur values, with zeros beyond their edge."""
    return cv2.GaussianBlur(values.astype(np.float32), (0, 0), sigma_cells, borderType=cv2.BORDER_CONSTANT)


def morphed(mask: np.ndarray, operation: int, width_cells: float) -> np.ndarray:
    """Open, close, grow or shrink a mask by a disc."""
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * round(width_cells / 2) + 1,) * 2)
    return cv2.morphologyEx(mask.astype(np.uint8), operation, disc) > 0


def regions(mask: np.ndarray, min_cells: float, margin: int) -> Iterator[tuple[tuple[slice, slice], np.ndarray]]:
    """Yield each connected region of at least so many cells, as a window with a margin and its mask there."""
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    for label in np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] >= min_cells) + 1:
        left, top, width, height = stats[label, :4].tolist()
        rows = slice(max(top - margin, 0), min(top + height + margin, mask.shape[0]))
        columns = slice(max(left - margin, 0), min(left + width + margin, mask.shape[1]))
        yield (rows, columns), labels[rows, columns] == label


def running_median(values: np.ndarray, known: np.ndarray, width_cells: float) -> np.ndarray:
    """Give the median of the known values within a square. Unlike a mean, it follows a step such as a seam."""
    step = max(round(width_cells / _MEDIAN_CELLS), 1)
    if max(values.shape) <= width_cells / 2:
        return np.full(values.shape, np.median(values[known]), np.float32)
    coarse = np.pad(
        np.where(known, values, np.nan)[step // 2 :: step, step // 2 :: step],
        _MEDIAN_CELLS // 2,
        constant_values=np.nan,
    )
    if min(coarse.shape) < _MEDIAN_CELLS:
        return np.full(values.shape, np.median(values[known]), np.float32)
    medians = []
    for row in sliding_window_view(coarse, (_MEDIAN_CELLS, _MEDIAN_CELLS)):
        ranked = np.sort(row.reshape(len(row), -1))
        medians.append(ranked[np.arange(len(ranked)), np.isfinite(ranked).sum(1) // 2])
    filled = np.nan_to_num(np.array(medians, np.float32), nan=np.median(values[known]))
    return cv2.resize(filled, values.shape[::-1])
