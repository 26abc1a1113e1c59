"""Between polygons and pixel masks. Pixel centres are at whole coordinates."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from uavpipe.geometry.polygons import main_parts, polygonal, polygons_of

_TOLERANCE_PX = 0.7
"""Just over half a pixel, so that a slanting edge becomes one line and not a staircase."""


def mask_to_polygon(mask: np.ndarray) -> shapely.Geometry:
    """Outline a mask with its main parts and their holes. The outline is empty if the mask is."""
    return main_parts(whole_mask_to_polygon(mask))


def whole_mask_to_polygon(mask: np.ndarray) -> shapely.Geometry:
    """Outline a mask with all its parts, however small."""
    # Contours run through the centres of border pixels, half a pixel inside the edge. Growing a doubled
    # mask by one pixel to the right and down puts those centres exactly on the edge.
    doubled = np.pad(mask.astype(np.uint8).repeat(2, 0).repeat(2, 1), ((0, 1), (0, 1)))
    grown = cv2.dilate(doubled, np.ones((2, 2), np.uint8), anchor=(1, 1))
    contours, tree = cv2.findContours(grown, cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    if not contours:
        return shapely.Polygon()
    rings, parents = [_ring(contour) for contour in contours], tree[0, :, 3]
    parts = [
        shapely.Polygon(
            rings[shell], [rings[hole] for hole in np.flatnonzero(parents == shell) if len(rings[hole]) > 3]
        )
        for shell in np.flatnonzero(parents < 0)
    ]
    return polygonal(parts[0] if len(parts) == 1 else shapely.MultiPolygon(parts))


def polygon_to_mask(shape_px: shapely.Geometry, size_yx: Sequence[int] | np.ndarray) -> np.ndarray:
    """Mark the pixels that a polygon or several cover or touch."""
    rings = shapely.get_rings(polygons_of(shape_px))
    corners = [np.rint(shapely.get_coordinates(ring)).astype(np.int32) for ring in rings]
    return cv2.fillPoly(np.zeros((size_yx[0], size_yx[1]), np.uint8), corners, (1,)) > 0


def _ring(contour: np.ndarray) -> np.ndarray:
    simplified = cv2.approxPolyDP(contour, 2 * _TOLERANCE_PX, closed=True)
    return (simplified if len(simplified) > 3 else contour)[:, 0] / 2 - 0.5
