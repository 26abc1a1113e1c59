"""Writes a picture of ground as a GeoTIFF."""

from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from rasterio.transform import Affine

UTM, CORNER_M = "EPSG:32723", (210_000, 7_653_000)


def write_orthomosaic(path: Path, bands: np.ndarray, gsd_m: float, **options: Any) -> Path:
    """Write (y, x, bands) pixels with their top-left corner at CORNER_M. `options` go to GDAL."""
    height, width, count = bands.shape
    place = {"crs": UTM, "transform": Affine(gsd_m, 0, CORNER_M[0], 0, -gsd_m, CORNER_M[1])}
    colour_tags = {"photometric": "rgb"} if count >= 3 else {}
    path.parent.mkdir(parents=True, exist_ok=True)
    with rasterio.open(
        path, "w", "GTiff", width, height, count, dtype=bands.dtype, **place | colour_tags | options
    ) as file:
        file.write(bands.transpose(2, 0, 1))
    return path
