"""mosaic.tif: the stored frames laid on the ground, a block at a time, so that memory stays the same."""

from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pyproj
import rasterio
import shapely
from rasterio.enums import Resampling
from rasterio.windows import Window

from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.grid import Grid
from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import polygonal
from uavpipe.store.names import MOSAIC
from uavpipe.store.pasting import Paster, Piece
from uavpipe.store.views import GROUND, StoredView
from uavpipe.support.files import replacing
from uavpipe.support.machine import usable_cores

_FINEST_M, _MAX_PIXELS = 0.025, 400e6
"""A backdrop needs no finer pixels, and a GIS opens this many with ease."""
_BLOCK_PX, _TILE_PX = 1024, 256
"""With the caches, the block's size bounds the memory."""
_GDAL_CACHE_BYTES, _MAX_THREADS = 8_000_000, 4
_COVERED_SHARE = 0.98
"""A model's frame is left out if those stored for the mosaic show this much of it."""
_GEOTIFF = {"driver": "GTiff", "count": 3, "dtype": "uint8", "tiled": True, "bigtiff": "if_safer"}
_JPEG = {"compress": "jpeg", "photometric": "ycbcr", "jpeg_quality": 85}


class _StoppedError(Exception):
    pass


def write_mosaic(
    run_folder: Path, views: Iterable[StoredView], ground: LocalGround, must_stop: Callable[[], bool]
) -> None:
    """Write the stored frames as one GeoTIFF. Nothing is written if none is on the map, or if it has to stop."""
    crs = ground.utm_zone()
    to_utm = pyproj.Transformer.from_crs(ground.crs, crs, always_xy=True)
    placed = [view for view in views if view.to_ground is not None and view.picture(run_folder).exists()]
    own = [_piece(view, run_folder, to_utm) for view in placed if view.model == GROUND]
    others = _not_covered([_piece(view, run_folder, to_utm) for view in placed if view.model != GROUND], own)
    pieces = sorted([*own, *others], key=lambda piece: -round(3 * np.log2(piece.gsd_m)))
    if not pieces:
        return
    box = shapely.box(*shapely.total_bounds([piece.window_m for piece in pieces]))
    usual_m = np.median([*(piece.gsd_m for piece in own), *(2 * piece.gsd_m for piece in others)])
    grid = Grid.around(box.bounds, max(_FINEST_M, float(usual_m), np.sqrt(box.area / _MAX_PIXELS)))
    (height, width), threads = grid.shape, min(usable_cores(), _MAX_THREADS)
    layout = {"width": width, "height": height, "crs": crs, "transform": grid.transform}
    try:
        with (
            rasterio.Env(GDAL_CACHEMAX=_GDAL_CACHE_BYTES, GDAL_TIFF_INTERNAL_MASK=True, GDAL_NUM_THREADS=threads),
            replacing(run_folder / MOSAIC) as draft,
        ):
            with rasterio.open(draft.absolute(), "w", **_GEOTIFF, **_JPEG, **layout) as mosaic:
                _paint(mosaic, Paster(pieces), grid, must_stop)
                halvings = int(np.log2(max(width, height, _TILE_PX) / _TILE_PX))
                mosaic.build_overviews([2 << step for step in range(halvings)], Resampling.average)
            _check_whole(draft)
    except _StoppedError:
        return


def _piece(view: StoredView, run_folder: Path, ground_to_utm: pyproj.Transformer) -> Piece:
    """Lay one stored frame. Over it, the step from the flight's ground to UTM is a turn and a stretch."""
    assert view.to_ground is not None
    window_m = polygonal(warp(view.to_ground, view.window_px))
    points_m = shapely.get_coordinates(window_m.centroid) + np.array([(0, 0), (1, 0), (0, 1)])
    utm = np.column_stack([*ground_to_utm.transform(*points_m.T), np.ones(3)])
    affine = np.linalg.solve(np.column_stack([points_m, np.ones(3)]), utm).T
    return Piece(view.picture(run_folder), affine @ view.to_ground, warp(affine, window_m))


def _not_covered(pieces: Sequence[Piece], by: Sequence[Piece]) -> list[Piece]:
    index = shapely.STRtree([piece.window_m for piece in by])

    def is_covered(window_m: shapely.Geometry) -> bool:
        covered_m = shapely.union_all(index.geometries[index.query(window_m)]) & window_m
        return bool(covered_m.area >= _COVERED_SHARE * window_m.area)

    return [piece for piece in pieces if not is_covered(piece.window_m)]


def _paint(mosaic: rasterio.io.DatasetWriter, paster: Paster, grid: Grid, must_stop: Callable[[], bool]) -> None:
    for block in grid.blocks(_BLOCK_PX):
        if must_stop():
            raise _StoppedError
        bgr, painted = paster.paste(grid.part(*block))
        if painted.any():
            mosaic.write(bgr.transpose(2, 0, 1)[::-1], window=Window.from_slices(*block))
            mosaic.write_mask(painted, window=Window.from_slices(*block))


def _check_whole(path: Path) -> None:
    """GDAL writes the last blocks as it closes the file, and raises nothing if the disk is full by then."""
    with path.open("ab") as file:
        size_bytes = file.tell()
        file.write(bytes(_TILE_PX**2))
        file.flush()
        file.truncate(size_bytes)
