"""Tells crop from soil pixel by pixel, and sums what it finds in cells.

All measures are ratios, between a pixel's channels or to its surroundings. Exposure, vignetting and a cloud's shadow
multiply a picture, and so cancel.
"""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely

from uavpipe.analyses.crop.surfaces import find_poor_imagery, find_smooth_surfaces, measure_texture
from uavpipe.geometry.grid import Grid
from uavpipe.quality.balance import CropColour, classify_crop_colour
from uavpipe.quality.legibility import CLIPPED_LEVEL
from uavpipe.quality.light import crop_colour, read_light, warmth_of
from uavpipe.store.frames import read_bgr
from uavpipe.store.pasting import Paster, Piece

logger = logging.getLogger(__name__)

FINEST_M, COARSEST_FOR_ROWS_M = 0.04, 0.12
"""A cane leaf is about as wide as the first. On pixels over the second, a gap's ends can't be found."""
_CELL_M, _MAX_CELLS = 0.5, 4e6
"""Cells are larger on ground so wide that there would be more."""
_BORDER_M = 3
"""Of unseen cells around the ground, so that a patch at its edge has a whole ring."""
_MAX_PLANT_PIXELS = 4e8
"""It bounds the memory of the plant map: 250 ha of bounding box at 8 cm."""
_BLOCK_PX, _SAMPLES, _SAMPLE_PX = 1024, 24, 192
"""Samples from all over the ground settle the white balance and what counts as green."""
_DARK_OFFSET = 10
"""Added to a pixel's sum of channels, so that the noise of a black one has no colour."""
_YELLOW_SLACK = 0.025
"""A plant's green is at least nearly as strong as its red and its blue. Straw and water fall short by more."""
_MIN_PLANT_EXCESS, _MAX_SOIL_EXCESS = 0.02, 0.05
"""Of excess green. No plant has less than the first, and no soil more than the second."""
_USUAL_SPAN = 0.15
"""From soil to plants, where the pictures show only one of the two."""
_SPLIT_SHARE, _MAX_SPLIT_STEP = 0.4, 0.06
"""Plants start this far from the soil's excess green towards their own, since narrow leaves share pixels with soil."""
_NOISE_LEVELS = 6
"""Of excess green before it is divided by the brightness. In a dark picture, an encoder's rounding gives this much."""
_SHADOW_SHARE, _LIGHT_SIGMA_M = 0.6, 1.5
"""Deep shadow is darker than this share of its surroundings. They span a row or two, and less than a cloud."""
_BLUE_OVER_RED, _BLUE_OVER_GREEN = 1.3, 0.9
"""Ground that is this blue for metres around is water, or shade so deep that cover can't be told."""
_EVEN_WEIGHT = 0.1
"""Of each pixel but soil's, in a closed crop. In an open one the greenest count most, as they hold the least soil."""
_OPEN_SHARE = 0.3
"""With this much soil in view, it is in every plant's pixels."""
_CONTRAST_PERCENTILES = (15, 95)
"""Of a frame's excess green: its soil and its plants."""
_MAX_CONTRAST_RATIO = 1.35
"""An encoder changes a frame's colour contrast by less than this. A greater change is the crop's own."""
_MAX_PLANT_TO_SOIL_RED = 0.9
"""The median red of green plants' pixels, over the soil's. Yellow leaves reflect as much red as soil, or more."""
_MAX_SMOOTH_PLANT_SHARE = 0.3
"""A smooth cell with more green than this is green water or a green roof, and has no cover value."""


