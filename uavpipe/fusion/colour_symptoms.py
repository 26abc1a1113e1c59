"""Judges a colour symptom against the crop around it: where its outline ends, and whether it stands out at all."""

from collections.abc import Iterable, Sequence

import cv2
import numpy as np
import shapely

from uavpipe.geometry.camera import whole_picture
from uavpipe.geometry.homography import scaling, translation, warp
from uavpipe.geometry.masks import mask_to_polygon, polygon_to_mask, whole_mask_to_polygon
from uavpipe.geometry.polygons import polygonal, with_holes_filled
from uavpipe.models.card import ModelCard
from uavpipe.quality.colour_map import (
    AROUND_CELLS,
    BLUE_SHARE,
    CELL_MODEL_PX,
    CHANNELS,
    GREENNESS,
    PLANT_GREENNESS,
    RED_SHARE,
    ColourMap,
)

_MIN_AREA_TILES = 0.2
"""A smaller patch is mostly whole in one tile, and holds too few rows to tell its colour by."""
_MAX_CELLS = 768
"""It bounds the work for a patch as large as a field."""
_BLUR_MODEL_PX = 10
"""It evens out rows and the soil between them."""
_ALIKE_SHARE = 0.4
"""Of the step in colour from the patch to the green crop."""
_MIN_STEP = 6
"""In 255ths. A smaller step is lost in the crop's own variation."""
_MAX_ADDED_SHARE = 0.6
"""Of what the model outlined. More is no missed corner, but soil or a roof of the same colour."""
_MIN_CHANGE_MODEL_PX = 14
"""The model's own edge stands wherever the colours would move it by less."""
_MIN_GREEN_AROUND = 0.04
"""The mean greenness of a crop that covers about a seventh of the ground."""
_MAX_GREEN_INSIDE = 0.85
"""Times that of the plants around. A thin crop has less green in all, but its plants are as green as any."""
_PLANT_PERCENTILE = 85
"""The greenest cells are compared, but not the few that weeds or a loose outline bring."""
_MIN_CONTRASTING_SHARE = 0.15
"""Of the outline's whole surround. A patch that runs out of the picture may be the field itself."""
_MIN_WIDE_AREA_MODEL_PX = 40_000
"""About 150 m2 for `canopy`. A larger patch may border on tracks or the map's edge, so only its green sides count."""


def reach_of(outline: shapely.Polygon, card: ModelCard, model_px: float) -> shapely.Polygon:
    """Give the ground that a mended outline could take in; none for a small one. A model's pixel is `model_px` long."""
    tile = card.tile_px * model_px
    return outline.buffer(tile, 2) if outline.area >= _MIN_AREA_TILES * tile**2 else shapely.Polygon()


def mended(
    outline: shapely.Polygon, within: shapely.Geometry, maps: Sequence[ColourMap], model_px: float
) -> shapely.Polygon:
    """Add the ground `within` that adjoins the patch and has its colour, and take away what has the green crop's.

    A tile that holds only a corner of a patch, or nothing else, may miss its part or claim too much.
    """
    if within.is_empty:
        return outline
    low, high = np.reshape(shapely.total_bounds([within, outline]), (2, 2))
    cell = max(CELL_MODEL_PX * model_px, (high - low).max() / _MAX_CELLS)
    to_plane, size = translation(*low) @ scaling(cell, cell), np.ceil((high - low) / cell).astype(int) + 1
    inside, allowed = (polygon_to_mask(warp(np.linalg.inv(to_plane), each), size[::-1]) for each in (outline, within))
    blur_cells = _BLUR_MODEL_PX * model_px / cell
    colours, is_known = _laid_out(maps, to_plane, size, blur_cells)
    patch, around = colours[inside & is_known], colours[allowed & is_known & ~inside]
    if not (len(patch) and len(around)):
        return outline
    patch_colour = np.median(patch, axis=0)
    crop_colour = np.median(around[around[:, GREENNESS] >= np.percentile(around[:, GREENNESS], 60)], axis=0)
    shares = [RED_SHARE, BLUE_SHARE]
    step = np.linalg.norm((crop_colour - patch_colour)[shares])
    if step < _MIN_STEP or crop_colour[GREENNESS] <= patch_colour[GREENNESS]:
        return outline
    like_patch, like_crop = (
        is_known & (np.linalg.norm((colours - colour)[..., shares], axis=-1) < _ALIKE_SHARE * step)
        for colour in (patch_colour, crop_colour)
    )
    width = 2 * round(_MIN_CHANGE_MODEL_PX * model_px / cell / 2) + 1
    disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (width, width))
    added, removed = (_wide_parts(each, disc) for each in (like_patch & allowed & ~inside, like_crop & inside))
    if added.sum() > _MAX_ADDED_SHARE * inside.sum():
        added[:] = False
    votes = cv2.GaussianBlur(np.where((inside | added) & ~removed, 1.0, -1.0 * allowed), (0, 0), blur_cells)
    rounded = (votes > 0) & (allowed | inside)
    _, parts = cv2.connectedComponents(rounded.astype(np.uint8))
    overlaps = np.bincount(parts[inside & rounded], minlength=1)
    return warp(to_plane, mask_to_polygon(parts == overlaps.argmax())) if overlaps.any() else outline


