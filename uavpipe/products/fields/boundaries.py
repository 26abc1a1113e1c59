"""Field boundaries, named and checked, from the files that people have them in."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyproj
import shapely
from pydantic import BaseModel

from uavpipe.errors import InputError
from uavpipe.geometry.polygons import polygonal, polygons_of
from uavpipe.products.fields.boundary_formats import read_drawn
from uavpipe.products.fields.gdal_shapes import Drawn, merge_parts
from uavpipe.products.fields.shape_attributes import DeclaredKind, classify_attributes, get_declared_kind
from uavpipe.products.fields.shape_names import NameClass, classify_name
from uavpipe.store.checks import Text

_NAME_KEYS = (
    "name",
    "field_name",
    "fieldname",
    "field",
    "nome",
    "talhao",
    "talhão",
    "nombre",
    "lote",
    "label",
    "名称",
    "名稱",
    "地块名称",
    "id",
)
_OTHER_LAYERS = re.compile(
    r"sections|(.*[\W_])?(coverage|as.?applied)([\W_\d].*)?|applied|recorded.path|headlands?|findings|zones|prescriptions?"
)
"""What guidance programs, and uavpipe, export beside the boundaries."""
_COVERAGE_STRIP = re.compile(r"Sections_\d+")
_BOUNDARY_LAYER = "boundaries"
"""In a guidance program's export, where the shapes after the named one are its holes."""
_MAX_NAME = 80
_MAX_SIDE_DEG = 2
"""No field is wider, so the numbers are not longitudes and latitudes."""


class Boundary(BaseModel, frozen=True):
    name: Text
    wkt: str
    """In longitude and latitude."""
    kind: DeclaredKind | None = None
    """From the attribute `kind` or the ISOXML polygon type."""
    name_class: NameClass | None = None
    """The class of the shape's own name and attributes. None, as stored by 0.1.0 and 0.2.0, means that of `name`."""


def read_boundaries(paths: Sequence[Path]) -> list[Boundary]:
    """Read the shapes in the boundary files `paths`. Those that share a name are numbered."""
    unnumbered = [boundary for path in paths for boundary in _read_file(path)]
    totals, taken = Counter(each.name for each in unnumbered), {each.name for each in unnumbered}
    boundaries, numbers = [], Counter[str]()
    for boundary in unnumbered:
        name = base = boundary.name
        while totals[base] > 1 and name in taken:
            numbers[base] += 1
            name = f"{base} ({numbers[base]})"
        taken.add(name)
        boundaries.append(boundary.model_copy(update={"name": name}))
    return boundaries


def _read_file(path: Path) -> list[Boundary]:
    shapes = read_drawn(path)
    has_layers = len({drawn.layer for drawn in shapes}) > 1
    rows = [
        (drawn, attributes, area)
        for drawn, attributes in ((drawn, _get_attributes(drawn)) for drawn in shapes)
        if (not _is_auxiliary(drawn, has_layers) or _may_be_obstacle(attributes))
        and not (area := _area(drawn, path)).is_empty
    ]
    if not rows:
        raise InputError(
            f"{path} holds no field boundary: it needs polygons, or lines that end where they start. "
            "Layers of coverage, findings, zones or prescriptions don't count."
        )
    name_key = _select_name_key([attributes for _, attributes, _ in rows])
    boundaries: list[Boundary] = []
    for drawn, attributes, outline in rows:
        name = attributes.get(name_key, "")
        kind, layer = get_declared_kind(attributes), "" if drawn.is_file_layer else drawn.layer
        if layer.casefold() == _BOUNDARY_LAYER and not (name or kind) and boundaries:
            previous = boundaries[-1]
            if previous.name_class not in ("unnamed", "farm") and (outer := shapely.from_wkt(previous.wkt)).contains(
                outline
            ):
                wkt = shapely.MultiPolygon(list(polygons_of(outer - outline))).wkt
                boundaries[-1] = previous.model_copy(update={"wkt": wkt})
                continue
        name_class = classify_attributes(attributes, name, _classify_layer(layer, has_layers))
        boundaries.append(
            Boundary(name=name[:_MAX_NAME] or path.stem, wkt=outline.wkt, kind=kind, name_class=name_class)
        )
    return boundaries


