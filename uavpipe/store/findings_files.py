"""findings.geojson and findings.csv. Their columns are the fields of `Finding`."""

from collections.abc import Mapping, Sequence
from dataclasses import fields
from decimal import Decimal
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from uavpipe.results import Finding
from uavpipe.store.checks import writable
from uavpipe.store.geojson import write_features
from uavpipe.store.tables import write_table

_PLACE = ("lat", "lon", "geometry")
_ATTRIBUTES = {
    "class" if each.name == "class_name" else each.name: each.name
    for each in fields(Finding)
    if each.name not in _PLACE
}
COLUMNS = tuple(_ATTRIBUTES)
_LAT_COLUMN = [each.name for each in fields(Finding)].index("lat")
_SCHEMA = TypeAdapter(Finding)


def properties(finding: Finding) -> dict[str, Any]:
    """Give a finding's values by column, without its place."""
    return {column: getattr(finding, attribute) for column, attribute in _ATTRIBUTES.items()}


def attributes(finding: Finding) -> dict[str, Any]:
    """Give a finding's values by attribute, with its centre but without its outline."""
    return {each.name: getattr(finding, each.name) for each in fields(Finding) if each.name != "geometry"}


def finding_from(values: Mapping[str, Any]) -> Finding:
    """Check the values that `properties` gave, and make a finding of them."""
    own = {attribute: writable(values[column]) for column, attribute in _ATTRIBUTES.items() if column in values}
    return _SCHEMA.validate_python(own)


def write_findings_geojson(path: Path, findings: Sequence[Finding]) -> None:
    """Write one feature a finding."""
    write_features(path, ((finding.geometry, properties(finding)) for finding in findings))


def write_findings_csv(path: Path, findings: Sequence[Finding]) -> None:
    """Write one row a finding."""

    def degrees(value: float | None) -> Decimal | None:
        return None if value is None else Decimal(f"{value:.8f}")

    def with_place(values: Sequence[Any], lat: Any, lon: Any) -> list[Any]:
        return [*values[:_LAT_COLUMN], lat, lon, *values[_LAT_COLUMN:]]

    rows = (with_place(list(properties(each).values()), degrees(each.lat), degrees(each.lon)) for each in findings)
    write_table(path, with_place(COLUMNS, "lat", "lon"), rows)
