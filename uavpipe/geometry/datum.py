"""Transforms a map's coordinates to WGS 84, with a datum shift of known accuracy."""

import math
import warnings
from dataclasses import dataclass

import pyproj
from pyproj.transformer import AreaOfInterest, TransformerGroup

_WGS84 = pyproj.CRS("EPSG:4326")
_GEOCENTRIC_SEMI_MAJOR_M = 6_378_137
"""Of the GRS 80, WGS 84 and CGCS2000 ellipsoids."""
_GEOCENTRIC_ACCURACY_M = 1.0
"""Assumed for a geocentric datum that PROJ has no transformation for, such as CGCS2000: plate motion since 2000."""
_UNSTATED_ACCURACY_M = 5.0
"""Assumed for a file's own TOWGS84 parameters. EPSG's three-parameter shifts typically state this."""


@dataclass(frozen=True)
class Wgs84Transformation:
    transformer: pyproj.Transformer
    """From a map's x and y to longitude and latitude."""
    accuracy_m: float


def find_wgs84_transformation(crs: pyproj.CRS, lon: float, lat: float) -> Wgs84Transformation | None:
    """Return PROJ's best transformation from `crs` that is valid near `lon`, `lat`.

    Returns None if there is only a ballpark one, which ignores a datum shift of up to several hundred metres.
    """
    if crs.datum and crs.datum.name.startswith("World Geodetic System 1984"):
        return Wgs84Transformation(pyproj.Transformer.from_crs(crs, _WGS84, always_xy=True), 0)
    if crs.is_bound and crs.source_crs and crs.coordinate_operation and not any(crs.coordinate_operation.towgs84):
        crs = crs.source_crs  # TOWGS84[0,0,0] is a ballpark transformation too
    is_geocentric = bool(crs.ellipsoid and math.isclose(crs.ellipsoid.semi_major_metre, _GEOCENTRIC_SEMI_MAJOR_M))
    with warnings.catch_warnings(action="ignore"):  # of a better transformation whose grid is not installed
        candidates = TransformerGroup(
            crs.to_2d(),
            _WGS84,
            always_xy=True,
            area_of_interest=AreaOfInterest(lon, lat, lon, lat),
            allow_ballpark=False,
        ).transformers
    if candidates:
        best = candidates[0]
        default_m = _GEOCENTRIC_ACCURACY_M if is_geocentric else _UNSTATED_ACCURACY_M
        # A TransformerGroup's own transformers are not thread-safe.
        transformer = pyproj.Transformer.from_pipeline(best.definition)
        return Wgs84Transformation(transformer, best.accuracy if best.accuracy >= 0 else default_m)
    if is_geocentric:
        return Wgs84Transformation(pyproj.Transformer.from_crs(crs, _WGS84, always_xy=True), _GEOCENTRIC_ACCURACY_M)
    return None
