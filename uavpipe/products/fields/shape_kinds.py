"""Decides which boundaries are fields, farms and obstacles, and for which the user must say."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import shapely

from uavpipe.geometry.polygons import with_holes_filled
from uavpipe.products.fields.boundaries import Boundary
from uavpipe.products.fields.shape_names import NameClass, classify_name

Kind = Literal["field", "farm", "obstacle"]
KIND_ADVICE = (
    "give the shape an attribute `kind` with the value field, obstacle or farm "
    "(in Google Earth, write kind=field in its description), and pass the file with --field again"
)
_MIN_INSIDE_FRACTION = 0.5
_MIN_OVERLAP_FRACTION = 0.1
"""Of the smaller shape. Adjacent fields overlap by less, through digitising error."""
_MIN_BLOCKING_FRACTION = 0.02
"""Of the smaller shape. A field that overlaps an unknown shape by more gets no prescription."""
_MAX_OBSTACLE_FRACTION = 0.2
"""Of the outer shape. A larger inner shape is not taken as an obstacle without evidence."""
_MIN_SUBDIVIDED_FRACTION, _MIN_FILLED_FRACTION = 1 / 3, 2 / 3
"""Of the outer shape. Inner shapes that cover less than the first don't subdivide it; more than the second, they do."""
_MIN_DUPLICATE_FRACTION = 0.9
_NUMBER_SUFFIX = re.compile(r" \(\d+\)$")
_NO_EVIDENCE = ("neutral", "unnamed")


@dataclass(frozen=True)
class Classification:
    kind: Kind
    ambiguity: str | None
    """If set, the kind of this shape or of one that overlaps it is unknown. Says how to mark that shape."""


@dataclass(eq=False)
class _Shape:
    boundary: Boundary
    outline: shapely.Geometry
    evidence: NameClass
    """The declared kind, or else the class of the name."""
    kind: Kind = "field"
    unknown_reason: str | None = None
    parent: "_Shape | None" = None
    """The smallest larger shape whose exterior contains most of this one."""
    is_in_hole: bool = False
    overlaps: "dict[_Shape, float]" = field(default_factory=dict)
    """The area shared with each other shape, as a fraction of the smaller one's."""

    @property
    def is_declared(self) -> bool:
        return self.boundary.kind is not None


def classify_boundaries(boundaries: Sequence[Boundary], outlines: Sequence[shapely.Geometry]) -> list[Classification]:
    """Classify each of `boundaries`. `outlines` are their geometries in any one planar coordinate system."""
    shapes = [_create_shape(*pair) for pair in zip(boundaries, outlines, strict=True)]
    largest_first = _link_shapes([shape for shape in shapes if shape.outline.area > 0])
    children = defaultdict(list)
    for shape in largest_first:
        if shape.parent and not shape.is_in_hole and shape.evidence != "obstacle":
            children[shape.parent].append(shape)
    for shape in largest_first:
        if shape.kind == "field" and not shape.is_declared and not shape.unknown_reason:
            _classify_by_position(shape)
        if children[shape]:
            _classify_children(shape, children[shape])
    for shape in shapes:
        if shape.evidence == "possible_obstacle" and shape.kind == "field":
            shape.unknown_reason = shape.unknown_reason or "its name or attributes may describe an obstacle"
    return [Classification(shape.kind, _describe_ambiguity(shape)) for shape in shapes]


def _create_shape(boundary: Boundary, outline: shapely.Geometry) -> _Shape:
    if boundary.kind == "unknown":
        return _Shape(boundary, outline, "neutral", unknown_reason="its attribute `kind` has an unknown value")
    evidence = boundary.kind or boundary.name_class or classify_name(boundary.name)
    return _Shape(boundary, outline, evidence, boundary.kind or ("obstacle" if evidence == "obstacle" else "field"))


def _link_shapes(shapes: Sequence[_Shape]) -> list[_Shape]:
    """Set `parent`, `is_in_hole` and `overlaps` of all `shapes`, and return them by descending exterior area."""
    exteriors = np.array([with_holes_filled(shape.outline) for shape in shapes], object)
    order = np.argsort(-shapely.area(exteriors), kind="stable")
    ordered, exteriors = [shapes[index] for index in order], exteriors[order]
    for inner_index, outer_index in sorted(shapely.STRtree(exteriors).query(exteriors, "intersects").T.tolist()):
        if outer_index < inner_index:
            inner, outer = ordered[inner_index], ordered[outer_index]
            shared_area = (inner.outline & outer.outline).area
            inner.overlaps[outer] = outer.overlaps[inner] = shared_area / min(inner.outline.area, outer.outline.area)
            min_area = _MIN_INSIDE_FRACTION * inner.outline.area
            if shared_area > min_area or (
                outer.kind != "obstacle" and (inner.outline & exteriors[outer_index]).area > min_area
            ):
                inner.parent, inner.is_in_hole = outer, shared_area <= min_area
    return ordered


