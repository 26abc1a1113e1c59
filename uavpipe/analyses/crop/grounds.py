"""Which cells are crop, and which of them are like enough to be compared."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy import ndimage

from uavpipe.analyses.crop.morphology import morphed, regions, smoothed
from uavpipe.analyses.crop.pixels import CropCells

_BARE_SHARE, _BARE_WIDTH_M = 0.03, 2.5
"""Ground with fewer plants, and wider than two rows are apart, is a track, a roof or a pond."""
_UNEVEN_SIGMAS_M, _MAX_UNEVENNESS = (0.8, 3.0), 0.14
"""Between these widths a crop's brightness hardly changes, while trees and buildings have lit sides and shadows."""
_MIN_GROUND_M2, _MIN_FIELD_WIDTH_M = 250, 8
"""Less is a lawn, a verge or a crown, and gives nothing to compare with."""
_AGE_SIGMA_M, _AGE_RATIO, _MIN_OTHER_FIELD_M2 = 4.0, 1.8, 300
"""Wide ground with this much less cover, and not inside the rest, is a field of another age."""
_YOUNGER_RATIO = 2.4
"""A field with this much less cover than its neighbour's best is still coming up, and its gaps may yet fill."""
_RING_M, _MIN_ENCLOSED = 2.5, 0.55
"""A patch lies inside its crop along most of its edge. Another field, or a headland, lies beside it."""
_DEAD_SIGMA_M = 1.2
"""Smoothing of the plant share in the search for dead crop, so that single weeds don't split a dead patch."""
_MIN_DEAD_CORE_WIDTH_M = 4
"""Of the ground that is still bare after that smoothing. The patch itself is about 3 m wider than that."""
_MAX_ROAD_WIDTH_M = 12
"""A bare strip that is narrower than this, and has `_MIN_ROAD_ELONGATION`, is a road or a headland."""
_MIN_ROAD_ELONGATION = 5
"""Length over width."""
_MAX_BARE_SPOT_M2 = 60
"""A smaller bare spot is part of the crop around it."""


@dataclass(frozen=True)
class LikeGround:
    """Cells that are compared with each other."""

    window: tuple[slice, slice]
    crop: np.ndarray
    """Within the window, as is the next."""
    outside: np.ndarray
    """What was not seen, or lies beyond the user's boundary. It speaks neither for a patch nor against."""
    has_boundary: bool
    is_younger: bool = False
    """It was split from a denser crop beside it, so it is either another field or a very wide thin patch."""


def ring_cells(cell_m: float) -> int:
    """Give the width of the ring around a patch that must be mostly crop."""
    return max(math.ceil(_RING_M / cell_m), 2)


def ring_around(patch: np.ndarray, cell_m: float) -> np.ndarray:
    """Give the cells just outside a patch's outer edge."""
    filled = ndimage.binary_fill_holes(patch)
    return morphed(filled, cv2.MORPH_DILATE, 2 * ring_cells(cell_m)) & ~filled


def is_enclosed(ring: np.ndarray, by: np.ndarray) -> bool:
    """Tell whether most of a ring is in the mask `by`."""
    return bool(ring.any() and by[ring].mean() >= _MIN_ENCLOSED)


def emerged(cells: CropCells, fields_m: Sequence[shapely.Geometry]) -> np.ndarray:
    """Find the ground whose crop is up. Weak places inside it count, and a much younger field beside it doesn't."""
    seen, result = cells.seen > 0.5, np.zeros(cells.grid.shape, bool)
    for own in _by_field(cells, fields_m):
        if (own := own & seen).any():
            wide = smoothed(cells.plants, own, _AGE_SIGMA_M / cells.grid.cell_m)
            best = np.percentile(wide[own], 80)
            is_up = own & (wide > max(_BARE_SHARE, best / _YOUNGER_RATIO))
            is_up = morphed(is_up, cv2.MORPH_OPEN, _MIN_FIELD_WIDTH_M / cells.grid.cell_m)
            for window, part in regions(is_up, 1, 0):
                if wide[window][part].mean() > best / _AGE_RATIO:
                    result[window] |= own[window] & ndimage.binary_fill_holes(part)
    return result


def _by_field(cells: CropCells, fields_m: Sequence[shapely.Geometry]) -> Iterator[np.ndarray]:
    """Yield the cells of each field that has any, the smallest first, and last those of none."""
    rest = np.ones(cells.grid.shape, bool)
    for field_m in sorted(fields_m, key=shapely.area):
        if field_m.intersects(cells.grid.outline_m):
            own = cells.grid.mask_of(field_m) & rest
            rest = rest & ~own
            yield own
    yield rest


