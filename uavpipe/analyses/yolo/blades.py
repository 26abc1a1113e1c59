"""Groups a photo's boxes by the blade that they lie on."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
import supervision as sv

from uavpipe.detections.lesions import MIN_BLADE_AREA_PX, MIN_BLADE_PROBABILITY, LeafMaps, measure_width_px

_MIN_MEAN_PROBABILITY = 0.85
_MIN_SOLIDITY = 0.75
"""Area over that of the convex hull. A component that is less sure or less convex is foliage, and not one blade."""


@dataclass(frozen=True)
class Blade:
    """One leaf of a photo. Coordinates are pixels of the model's grid."""

    boxes: sv.Detections
    """The boxes that lie on it, the most confident first."""
    points_px: np.ndarray | None = None
    """(n, 2) x and y of its pixels. None if the blade map shows no distinct blade in its box."""
    width_px: float = 0


def group_by_blade(boxes: sv.Detections, maps: LeafMaps) -> list[Blade]:
    """Assign each of `boxes` to the connected component of the blade map that has the most pixels in it."""
    if not len(boxes):
        return []
    blade_map, _ = maps.crop(shapely.box(0, 0, *boxes.xyxy[:, 2:].max(0).clip(0)))
    _, components = cv2.connectedComponents((blade_map > MIN_BLADE_PROBABILITY).astype(np.uint8), connectivity=4)
    rows_by_component: dict[int, list[int]] = {}
    for row, (left, top, right, bottom) in enumerate(np.rint(boxes.xyxy).clip(0).astype(int)):
        areas_px = np.bincount(components[top : bottom + 1, left : right + 1].ravel(), minlength=2)[1:]
        component = int(areas_px.argmax()) + 1 if areas_px.max() >= MIN_BLADE_AREA_PX else -1
        rows_by_component.setdefault(component, []).append(row)
    blades = []
    for component, rows in rows_by_component.items():
        mask = components == component
        points_px = np.argwhere(mask)[:, ::-1]
        if component > 0 and blade_map[mask].mean() >= _MIN_MEAN_PROBABILITY and _is_nearly_convex(points_px):
            blades.append(Blade(boxes[rows], points_px, measure_width_px(255 * mask)))
        else:
            blades += [Blade(boxes[[row]]) for row in rows]
    return blades


def _is_nearly_convex(points_px: np.ndarray) -> bool:
    return len(points_px) >= _MIN_SOLIDITY * cv2.contourArea(cv2.convexHull(points_px.astype(np.int32)))
