"""A log as a function of time."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from uavpipe.sources.telemetry.record import Record

_MAX_GAP_STEPS, _MAX_GAP_LIMITS_S = 2.5, (2.5, 10)
"""Readings further apart than this many of the log's usual steps say nothing about the time between them."""
_MAX_OVERHANG_S = 0.15
"""A last record still holds for the few frames after it."""
_MAX_REPEAT_S = 0.25
"""Per-frame logs repeat a position until the receiver's next one, about 0.1 s later."""


class FlightLog:
    """Readings at any moment, interpolated between records."""

    def __init__(self, records: Sequence[Record] = ()) -> None:
        records = sorted(records, key=lambda record: record.time_s)
        if _has_placeholder_gimbal_angles(records):
            records = [replace(record, gimbal_yaw_deg=None, gimbal_pitch_deg=None) for record in records]
        fixes = _fresh_fixes(records)
        self.first_fix = fixes[0] if fixes else None
        self.fix_times_s = (fixes[0].time_s, fixes[-1].time_s) if fixes else (np.inf, -np.inf)
        step_s = float(np.median(np.diff([record.time_s for record in records]).tolist() or [0]))
        self.position_step_m = _position_step_m(fixes, step_s)
        max_gap_s = float(np.clip(_MAX_GAP_STEPS * step_s, *_MAX_GAP_LIMITS_S))
        has_gimbal = any(record.gimbal_yaw_deg is not None for record in records)
        self._lat, self._lon = _Series(fixes, "lat", max_gap_s), _Series(fixes, "lon", max_gap_s, period=360)
        self._yaw_deg = _Series(records, "gimbal_yaw_deg" if has_gimbal else "body_yaw_deg", max_gap_s, period=360)
        self._rel_alt_m, self._pitch_deg, self._focal_35mm, self._further_zoom = (
            _Series(records, field, max_gap_s)
            for field in ("rel_alt_m", "gimbal_pitch_deg", "focal_35mm", "further_zoom")
        )

    def at(self, time_s: float) -> Record:
        """Interpolate the log at a time. Where no gimbal yaw is logged, the airframe's takes its place."""
        return Record(
            time_s,
            lat=self._lat.at(time_s),
            lon=self._lon.at(time_s),
            rel_alt_m=self._rel_alt_m.at(time_s),
            gimbal_yaw_deg=self._yaw_deg.at(time_s),
            gimbal_pitch_deg=self._pitch_deg.at(time_s),
            focal_35mm=self._focal_35mm.held_at(time_s),
            further_zoom=self._further_zoom.held_at(time_s),
        )

    def positions(self, times_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Interpolate latitudes and longitudes, with NaN where there is no fix."""
        return self._lat.between(times_s), self._lon.between(times_s)

    def yaws_deg(self, times_s: np.ndarray) -> np.ndarray:
        """Interpolate the yaw, with NaN where it is not logged."""
        return self._yaw_deg.between(times_s)


class _Series:
    def __init__(self, records: Sequence[Record], field: str, max_gap_s: float, period: float | None = None) -> None:
        known = [(r.time_s, value) for r in records if (value := getattr(r, field)) is not None]
        self._times_s, values = np.array(known, float).reshape(-1, 2).T.copy()
        self._period, self._max_gap_s = period, max_gap_s
        self._values = np.unwrap(values, period=period) if period else values

    def at(self, time_s: float) -> float | None:
        times_s, after = self._times_s, int(np.searchsorted(self._times_s, time_s))
        # Between two records if they are close; else just past a run of records, at the rate of its last two.
        for first, last in (
            (after - 1, after),
            (after - 2, after - 1),
            (after, after + 1),
            (after - 1,) * 2,
            (after,) * 2,
        ):
            if first < 0 or last >= len(times_s) or (gap_s := times_s[last] - times_s[first]) > self._max_gap_s:
                continue
            if times_s[first] - _MAX_OVERHANG_S <= time_s <= times_s[last] + _MAX_OVERHANG_S:
                share = (time_s - times_s[first]) / gap_s if gap_s else 0.0
                return self._wrapped(float(self._values[first] + share * (self._values[last] - self._values[first])))
        return None

    def between(self, times_s: np.ndarray) -> np.ndarray:
        """Many at once, and only between records. An angle is not wrapped."""
        if len(self._times_s) < 2:
            return np.full(times_s.shape, np.nan)
        values = np.interp(times_s, self._times_s, self._values, left=np.nan, right=np.nan)
        after = np.searchsorted(self._times_s, times_s).clip(1, len(self._times_s) - 1)
        return np.where(self._times_s[after] - self._times_s[after - 1] > self._max_gap_s, np.nan, values)

    def _wrapped(self, value: float) -> float:
        return (value + self._period / 2) % self._period - self._period / 2 if self._period else value

    def held_at(self, time_s: float) -> float | None:
        """For a setting, which stays as it is until a record says otherwise."""
        if not len(self._values):
            return None
        return float(self._values[max(int(np.searchsorted(self._times_s, time_s + 1e-3)) - 1, 0)])


def _has_placeholder_gimbal_angles(records: Sequence[Record]) -> bool:
    """Return whether gimbal yaw and pitch are exactly 0 throughout, as from a drone that doesn't report them."""
    angles_deg = {(record.gimbal_yaw_deg, record.gimbal_pitch_deg) for record in records}
    return angles_deg - {(None, None)} == {(0, 0)}


def _fresh_fixes(records: Sequence[Record]) -> list[Record]:
    """Drop the repeats, which would make the drone seem to lag behind itself."""
    fixes: list[Record] = []
    for record in records:
        if record.lat is None or record.lon is None:
            continue
        moved = not fixes or (record.lat, record.lon) != (fixes[-1].lat, fixes[-1].lon)
        if moved or record.time_s - fixes[-1].time_s >= _MAX_REPEAT_S:
            fixes.append(record)
    return fixes


def _position_step_m(fixes: Sequence[Record], step_s: float) -> float:
    """How coarsely positions are rounded: 11 m with four decimals, 0.11 m with six. Only 1 Hz logs have four."""
    degrees = np.array([(fix.lat, fix.lon) for fix in fixes], float)
    decimals = next(
        (n for n in range(4 if step_s > 0.5 else 5, 7) if np.allclose(degrees, degrees.round(n), rtol=0, atol=1e-10)), 7
    )
    return 111_000 / 10**decimals
