"""Finds the rows of a young crop, straight or curved.

Within a few metres, rows are a wave. Each window of the plant map is filtered down to its own strongest wave, and the
windows are added up again. The crests of the sum are the rows, and they run on through the gaps.
"""

import logging
from collections import deque
from collections.abc import Iterator

import cv2
import numpy as np
import shapely
from contourpy import contour_generator
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft, ndimage

from uavpipe.geometry.grid import Grid
from uavpipe.geometry.homography import resizing, translation, warp

logger = logging.getLogger(__name__)

_WINDOW_PX, _STEP_PX = 64, 32
"""Of the halved plant map: about 10 m. It holds seven rows of cane, and a contour row is nearly straight in it."""
_SPACINGS_M = (0.4, 2.5)
"""From soy to double rows of cane."""
_MIN_PROMINENCE, _MIN_AMPLITUDE = 25, 0.015
"""A wave's power over the median of those as long, which weeds stay below; and its swing in the share of plants."""
_LONGER_WAVE, _MAX_LONGER_POWER = 0.6, 0.6
"""The edge of a lawn or a roof has all wavelengths, the longer the stronger. Rows have little at a longer one."""
_MIN_SEEN_SHARE = 0.25
"""Of a window. Less holds too few rows."""
_SAME_WAVE, _MIN_WINDOWS = 0.35, 9
"""Neighbouring windows' waves differ by less than this share. Fewer that agree are a fence or a roof."""
_BAND_BINS = 0.9
"""The filter's width. A narrower one would bridge longer gaps, and cut more corners."""
_BLOCK_PX = 1024
"""Crests are traced a block at a time, which bounds the memory."""
_MIN_ROW_M = 3
"""A shorter crest is an end that frays."""
_TAPER = np.outer(*[np.sin(np.pi * (np.arange(_WINDOW_PX) + 0.5) / _WINDOW_PX)] * 2).astype(np.float32)
_BINS = fft.fftfreq(_WINDOW_PX, 1 / _WINDOW_PX) + 1j * fft.fftfreq(_WINDOW_PX, 1 / _WINDOW_PX)[:, None]


