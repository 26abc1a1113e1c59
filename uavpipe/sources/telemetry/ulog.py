"""PX4's ULog."""

import contextlib
import io
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
from pyulog import ULog

from uavpipe.errors import InputError
from uavpipe.sources.telemetry.record import LogFile, Record, fix

_RECEIVERS = ("vehicle_gps_position", "sensor_gps")
_TOPICS = ["vehicle_global_position", "vehicle_attitude", "home_position", *_RECEIVERS]
_FIX_3D = 3
Topic = dict[str, np.ndarray]


def read_ulog(path: Path) -> LogFile:
    """Read a PX4 log.

    Positions are the estimator's if it logged any, else the receiver's.
    """
    try:
        with contextlib.redirect_stdout(io.StringIO()):  # pyulog prints what it finds damaged
            topics: dict[str, Topic] = {d.name: d.data for d in ULog(str(path), _TOPICS).data_list if not d.multi_id}
    except Exception as error:  # a damaged file can fail in any way
        raise InputError(f"The flight log {path} is a damaged ULog file.") from error
    receiver = next((topics[name] for name in _RECEIVERS if name in topics), None)
    if estimate := topics.get("vehicle_global_position"):
        times_us, lats, lons, altitudes_m = (estimate[name] for name in ("timestamp", "lat", "lon", "alt"))
        valid = estimate.get("lat_lon_valid", np.ones(len(lats))) > 0
    elif receiver:
        times_us, valid = receiver["timestamp"], receiver["fix_type"] >= _FIX_3D
        if "latitude_deg" in receiver:
            lats, lons, altitudes_m = (receiver[name] for name in ("latitude_deg", "longitude_deg", "altitude_msl_m"))
        else:
            lats, lons, altitudes_m = receiver["lat"] / 1e7, receiver["lon"] / 1e7, receiver["alt"] / 1e3
    else:
        raise InputError(f"The flight log {path} has no positions.")
    home_m = float(topics["home_position"]["alt"][0]) if "home_position" in topics else None
    yaws_deg = _yaws_deg(topics.get("vehicle_attitude"), times_us)
    records = [
        Record(
            int(times_us[row]) / 1e6,
            *(fix(float(lats[row]), float(lons[row])) if valid[row] else (None, None)),
            rel_alt_m=None if home_m is None else float(altitudes_m[row]) - home_m,
            abs_alt_m=float(altitudes_m[row]),
            body_yaw_deg=None if yaws_deg is None else float(yaws_deg[row]),
        )
        for row in np.flatnonzero(np.isfinite(altitudes_m))
    ]
    return LogFile(path=path, kind="PX4 ULog", records=records, zero_clocks=_zero_clocks(receiver))


def _yaws_deg(attitude: Topic | None, times_us: np.ndarray) -> np.ndarray | None:
    if not attitude:
        return None
    w, x, y, z = (attitude[f"q[{index}]"] for index in range(4))
    yaws = np.nan_to_num(np.arctan2(2 * (w * z + x * y), 1 - 2 * (y * y + z * z)))
    return np.degrees(np.interp(times_us, attitude["timestamp"], np.unwrap(yaws))) % 360


def _zero_clocks(receiver: Topic | None) -> tuple[datetime, ...]:
    if not receiver or not (known := (receiver["time_utc_usec"] > 1e15) & (receiver["time_utc_usec"] < 4e15)).any():
        return ()
    zero_us = np.median(receiver["time_utc_usec"][known].astype(float) - receiver["timestamp"][known])
    return (datetime.fromtimestamp(zero_us / 1e6, UTC),)