def _get_attributes(drawn: Drawn) -> dict[str, str]:
    return {key.strip().casefold(): _text(value) for key, value in drawn.values.items()}


def _is_auxiliary(drawn: Drawn, has_layers: bool) -> bool:
    """Return whether `drawn` was exported beside the boundaries. A file's only layer may have any name."""
    return (
        drawn.is_auxiliary
        or (has_layers and bool(_OTHER_LAYERS.fullmatch(drawn.layer.casefold())))
        or bool(_COVERAGE_STRIP.fullmatch(str(drawn.values.get("Name"))))
    )


def _may_be_obstacle(attributes: Mapping[str, str]) -> bool:
    return get_declared_kind(attributes) == "obstacle" or classify_attributes(attributes, "") in (
        "obstacle",
        "possible_obstacle",
    )


def _classify_layer(layer: str, has_layers: bool) -> NameClass:
    """Return the evidence in the name `layer`. That of a file's only layer may be an earlier name of the file."""
    if classify_name(layer) != "obstacle":
        return "unnamed"
    return "obstacle" if has_layers else "possible_obstacle"


def _select_name_key(tables: Sequence[dict[str, str]]) -> str:
    """Return the first of `_NAME_KEYS` that `tables` fill, or else the first key whose value is unique in each row."""
    filled = list(dict.fromkeys(key for table in tables for key, text in table.items() if text))
    unique = (
        key
        for key in filled
        if key not in ("kind", "description") and len({table.get(key) for table in tables}) == len(tables) > 1
    )
    return next((key for key in _NAME_KEYS if key in filled), None) or next(unique, "")


def _text(value: Any) -> str:
    if isinstance(value, float) and math.isnan(value):  # GDAL's empty number
        return ""
    value = int(value) if isinstance(value, float) and value.is_integer() else value
    return " ".join(str(value).split()) if isinstance(value, str | int | float) else ""


def _area(drawn: Drawn, path: Path) -> shapely.Geometry:
    """In longitude and latitude; empty for a shape that encloses nothing."""
    parts = shapely.get_parts(shapely.get_parts(shapely.force_2d(drawn.shape)))
    polygons = [part for part in parts if isinstance(part, shapely.Polygon)]
    polygons += [shapely.Polygon(p.coords) for p in parts if p.is_closed and shapely.get_num_points(p) > 3]
    if drawn.crs is not None:
        polygons = list(shapely.transform(polygons, _to_lonlat(drawn.crs, path).transform, interleaved=False))
    if not (np.abs(shapely.get_coordinates(polygons)) <= (180, 90)).all():
        advice = "Put its .prj file beside it." if path.suffix.lower() in (".shp", ".zip") else "Save it in WGS 84."
        raise InputError(f"The coordinates in {path} are not longitudes and latitudes, in that order. {advice}")
    area = shapely.MultiPolygon(list(polygons_of(merge_parts([polygonal(each) for each in polygons]))))
    if any((np.ptp(shapely.get_coordinates(part), axis=0) > _MAX_SIDE_DEG).any() for part in area.geoms):
        raise InputError(f"A shape in {path} is over {_MAX_SIDE_DEG} degrees across, which is no field.")
    return area


@lru_cache(8)
def _to_lonlat(crs: pyproj.CRS, path: Path) -> pyproj.Transformer:
    try:
        return pyproj.Transformer.from_crs(crs, "EPSG:4326", always_xy=True)
    except pyproj.exceptions.ProjError as error:
        raise InputError(f"{path} is in a coordinate system that is not on the Earth. Save it in WGS 84.") from error