def _wide_parts(mask: np.ndarray, disc: np.ndarray) -> np.ndarray:
    """Keep the parts that the disc fits into, with their corners."""
    cores = cv2.erode(mask.astype(np.uint8), disc)
    return mask & (cv2.dilate(cores, disc, iterations=3) > 0)


def _laid_out(
    maps: Sequence[ColourMap], to_plane: np.ndarray, size: np.ndarray, blur_cells: float
) -> tuple[np.ndarray, np.ndarray]:
    """Average the maps on one grid of this width and height, smooth it, and mark the cells that any map shows."""
    sums, counts = np.zeros((*size[::-1], len(CHANNELS)), np.float32), np.zeros(size[::-1], np.float32)
    for each in maps:
        for total, cells in ((sums, each.cells), (counts, np.ones(each.cells.shape[:2], np.uint8))):
            total += cv2.warpPerspective(cells, each.from_plane @ to_plane, size.tolist(), flags=cv2.WARP_INVERSE_MAP)
    smooth_sums, smooth_counts = (cv2.GaussianBlur(total, (0, 0), blur_cells) for total in (sums, counts))
    return smooth_sums / np.maximum(smooth_counts[..., None], 1e-6), counts > 0


def stands_out(outline: shapely.Geometry, maps: Iterable[ColourMap], model_px: float) -> bool:
    """Tell whether enough of the outline's surround is greener crop. `model_px` is a model's pixel in its plane.

    Inside and outside are compared within one picture, so a change of light between pictures is no contrast.
    """
    surround = get_surround(outline, model_px)
    is_wide = outline.area >= _MIN_WIDE_AREA_MODEL_PX * model_px**2
    contrasting = shapely.union_all(
        [_contrasting(outline, surround & _trace_green_crop(each) if is_wide else surround, each) for each in maps]
    )
    return bool(contrasting.area > _MIN_CONTRASTING_SHARE * surround.area)


def get_surround(outline: shapely.Geometry, model_px: float) -> shapely.Geometry:
    """Return the ring around `outline` that it is compared with. `model_px` is a model's pixel in its plane."""
    solid = with_holes_filled(outline)
    return solid.buffer(AROUND_CELLS * CELL_MODEL_PX * model_px, 3) - solid


def _trace_green_crop(colours: ColourMap) -> shapely.Geometry:
    """Return the part of the plane where `colours` shows green crop, with the soil between its rows."""
    if not _get_extent(colours):
        return shapely.Polygon()
    mean_greenness = cv2.blur(colours.cells[..., GREENNESS], (AROUND_CELLS, AROUND_CELLS)) / 255
    green_px = whole_mask_to_polygon(mean_greenness >= _MIN_GREEN_AROUND)
    return polygonal(warp(np.linalg.inv(colours.from_plane), green_px))


def _contrasting(outline: shapely.Geometry, surround: shapely.Geometry, colours: ColourMap) -> shapely.Geometry | None:
    """Give the part of the surround that one map shows, if that is greener than the inside."""
    inside, around = (sample_cells(shape, colours) for shape in (outline, surround))
    if not (inside.size and around.size) or around[:, GREENNESS].mean() < _MIN_GREEN_AROUND:
        return None
    plants_inside, plants_around = (
        np.percentile(each[:, PLANT_GREENNESS], _PLANT_PERCENTILE) for each in (inside, around)
    )
    return surround & _get_extent(colours) if plants_inside <= _MAX_GREEN_INSIDE * plants_around else None


def sample_cells(shape: shapely.Geometry, colours: ColourMap) -> np.ndarray:
    """Return the (n, channels) cells of `colours` within `shape`, from 0 to 1."""
    shown = warp(colours.from_plane, shape & _get_extent(colours))
    return colours.cells[polygon_to_mask(shown, colours.cells.shape)] / 255


def _get_extent(colours: ColourMap) -> shapely.Geometry:
    """Return the part of the plane that `colours` shows. It is empty if the map reaches above the horizon."""
    extent = warp(np.linalg.inv(colours.from_plane), whole_picture(colours.cells.shape[1::-1]))
    return extent if shapely.is_valid(extent) else shapely.Polygon()
