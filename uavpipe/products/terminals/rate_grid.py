"""A prescription as cells of longitude and latitude."""

import math
from dataclasses import dataclass

import numpy as np
import shapely
from rasterio.features import rasterize
from rasterio.transform import Affine

from uavpipe.geometry.crs import LocalGround
from uavpipe.products.fields.prescription import Prescription

_FINEST_M, _MAX_CELLS = 1.0, 2_200_000
"""Four bytes for each of this many cells stay under the 10 MB that a DJI controller takes."""
_METRES_PER_DEGREE = 111_320
_DECIMALS = 9


@dataclass(frozen=True)
class RateGrid:
    """Rows run from south to north."""

    west: float
    south: float
    east_deg: float
    north_deg: float
    rates: np.ndarray
    """In kilograms or litres a hectare."""


def base_rate(rate: np.ndarray, unit: str) -> np.ndarray:
    """Give rates in kilograms or litres a hectare."""
    return rate * (1000 if unit == "t/ha" else 1)


def rate_grid(prescription: Prescription, ground: LocalGround) -> RateGrid:
    """Give each cell the rate at its centre. One that touches an obstacle gets none."""
    polygons = [ground.to_lonlat(polygon_m) for polygon_m in prescription.polygons_m]
    west, south, east, north = shapely.total_bounds(polygons).round(_DECIMALS).tolist()
    cell_m = max(_FINEST_M, math.sqrt(prescription.outline_m.envelope.area / _MAX_CELLS))
    north_deg = round(cell_m / _METRES_PER_DEGREE, _DECIMALS)
    east_deg = round(north_deg / math.cos(math.radians(south)), _DECIMALS)
    shape = int((north - south) / north_deg) + 1, int((east - west) / east_deg) + 1
    to_lonlat = Affine(east_deg, 0, west, 0, north_deg, south)
    amounts = base_rate(prescription.polygon_rates, prescription.rates.unit)
    rates = rasterize(zip(polygons, amounts, strict=True), shape, transform=to_lonlat, dtype="float64")
    obstacles_m = prescription.obstacles_m
    if prescription.field:
        obstacles_m |= prescription.field.obstacles_m
    if not obstacles_m.is_empty:
        rasterize([(ground.to_lonlat(obstacles_m), 0)], out=rates, transform=to_lonlat, all_touched=True)
    return RateGrid(west, south, east_deg, north_deg, rates)
