"""ArduPilot's on-board logs (.bin and .log), and a ground station's (.tlog)."""

import contextlib
import io
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import numpy as np
from pymavlink import DFReader, mavutil

from uavpipe.errors import InputError
from uavpipe.sources.telemetry.mavlink import FIX_3D, MESSAGES, Systems
from uavpipe.sources.telemetry.record import LogFile, Record, fix
from uavpipe.support.shell import format_command

_GPS_EPOCH_UTC = datetime(1980, 1, 6, tzinfo=UTC) - timedelta(seconds=18)
"""Less the leap seconds, as they stand since 2017."""
_MIN_TRAVEL_DEG = 1e-4
"""About 10 m. The GPS of a parked vehicle wanders less."""


def read_dataflash(path: Path, *, text: bool) -> LogFile:
    """Read an ArduPilot log's first receiver. A reading with no fix still holds a believable position."""
    records, zero_clocks = [], list[datetime]()
    yaw_deg = rel_alt_m = None
    with _reading(path):
        reader = (DFReader.DFReader_text if text else DFReader.DFReader_binary)(str(path))
        for message in _messages(reader, ["GPS", "POS", "ATT"]):
            values, kind = message.to_dict(), message.get_type()
            if kind == "ATT":
                yaw_deg = values["Yaw"]
            elif kind == "POS":
                rel_alt_m = values.get("RelHomeAlt", values.get("RelAlt"))
            elif not values.get("I"):
                time_s, has_fix = values["TimeUS"] / 1e6, values["Status"] >= FIX_3D
                place = fix(values["Lat"], values["Lng"]) if has_fix else (None, None)
                records.append(Record(time_s, *place, rel_alt_m, values["Alt"], body_yaw_deg=yaw_deg))
                if has_fix and values.get("GWk") and not zero_clocks:
                    since = timedelta(weeks=values["GWk"], milliseconds=values["GMS"], seconds=-time_s)
                    zero_clocks.append(_GPS_EPOCH_UTC + since)
    return LogFile(path=path, kind="ArduPilot log", records=records, zero_clocks=tuple(zero_clocks))


def read_tlog(path: Path) -> LogFile:
    """Read the one vehicle that travelled in a MAVLink telemetry log. Its times are the ground station's."""
    systems = Systems()
    with _reading(path):
        for message in _messages(mavutil.mavlogfile(str(path)), MESSAGES):
            systems.take(message, message._timestamp)
    vehicles = systems.vehicles()
    vehicles = [number for number in vehicles if _travels(systems.tracks[number].records)] or vehicles
    if len(vehicles) > 1:
        command = format_command("mavlogdump.py", "-q", "--source-system", str(vehicles[0]), "-o", "one.tlog", path)
        raise InputError(
            f"The flight log {path} holds the MAVLink systems {' and '.join(map(str, vehicles))}. Take out the "
            f"camera's with pymavlink's `{command}`."
        )
    timed = [record for number in vehicles for record in systems.tracks[number].records]
    zero_s = timed[0].time_s if timed else 0
    records = [replace(record, time_s=record.time_s - zero_s) for record in timed]
    with _reading(path):
        zero = datetime.fromtimestamp(zero_s, UTC)
    return LogFile(path=path, kind="MAVLink tlog", records=records, zero_clocks=(zero,))


def _travels(records: Iterable[Record]) -> bool:
    places_deg = [(record.lat, record.lon) for record in records if record.lat is not None]
    return bool(places_deg) and np.ptp(np.array(places_deg), axis=0).max() > _MIN_TRAVEL_DEG


def _messages(reader: Any, kinds: list[str]) -> Iterator[Any]:
    with contextlib.closing(reader):
        while (message := reader.recv_match(type=kinds)) is not None:
            yield message


@contextlib.contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:  # pymavlink prints what it finds damaged
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            yield
    except Exception as error:  # a damaged file can fail in any way
        raise InputError(f"The flight log {path} is damaged, or from an ArduPilot older than 3.3.") from error
