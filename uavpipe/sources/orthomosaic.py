"""A map in natural colour as a source: windows of it, turned so that north is up on the run's own ground."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import pyproj
import shapely
from rasterio.windows import Window

from uavpipe.errors import InputError
from uavpipe.geometry.camera import px_to_view, whole_picture
from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.datum import find_wgs84_transformation
from uavpipe.geometry.grid import Grid
from uavpipe.geometry.homography import fit_homography, project, resizing, translation, warp
from uavpipe.geometry.masks import whole_mask_to_polygon
from uavpipe.quality.map_colour import estimate_green_gain, has_swapped_bands, is_colour_mapped
from uavpipe.quality.spectrum import FALSE_COLOUR, MULTISPECTRAL, ONE_BAND, unnatural_colour
from uavpipe.sources.image import PhotoPixels, SourceImage
from uavpipe.sources.map_bands import UnknownBandsError
from uavpipe.sources.map_raster import MapRaster
from uavpipe.sources.photos import NotColourError
from uavpipe.support.band_names import RGB_BANDS

MAX_SIDE_M, MAX_PIXELS = 10_000, 20e9
"""Wider or larger than any drone's map."""
_WINDOW_PX, _OVERLAP_PX = 2048, 96
"""Windows overlap, so that an object on their edge is joined as it is between two frames."""
_RIM_PX = 2
"""Along the edge of the data, pixels are mixed with the black beyond."""
_WHITE_PERCENTILE, _WHITE_LEVEL, _MAX_MEDIAN_FOR_GAMMA = 99.5, 240, 0.2
"""Numbers of more than 8 bits are scaled so that the brightest ground is nearly white. Dark ones are linear light."""
_SAMPLE_ROW_PX = 64
_MIN_SAMPLE_PIXEL_COUNT = 1024
_OVERVIEW_SIDE_PX = 1024


class NotColourMapError(NotColourError):
    """A map that has no natural colour to analyse."""

    def __init__(self, path: Path, kind: str, detail: str) -> None:
        super().__init__(path, kind)
        self.detail = detail
        """A sentence on what its bands or pixels are."""


@dataclass(frozen=True)
class _Levels:
    white: float = 255
    gamma: float = 1
    green_gain: float = 1

    def as_bytes(self, values: np.ndarray) -> np.ndarray:
        if values.dtype == np.uint8 and self.green_gain == 1:
            return values
        gains = np.array([1, self.green_gain, 1], np.float32) / self.white
        return (255 * (values * gains).clip(0, 1) ** self.gamma + 0.5).astype(np.uint8)