def find_dead_ground(cells: CropCells, fields_m: Sequence[shapely.Geometry], discoloured: np.ndarray) -> np.ndarray:
    """Return the mask of the wide ground where a crop has died or burnt: no green plants, but textured.

    Inside one of `fields_m`, that is any such ground but a road. Elsewhere it must be a hole in the crop, since bare
    ground that reaches the edge of the imagery or another bare area may be a fallow field.
    """
    cell_m, seen = cells.grid.cell_m, cells.seen > 0.5
    sigma_cells = max(_DEAD_SIGMA_M / cell_m, 1)
    candidates = seen & ~cells.is_smooth & ~discoloured
    is_bare = candidates & (smoothed(cells.plants, candidates, sigma_cells) < _BARE_SHARE)
    dead, (*fields, rest) = np.zeros_like(seen), _by_field(cells, fields_m)
    for inside in (*fields, rest):
        cores = morphed(is_bare & inside, cv2.MORPH_OPEN, _MIN_DEAD_CORE_WIDTH_M / cell_m)
        grown = morphed(cores, cv2.MORPH_DILATE, 3 * sigma_cells) & inside & candidates
        for window, patch in regions(grown, 1, ring_cells(cell_m)):
            is_hole = seen[window][morphed(patch, cv2.MORPH_DILATE, 2)].all()
            if (is_hole or inside is not rest) and not _is_road(patch, cell_m):
                dead[window] |= patch
    return dead


def _is_road(patch: np.ndarray, cell_m: float) -> bool:
    """Return whether the mask `patch` is a long strip that is narrower than `_MAX_ROAD_WIDTH_M` throughout."""
    width_cells = 2 * cv2.distanceTransform(np.pad(patch, 1).view(np.uint8), cv2.DIST_L2, 5).max()
    return bool(width_cells * cell_m < _MAX_ROAD_WIDTH_M and patch.sum() > _MIN_ROAD_ELONGATION * width_cells**2)


def like_grounds(cells: CropCells, fields_m: Sequence[shapely.Geometry], damaged: np.ndarray) -> Iterator[LikeGround]:
    """Yield the crop inside each field's boundary, and then the rest in pieces of like crop.

    The mask `damaged` marks dead or discoloured crop, which counts as crop although it has no green plants.
    """
    cell_m, seen = cells.grid.cell_m, cells.seen > 0.5
    crop, margin = seen & ~_not_crop(cells, seen & ~damaged), ring_cells(cells.grid.cell_m)
    min_cells, (*fields, rest) = _MIN_GROUND_M2 / cell_m**2, _by_field(cells, fields_m)
    for inside in fields:
        if (own := inside & crop).sum() >= min_cells:
            (box,) = ndimage.find_objects(own.view(np.uint8))
            rows, columns = (slice(max(each.start - margin, 0), each.stop + margin) for each in box)
            yield LikeGround((rows, columns), own[rows, columns], ~(inside & seen)[rows, columns], has_boundary=True)
    wide_crop = morphed(rest & crop, cv2.MORPH_OPEN, _MIN_FIELD_WIDTH_M / cell_m)
    wide_crop = rest & crop & morphed(wide_crop, cv2.MORPH_DILATE, _MIN_FIELD_WIDTH_M / 2 / cell_m)  # with its corners
    for window, own in regions(wide_crop, min_cells, margin):
        *younger_parts, main_part = _by_age(cells.plants[window], own, damaged[window], cell_m)
        for part in (*younger_parts, main_part):
            if part.sum() >= min_cells:
                yield LikeGround(window, part, ~seen[window], has_boundary=False, is_younger=part is not main_part)


def _not_crop(cells: CropCells, seen: np.ndarray) -> np.ndarray:
    """Find bare, smooth and uneven ground, with the edge that is mixed with it."""
    cell_m = cells.grid.cell_m
    any_bare = morphed(seen & (cells.plants < _BARE_SHARE), cv2.MORPH_OPEN, _BARE_WIDTH_M / cell_m)
    not_crop = cells.is_smooth & seen
    for window, part in regions(any_bare, _MAX_BARE_SPOT_M2 / cell_m**2, 0):
        not_crop[window] |= part
    planted = seen & ~any_bare & ~not_crop
    near, far = (smoothed(np.log(cells.brightness + 30), planted, sigma_m / cell_m) for sigma_m in _UNEVEN_SIGMAS_M)
    unevenness = np.sqrt(smoothed(np.square(near - far), planted, _UNEVEN_SIGMAS_M[1] / cell_m))
    not_crop |= seen & (unevenness > _MAX_UNEVENNESS)
    return morphed(not_crop, cv2.MORPH_DILATE, max(_BARE_WIDTH_M / cell_m, 2))


def _by_age(plants: np.ndarray, crop: np.ndarray, damaged: np.ndarray, cell_m: float) -> Iterator[np.ndarray]:
    """Yield the wide, open stretches that lie beside the rest of a crop, and last that rest."""
    undamaged = crop & ~damaged
    if not undamaged.any():
        yield crop
        return
    wide = smoothed(plants, undamaged, _AGE_SIGMA_M / cell_m)
    split, _ = cv2.threshold(cv2.convertScaleAbs(wide[undamaged], alpha=255), 0, 1, cv2.THRESH_OTSU)
    is_open, rest = undamaged & (255 * wide < split), crop.copy()
    if is_open.any() and wide[undamaged & ~is_open].mean() > _AGE_RATIO * wide[is_open].mean():
        for window, own in regions(is_open, _MIN_OTHER_FIELD_M2 / cell_m**2, ring_cells(cell_m)):
            if not is_enclosed(ring_around(own, cell_m), crop[window]):
                other = np.zeros_like(crop)
                other[window] = own
                rest &= ~other
                yield other
    yield rest