@dataclass(frozen=True, kw_only=True)
class CropCells:
    """Arrays have one value a cell."""

    grid: Grid
    is_painted: np.ndarray
    """The cells that the pictures show, whether or not they can be measured."""
    is_poor: np.ndarray
    """Overexposed or too dark."""
    is_smooth: np.ndarray
    """Water, a roof or paving."""
    seen: np.ndarray
    """The share of the cell that is painted, and neither poor imagery nor water. The other shares are of that part."""
    plants: np.ndarray
    cover: np.ndarray
    """The share under plants that are not in deep shadow."""
    brightness: np.ndarray
    colour: np.ndarray
    """The sum of the sunlit plants' colours less the soil's, as x + iy. Its angle is 0 for green, and less if yellower.

    Soil that is mixed into a plant's pixel shortens that difference, but doesn't turn it.
    """
    colour_weight: np.ndarray
    """What `colour` was summed with."""
    soil_colour: complex
    """What was subtracted from each pixel's colour in `colour`."""
    absorbs_red: bool
    """The plants are much darker in red than the soil, as green leaves are in any light and yellow ones are not."""
    is_yellowed: bool
    """The crop as a whole is yellower than light and soil can explain."""
    openness: float
    """From 0 for a closed canopy to 1 where soil is in every plant's pixels."""
    plant_map: tuple[Grid, np.ndarray] | None
    """Finer than the cells: 0 where not seen, and then from 1 for soil to 255 for plants. None if too coarse."""


@dataclass(frozen=True)
class _Palette:
    gains_bgr: np.ndarray
    soil_excess: float
    step: float
    """A pixel with this much more excess green than the soil is half plant."""
    span: float
    """A pixel that is all plant has about this much more."""
    soil: complex
    openness: float
    absorbs_red: bool
    is_yellowed: bool


