"""Reads the shapes in a GIS file through GDAL, which is kept off the network."""

import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import pyogrio
import pyproj
import shapely

_OFFLINE = {
    "GDAL_HTTP_PROXY": "offline://offline",
    "GDAL_HTTPS_PROXY": "offline://offline",
    "CPL_VSIL_CURL_ALLOWED_FILENAME": "offline",
}
"""A file can make GDAL fetch a URL. No switch forbids that, but curl gives up at a proxy of an unknown kind."""
_LENIENT = {"SHAPE_RESTORE_SHX": "YES"}


@dataclass(frozen=True)
class Drawn:
    shape: shapely.Geometry
    values: dict[str, Any] = field(default_factory=dict)
    crs: pyproj.CRS | None = None
    """None for longitude and latitude."""
    layer: str = ""
    is_file_layer: bool = False
    """Whether `layer` is only the name of a file."""
    is_auxiliary: bool = False
    """Whether it is a zone or the like, which is read only if it is marked or named as an obstacle."""


def merge_parts(parts: Sequence[shapely.Geometry]) -> shapely.Geometry:
    """Return the union of one shape's polygonal `parts`. A part in the interior of another is a hole in it."""
    geometries = np.array(parts, object)
    hole_indices = np.unique(shapely.STRtree(geometries).query(geometries, "contains_properly")[1])
    return shapely.union_all(np.delete(geometries, hole_indices)) - shapely.union_all(geometries[hole_indices])


def read_shapes(copy: Path, encoding: str | None = None) -> list[Drawn]:
    """Read the shapes of all layers. GDAL may write beside the file, so it must be a copy."""
    shapes = []
    with _configured(), warnings.catch_warnings(action="ignore"):
        for number, (layer, geometry_type) in enumerate(pyogrio.list_layers(copy)):
            if geometry_type is None:
                continue
            about, _, wkbs, columns = pyogrio.raw.read(copy, number, encoding, force_2d=True, datetime_as_string=True)
            crs = pyproj.CRS(about["crs"]) if about["crs"] else None
            for shape, *row in zip(shapely.from_wkb(wkbs, "fix"), *(each.tolist() for each in columns), strict=True):
                if shape is not None:
                    shapes.append(Drawn(shape, dict(zip(about["fields"], row, strict=True)), crs, layer))
    return shapes


@contextmanager
def _configured() -> Iterator[None]:
    before = {name: pyogrio.get_gdal_config_option(name) for name in _OFFLINE | _LENIENT}
    pyogrio.set_gdal_config_options(_OFFLINE | _LENIENT)
    try:
        with patch.dict(os.environ, no_proxy="", NO_PROXY=""):
            yield
    finally:
        pyogrio.set_gdal_config_options(before)
