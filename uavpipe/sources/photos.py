"""What a photo's EXIF and XMP say about where it was taken."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
import rasterio
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from rasterio.enums import ColorInterp

from uavpipe.errors import InputError
from uavpipe.quality.spectrum import MULTISPECTRAL, ONE_BAND, THERMAL, unnatural_colour
from uavpipe.sources.intrinsics import Intrinsics
from uavpipe.sources.photo_angles import read_camera_angles
from uavpipe.sources.pictures import opened, upright_size_px
from uavpipe.sources.telemetry.record import Record, fix
from uavpipe.support.rasters import open_raster

# As an attribute or, after some editors, as an element.
_XMP_FIELD = re.compile(r"([\w-]{1,20}:\w+)(?:\s*=\s*[\"']|>)\s*([-+]?\d{1,12}(?:\.\d+)?)(?:/([1-9]\d{0,11}))?")
_HEIGHTS = ("drone-dji:RelativeAltitude", "Camera:AboveGroundAltitude", "Sentera:AltimeterCalculatedAGL")
_THERMAL_XMP = re.compile(r"drone-dji:ImageSource\W+InfraredCamera")
_DRAFT_PX = (160, 160)
"""A JPEG is decoded at no more than this needs, which is quick."""
_EPOCH = datetime(1970, 1, 1)
_NIGHT_S = 9 * 3600
_MIN_SIDE_PX, _MAX_ASPECT = 32, 20
"""Anything smaller or longer is an icon or a strip, and would be enlarged without end."""


@dataclass(frozen=True, kw_only=True)
class Photo:
    path: Path
    size_px: tuple[int, int]
    record: Record
    """Its time is in seconds of the camera's clock, or 0."""
    camera: str
    gps_error_m: float | None

    @property
    def clock(self) -> datetime | None:
        """Give when it was taken, by the camera's clock."""
        return _EPOCH + timedelta(seconds=self.record.time_s) if self.record.time_s else None

    def focal_per_width(self, intrinsics: Intrinsics) -> float:
        """Give its focal length over its width, by its EXIF data or the user's settings."""
        return intrinsics.for_photo(self.size_px).focal_per_width(self.size_px, self.record)


class NotColourError(InputError):
    def __init__(self, path: Path, kind: str) -> None:
        super().__init__(f"The picture {path} is {kind}, and the models need natural colour.")
        self.kind = kind


def read_photo(path: Path) -> Photo:
    """Read a photo's metadata, and check that it is whole and in natural colour."""
    if kind := _tiff_bands(path):
        raise NotColourError(path, kind)
    with opened(path) as image:
        size_px, exif, xmp = upright_size_px(image), image.getexif(), image.info.get("xmp", b"")
        gps, details = exif.get_ifd(IFD.GPSInfo), exif.get_ifd(IFD.Exif)
        has_one_band = Image.getmodebase(image.mode) == "L"
        image.draft("RGB", _DRAFT_PX)
        small = np.asarray(image.convert("RGB"))
    if min(size_px) < _MIN_SIDE_PX or max(size_px) > _MAX_ASPECT * min(size_px):
        raise InputError(f"The picture {path} has {size_px[0]} x {size_px[1]} px, which is too small or narrow to use.")
    text = xmp.decode(errors="replace") if isinstance(xmp, bytes) else str(xmp)
    if _THERMAL_XMP.search(text):
        raise NotColourError(path, THERMAL)
    if kind := ONE_BAND if has_one_band else unnatural_colour(small):
        raise NotColourError(path, kind)
    fields = {  # Autel writes DJI's tags under the prefix `drone`
        re.sub("^drone:", "drone-dji:", name): float(value) / int(divisor or 1)
        for name, value, divisor in _XMP_FIELD.findall(text)
    }
    dji = {name.removeprefix("drone-dji:"): value for name, value in fields.items()}
    lat = _degrees(gps.get(GPS.GPSLatitude), gps.get(GPS.GPSLatitudeRef)) or dji.get("GpsLatitude")
    lon = _degrees(gps.get(GPS.GPSLongitude), gps.get(GPS.GPSLongitudeRef))
    camera = " ".join(str(exif.get(tag, "")).strip("\0 ") for tag in (Base.Make, Base.Model)).strip()
    yaw_deg, pitch_deg = read_camera_angles(fields, camera)
    record = Record(
        _time_s(details.get(Base.DateTimeOriginal)),
        *fix(lat, dji.get("GpsLongitude", dji.get("GpsLongtitude")) if lon is None else lon),
        rel_alt_m=next((fields[name] for name in _HEIGHTS if name in fields), None),
        abs_alt_m=dji.get("AbsoluteAltitude"),
        gimbal_yaw_deg=yaw_deg,
        gimbal_pitch_deg=pitch_deg,
        body_yaw_deg=dji.get("FlightYawDegree"),
        focal_35mm=_number(details.get(Base.FocalLengthIn35mmFilm)) or None,
    )
    error_m = _number(gps.get(GPS.GPSHPositioningError)) or None
    return Photo(path=path, size_px=size_px, record=record, camera=camera, gps_error_m=error_m)


def by_day(photos: Iterable[Photo]) -> list[list[Photo]]:
    """Group photos by the nights between them. A camera's date won't do: one that keeps UTC changes it in daylight.

    Those with no clock go with the first day.
    """
    days: list[list[Photo]] = []
    for photo in sorted(photos, key=lambda photo: photo.record.time_s):
        if not days or (days[-1][-1].clock and photo.record.time_s - days[-1][-1].record.time_s > _NIGHT_S):
            days.append([])
        days[-1].append(photo)
    return days


def _tiff_bands(path: Path) -> str | None:
    """Say what a TIFF is if its bands are not red, green and blue. Pillow can't open most such files."""
    if path.suffix.lower() not in (".tif", ".tiff"):
        return None
    with (
        suppress(rasterio.RasterioIOError),  # Pillow then names the cause
        open_raster(path) as file,
    ):
        bands = [band for band in file.colorinterp if band != ColorInterp.alpha]
        if len(bands) == 1:
            return None if bands == [ColorInterp.palette] else ONE_BAND
        return None if len(bands) <= 4 and bands[0] == ColorInterp.red else MULTISPECTRAL
    return None


def _degrees(parts: Any, side: Any) -> float | None:
    numbers = [_number(part) for part in parts] if isinstance(parts, tuple) else []
    if len(numbers) != 3 or None in numbers:
        return None
    degrees = float(np.array(numbers) @ (1, 1 / 60, 1 / 3600))
    return -degrees if str(side).strip("\0 ").upper() in ("S", "W") else degrees


def _number(value: Any) -> float | None:
    try:
        return number if 0 <= (number := float(value)) < 1e6 else None
    except (TypeError, ValueError, ZeroDivisionError):
        return None


def _time_s(text: Any) -> float:
    try:
        return (datetime.strptime(str(text).strip("\0 "), "%Y:%m:%d %H:%M:%S") - _EPOCH).total_seconds()
    except ValueError:
        return 0.0
