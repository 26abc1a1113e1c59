"""Reads field observations from a CSV or GPX file."""

from collections.abc import Iterator, Mapping
from pathlib import Path

import numpy as np
import shapely

from uavpipe.errors import InputError
from uavpipe.sources.telemetry.gpx import parse_gpx
from uavpipe.sources.telemetry.table import LAT, LON, read_table
from uavpipe.store.field_notes import MAX_NOTE, FieldNote
from uavpipe.support.files import fingerprint, read_text

MAX_FILE_MB, _MAX_OBSERVATIONS = 20, 20_000
_COLUMNS = {
    "class_name": ("class", "symptom", "diagnosis", "type", "classe", "clase"),
    "lab_result": ("labresult", "result", "resultado", "laudo", "lab", "laboratory"),
    "observed": ("date", "day", "time", "datetime", "data", "fecha"),
}
_NOTES = ("note", "notes", "comment", "comments", "description", "observation", "observação", "nota", "obs")
Observation = tuple[float, float, Mapping[str, str | None]]


def read_observations(path: Path) -> list[FieldNote]:
    """Read a file's observations. One that is read twice has the same key, and so is there once."""
    text = read_text(path, "observations file", MAX_FILE_MB)
    observations = list(_from_gpx(path, text) if text.lstrip().startswith("<") else _from_table(path, text))
    if not 0 < len(observations) <= _MAX_OBSERVATIONS:
        raise InputError(f"{path} has {len(observations):,} observations. It needs 1 to {_MAX_OBSERVATIONS:,}.")
    notes = []
    for lat, lon, texts in observations:
        if not (abs(lat) <= 90 and abs(lon) <= 180):
            raise InputError(f"{path}: {lat:g}, {lon:g} is no latitude and longitude in degrees.")
        wkt = shapely.to_wkt(shapely.Point(lon, lat), 8)
        values = {name: text[:MAX_NOTE] for name, text in texts.items() if text}
        notes.append(FieldNote.model_validate({"key": fingerprint(wkt, values), "wkt": wkt} | values))
    return notes


def _from_gpx(path: Path, text: str) -> Iterator[Observation]:
    for point in parse_gpx(path, text).waypoints:
        note = "; ".join(dict.fromkeys(filter(None, (point.name, point.description, point.comment))))
        observed = point.time.date().isoformat() if point.time else None
        yield point.latitude, point.longitude, {"class_name": point.type, "note": note, "observed": observed}


def _from_table(path: Path, text: str) -> Iterator[Observation]:
    """Yield a table's rows. Other columns, such as a nutrient or a second date, go into the note under their titles."""
    table = read_table(path, text, least_numbers=0)
    lats, lons = (table and table.column(*names) for names in (LAT, LON))
    if not (table and lats and lons):
        raise InputError(f"{path} has no columns named latitude and longitude, or nothing in them.")
    columns = {key: column for key, names in _COLUMNS.items() if (column := table.column(*names))}
    others = [
        each for each in table.columns(list(dict.fromkeys(table.names))) if each not in (lats, lons, *columns.values())
    ]
    for row, (lat, lon) in enumerate(zip(lats.numbers(strict=True), lons.numbers(strict=True), strict=True)):
        if np.isnan(lat + lon):
            raise lats.error(row, "needs both a latitude and a longitude")
        said = [("" if c.name in _NOTES else f"{c.title}: ") + c.cells[row] for c in others if c.cells[row]]
        yield float(lat), float(lon), {"note": "; ".join(said), **{key: c.cells[row] for key, c in columns.items()}}