def _classify_by_position(shape: _Shape) -> None:
    """Classify a shape that lies in a field's hole or across a field's edge. Larger shapes are already classified."""
    if shape.parent and shape.parent.kind == "field":
        if shape.is_in_hole and (shape.evidence == "field" or shape.outline.area > shape.parent.outline.area):
            shape.unknown_reason = f"it lies in a hole of '{shape.parent.boundary.name}'"
        elif shape.is_in_hole:
            shape.kind = "obstacle"
        return
    for other, fraction in shape.overlaps.items():
        is_across_edge = _MIN_OVERLAP_FRACTION < fraction <= _MIN_INSIDE_FRACTION
        if is_across_edge and other.kind == "field" and other.outline.area >= shape.outline.area:
            if shape.evidence == "possible_obstacle":
                shape.kind = "obstacle"
            elif shape.evidence in _NO_EVIDENCE:
                shape.unknown_reason = f"it lies across the edge of '{other.boundary.name}'"
            elif other.evidence in _NO_EVIDENCE:
                other.unknown_reason = f"it lies across the edge of '{shape.boundary.name}'"


def _classify_children(parent: _Shape, children: Sequence[_Shape]) -> None:
    """Classify `parent` and the shapes inside it. `children` excludes those that are named as obstacles."""
    if parent.kind == "obstacle":
        if not (parent.is_declared or parent.parent):
            parent.kind, parent.unknown_reason = "field", f"it contains '{children[0].boundary.name}'"
        for child in children if parent.kind == "obstacle" else ():
            child.kind = "obstacle"
        return
    if parent.kind == "field" and _is_subdivided(parent, children):
        parent.kind = "field" if parent.evidence == "field" or parent.is_declared else "farm"
    elif parent.kind == "field":
        _classify_inside_field(parent, children)
        return
    is_sparse = not parent.is_declared and _get_coverage(parent, children) < _MIN_SUBDIVIDED_FRACTION
    typical_area = np.median([child.outline.area for child in children])
    for child in children:
        if child.is_declared:
            continue
        if child.evidence == "unnamed" and child.outline.area < _MAX_OBSTACLE_FRACTION * typical_area:
            child.unknown_reason = "it has no name, and is much smaller than the fields around it"
        elif is_sparse and child.evidence in _NO_EVIDENCE:
            child.unknown_reason = f"it lies inside '{parent.boundary.name}'"


def _is_subdivided(parent: _Shape, children: Sequence[_Shape]) -> bool:
    """Return whether `children` are the fields that `parent` consists of."""
    if parent.evidence == "farm" and any(child.evidence == "field" for child in children):
        return True
    candidates = [child for child in children if child.evidence != "possible_obstacle"]
    coverage = _get_coverage(parent, children if len(candidates) > 1 else candidates)
    if parent.evidence == "farm":
        return coverage >= (_MIN_SUBDIVIDED_FRACTION if len(candidates) > 1 else _MIN_FILLED_FRACTION)
    return coverage >= (_MIN_FILLED_FRACTION if len(candidates) > 1 else _MIN_DUPLICATE_FRACTION)


def _classify_inside_field(parent: _Shape, children: Sequence[_Shape]) -> None:
    """Classify `children` of a `parent` that they don't subdivide."""
    plots, others = list[_Shape](), list[_Shape]()
    for child in children:
        # "Block 2 (2)" or "Block 2 silt trap" in "Block 2": the field term is the parent's.
        pattern = rf"(?<!\w){re.escape(_get_base_name(parent))}(?!\w)"
        is_plot = child.evidence == "field" and not re.search(pattern, _get_base_name(child))
        (plots if is_plot or child.is_declared else others).append(child)
    if parent.evidence != "field" and _get_coverage(parent, plots) >= _MIN_SUBDIVIDED_FRACTION:
        parent.unknown_reason = parent.unknown_reason or f"it contains '{plots[0].boundary.name}'"
    has_few_others = _get_coverage(parent, others) < _MIN_SUBDIVIDED_FRACTION
    for child in others:
        is_small = has_few_others and child.outline.area <= _MAX_OBSTACLE_FRACTION * parent.outline.area
        has_own_name = _get_base_name(child) != _get_base_name(parent)
        may_be_field = parent.evidence == "farm" or (has_own_name and child.evidence == "field")
        if not may_be_field and (is_small or (child.evidence, parent.evidence) == ("possible_obstacle", "field")):
            child.kind = "obstacle"
        else:
            child.unknown_reason = f"it lies inside '{parent.boundary.name}'"


def _get_coverage(parent: _Shape, children: Sequence[_Shape]) -> float:
    return float(sum(child.outline.area for child in children) / parent.outline.area)


def _get_base_name(shape: _Shape) -> str:
    return _NUMBER_SUFFIX.sub("", shape.boundary.name).casefold()


def _describe_ambiguity(shape: _Shape) -> str | None:
    """Return the message for the unknown shape that withholds the prescription of `shape`, if there is one."""
    overlapping = (other for other, fraction in shape.overlaps.items() if fraction > _MIN_BLOCKING_FRACTION)
    unknown = next((each for each in (shape, *overlapping) if each.unknown_reason and each.kind == "field"), None)
    if shape.kind != "field" or unknown is None:
        return None
    point = shapely.from_wkt(unknown.boundary.wkt).representative_point()
    return (
        f"the kind of the shape '{unknown.boundary.name}' at {point.y:.5f}, {point.x:.5f} is unknown, since "
        f"{unknown.unknown_reason}. To mark it, {KIND_ADVICE}"
    )