class Orthomosaic:
    """The red, green and blue bands of a map. It is never read whole."""

    def __init__(self, path: Path, band_names: Sequence[str] = ()) -> None:
        """Check the map `path`, and measure its scale and its levels. `band_names` are those of --bands.

        Raises:
            NotColourMapError: It has no red, green and blue bands, or its pixels are grey or a palette's.
            UnknownBandsError: Its band order must be given.
            InputError: It is damaged, too large, or can't be placed on the Earth.
        """
        self.path, self.raster = path, MapRaster(path)
        self.size_px, self.clock = self.raster.size_px, self.raster.clock
        self._georeference()
        self.bands = self.raster.identify_bands(band_names)
        self.notes: list[str] = []
        if band_names and not self.bands.is_from_option:
            count = len(self.bands.data_names)
            self.notes.append(f"--bands does not apply to {path.name}, which has {count} bands and names them itself.")
        self._check_rgb_bands()
        samples = self._sample_pixels([*RGB_BANDS, *(["nir"] if self.bands.names.count("nir") == 1 else [])])
        pixels = samples[:, :3]
        self._levels = _measure_levels(pixels, estimate_green_gain(samples) if samples.shape[1] > 3 else 1)
        if len(pixels) >= _SAMPLE_ROW_PX:
            self._check_pixels(self._levels.as_bytes(pixels))

    def windows(self, finest_m: float) -> list[Grid]:
        """List the windows that cover the map, with pixels no finer than are needed."""
        grid = Grid.around(self.outline_m.bounds, max(self.gsd_m, finest_m))
        parts = (
            grid.part(*(slice(each.start, each.stop + _OVERLAP_PX) for each in block))
            for block in grid.blocks(_WINDOW_PX)
        )
        return [part for part in parts if part.outline_m.intersects(self.outline_m)]

    def image(self, window: Grid, number: int) -> SourceImage:
        """Read a window. Where the map has no data, it is filled with the mean of the rest."""
        rgb, valid = self._read(window)
        size_px, no_data_px = (window.shape[1], window.shape[0]), shapely.Polygon()
        if not valid.all():
            is_missing = cv2.morphologyEx((~valid).view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
            no_data_px = whole_mask_to_polygon(is_missing).buffer(_RIM_PX, join_style="mitre").simplify(_RIM_PX / 2)
            rgb[~valid] = cv2.mean(rgb, valid.view(np.uint8))[:3]
        pixels = PhotoPixels(lambda: rgb, size_px)
        return SourceImage(pixels, number, None, self.path.name, no_data=warp(px_to_view(size_px), no_data_px))

    def _georeference(self) -> None:
        """Set the run's ground, the transformation to it, and the map's outline and scale on it."""
        crs, transform = self.raster.crs, self.raster.transform
        centre = transform @ tuple(np.array(self.size_px) / 2)
        try:
            approximate = pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(*centre)
        except pyproj.exceptions.ProjError as error:
            raise InputError(f"The map {self.path} is in a local system, with no place on the Earth.") from error
        if not (abs(approximate[0]) <= 360 and abs(approximate[1]) < 89):
            raise InputError(f"The map {self.path} has coordinates that don't fit its own reference system.")
        transformation = find_wgs84_transformation(crs, (approximate[0] + 180) % 360 - 180, approximate[1])
        if transformation is None:
            raise InputError(
                f"The map {self.path} is in {crs.name!r}, whose datum has no known transformation to WGS 84 there, "
                "so its positions could be hundreds of metres off. Export or reproject it in WGS 84 or UTM."
            )
        self._to_lonlat, self.datum_accuracy_m = transformation.transformer, transformation.accuracy_m
        lon, lat = self._to_lonlat.transform(*centre)
        self.ground = LocalGround(lat, lon)
        corners = transform @ tuple((shapely.get_coordinates(whole_picture(self.size_px)) + 0.5).T)
        corner_lons, corner_lats = self._to_lonlat.transform(*corners)
        corners_m = np.column_stack(self.ground.to_ground(corner_lats, corner_lons))
        if not np.ptp(corners_m, axis=0).max() < MAX_SIDE_M or math.prod(self.size_px) > MAX_PIXELS:
            raise InputError(
                f"The map {self.path} is over the limit of {MAX_SIDE_M // 1000} km a side, "
                f"or of {MAX_PIXELS / 1e9:.0f} gigapixels."
            )
        self.outline_m = shapely.Polygon(corners_m)
        self.gsd_m = float(f"{math.sqrt(self.outline_m.area / math.prod(self.size_px)):.3g}")

    def _check_rgb_bands(self) -> None:
        names = self.bands.data_names
        if missing := [name for name in RGB_BANDS if name not in names]:
            raise NotColourMapError(
                self.path,
                ONE_BAND if len(names) == 1 else MULTISPECTRAL,
                f"{self.path.name} lacks bands that the analyses need: {', '.join(missing)}.",
            )

    def _check_pixels(self, pixels: np.ndarray) -> None:
        """Check that the (n, 3) 8-bit `pixels` agree with the bands' names."""
        kind = unnatural_colour(pixels[: len(pixels) - len(pixels) % _SAMPLE_ROW_PX].reshape(-1, _SAMPLE_ROW_PX, 3))
        kind = kind or (FALSE_COLOUR if is_colour_mapped(pixels) else None)
        if kind and len(self.bands.data_names) == len(RGB_BANDS):  # a rendered palette has no further bands
            detail = f"The pixels of {self.path.name} are not natural colour, as in a rendered index map."
            raise NotColourMapError(self.path, kind, f"{detail} If its bands are in another order, give --bands.")
        if not self.bands.is_from_option and has_swapped_bands(pixels):
            names = ",".join(self.bands.data_names)
            raise UnknownBandsError(
                f"The map {self.path} names its bands {names}, but its pixels don't look like natural colour. "
                f"Name them in the file's order with --bands: {names}, if that is right."
            )

    def _sample_pixels(self, names: Sequence[str]) -> np.ndarray:
        """Return the (n, band) values in the bands called `names` of some pixels that have data."""
        requests = [(window, (window.height, window.width)) for window in self.raster.list_sample_windows()]
        samples = self.raster.read_windows(self.bands, names, requests)
        pixels = np.concatenate([values[::2, ::2][is_valid[::2, ::2]] for values, is_valid in samples])
        if len(pixels) >= _MIN_SAMPLE_PIXEL_COUNT:
            return pixels
        width, height = (min(side, _OVERVIEW_SIDE_PX) for side in self.size_px)  # the data lies between the samples
        whole_map = Window(0, 0, *self.size_px)
        ((values, is_valid),) = self.raster.read_windows(self.bands, names, [(whole_map, (height, width))])
        return values[is_valid]

    def _read(self, window: Grid) -> tuple[np.ndarray, np.ndarray]:
        """Resample the map onto a window. Over so little ground, the step between the two is a homography."""
        size_px = window.shape[::-1]
        corners_px = shapely.get_coordinates(whole_picture(size_px))[:4]
        lons, lats = self.ground.points_to_lonlat(project(window.to_ground, corners_px)).T
        lons = (lons - self.ground.origin[1] + 180) % 360 - 180 + self.ground.origin[1]  # across the antimeridian
        in_map = self._to_lonlat.transform(lons, lats, direction="INVERSE")
        in_file_px = np.column_stack(~self.raster.transform @ in_map) - 0.5
        low_px = np.floor(in_file_px.min(0) - 1).clip(0, np.subtract(self.size_px, 1)).astype(int)
        sides_px = np.ceil(in_file_px.max(0) + 2).clip(low_px + 1, self.size_px).astype(int) - low_px
        read_px = np.maximum(np.rint(sides_px * min(self.gsd_m / window.cell_m, 1)), 1).astype(int)
        request = Window(*low_px, *sides_px), (read_px[1], read_px[0])
        ((values, valid),) = self.raster.read_windows(self.bands, RGB_BANDS, [request])
        to_read = resizing(*read_px / sides_px) @ translation(*-low_px) @ fit_homography(corners_px, in_file_px)
        flags = cv2.WARP_INVERSE_MAP | cv2.INTER_NEAREST  # which keeps the contrast of rows and shadows
        rgb = cv2.warpPerspective(self._levels.as_bytes(values), to_read, size_px, flags=flags)
        return rgb, cv2.warpPerspective(valid.view(np.uint8), to_read, size_px, flags=flags) > 0


def _measure_levels(pixels: np.ndarray, green_gain: float) -> _Levels:
    if pixels.dtype == np.uint8 or not len(pixels):
        return _Levels(green_gain=green_gain)
    pixels = pixels * (1, green_gain, 1)
    bright = max(float(np.percentile(pixels, _WHITE_PERCENTILE)), 1e-9)
    gamma = 1 / 2.2 if np.median(pixels) < _MAX_MEDIAN_FOR_GAMMA * bright else 1
    return _Levels(bright * (255 / _WHITE_LEVEL) ** (1 / gamma), gamma, green_gain)
