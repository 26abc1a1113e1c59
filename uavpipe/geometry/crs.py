"""Ground metres to and from longitude and latitude."""

from collections.abc import Sequence

import numpy as np
import pyproj
import shapely

from uavpipe.geometry.polygons import polygonal

_DEGREE_DECIMALS = 9  # 0.1 mm
_MAX_DISTANCE_M = 2e6
"""Further from its origin, the projection tears shapes apart."""


class LocalGround:
    """Metres east and north of an origin, true to scale for as far as a drone flies."""

    def __init__(self, lat: float, lon: float) -> None:
        self.origin = (lat, lon)
        self._projection = pyproj.Proj(proj="aeqd", lat_0=lat, lon_0=lon, datum="WGS84")

    @property
    def crs(self) -> pyproj.CRS:
        """Give the ground's coordinate reference system."""
        return self._projection.crs

    def utm_zone(self) -> str:
        """Name the UTM zone of the origin."""
        lat, lon = self.origin
        return f"EPSG:{(32601 if lat >= 0 else 32701) + int((lon + 180) // 6) % 60}"

    def to_ground[Number: (float, np.ndarray)](self, lat: Number, lon: Number) -> tuple[Number, Number]:
        """Map a position to metres east and north."""
        return self._projection(lon, lat)

    def from_lonlat(self, shapes: shapely.Geometry | np.ndarray) -> shapely.Geometry | np.ndarray:
        """Map shapes in longitude and latitude to the ground."""
        return shapely.transform(shapes, self._projection, interleaved=False)

    def near_shapes_m(self, shapes: Sequence[shapely.Geometry]) -> dict[int, shapely.Geometry]:
        """Map polygons in longitude and latitude to the ground, by their index. Those far away are left out."""
        shapes_m = self.from_lonlat(np.array(shapes, object))
        near = np.flatnonzero(np.abs(shapely.bounds(shapes_m)).max(1, initial=0) < _MAX_DISTANCE_M).tolist()
        return {row: polygonal(shapes_m[row]) for row in near}

    def from_other(
        self, other: "LocalGround", shapes_m: shapely.Geometry | np.ndarray
    ) -> shapely.Geometry | np.ndarray:
        """Map shapes of another ground to this one."""
        return shapes_m if other is self else self.from_lonlat(shapely.transform(shapes_m, other.points_to_lonlat))

    def points_to_lonlat(self, points_m: np.ndarray) -> np.ndarray:
        """Map (n, 2) points of the ground to longitude and latitude."""
        return np.column_stack(self._projection(points_m[:, 0], points_m[:, 1], inverse=True)).round(_DEGREE_DECIMALS)

    def to_lonlat(self, ground: shapely.Geometry) -> shapely.Geometry:
        """Map a shape of the ground to longitude and latitude.

        Polygons are as RFC 7946 asks: outer rings anticlockwise, and cut in two at the antimeridian.
        """
        if shapely.get_dimensions(ground) < 2:
            return shapely.transform(ground, self.points_to_lonlat)
        shape = polygonal(shapely.transform(ground, self._unwrapped_lonlat))
        west, _, east, _ = shape.bounds
        if west < -180 or east > 180:
            copies = [shapely.transform(shape, lambda p, turn=turn: p + np.array([turn, 0])) for turn in (-360, 0, 360)]
            shape = polygonal(shapely.union_all(shapely.intersection(copies, shapely.box(-180, -90, 180, 90))))
        return shapely.orient_polygons(shape)

    def _unwrapped_lonlat(self, ground: np.ndarray) -> np.ndarray:
        lon, lat = self._projection(ground[:, 0], ground[:, 1], inverse=True)
        lon = (lon - self.origin[1] + 180) % 360 - 180 + self.origin[1]
        return np.column_stack([lon, lat]).round(_DEGREE_DECIMALS)
