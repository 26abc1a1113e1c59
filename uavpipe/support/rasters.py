"""Opens a raster with GDAL so that only that one file is read."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import rasterio

from uavpipe.errors import InputError

_GDAL_OPTIONS = {
    # GDAL opens .msk, .ovr and .aux sidecars with any driver, and a VRT can name any URL or file.
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",
    "GDAL_PAM_ENABLED": "NO",
    # The optimised decoder returns wrong pixels for a truncated PNG, and no error.
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",
    # A file in strips is decoded again for each window unless its rows stay in the block cache.
    "GDAL_CACHEMAX": 128_000_000,
}


@contextmanager
def open_raster(path: Path, driver: str = "GTiff") -> Iterator[rasterio.DatasetReader]:
    """Open `path` for reading with `driver`, with all sidecar files hidden from GDAL.

    Raises:
        InputError: The file's own metadata refers to another file.
        rasterio.errors.RasterioError: The file can't be read.
    """
    with rasterio.Env(**_GDAL_OPTIONS):
        with warnings.catch_warnings(action="ignore", category=rasterio.errors.NotGeoreferencedWarning):
            dataset = rasterio.open(path.absolute(), driver=driver)
        with dataset:
            if dataset.get_tag_item("OVERVIEW_FILE", "OVERVIEWS"):
                raise InputError(
                    f"The raster {path} refers to another file in its OVERVIEW_FILE metadata, which is not allowed. "
                    "Export it again without external overviews."
                )
            yield dataset
