"""Runs a model on tiles of a picture, and gives one set of `sv.Detections`."""

from collections.abc import Sequence

import numpy as np
import shapely
import supervision as sv

from uavpipe.analyses.yolo.leaf_scores import weighed_by_maps
from uavpipe.analyses.yolo.model import Model
from uavpipe.detections.association import join_seams, without_duplicates
from uavpipe.detections.columns import detections_of, is_truncated, stacked, with_outlines
from uavpipe.detections.lesions import LeafMaps
from uavpipe.geometry.homography import translation, warp
from uavpipe.geometry.polygons import main_parts
from uavpipe.geometry.raster import HostRaster, Raster
from uavpipe.models.card import ModelCard
from uavpipe.models.lesion_maps import MAP_CELL_PX, MAPS
from uavpipe.quality.light import Light
from uavpipe.tiling.atlas import Cell, lay_out
from uavpipe.tiling.request import MIN_SCORE_SHARE
from uavpipe.tiling.tiles import Tile, covering_tiles
from uavpipe.tiling.whole_image import picture_grid

_MIN_AREA_PX = 4
"""Less has no shape."""
_MIN_OWN_SHARE = 0.25
"""Of an outline on a shared atlas. Less has spilled over from the next cell, which is other ground."""


def detect_in_tiles(
    model: Model,
    raster: Raster,
    tiles: Sequence[Tile],
    px_to_grid: np.ndarray,
    *,
    min_score: float | None = None,
    faint_share: float = MIN_SCORE_SHARE,
    light: Light | None = None,
) -> sv.Detections:
    """Detect objects in tiles of a picture, and join them across the seams. Outlines are in grid pixels.

    A model with lesion maps leaves them in the metadata, as `LeafMaps`.
    """
    card, by_tile, maps = model.card, {}, {}
    atlases = list(lay_out(tiles, px_to_grid, card.tile_px))
    with model.lock:
        found = model.backend().detect(raster, atlases, min_score or MIN_SCORE_SHARE * card.min_confidence, light)
        for atlas, detections in zip(atlases, found, strict=True):
            for cell in atlas.cells:
                by_tile[cell.tile] = _in_tile(detections, cell, tiles[cell.tile], is_shared=len(atlas.cells) > 1)
                if MAPS in detections.metadata:
                    (x, y), side = np.floor_divide(cell.corner_px, MAP_CELL_PX), cell.side_px // MAP_CELL_PX
                    maps[tiles[cell.tile].corner_px] = detections.metadata[MAPS][:, y : y + side, x : x + side]
    pieces = stacked([by_tile[index] for index in range(len(tiles))], len(card.classes))
    joined = join_seams(pieces, np.array([tile.shown for tile in tiles]), faint_share * card.min_confidence)
    if maps:
        joined.metadata[MAPS] = LeafMaps(list(maps), list(maps.values()))
    return joined


def detect_in_picture(model: Model, rgb: np.ndarray, zoom: float, min_score: float | None = None) -> sv.Detections:
    """Detect the objects in a whole picture, which `zoom` brings to the model's scale, the most confident first."""
    found, px_to_grid = detect_on_grid(model, rgb, zoom, min_score)
    found = one_each(found, model.card)
    return with_outlines(found, warp(np.linalg.inv(px_to_grid), found["outline"]))


def detect_on_grid(
    model: Model, rgb: np.ndarray, zoom: float, min_score: float | None = None
) -> tuple[sv.Detections, np.ndarray]:
    """Apply `detect_in_tiles` to all of `rgb`. Return its result, and the matrix from `rgb` to the grid."""
    px_to_grid, region = picture_grid(rgb.shape[1::-1], zoom)
    tiles = covering_tiles(region, model.card.tile_px)
    return detect_in_tiles(model, HostRaster(rgb), tiles, px_to_grid, min_score=min_score), px_to_grid


def one_each(found: sv.Detections, card: ModelCard) -> sv.Detections:
    """Leave one detection for each object that `detect_in_tiles` found in a picture, the most confident first."""
    objects = without_duplicates(found, card.is_closeup)
    return weighed_by_maps(objects, found.metadata[MAPS], card) if MAPS in found.metadata else objects


def _in_tile(on_atlas: sv.Detections, cell: Cell, tile: Tile, is_shared: bool) -> sv.Detections:
    """Take the detections of one cell, and cut them down to what its tile shows."""
    low_px = np.array(cell.corner_px) - 0.5
    rows = ((on_atlas.xyxy[:, 2:] > low_px) & (on_atlas.xyxy[:, :2] < low_px + cell.side_px)).all(1)
    outlines = warp(translation(*np.subtract(tile.corner_px, cell.corner_px)), on_atlas["outline"][rows])
    least_px = np.maximum(_MIN_AREA_PX, _MIN_OWN_SHARE * shapely.area(outlines) if is_shared else 0)
    cut = ~shapely.contains_properly(tile.shown, outlines)
    outlines[cut] = [main_parts(part) for part in shapely.intersection(outlines[cut], tile.shown)]
    kept = shapely.area(outlines) >= least_px
    return detections_of(outlines[kept], on_atlas["scores"][rows][kept], is_truncated(outlines[kept], tile.shown))