def find_rows(grid: Grid, plant_map: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the rows' lines on the ground, and the spacing in metres at each."""
    halved = cv2.resize(plant_map, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    padded = np.pad(halved, [(_STEP_PX, _WINDOW_PX)] * 2)
    windows = sliding_window_view(padded, _TAPER.shape)[::_STEP_PX, ::_STEP_PX]
    window_m = 2 * grid.cell_m * _WINDOW_PX
    waves = _agreeing(np.array([_strongest_waves(strip, window_m) for strip in windows]))
    logger.debug("Rows show in %d of %d windows", np.count_nonzero(waves), windows.any((2, 3)).sum())
    lines_px = [line for block in _crests(windows, waves, padded) for line in block]
    lines_px = shapely.get_parts(shapely.line_merge(shapely.MultiLineString(lines_px)))
    lines_px = shapely.simplify(lines_px[shapely.length(lines_px) > _MIN_ROW_M / (2 * grid.cell_m)], 0.15)
    if not len(lines_px):
        return lines_px, np.zeros(0)
    nearest = ndimage.distance_transform_edt(waves == 0, return_distances=False, return_indices=True)
    spacings_m = window_m / np.abs(waves[tuple(nearest)])
    points_px, of_line = shapely.get_coordinates(shapely.segmentize(lines_px, _STEP_PX), return_index=True)
    columns, rows = np.rint(points_px / _STEP_PX - 1).clip(0, np.array(waves.shape[::-1]) - 1).astype(int).T
    to_ground = grid.to_ground @ resizing(2, 2) @ translation(-_STEP_PX, -_STEP_PX)
    return warp(to_ground, lines_px), np.bincount(of_line, spacings_m[rows, columns]) / np.bincount(of_line)


def _spectra(windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give the spectra of windows of the plant map, and the share of each that was seen."""
    seen, plants = (windows > 0) * _TAPER, (windows.astype(np.float32) - 1) / 254
    weights = seen.sum((1, 2))
    means = (plants * seen).sum((1, 2)) / np.maximum(weights, 1e-6)
    return fft.fft2((plants - means[:, None, None]) * seen), weights / _TAPER.sum()


def _strongest_waves(windows: np.ndarray, window_m: float) -> np.ndarray:
    """Give each window's cycles of rows, as x + iy, or 0 where it has no rows."""
    waves, used = np.zeros(len(windows), complex), np.flatnonzero(windows.any((1, 2)))
    if not len(used):
        return waves
    spectra, seen_shares = _spectra(windows[used])
    bins = _BINS.ravel()
    cycles = np.abs(bins)
    tried = np.flatnonzero(
        (bins.imag >= 0) & (window_m / _SPACINGS_M[1] <= cycles) & (cycles <= window_m / _SPACINGS_M[0])
    )
    all_powers = np.square(np.abs(spectra))
    powers, rings = all_powers.reshape(len(used), -1)[:, tried], np.rint(cycles[tried])
    usual = np.empty_like(powers)
    for ring in np.unique(rings):
        usual[:, rings == ring] = np.median(powers[:, rings == ring], axis=1, keepdims=True)
    # Narrow rows have overtones as strong as their own wave, so a longer wave counts for more.
    scores = np.where(powers > _MIN_PROMINENCE * usual, powers / cycles[tried], 0)
    best = scores.argmax(1)
    amplitudes = 2 * np.sqrt(scores.max(1) * cycles[tried][best]) / np.maximum(seen_shares * _TAPER.sum(), 1e-6)
    near = all_powers * (np.abs(_BINS - bins[tried][best, None, None]) < 1.5)
    peaks = (near * _BINS).sum((1, 2)) / np.maximum(near.sum((1, 2)), 1e-12)
    has_rows = (amplitudes > _MIN_AMPLITUDE) & (seen_shares > _MIN_SEEN_SHARE)
    longer = np.rint(_LONGER_WAVE * np.array([peaks.imag, peaks.real])).astype(int)
    has_rows &= all_powers[np.arange(len(used)), *longer] < _MAX_LONGER_POWER * near.max((1, 2))
    waves[used[has_rows]] = peaks[has_rows]
    return waves


def _agreeing(waves: np.ndarray) -> np.ndarray:
    """Keep the waves that go on through their neighbours, each with the sign that its neighbours have."""
    waves = np.pad(waves, 1)
    kept, is_open = np.zeros_like(waves), waves != 0
    for start in map(tuple, np.argwhere(is_open)):
        if not is_open[start]:
            continue
        is_open[start], group, queue = False, [start], deque([start])
        while queue:
            row, column = here = queue.popleft()
            for near in ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1)):
                wave = min(waves[near], -waves[near], key=lambda each: abs(each - waves[here]))
                if is_open[near] and abs(wave - waves[here]) < _SAME_WAVE * abs(waves[here]):
                    waves[near], is_open[near] = wave, False
                    group.append(near)
                    queue.append(near)
        if len(group) >= _MIN_WINDOWS:
            cells = tuple(np.array(group).T)
            kept[cells] = waves[cells]
    return kept[1:-1, 1:-1]


def _crests(windows: np.ndarray, waves: np.ndarray, padded: np.ndarray) -> Iterator[list[np.ndarray]]:
    """Yield the crests in each block of the padded map. Blocks share their edges, so that their lines meet."""
    for top in range(0, padded.shape[0] - 1, _BLOCK_PX):
        for left in range(0, padded.shape[1] - 1, _BLOCK_PX):
            seen = padded[top : top + _BLOCK_PX + 1, left : left + _BLOCK_PX + 1] > 0
            wave, weight = _filtered(windows, waves, top, left, seen.shape)
            if (is_crest := seen & (weight > 0.4) & (wave.real > 0)).any():
                lines = contour_generator(z=np.ma.array(np.angle(wave), mask=~is_crest)).lines(0)
                yield [np.round(np.asarray(line) + np.array([left, top]), 3) for line in lines]


def _filtered(
    windows: np.ndarray, waves: np.ndarray, top: int, left: int, shape: tuple[int, ...]
) -> tuple[np.ndarray, np.ndarray]:
    """Add up the windows of a block, each filtered to its wave. Also give how much of each place has rows."""
    first = np.array([top, left]) // _STEP_PX - 1
    side = _BLOCK_PX + 2 * _WINDOW_PX
    wave, weight = np.zeros((side, side), np.complex64), np.zeros((side, side), np.float32)
    cells = np.argwhere(waves)
    cells = cells[((cells >= first) & (cells <= first + _BLOCK_PX // _STEP_PX + 1)).all(1)]
    if len(cells):
        bands = np.exp(-0.5 * np.square(np.abs(_BINS - waves[tuple(cells.T)][:, None, None]) / _BAND_BINS))
        parts = fft.ifft2(_spectra(windows[tuple(cells.T)])[0] * bands.astype(np.float32)) * _TAPER
        for (y, x), part in zip((cells - first) * _STEP_PX, parts, strict=True):
            wave[y : y + _WINDOW_PX, x : x + _WINDOW_PX] += part
            weight[y : y + _WINDOW_PX, x : x + _WINDOW_PX] += _TAPER**2
    own = slice(_STEP_PX, _STEP_PX + shape[0]), slice(_STEP_PX, _STEP_PX + shape[1])
    return wave[own], weight[own]
