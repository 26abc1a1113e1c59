"""Airdata, Litchi and DJI flight-record CSV, and any plain table of time and position."""

import numpy as np

from uavpipe.errors import InputError
from uavpipe.sources.telemetry.record import LogFile, Record, fix
from uavpipe.sources.telemetry.table import LAT, LON, Table
from uavpipe.sources.telemetry.table_times import row_times

_KINDS = {"heightabovetakeoff": "Airdata CSV", "istakingvideo": "Litchi CSV", "osdlatitude": "DJI flight-record CSV"}
_FIELDS = {
    "rel_alt_m": ("heightabovetakeoff", "osdheight", "relalt", "relativealt", "relativealtitude", "height", "agl"),
    "abs_alt_m": ("altitudeabovesealevel", "absalt", "altitude", "alt", "elevation", "ele"),
    "gimbal_yaw_deg": ("gimbalheading", "gimbalyaw", "gbyaw", "gimbalyawraw"),
    "gimbal_pitch_deg": ("gimbalpitch", "gbpitch", "gimbalpitchraw"),
    "body_yaw_deg": ("compassheading", "osdyaw", "yaw", "heading", "yawraw"),
}
_LITCHI_FIELDS = _FIELDS | {"rel_alt_m": ("altitude", "altituderaw"), "abs_alt_m": ()}
_RECORDING = ("isvideo", "customisvideo", "cameraisvideo", "istakingvideo", "recording")
_YES = ("1", "1.0", "1,0", "true", "yes", "recording", "start")
_MIN_SATELLITES = 4
"""A fix in three dimensions needs four."""


def read_csv_log(table: Table) -> LogFile:
    """Read the records in a table, by its columns' names."""
    kind = next((kind for name, kind in _KINDS.items() if table.has(name)), "CSV")
    lat_column, lon_column = table.column(*LAT), table.column(*LON)
    if lat_column is None or lon_column is None:
        raise InputError(f"The flight log {table.path} has no positions.")
    times_s, zero_clocks = row_times(table)
    lats, lons = lat_column.numbers(strict=True), lon_column.numbers(strict=True)
    for column, degrees, limit in ((lat_column, lats, 90), (lon_column, lons, 180)):
        if len(wrong := np.flatnonzero(np.abs(degrees) > limit)) > len(degrees) / 10:
            raise column.error(wrong[0], f"is not in degrees, from -{limit} to {limit}")
    if satellites := table.column("satellites", "osdgpsnum"):
        lats[satellites.numbers() < _MIN_SATELLITES] = np.nan

    values = {name: _values(table, names) for name, names in (_LITCHI_FIELDS if "Litchi" in kind else _FIELDS).items()}
    flag, drone = table.column(*_RECORDING), table.column("osddronetype", "recoverdronetype")
    records = [
        Record(
            float(times_s[row]),
            *fix(float(lats[row]), float(lons[row])),
            is_video=flag.cells[row].lower() in _YES if flag else None,
            **{name: float(each[row]) for name, each in values.items() if each is not None and np.isfinite(each[row])},
        )
        for row in np.flatnonzero(np.isfinite(times_s))
    ]
    camera = next(filter(None, drone.cells)) if drone else ""
    return LogFile(path=table.path, kind=kind, records=records, zero_clocks=zero_clocks, camera=camera)


def _values(table: Table, names: tuple[str, ...]) -> np.ndarray | None:
    """In metres or degrees. Litchi's raw columns count tenths."""
    if column := table.column(*names):
        return column.numbers() * (0.1 if column.name.endswith("raw") else 1)
    return None
