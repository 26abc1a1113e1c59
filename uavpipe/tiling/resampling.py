"""Cuts a tile from a frame: seen from straight above, at the model's scale."""

import cv2
import numpy as np
import shapely

from uavpipe.geometry.homography import project, resizing, scale_at, translation
from uavpipe.quality.light import Light
from uavpipe.tiling.atlas import Atlas

PADDING_RGB = (114, 114, 114)  # what YOLO's training pads with
_SHRINK_FIRST_BELOW = 0.75
"""Sampling alone aliases from about this zoom down."""


def cut_tile(
    rgb: np.ndarray, frame_to_tile: np.ndarray, shown: shapely.Polygon, tile_px: int, light: Light | None = None
) -> np.ndarray:
    """Resample one tile from a frame.

    `shown` is the part of the tile that the frame shows, in tile pixels like the result of `frame_to_tile`.
    """
    (left, top, right, bottom), zoom = crop_for(frame_to_tile, shown)
    crop, to_tile = rgb[top:bottom, left:right], frame_to_tile @ translation(left, top)
    if zoom < 1:
        crop = cv2.resize(crop, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA)
        to_tile = to_tile @ resizing(1 / zoom, 1 / zoom)
    if light:
        crop = light.standardise(crop)
    return cv2.warpPerspective(crop, to_tile, (tile_px, tile_px), borderValue=PADDING_RGB)


def crop_for(frame_to_tile: np.ndarray, shown: shapely.Polygon) -> tuple[list[int], float]:
    """Give the box of the frame that a tile needs, and its zoom before the warp, which alone would alias."""
    corners_px = project(np.linalg.inv(frame_to_tile), shapely.get_coordinates(shown))
    zoom = float(scale_at(frame_to_tile, corners_px.mean(0)))
    low = np.maximum(np.floor(corners_px.min(0) - 3 / min(zoom, 1)), 0)
    high = np.ceil(corners_px.max(0) + 3 / min(zoom, 1))
    return [int(each) for each in (*low, *high)], zoom if zoom < _SHRINK_FIRST_BELOW else 1


def paint_atlas(rgb: np.ndarray, atlas: Atlas, light: Light | None = None) -> np.ndarray:
    """Paint an atlas's cells from a frame."""
    painted = np.full((atlas.side_px, atlas.side_px, 3), PADDING_RGB[0], np.uint8)
    for cell in atlas.cells:
        (x, y), side_px = cell.corner_px, cell.side_px
        painted[y : y + side_px, x : x + side_px] = cut_tile(rgb, cell.px_to_cell, cell.shown, side_px, light)
    return painted
