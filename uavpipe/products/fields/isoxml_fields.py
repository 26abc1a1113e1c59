"""The fields in a terminal's ISOXML export, which GDAL does not read."""

from collections.abc import Iterator
from xml.etree.ElementTree import Element

import shapely

from uavpipe.geometry.polygons import polygonal
from uavpipe.products.fields.gdal_shapes import Drawn, merge_parts
from uavpipe.products.fields.shape_names import is_prohibition

# Polygon types (PLN) and line types (LSG) of ISO 11783-10.
_BOUNDARY_TYPE, _OTHER_TYPE = "1", "8"
_CROP_TYPES = ("9", "10")
"""Main field and headland."""
_OBSTACLE_TYPES = {"3": "Water", "4": "Building", "5": "Road", "6": "Obstacle", "11": "Buffer zone", "12": "Windbreak"}
_EXTERIOR_LINE, _INTERIOR_LINE, _OBSTACLE_LINE = "1", "2", "9"
_MAX_OUTSIDE_FRACTION = 0.01
"""An obstacle with more of its area outside its partfield is also a shape of its own, for the adjacent fields."""


def isoxml_fields(root: Element) -> Iterator[Drawn]:
    """Yield each partfield's boundary, less its holes and obstacles, and the other polygons that may be obstacles."""
    for partfield in root.iter("PFD"):
        name = partfield.get("C") or partfield.get("B") or partfield.get("A") or ""
        polygons = partfield.findall("PLN")
        outline, obstacles = _read_boundary(partfield), list(_read_obstacles(partfield))
        shape = outline - shapely.union_all([area for _, area in obstacles])
        yield Drawn(shape, {"name": name, "kind": "obstacle" if is_prohibition(name) else "field"})
        for obstacle_name, area in obstacles:
            if (area - outline).area > _MAX_OUTSIDE_FRACTION * area.area:
                yield Drawn(area, {"name": obstacle_name, "kind": "obstacle"})
        for polygon in polygons:
            if polygon.get("A") == _OTHER_TYPE:
                yield Drawn(polygonal(_read_area(polygon) & shape), {"name": polygon.get("B") or polygon.get("E")})
            elif polygon.get("A") not in (_BOUNDARY_TYPE, *_CROP_TYPES, *_OBSTACLE_TYPES):
                yield Drawn(_read_area(polygon), {"name": polygon.get("B")}, is_auxiliary=True)


def _read_boundary(partfield: Element) -> shapely.Geometry:
    """Return the boundary of `partfield` less its holes, which may be polygons of their own."""
    parts, holes = [], _read_rings(partfield, _INTERIOR_LINE)
    for polygon in (partfield, *partfield.iterfind(f"PLN[@A='{_BOUNDARY_TYPE}']")):
        exteriors, interiors = _read_rings(polygon, _EXTERIOR_LINE), _read_rings(polygon, _INTERIOR_LINE)
        if exteriors:
            parts.append(merge_parts(exteriors) - shapely.union_all(interiors))
        else:
            holes += interiors
    crop_areas = (_read_area(each) for each in partfield.iterfind("PLN") if each.get("A") in _CROP_TYPES)
    return (merge_parts(parts) if parts else shapely.union_all(list(crop_areas))) - shapely.union_all(holes)


def _read_obstacles(partfield: Element) -> Iterator[tuple[str, shapely.Geometry]]:
    """Yield the name and the area of each obstacle of `partfield`."""
    for polygon in partfield.iterfind("PLN"):
        if type_name := _OBSTACLE_TYPES.get(polygon.get("A", "")):
            yield polygon.get("B") or type_name, _read_area(polygon)
    for line in partfield.iterfind(f"LSG[@A='{_OBSTACLE_LINE}']"):
        if len(points := _read_points(line)) > 3 and points[0] == points[-1]:
            yield line.get("B") or "Obstacle", polygonal(shapely.Polygon(points))


def _read_area(polygon: Element) -> shapely.Geometry:
    """Return the area of `polygon`. One without an exterior ring is the area of its other rings."""
    exterior, interior = (shapely.union_all(_read_rings(polygon, each)) for each in (_EXTERIOR_LINE, _INTERIOR_LINE))
    if exterior.is_empty:
        return shapely.union_all([interior, *_read_rings(polygon, _OBSTACLE_LINE)])
    return exterior - interior


def _read_rings(parent: Element, line_type: str) -> list[shapely.Geometry]:
    rings = map(_read_points, parent.iterfind(f"LSG[@A='{line_type}']"))
    return [polygonal(shapely.Polygon(ring)) for ring in rings if len(ring) > 2]


def _read_points(line: Element) -> list[tuple[float, float]]:
    return [(float(point.attrib["D"]), float(point.attrib["C"])) for point in line.iterfind("PNT")]
