"""Ground that is shared out among polygons, with no gaps and no overlaps."""

from collections.abc import Iterator

import numpy as np
import shapely
from scipy.cluster.hierarchy import DisjointSet

from uavpipe.geometry.polygons import polygons_of

GRID_M = 0.001
"""Corners are rounded to it, so that neighbours share theirs exactly."""


def cells_of(ground_m: shapely.Geometry, cell_m: float) -> np.ndarray:
    """List the polygons that a square grid cuts the ground into. Halving keeps each cut small."""

    def cut(part_m: shapely.Polygon) -> Iterator[shapely.Polygon]:
        low_m, high_m = np.reshape(part_m.bounds, (2, 2))
        low, high = np.floor((low_m + GRID_M) / cell_m), np.ceil((high_m - GRID_M) / cell_m)
        if (high - low).max() <= 1:
            yield part_m
            return
        if part_m.area > (high_m - low_m).prod() - GRID_M**2:  # a rectangle, as most of a large field soon is
            xs_m, ys_m = (np.clip(cell_m * np.arange(low[n], high[n] + 1), low_m[n], high_m[n]) for n in (0, 1))
            xs_m[[0, -1]], ys_m[[0, -1]] = np.transpose([low_m, high_m])
            yield from shapely.box(xs_m[:-1, None], ys_m[:-1], xs_m[1:, None], ys_m[1:]).ravel()
            return
        axis = int((high - low).argmax())
        for piece_m in _halves(part_m, axis, (low[axis] + high[axis]) // 2 * cell_m):
            yield from cut(piece_m)

    return np.array([cell for part_m in polygons_of(ground_m) for cell in cut(part_m)], object)


def turned_cells_of(ground_m: shapely.Geometry, cell_m: float, heading_deg: float) -> np.ndarray:
    """List the polygons that a square grid cuts the ground into, with its sides along a heading."""
    cos, sin = np.cos(np.radians(heading_deg)), np.sin(np.radians(heading_deg))
    turn = np.array([[cos, sin], [-sin, cos]])
    upright_m = shapely.set_precision(shapely.transform(ground_m, lambda xy: xy @ turn), GRID_M)
    return shapely.transform(cells_of(upright_m, cell_m), lambda xy: xy @ turn.T)


def without_holes(polygon_m: shapely.Polygon) -> Iterator[shapely.Polygon]:
    """Cut from north to south through each hole."""
    if not polygon_m.interiors:
        yield polygon_m
        return
    holes_m = shapely.bounds(shapely.get_rings(polygon_m)[1:])
    middles_m = np.sort((holes_m[:, 0] + holes_m[:, 2]) / 2)
    pieces_m = _halves(polygon_m, 0, middles_m[len(middles_m) // 2])
    if any(len(piece_m.interiors) >= len(holes_m) for piece_m in pieces_m):  # a hole too thin to cut is filled
        pieces_m = shapely.polygons(shapely.get_exterior_ring(pieces_m))
    for piece_m in pieces_m:
        yield from without_holes(piece_m)


def _halves(polygon_m: shapely.Polygon, axis: int, at_m: float) -> np.ndarray:
    boxes_m = np.tile(np.array(polygon_m.bounds) + np.array([-1, -1, 1, 1]), (2, 1))
    boxes_m[0, axis + 2] = boxes_m[1, axis] = at_m
    return polygons_of(shapely.intersection(polygon_m, shapely.box(*boxes_m.T), grid_size=GRID_M))


def owners(polygons_m: np.ndarray, min_area_m2: float) -> np.ndarray:
    """Give for each polygon the index of the one that it becomes part of. A small one joins its best neighbour."""
    areas_m2, sets = shapely.area(polygons_m), DisjointSet(range(len(polygons_m)))
    index = shapely.STRtree(polygons_m)
    for row in np.flatnonzero(areas_m2 < min_area_m2):
        grown_m = polygons_m[row].buffer(10 * GRID_M)
        others = np.setdiff1d(index.query(grown_m, "intersects"), row)
        if len(others):
            borders = shapely.area(shapely.intersection(polygons_m[others], grown_m))
            sets.merge(int(row), int(others[borders.argmax()]))
    result = np.arange(len(polygons_m))
    for rows in map(sorted, sets.subsets()):
        result[rows] = rows[areas_m2[rows].argmax()]
    return result


def joined(polygons_m: np.ndarray) -> np.ndarray:
    """Join the polygons that touch along an edge."""
    return polygons_of(shapely.union_all(polygons_m, grid_size=GRID_M))


def wider_than(shape_m: shapely.Geometry, width_m: float) -> shapely.Geometry:
    """Cut a shape's thin strips off."""
    return shape_m & shape_m.buffer(-width_m / 2, join_style="mitre").buffer(width_m / 2 + GRID_M, join_style="mitre")
