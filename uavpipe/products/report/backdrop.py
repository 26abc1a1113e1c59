"""The mosaic as one picture for the report's map."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import pyproj
from rasterio.enums import Resampling
from rasterio.errors import RasterioError

from uavpipe.geometry.crs import LocalGround
from uavpipe.store.frames import as_jpeg
from uavpipe.support.pages import data_url
from uavpipe.support.rasters import open_raster

_MAX_PIXELS, _MAX_SIDE_PX = 12e6, 8000
"""Phones refuse to draw much more."""
_MAX_BYTES, _QUALITIES = 4_000_000, (80, 60, 35, 15)
"""The map's share of the page. Qualities are tried in turn until it fits."""
_MAP_GREY = 0xE4


def backdrop(mosaic: Path, ground: LocalGround) -> dict[str, Any] | None:
    """Turn the mosaic from UTM to the run's ground, where north is up. None without a mosaic that can be read."""
    try:
        with open_raster(mosaic) as file:
            corners_utm = np.array(
                [file.xy(*corner, offset="ul") for corner in ((0, 0), (0, file.width), (file.height, 0))]
            )
            to_ground = pyproj.Transformer.from_crs(file.crs.to_wkt(), ground.crs, always_xy=True)
            corners_m = np.column_stack(to_ground.transform(*corners_utm.T))
            all_m = np.vstack([corners_m, corners_m[1] + corners_m[2] - corners_m[0]])
            (west, _), (_, north), sides_m = all_m.min(0), all_m.max(0), np.ptp(all_m, axis=0)
            pixel_m = max(file.res[0], np.sqrt(sides_m.prod() / _MAX_PIXELS), sides_m.max() / _MAX_SIDE_PX)
            shape = tuple(max(round(side * file.res[0] / pixel_m), 1) for side in file.shape)
            planes = file.read([3, 2, 1], out_shape=shape, resampling=Resampling.bilinear)
            planes[:, file.read_masks(1, out_shape=shape) == 0] = _MAP_GREY
    except RasterioError:
        return None
    width, height = np.ceil(sides_m / pixel_m).astype(int).tolist()
    source_px, target_px = [(0, 0), (shape[1], 0), (0, shape[0])], (corners_m - (west, north)) / (pixel_m, -pixel_m)
    matrix = cv2.getAffineTransform(*(np.array(each, np.float32) - 0.5 for each in (source_px, target_px)))
    bgr = cv2.warpAffine(cv2.merge(list(planes)), matrix, (width, height), borderValue=(_MAP_GREY,) * 3)
    for quality in _QUALITIES:
        if len(jpeg := as_jpeg(bgr, quality)) <= _MAX_BYTES:
            break
    return {
        "url": data_url("jpeg", jpeg),
        "bounds": [[north - height * pixel_m, west], [north, west + width * pixel_m]],
    }
