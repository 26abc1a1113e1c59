"""Parses a map's sidecar files. GDAL never sees them, since it would follow references in them to other files."""

import math
import re
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import pyproj
from affine import Affine

from uavpipe.errors import InputError
from uavpipe.support.files import read_text

_MAX_SIDECAR_MB = 10


@dataclass(frozen=True)
class SidecarPaths:
    """The sidecar files that exist beside one image."""

    world_file: Path | None
    prj_file: Path | None
    pam_file: Path | None
    """GDAL's NAME.EXT.aux.xml."""
    mask_file: Path | None

    @property
    def all_paths(self) -> list[Path]:
        """The paths that are not None."""
        return list(filter(None, (self.world_file, self.prj_file, self.pam_file, self.mask_file)))


@dataclass(frozen=True)
class PamMetadata:
    """What a .aux.xml file overrides. Bands are keyed by their 1-based index."""

    crs: pyproj.CRS | None = None
    transform: Affine | None = None
    descriptions: dict[int, str] = field(default_factory=dict)
    nodata: float | None = None


def find_sidecars(path: Path) -> SidecarPaths:
    """Find the sidecar files of the image `path`, with extensions in lower or upper case."""

    def find_file(prefix: str, *suffixes: str) -> Path | None:
        candidates = (path.parent / (prefix + case) for suffix in suffixes for case in (suffix.lower(), suffix.upper()))
        return next(filter(Path.is_file, candidates), None)

    suffix = path.suffix
    return SidecarPaths(
        world_file=find_file(path.stem, f"{suffix[:2]}{suffix[-1:]}w", f"{suffix}w", ".wld"),
        prj_file=find_file(path.stem, ".prj") or find_file(path.name, ".prj"),
        pam_file=find_file(path.name, ".aux.xml"),
        mask_file=find_file(path.name, ".msk"),
    )


def read_world_file(path: Path) -> Affine:
    """Return the transform from pixel corners to map coordinates. The file refers to the first pixel's centre."""
    terms = read_text(path, "world file", _MAX_SIDECAR_MB).replace(",", ".").split()
    try:
        a, d, b, e, c, f = map(float, terms)
    except ValueError as error:
        raise InputError(f"The world file {path} must hold six numbers, one on each line.") from error
    return _check_transform(Affine(a, b, c, d, e, f) @ Affine.translation(-0.5, -0.5), path)


def read_prj_file(path: Path) -> pyproj.CRS:
    """Return the coordinate reference system in a .prj file."""
    return _parse_crs(read_text(path, "projection file", _MAX_SIDECAR_MB), path)


def read_pam_file(path: Path) -> PamMetadata:
    """Return the georeferencing, band descriptions and no-data value in a .aux.xml file."""
    try:
        root = ElementTree.fromstring(read_text(path, "metadata file", _MAX_SIDECAR_MB))
        wkt = root.findtext("SRS") or root.findtext("Metadata/GeodataXform/SpatialReference/WKT")
        terms, nodata = root.findtext("GeoTransform"), root.findtext("PAMRasterBand/NoDataValue")
        return PamMetadata(
            crs=_parse_crs(wkt, path) if wkt else None,
            transform=_check_transform(Affine.from_gdal(*map(float, terms.split(","))), path) if terms else None,
            descriptions={
                int(band.get("band", "")): description
                for band in root.iter("PAMRasterBand")
                if (description := band.findtext("Description"))
            },
            nodata=float(nodata) if nodata else None,
        )
    except (ElementTree.ParseError, TypeError, ValueError) as error:
        raise InputError(f"The metadata file {path} is not valid: {error}.") from error


def _parse_crs(text: str, path: Path) -> pyproj.CRS:
    """Accept only WKT and EPSG codes: a PROJ string can name other files."""
    try:
        if code := re.fullmatch(r"\s*EPSG\s*:+\s*(\d{1,6})\s*", text, re.IGNORECASE):
            return pyproj.CRS.from_epsg(code[1])
        return pyproj.CRS.from_wkt(text.strip())
    except pyproj.exceptions.CRSError as error:
        raise InputError(
            f"{path} must hold a coordinate reference system as WKT, or as a code such as EPSG:32723."
        ) from error


def _check_transform(transform: Affine, path: Path) -> Affine:
    if not all(map(math.isfinite, transform.to_gdal())) or transform.is_degenerate:
        raise InputError(f"{path} gives a pixel size of zero, or a value that is not finite.")
    return transform
