"""Joins the logs that one video has, field by field. They all keep the video's time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uavpipe.sources.telemetry.log import FlightLog
from uavpipe.sources.telemetry.record import LogFile, Record

_FIELDS = ("rel_alt_m", "abs_alt_m", "gimbal_yaw_deg", "gimbal_pitch_deg", "body_yaw_deg", "focal_35mm", "digital_zoom")
_MAX_APART_S = 1.0
"""The slowest subtitles have a record a second."""
_MAX_APART_DEG = 1e-3
"""About 100 m."""
_WIDEST_35MM = 22
"""No drone's lens is wider. A focal length that would be, without the zoom, doesn't include the zoom."""


def joined(logs: Sequence[LogFile]) -> LogFile:
    """Give the first log with positions, with each field that it lacks from the next log that has it."""
    log, *others = sorted(logs, key=lambda each: not _has(each, "lat"))
    for other in others:
        fields = [field for field in _FIELDS if _has(other, field) and not _has(log, field)]
        log = replace(
            log,
            kind=f"{log.kind} and {other.kind}" if fields else log.kind,
            records=_filled(log.records, other.records, fields) if fields else log.records,
            zero_clocks=log.zero_clocks or other.zero_clocks,
            camera=log.camera or other.camera,
            colour_mode=log.colour_mode or other.colour_mode,
        )
    return log


def is_elsewhere(log: LogFile, other: LogFile) -> bool:
    """Tell whether two logs mostly put the same moments in different places."""
    times_s = np.array([record.time_s for record in other.records])
    here_deg, there_deg = (np.array(FlightLog(each.records).positions(times_s)) for each in (log, other))
    gaps_deg = np.abs(here_deg - there_deg).max(0)
    return bool((gaps_deg > _MAX_APART_DEG).sum() > (gaps_deg <= _MAX_APART_DEG).sum())


def _has(log: LogFile, field: str) -> bool:
    return any(getattr(record, field) is not None for record in log.records)


def _filled(records: Sequence[Record], others: Sequence[Record], fields: Sequence[str]) -> list[Record]:
    others = sorted(others, key=lambda record: record.time_s)
    times_s = np.array([record.time_s for record in others])
    nearest = np.searchsorted((times_s[1:] + times_s[:-1]) / 2, [record.time_s for record in records])
    filled = []
    for record, other in zip(records, (others[row] for row in nearest), strict=True):
        if abs(other.time_s - record.time_s) <= _MAX_APART_S:
            record = replace(record, **{field: getattr(other, field) for field in fields})
            if {"focal_35mm", "digital_zoom"} & set(fields):
                record = replace(record, further_zoom=_further_zoom(record))
        filled.append(record)
    return filled


def _further_zoom(record: Record) -> float | None:
    zoom = max(record.digital_zoom or 1, 1)
    return None if record.focal_35mm and record.focal_35mm / zoom >= _WIDEST_35MM else zoom
