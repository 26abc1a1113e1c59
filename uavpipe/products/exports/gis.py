"""GeoPackage and Shapefile."""

import errno
from pathlib import Path

import numpy as np
import pyogrio
import shapely
from pyogrio.errors import DataLayerError, DataSourceError

from uavpipe.products.exports.layers import Layer, column_type

_SHORT_NAMES = {
    "position_error_m": "error_m",
    "first_seen_s": "first_s",
    "last_seen_s": "last_s",
    "best_seen_s": "best_s",
    "causes_to_check": "causes",
    "renamed_from": "was",
    "lesion_percent": "lesion_pct",
    "affected_m2": "affect_m2",
}
"""A Shapefile's column names have ten letters at most."""
_MAX_TEXT_BYTES = 254
"""The longest text that a Shapefile's table holds."""


def write_geopackage(path: Path, layers: dict[str, Layer]) -> None:
    """Write a GeoPackage of version 1.2, which older releases of QGIS open without a warning."""
    for name, layer in layers.items():
        if layer.rows or name == "findings":
            _write(path, name, layer, "GPKG", {"VERSION": "1.2"})


def write_shapefile(path: Path, layer: Layer) -> None:
    """Write a layer as a Shapefile, with texts cut to the format's length."""

    def fitted(value: object) -> object:
        return value.encode()[:_MAX_TEXT_BYTES].decode(errors="ignore") if isinstance(value, str) else value

    rows = [(shape, {_SHORT_NAMES.get(k, k): fitted(v) for k, v in values.items()}) for shape, values in layer.rows]
    _write(path, path.stem, Layer(layer.geometry_type, layer.columns, rows), "ESRI Shapefile", {})


def _write(path: Path, name: str, layer: Layer, driver: str, options: dict[str, str]) -> None:
    titles = [column if driver == "GPKG" else _SHORT_NAMES.get(column, column) for column in layer.columns]
    types = [{int: np.int32, float: float, str: object}[column_type(column)] for column in layer.columns]
    columns = [np.array([row[title] for _, row in layer.rows], kind) for title, kind in zip(titles, types, strict=True)]
    shapes = shapely.to_wkb(np.array([shape for shape, _ in layer.rows], object)) if layer.geometry_type else None
    try:
        pyogrio.raw.write(
            path.absolute(),
            shapes,
            columns,
            titles,
            layer=name,
            driver=driver,
            geometry_type=layer.geometry_type,
            crs="EPSG:4326" if layer.geometry_type else None,
            promote_to_multi=layer.geometry_type == "MultiPolygon",
            encoding="UTF-8",
            dataset_options=options,
        )
    except (DataLayerError, DataSourceError) as error:
        raise OSError(errno.EIO, f"{path.name}: {error}") from error
