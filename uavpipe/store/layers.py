"""What the crop analyses store: their layers, and the rows with their gaps."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import rasterio
import shapely

from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.grid import Grid
from uavpipe.models.catalogue import COVER, GREENNESS
from uavpipe.store import names
from uavpipe.store.checks import damage_as_error
from uavpipe.store.geojson import read_features, write_features
from uavpipe.support.files import replacing
from uavpipe.support.rasters import open_raster

GAP_SHARE = "gap_share"
LAYER_NAMES = (COVER, GREENNESS, GAP_SHARE)


@dataclass(frozen=True)
class Layer:
    """One value a cell, with NaN where there is none."""

    grid: Grid
    values: np.ndarray


@dataclass(frozen=True)
class CropRows:
    """Lines on the ground."""

    rows_m: np.ndarray
    spacings_m: np.ndarray
    """One a row."""
    gaps_m: np.ndarray


def write_layer(run_folder: Path, name: str, layer: Layer, ground: LocalGround) -> None:
    """Write a layer as a GeoTIFF in the run's own projection."""
    height, width = layer.grid.shape
    place = {"crs": ground.crs.to_wkt(), "transform": layer.grid.transform, "width": width, "height": height}
    with rasterio.MemoryFile() as memory:  # GDAL would raise nothing if the disk filled up
        with memory.open(driver="GTiff", count=1, dtype="float32", nodata=np.nan, compress="deflate", **place) as file:
            file.write(layer.values.round(3).astype(np.float32), 1)
        with replacing(run_folder / names.layer_name(name)) as draft:
            draft.write_bytes(memory.read())


def read_layers(run_folder: Path) -> dict[str, Layer]:
    """Read the layers that a run has, by name."""
    layers = {}
    for name in LAYER_NAMES:
        if (path := run_folder / names.layer_name(name)).is_file():
            with damage_as_error(path), open_raster(path) as file:
                layers[name] = Layer(Grid(file.bounds.left, file.bounds.top, file.res[0], file.shape), file.read(1))
    return layers


def write_crop_rows(run_folder: Path, rows: CropRows, ground: LocalGround) -> None:
    """Write the rows and the gaps, each with its length."""
    spacings = [{"spacing_m": round(spacing_m, 2)} for spacing_m in rows.spacings_m.tolist()]
    _write_lines(run_folder / names.CROP_ROWS, rows.rows_m, spacings, ground)
    _write_lines(run_folder / names.ROW_GAPS, rows.gaps_m, [{}] * len(rows.gaps_m), ground)


def _write_lines(path: Path, lines_m: np.ndarray, values: list[dict], ground: LocalGround) -> None:
    lines, lengths_m = shapely.transform(lines_m, ground.points_to_lonlat), shapely.length(lines_m).round(2).tolist()
    features = zip(lines, lengths_m, values, strict=True)
    write_features(path, ((line, {"length_m": length_m} | own) for line, length_m, own in features))


def read_crop_rows(run_folder: Path, ground: LocalGround) -> CropRows | None:
    """Read a run's rows and gaps, if it looked for any."""
    if not all((run_folder / name).is_file() for name in (names.CROP_ROWS, names.ROW_GAPS)):
        return None
    with damage_as_error(run_folder / names.CROP_ROWS):
        rows = read_features(run_folder / names.CROP_ROWS)
        spacings_m = np.array([values["spacing_m"] for _, values in rows], float)
    with damage_as_error(run_folder / names.ROW_GAPS):
        gaps = read_features(run_folder / names.ROW_GAPS)
    rows_m, gaps_m = (ground.from_lonlat(np.array([line for line, _ in each], object)) for each in (rows, gaps))
    return CropRows(rows_m, spacings_m, gaps_m)
