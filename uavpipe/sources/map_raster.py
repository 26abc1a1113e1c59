"""A map file with its sidecars: georeferencing, named bands, and windows of pixels with their validity."""

import math
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import cv2
import numpy as np
import pyproj
import rasterio
import rasterio.shutil
from affine import Affine
from rasterio._err import CPLE_BaseError
from rasterio.enums import MaskFlags, Resampling
from rasterio.errors import RasterioError
from rasterio.windows import Window

from uavpipe.errors import InputError, OutputError
from uavpipe.sources.capture_date import parse_timestamp
from uavpipe.sources.map_bands import BandLayout, BandMetadata, identify_bands
from uavpipe.sources.map_sidecars import PamMetadata, find_sidecars, read_pam_file, read_prj_file, read_world_file
from uavpipe.sources.tiff_structure import has_truncated_tags
from uavpipe.support.band_names import ALPHA_BAND
from uavpipe.support.rasters import open_raster

GDAL_DRIVERS = {
    **dict.fromkeys((".tif", ".tiff"), "GTiff"),
    **dict.fromkeys((".jpg", ".jpeg"), "JPEG"),
    **{".png": "PNG", ".bmp": "BMP", ".webp": "WEBP"},
}
MAX_BAND_COUNT = 32
_SAMPLE_SIDE_PX = 256
_SAMPLES_PER_SIDE = 5
_BLANK_KERNEL = np.ones((9, 9), np.uint8)
"""In a map with no mask, a black or white area at least this large is no data."""


@contextmanager
def open_map_file(path: Path, driver: str) -> Iterator[rasterio.DatasetReader]:
    """Open `path` with `driver`, and turn any read error into an InputError."""
    message = f"Cannot read the map {path}: it is damaged, or was not copied whole."
    try:
        with open_raster(path, driver) as dataset:
            if driver == "GTiff" and has_truncated_tags(path):
                raise InputError(message)
            yield dataset
    except (RasterioError, CPLE_BaseError, OSError) as error:
        raise InputError(message) from error