def measure_cells(pieces: Sequence[Piece], must_stop: Callable[[], bool], *, is_video: bool) -> CropCells:
    """Go through the ground that the pieces show. After a stop, the rest counts as not seen.

    With `is_video`, the threshold for plants follows each frame's colour contrast, which the encoder varies.
    """
    windows_m, paster = [piece.window_m for piece in pieces], Paster(pieces)
    gsd_m = round(float(np.median([piece.gsd_m for piece in pieces])), 5)
    pixel_m = gsd_m if gsd_m > COARSEST_FOR_ROWS_M else FINEST_M * (1 if gsd_m < 1.5 * FINEST_M else 2)
    box_m = shapely.box(*shapely.total_bounds(windows_m))
    cell_px = max(2 * round(max(_CELL_M, math.sqrt(box_m.area / _MAX_CELLS)) / pixel_m / 2), 1)
    grid = Grid.around(box_m.buffer(_BORDER_M).bounds, cell_px * pixel_m)
    palette = _palette(paster, windows_m, pixel_m)

    contrasts = _measure_relative_contrasts(pieces, palette) if is_video else np.ones(len(pieces))
    window_index = shapely.STRtree(windows_m)

    sums = np.zeros((*grid.shape, 11), np.float32)
    fine = round(grid.cell_m / (2 * FINEST_M))
    has_rows = gsd_m <= COARSEST_FOR_ROWS_M and sums[..., 0].size * fine**2 <= _MAX_PLANT_PIXELS
    plant_map = np.zeros(grid.finer(fine).shape, np.uint8) if has_rows else None
    margin = math.ceil(_LIGHT_SIGMA_M / grid.cell_m)
    for rows, columns in grid.blocks(max(_BLOCK_PX // cell_px, 1)):
        if must_stop():
            break
        wider = grid.part(*(slice(each.start - margin, each.stop + margin) for each in (rows, columns)))
        bgr, painted = paster.paste(wider.finer(cell_px))
        if not painted.any():
            continue
        contrast = np.ones(wider.shape, np.float32)
        for index in np.sort(window_index.query(wider.outline_m)) if is_video else ():
            contrast[wider.mask_of(windows_m[index])] = contrasts[index]
        *planes, green = _planes(bgr, painted, palette, wider, contrast)
        planes += _compute_surface_planes(bgr, painted, pixel_m)
        means = [cv2.resize(plane, wider.shape[::-1], interpolation=cv2.INTER_AREA) for plane in planes]
        sums[rows, columns] = np.dstack(means)[margin:-margin, margin:-margin]
        if plant_map is not None:
            shares = cv2.resize(green, wider.finer(fine).shape[::-1], interpolation=cv2.INTER_AREA)
            is_seen = cv2.resize(planes[0], shares.shape[::-1], interpolation=cv2.INTER_AREA) > 0.99
            inner, own = (
                slice(margin * fine, -margin * fine),
                [slice(s.start * fine, s.stop * fine) for s in (rows, columns)],
            )
            plant_map[own[0], own[1]] = ((1 + 254 * shares) * is_seen)[inner, inner]
    plants, cover, brightness = (sums[..., plane] / np.maximum(sums[..., 0], 1e-6) for plane in (1, 2, 3))
    is_painted = sums[..., 7] > 0.5
    painted_brightness, clipped, texture = (sums[..., plane] / np.maximum(sums[..., 7], 1e-6) for plane in (8, 9, 10))
    is_poor = find_poor_imagery(is_painted, painted_brightness, clipped, grid.cell_m)
    is_smooth = find_smooth_surfaces(is_painted & ~is_poor, texture, grid.cell_m)
    is_usable = ~is_poor & ~(is_smooth & (plants > _MAX_SMOOTH_PLANT_SHARE))
    if plant_map is not None:
        plant_map *= cv2.resize(is_usable.view(np.uint8), plant_map.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return CropCells(
        grid=grid,
        is_painted=is_painted,
        is_poor=is_poor,
        is_smooth=is_smooth,
        seen=sums[..., 0] * is_usable,
        plants=plants,
        cover=cover,
        brightness=brightness,
        colour=(sums[..., 4] + 1j * sums[..., 5]) * is_usable,
        colour_weight=sums[..., 6] * is_usable,
        soil_colour=palette.soil,
        absorbs_red=palette.absorbs_red,
        is_yellowed=palette.is_yellowed,
        openness=palette.openness,
        plant_map=None if plant_map is None else (grid.finer(fine), plant_map),
    )


def _measure_relative_contrasts(pieces: Sequence[Piece], palette: _Palette) -> np.ndarray:
    """Return each piece's range of excess green from soil to plants, over that of the median piece.

    It is 1 in a closed canopy, where no soil sets the range.
    """
    ranges = np.full(len(pieces), np.nan)
    for index, piece in enumerate(pieces):
        if (bgr := read_bgr(piece.picture, cv2.IMREAD_REDUCED_COLOR_2)) is not None:
            excess, _ = _excess_green(bgr[::3, ::3], palette.gains_bgr)
            ranges[index] = max(np.ptp(np.percentile(excess, _CONTRAST_PERCENTILES)), _MIN_PLANT_EXCESS)
    ratios = np.nan_to_num(ranges / np.median(np.nan_to_num(ranges, nan=palette.span)), nan=1)
    return ratios.clip(1 / _MAX_CONTRAST_RATIO, _MAX_CONTRAST_RATIO) ** palette.openness


def _compute_surface_planes(bgr: np.ndarray, painted: np.ndarray, pixel_m: float) -> list[np.ndarray]:
    """Return four planes that are 0 outside `painted`: 1, the brightness, whether green clips, and the texture."""
    is_painted = (painted > 0).astype(np.float32)
    brightness = cv2.transform(bgr.astype(np.float32), np.ones((1, 3)))
    texture = measure_texture(bgr, pixel_m)
    return [is_painted, brightness, (bgr[..., 1] >= CLIPPED_LEVEL) * is_painted, texture * is_painted]


def _palette(paster: Paster, windows_m: Sequence[shapely.Geometry], pixel_m: float) -> _Palette:
    """Settle the white balance, the split between soil and plants, and the soil's colour."""
    rng, samples, areas = np.random.default_rng(0), [], shapely.area(windows_m)
    for row in np.sort(rng.choice(len(windows_m), _SAMPLES, p=areas / areas.sum())):
        points_m = rng.uniform(windows_m[row].bounds[:2], windows_m[row].bounds[2:], (8, 2))
        middle_m = points_m[shapely.contains_xy(windows_m[row], *points_m.T).argmax()]
        reach_m = _SAMPLE_PX * pixel_m / 2
        bgr, painted = paster.paste(Grid.around([*(middle_m - reach_m), *(middle_m + reach_m)], pixel_m))
        samples.append(bgr[painted > 0][::3])
    bgr = np.concatenate([*samples, np.zeros((1, 3), np.uint8)])[None]
    reading = read_light(bgr[..., ::-1])
    gains_bgr = (reading.light(warmth_of(crop_colour([reading]))).gains / reading.gain)[::-1]
    (excess, is_greenish), (along, across, _) = _excess_green(bgr, gains_bgr), _colour(bgr)
    usual_not_green = np.median(np.append(excess[~is_greenish], 0))
    soil_excess, span = _split(np.where(is_greenish, excess, np.minimum(excess, usual_not_green)).astype(np.float32))
    step = min(_SPLIT_SHARE * span, _MAX_SPLIT_STEP)
    is_soil = ((excess <= soil_excess + step) | ~is_greenish) & ~_is_blue(bgr * gains_bgr)
    is_soil[0, -1] = True  # the black pixel, so that there is always some
    openness = min(float(is_soil.mean()) / _OPEN_SHARE, 1) ** 2
    step *= (1 + openness) / 2  # with little soil in view, a dull pixel is more likely a leaf
    soil = complex(np.median(along[is_soil]), np.median(across[is_soil])) * openness
    logger.debug(
        "Soil is %.0f%% of the samples, with an excess green of %.3f; plants have %.3f more",
        100 * is_soil.mean(),
        soil_excess,
        step,
    )
    soil_red, plant_red = (np.median(np.append(bgr[mask, 2], 0)) for mask in (is_soil, ~is_soil))
    absorbs_red = bool(0 < plant_red < _MAX_PLANT_TO_SOIL_RED * soil_red)
    logger.debug("Plants have %.2f of the soil's red", plant_red / max(soil_red, 1))
    is_yellower = classify_crop_colour(reading.foliage_rgb, reading.foliage_weight) is CropColour.YELLOWER
    return _Palette(gains_bgr, soil_excess, step, span, soil, openness, absorbs_red, is_yellower and not absorbs_red)


def _split(excess: np.ndarray) -> tuple[float, float]:
    """Find the soil's excess green, and how much more the plants have. Haze shrinks both alike."""
    levels = cv2.convertScaleAbs(excess.clip(-0.1, 0.15) + 0.1, alpha=1000)
    is_greener = cv2.threshold(levels, 0, 1, cv2.THRESH_OTSU)[1] > 0
    if is_greener.all() or not is_greener.any():
        return 0.0, _USUAL_SPAN
    soil, plants = float(np.median(excess[~is_greener])), float(np.percentile(excess[is_greener], 75))
    if soil > _MAX_SOIL_EXCESS:  # the canopy is closed, and both sides are plants
        soil = 0.0
    if plants < _MIN_PLANT_EXCESS or plants - soil < 2 * _MIN_PLANT_EXCESS:  # both sides are soil
        return float(np.median(excess).clip(max=0)), _USUAL_SPAN
    return soil, plants - soil


def _is_blue(bgr: np.ndarray) -> np.ndarray:
    return (bgr[..., 0] > _BLUE_OVER_RED * bgr[..., 2]) & (bgr[..., 0] > _BLUE_OVER_GREEN * bgr[..., 1])


def _shares(bgr: np.ndarray, gains_bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give by how much green exceeds red and blue, as shares of the channels' sum, and that sum."""
    mixing = np.array([[0, 1, -1], [-1, 1, 0], [1, 1, 1]]) * gains_bgr
    over_red, over_blue, total = cv2.split(cv2.transform(bgr.astype(np.float32, copy=False), mixing))
    inverse = 1 / (total + _DARK_OFFSET)
    return over_red * inverse, over_blue * inverse, total


def _excess_green(bgr: np.ndarray, gains_bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Give each pixel's excess green, and whether its hue could be a plant's."""
    over_red, over_blue, _ = _shares(bgr, gains_bgr)
    return over_red + over_blue, np.minimum(over_red, over_blue) > -_YELLOW_SLACK


def _soil_excess(excess: np.ndarray, seen: np.ndarray, palette: _Palette, grid: Grid) -> np.ndarray:
    """Follow the soil's excess green from place to place, since its kind, the light and the camera all shift it."""
    size, sigma = (3 * grid.shape[1], 3 * grid.shape[0]), _LIGHT_SIGMA_M / grid.cell_m
    small, weight = (cv2.resize(each, size, interpolation=cv2.INTER_NEAREST) for each in (excess, seen))
    local = np.zeros_like(small)
    for _ in range(5 if palette.openness > 0.1 else 0):
        is_soil = (small - palette.soil_excess < local + palette.step) * weight
        total, count = (
            cv2.GaussianBlur(cv2.resize(each, grid.shape[::-1], interpolation=cv2.INTER_AREA), (0, 0), sigma)
            for each in ((small - palette.soil_excess) * is_soil, is_soil)
        )
        local = cv2.resize((total / (count + 0.02)).clip(-2 * palette.step, 2 * palette.step), size) * palette.openness
    return cv2.resize(local + palette.soil_excess, excess.shape[::-1])


def _colour(bgr: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Give each pixel's own colour along and across the green axis, and its sum of channels."""
    over_red, over_blue, total = _shares(bgr, np.ones(3))
    return (over_red + over_blue) / 2, (over_red - over_blue) * np.float32(math.sqrt(3) / 2), total


def _planes(
    bgr: np.ndarray, painted: np.ndarray, palette: _Palette, grid: Grid, contrast: np.ndarray
) -> list[np.ndarray]:
    """Give for each pixel what the cells sum: seen, plant, sunlit plant, brightness, colour and its weight.

    Last comes its share of the way from soil to plant. Blur leaves its mean alone, so gaps are measured on it.
    `contrast` scales the threshold for plants in each cell of `grid`.
    """
    pixels, seen = bgr.astype(np.float32), (painted > 0).astype(np.float32)
    around_bgr, weight = (
        cv2.GaussianBlur(
            cv2.resize(each, grid.shape[::-1], interpolation=cv2.INTER_AREA), (0, 0), _LIGHT_SIGMA_M / grid.cell_m
        )
        for each in (pixels, seen)
    )
    if (is_blue := _is_blue(around_bgr * palette.gains_bgr)).any():
        seen *= cv2.resize((~is_blue).view(np.uint8), seen.shape[::-1], interpolation=cv2.INTER_NEAREST)
    excess, is_greenish = _excess_green(pixels, palette.gains_bgr)
    light = cv2.resize(around_bgr.sum(-1) / (weight + 1e-6) + 1, seen.shape[::-1])
    step = np.maximum(_NOISE_LEVELS / light, palette.step)
    above = excess - _soil_excess(excess, seen, palette, grid) - step
    frame_step = step * cv2.resize(contrast, seen.shape[::-1])
    plant = np.clip((above + step) / frame_step - 0.5, 0, 1) * seen * is_greenish
    along, across, total = _colour(pixels)
    sunlit = np.clip((total / light - _SHADOW_SHARE) * 5 + 0.5, 0, 1) * plant
    is_greener_than_red = (along + across / math.sqrt(3) > 0).astype(np.float32)
    purity = np.maximum(above, 0) * sunlit * palette.openness + is_greener_than_red * (
        _EVEN_WEIGHT * (1 - palette.openness)
    )
    return [
        seen,
        plant,
        sunlit,
        total * seen,
        (along - palette.soil.real) * purity,
        (across - palette.soil.imag) * purity,
        purity,
        np.clip((above + step) / np.maximum(step / _SPLIT_SHARE, palette.span), 0, 1) * (is_greenish | (above < 0)),
    ]
