"""The user's boundaries on a run's ground: fields, the farms around them, and obstacles."""

from collections.abc import Sequence
from dataclasses import dataclass

import shapely

from uavpipe.geometry.polygons import polygonal
from uavpipe.products.fields.boundaries import Boundary
from uavpipe.products.fields.shape_kinds import Kind, classify_boundaries
from uavpipe.store.run import StoredRun

_EMPTY = shapely.Polygon()


@dataclass(frozen=True)
class Field:
    name: str
    outline_m: shapely.Geometry
    kind: Kind = "field"
    """Only a field is treated. What is left of a farm's outline is the tracks between its fields."""
    ambiguity: str | None = None
    """If set, the field must get no prescription. Names the shape whose kind is unknown, and says how to mark it."""
    obstacles_m: shapely.Geometry = _EMPTY
    """The obstacles that intersect the field's boundary, including those across its edge."""


def touched_fields(run: StoredRun, boundaries: Sequence[Boundary]) -> list[Field]:
    """List the boundaries that a run touched. Ground inside two belongs to an obstacle, or else to the smaller."""
    if not run.manifest.origin:
        return []
    near_m = run.ground.near_shapes_m([shapely.from_wkt(each.wkt) for each in boundaries])
    leaves_m = [each.point_m(run.ground) for each in run.leaf_samples if each.leaves]
    seen = shapely.STRtree([run.seen_m, *run.shapes_m.values(), *leaves_m])
    rows = sorted(near_m)
    outlines_m = [near_m[row] for row in rows]
    classifications = classify_boundaries([boundaries[row] for row in rows], outlines_m)
    is_obstacle = [each.kind == "obstacle" for each in classifications]
    ranks = [(not is_obstacle[index], outline_m.area, index) for index, outline_m in enumerate(outlines_m)]
    tree, fields = shapely.STRtree(outlines_m), []
    for index, (row, outline_m, classification) in enumerate(zip(rows, outlines_m, classifications, strict=True)):
        if not len(seen.query(outline_m, "intersects")):
            continue
        preceding = [other for other in tree.query(outline_m, "intersects") if ranks[other] < ranks[index]]
        own_m = polygonal(outline_m - shapely.union_all([outlines_m[other] for other in preceding]))
        if own_m.area > 1 and len(seen.query(own_m, "intersects")):
            obstacles_m = polygonal(shapely.union_all([outlines_m[other] for other in preceding if is_obstacle[other]]))
            fields.append(
                Field(boundaries[row].name, own_m, classification.kind, classification.ambiguity, obstacles_m)
            )
    return fields


def crop_boundaries(boundaries: Sequence[Boundary]) -> list[Boundary]:
    """Leave out the boundaries of farms and of obstacles."""
    classifications = classify_boundaries(boundaries, [polygonal(shapely.from_wkt(each.wkt)) for each in boundaries])
    return [boundary for boundary, each in zip(boundaries, classifications, strict=True) if each.kind == "field"]
