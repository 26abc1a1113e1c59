"""Small operations on polygons that Shapely lacks."""

import numpy as np
import shapely

_MIN_PART_SHARE = 0.1
"""Of the largest part. A smaller one is mostly a neighbour's corner that lies inside the same box."""


def clip_convex(corners: np.ndarray, line: np.ndarray) -> np.ndarray:
    """Give the part of a convex polygon where `line @ (x, y, 1) >= 0`."""
    sides = corners @ line[:2] + line[2]
    kept = []
    for here in range(len(corners)):
        before = here - 1
        if sides[before] * sides[here] < 0:
            share = sides[before] / (sides[before] - sides[here])
            kept.append(corners[before] + share * (corners[here] - corners[before]))
        if sides[here] >= 0:
            kept.append(corners[here])
    return np.array(kept).reshape(-1, 2)


def polygonal(shape: shapely.Geometry) -> shapely.Geometry:
    """Give a valid polygon or multipolygon, maybe empty, without the stray lines and points that clipping leaves."""
    if not shape.is_valid:
        shape = shapely.make_valid(shape, method="structure", keep_collapsed=False)
    if isinstance(shape, shapely.Polygon | shapely.MultiPolygon):
        return shape
    return shapely.MultiPolygon([part for part in shapely.get_parts(shape) if isinstance(part, shapely.Polygon)])


def inner_points(shapes: np.ndarray) -> np.ndarray:
    """Give each shape's centre or, where that is off the shape as it is for a ring, a point on it."""
    points = shapely.centroid(shapes)
    outside = ~shapely.intersects(shapes, points)
    points[outside] = shapely.point_on_surface(shapes[outside])
    return shapely.get_coordinates(points)


def polygons_of(shapes: shapely.Geometry | np.ndarray) -> np.ndarray:
    """List the single polygons that make up these shapes."""
    parts = shapely.get_parts(shapely.get_parts(shapes))
    return parts[shapely.area(parts) > 0]


def with_holes_filled(shape: shapely.Geometry) -> shapely.Geometry:
    """Fill a shape's holes."""
    return shapely.union_all(shapely.polygons(shapely.get_exterior_ring(polygons_of(shape))))


def rings_of(shape: shapely.Geometry) -> list[np.ndarray]:
    """List the (n, 2) points of each outer and inner ring."""
    return [shapely.get_coordinates(ring) for ring in shapely.get_rings(shapely.get_parts(shape))]


def made_valid(shapes: np.ndarray) -> np.ndarray:
    """Repair those of the polygons that a mapping or a rounding has made invalid."""
    invalid = ~shapely.is_valid(shapes)
    repaired = shapes.copy()
    repaired[invalid] = [polygonal(shape) for shape in shapes[invalid]]
    return repaired


def largest_part(shape: shapely.Geometry) -> shapely.Polygon:
    """Give the largest single polygon of a shape, or an empty one."""
    return max(polygons_of(polygonal(shape)), key=lambda part: part.area, default=shapely.Polygon())


def main_parts(shape: shapely.Geometry) -> shapely.Geometry:
    """Drop the specks, lines and points of a shape, and keep every part that matters beside its largest."""
    if isinstance(shape, shapely.Polygon):
        return shape
    parts = polygons_of(polygonal(shape))
    parts = parts[shapely.area(parts) >= _MIN_PART_SHARE * shapely.area(parts).max(initial=0)]
    return shapely.multipolygons(parts) if len(parts) > 1 else next(iter(parts), shapely.Polygon())
