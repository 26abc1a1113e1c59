"""DJI Agras: the boundary as a Shapefile, and the rates as a GeoTIFF with a world file."""

from pathlib import Path

import numpy as np
import rasterio
from rasterio.transform import Affine

from uavpipe.geometry.crs import LocalGround
from uavpipe.geometry.polygons import polygons_of
from uavpipe.products.exports.gis import write_shapefile
from uavpipe.products.exports.layers import Layer
from uavpipe.products.terminals.naming import Named
from uavpipe.products.terminals.rate_grid import RateGrid


def write_agras(folder: Path, each: Named, grid: RateGrid, ground: LocalGround) -> None:
    """Write one map. The drone flies the whole boundary, so without a field that is only the measured ground."""
    for name in ("Shapefile", "Rx"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    prescription = each.prescription
    parts_m = polygons_of(prescription.outline_m if prescription.field else prescription.measured_m.simplify(0.2))
    rows = [(ground.to_lonlat(part_m), {"FIELD": each.field}) for part_m in parts_m]
    write_shapefile(folder / "Shapefile" / f"{each.file}.shp", Layer("Polygon", ["FIELD"], rows))

    height, width = grid.rates.shape
    north = grid.south + height * grid.north_deg
    place = {"crs": "EPSG:4326", "transform": Affine(grid.east_deg, 0, grid.west, 0, -grid.north_deg, north)}
    with rasterio.MemoryFile() as memory:  # GDAL would raise nothing if the disk filled up
        with memory.open(driver="GTiff", count=1, dtype="float32", width=width, height=height, **place) as file:
            file.write(grid.rates[::-1].astype(np.float32), 1)
        (folder / "Rx" / f"{each.file}.tif").write_bytes(memory.read())
    world = (grid.east_deg, 0, 0, -grid.north_deg, grid.west + grid.east_deg / 2, north - grid.north_deg / 2)
    (folder / "Rx" / f"{each.file}.tfw").write_text("".join(f"{value:.12f}\n" for value in world))