class MapRaster:
    """The metadata of a map, which is read before any pixel, and access to its bands by name."""

    def __init__(self, path: Path) -> None:
        """Read the metadata of `path` and its sidecars.

        Raises:
            InputError: A file is damaged, or the georeferencing is incomplete.
        """
        self.path, self.sidecars = path, find_sidecars(path)
        self._pixel_file = path, GDAL_DRIVERS[path.suffix.lower()]
        pam = read_pam_file(self.sidecars.pam_file) if self.sidecars.pam_file else PamMetadata()
        with open_map_file(*self._pixel_file) as dataset:
            if dataset.count > MAX_BAND_COUNT:
                raise InputError(f"The map {path} has {dataset.count} bands; the limit is {MAX_BAND_COUNT}.")
            self.size_px = (dataset.width, dataset.height)
            self.transform = pam.transform or self._read_transform(dataset)
            self.crs = pam.crs or self._read_crs(dataset)
            tags = dataset.tags()
            self.clock = parse_timestamp(tags.get("TIFFTAG_DATETIME") or tags.get("EXIF_DateTimeOriginal", ""))
            self.nodata = dataset.nodata if pam.nodata is None else pam.nodata
            self._descriptions = [pam.descriptions.get(i, text or "") for i, text in enumerate(dataset.descriptions, 1)]
            self._colour_tags = [tag.name for tag in dataset.colorinterp]

    def identify_bands(self, option_names: Sequence[str]) -> BandLayout:
        """Name the bands by `option_names`, which are those of --bands, or else by the file's metadata."""
        with open_map_file(*self._pixel_file) as dataset:
            blocks = [dataset.read(window=window)[:, ::4, ::4] for window in self.list_sample_windows()]
        samples = np.concatenate(blocks, axis=1)
        samples = samples[:, (samples != samples[0]).any(0)]  # a background has one value in all bands
        return identify_bands(
            self.path, list(map(BandMetadata, self._descriptions, self._colour_tags, samples)), option_names
        )

    def list_sample_windows(self) -> list[Window]:
        """List small windows on a regular grid over the map, from top to bottom."""
        width, height = (min(side, _SAMPLE_SIDE_PX) for side in self.size_px)
        lefts, tops = (
            np.unique(np.linspace(0, side - min(side, _SAMPLE_SIDE_PX), _SAMPLES_PER_SIDE).astype(int))
            for side in self.size_px
        )
        return [Window(left, top, width, height) for top in tops for left in lefts]

    @contextmanager
    def enable_random_access(self) -> Iterator[None]:
        """Read a JPEG or PNG from a temporary tiled copy. Otherwise each window would be decoded from the top row."""
        original = self._pixel_file
        if original[1] == "GTiff":
            yield
            return
        with tempfile.TemporaryDirectory(prefix="uavpipe-") as directory:
            required_bytes = math.prod(self.size_px) * len(self._colour_tags)
            if shutil.disk_usage(directory).free < required_bytes:
                raise OutputError(
                    f"Reading the map {self.path} takes {required_bytes / 1e6:,.0f} MB in {tempfile.gettempdir()}. "
                    "Free that much, or convert the map to a GeoTIFF."
                )
            copy_path = Path(directory, "map.tif")
            with open_map_file(*original) as dataset:
                rasterio.shutil.copy(dataset, copy_path, driver="GTiff", tiled=True, compress="lzw", bigtiff="if_safer")
            self._pixel_file = copy_path, "GTiff"
            try:
                yield
            finally:
                self._pixel_file = original

    def read_windows(
        self, layout: BandLayout, names: Sequence[str], requests: Sequence[tuple[Window, tuple[int, int]]]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        """Read the bands called `names` for each of `requests`, which is a window and the (height, width) to give it.

        Returns:
            For each, the (y, x, band) values, with the scale and offset applied unless they have 8 bits, and a (y, x)
            mask of the pixels that have data by alpha, the no-data value and any mask band together.
        """
        indexes, results = layout.get_indexes(names), []
        with open_map_file(*self._pixel_file) as dataset:
            scales, offsets = (
                np.array(each, np.float32)[np.subtract(indexes, 1)] for each in (dataset.scales, dataset.offsets)
            )
            for window, shape in requests:
                planes = dataset.read(indexes, window=window, out_shape=shape, resampling=Resampling.average)
                is_valid = self._read_validity(dataset, layout, planes, window)
                values = np.ascontiguousarray(planes.transpose(1, 2, 0))
                if values.dtype != np.uint8:
                    values = np.where(is_valid[..., None], values, 0).astype(np.float32) * scales + offsets
                results.append((values, is_valid))
        return results

    def _read_validity(
        self, dataset: rasterio.DatasetReader, layout: BandLayout, planes: np.ndarray, window: Window
    ) -> np.ndarray:
        """Combine all masks. GDAL's own mask uses only one of them, and alpha only as the last of 2 or 4 bands."""
        shape, flags = planes.shape[1:], dataset.mask_flag_enums[0]
        masks = [dataset.read(index, window=window, out_shape=shape) > 0 for index in layout.get_indexes([ALPHA_BAND])]
        if MaskFlags.per_dataset in flags and MaskFlags.alpha not in flags:
            masks.append(dataset.read_masks(1, window=window, out_shape=shape) > 0)
        if mask_path := self.sidecars.mask_file:
            with open_map_file(mask_path, "GTiff") as mask:
                if mask.shape != dataset.shape:
                    raise InputError(f"The mask {mask_path} has {mask.shape} pixels, and its map {dataset.shape}.")
                masks.append(mask.read(1, window=window, out_shape=shape) > 0)
        if self.nodata is not None:
            is_nodata = planes == self.nodata
            is_in_range = planes.dtype == np.uint8 or self.nodata == 0  # a dark or bright pixel has it in one band
            masks.append(~(is_nodata.all(0) if is_in_range else is_nodata.any(0)))
        if not masks:
            is_blank = (planes == 0).all(0) | (planes == (255 if planes.dtype == np.uint8 else 65535)).all(0)
            masks.append(~cv2.morphologyEx(is_blank.view(np.uint8), cv2.MORPH_OPEN, _BLANK_KERNEL).view(bool))
        if planes.dtype.kind == "f":
            masks.append(np.isfinite(planes).all(0))
        return np.logical_and.reduce(masks)

    def _read_transform(self, dataset: rasterio.DatasetReader) -> Affine:
        if not dataset.transform.is_identity:
            return dataset.transform
        if self.sidecars.world_file:
            return read_world_file(self.sidecars.world_file)
        raise InputError(
            f"The map {self.path} has no pixel size and origin. Warp it to a GeoTIFF, or put its world file beside it."
        )

    def _read_crs(self, dataset: rasterio.DatasetReader) -> pyproj.CRS:
        if dataset.crs:
            return pyproj.CRS(dataset.crs.to_wkt())
        if self.sidecars.prj_file:
            return read_prj_file(self.sidecars.prj_file)
        raise InputError(
            f"The map {self.path} does not state its coordinate reference system. Put a file {self.path.stem}.prj "
            "beside it that holds the system as WKT, or as a code such as EPSG:32723."
        )
