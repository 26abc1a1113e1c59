"""A run's own GeoJSON files: RFC 7946, written a feature at a time."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import shapely

from uavpipe.support.files import replacing


def write_features(path: Path, features: Iterable[tuple[shapely.Geometry | None, dict[str, Any]]]) -> None:
    """Write shapes with their properties as GeoJSON, numbered from 1."""
    write_collection(path, (feature_text(number, *feature) for number, feature in enumerate(features, 1)))


def feature_text(feature_id: int | str, geometry: shapely.Geometry | None, properties: dict[str, Any]) -> str:
    """Write a feature as one line of ASCII."""
    shape = None if geometry is None else geometry.__geo_interface__
    feature = {"type": "Feature", "id": feature_id, "properties": properties, "geometry": shape}
    return json.dumps(feature, allow_nan=False)


def write_collection(path: Path, feature_texts: Iterable[str]) -> None:
    """Write features' lines as a FeatureCollection."""
    with replacing(path) as draft, draft.open("w", encoding="ascii") as file:
        file.write('{"type": "FeatureCollection", "features": [')
        for index, text in enumerate(feature_texts):
            file.write((",\n" if index else "\n") + text)
        file.write("\n]}\n")


def read_features(path: Path) -> list[tuple[shapely.Geometry | None, dict[str, Any]]]:
    """Read the shapes and properties in GeoJSON that a run wrote."""
    features = json.loads(path.read_text("utf-8"), object_hook=_with_shape)["features"]
    return [(each["geometry"], each["properties"]) for each in features]


def _with_shape(values: dict[str, Any]) -> dict[str, Any]:
    """Make each feature's shape as soon as it is parsed. As lists, all the points would take gigabytes."""
    if values.get("geometry"):
        values["geometry"] = shapely.geometry.shape(values["geometry"])
    return values
