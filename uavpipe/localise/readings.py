"""What the log says about each keyframe, in the units of a pose."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from uavpipe.geometry.crs import LocalGround
from uavpipe.localise.keyframes import Keyframe
from uavpipe.settings import CameraSettings
from uavpipe.sources.intrinsics import Intrinsics
from uavpipe.sources.telemetry.log import FlightLog
from uavpipe.sources.telemetry.record import Record

_MIN_HEIGHT_M = 0.3
"""A log says 0 on the ground, where the lens is still this high."""
_WRONG_YAW = math.radians(45)
_FRESH_AFTER_M = 1.0
"""Nearer fixes mostly repeat one error."""
_VELOCITY_STEP_S = 0.5
"""Several fixes, so that their rounding doesn't decide the speed."""
_FIX_SIGMA_M = 0.2
"""What a receiver's position changes by from fix to fix while it stands still."""


@dataclass(frozen=True, kw_only=True)
class Reading:
    """A log's word on one image. None is "not logged"."""

    time_s: float
    """Only its differences count. For a photo it is the camera's clock."""
    starts_segment: bool = True
    """The picture doesn't connect this keyframe to the one before."""
    is_photo: bool = False
    """Its attitude says nothing of the next one's."""
    focal_per_width: float
    fix_m: np.ndarray | None = None
    fix_sigma_m: float = _FIX_SIGMA_M
    """The error that changes from fix to fix. The receiver's slow error comes on top."""
    velocity_m_s: np.ndarray | None = None
    height_m: float | None = None
    is_height_logged: bool = False
    """`height_m` is an altitude above the take-off point, and not the setting `camera.height_m`."""
    yaw: float | None = None
    has_yaw_prior: bool = False
    """`yaw` gives the heading where no travel does. Otherwise it is only the fit's initial guess."""
    pitch: float | None = None
    motion_tilt_deg: float | None = None
    """The camera's tilt from the ground's normal, where no pitch is logged and the motion shows it."""
    fresh: bool = True
    """False while the drone stays where it was. A hover repeats one error, and mustn't count as many readings."""


def segments_of(readings: Sequence[Reading]) -> list[range]:
    """List the keyframes of each tracking segment."""
    starts = [key for key, reading in enumerate(readings) if reading.starts_segment or key == 0]
    return [range(start, end) for start, end in pairwise([*starts, len(readings)])]


def ground_at(record: Record | None) -> LocalGround | None:
    """Give the ground whose origin is a record's position, if it has one."""
    return LocalGround(record.lat, record.lon) if record and record.lat is not None and record.lon is not None else None


def radians_of(degrees: float | None) -> float | None:
    """Convert a logged angle, if there is one."""
    return None if degrees is None else math.radians(degrees)


def yaws_agree(a: float | None, b: float | None) -> bool:
    """Tell whether two yaws are known, and differ by no more than compasses do."""
    return a is not None and b is not None and math.cos(a - b) > math.cos(_WRONG_YAW)


class LogReader:
    """Gives the reading of each keyframe in turn."""

    def __init__(
        self,
        log: FlightLog,
        camera: CameraSettings,
        intrinsics: Intrinsics,
        offset_s: float = 0,
        ground: LocalGround | None = None,
    ) -> None:
        """`offset_s` is the log's time at the video's first frame."""
        self._log, self._camera, self._intrinsics, self._offset_s = log, camera, intrinsics, offset_s
        self._last_fresh: Reading | None = None
        self.ground = ground or ground_at(log.first_fix)

    def read(self, keyframe: Keyframe) -> Reading:
        """Interpolate the log at a keyframe's time."""
        record = self._log.at(self._offset_s + keyframe.time_s)
        before_m, fix_m, after_m = (self._fix_m(keyframe.time_s + step * _VELOCITY_STEP_S) for step in (-1, 0, 1))
        path_m = [point for point in (before_m, fix_m, after_m) if point is not None]
        height_m = self._camera.height_m if record.rel_alt_m is None else max(record.rel_alt_m, _MIN_HEIGHT_M)
        reading = Reading(
            time_s=keyframe.time_s,
            starts_segment=keyframe.edge is None,
            focal_per_width=self._intrinsics.focal_per_width(keyframe.size_px, record),
            fix_m=fix_m,
            fix_sigma_m=float(np.hypot(_FIX_SIGMA_M, self._log.position_step_m / np.sqrt(12))),
            velocity_m_s=np.diff(path_m, axis=0).mean(0) / _VELOCITY_STEP_S if len(path_m) > 1 else None,
            height_m=height_m,
            is_height_logged=record.rel_alt_m is not None,
            yaw=radians_of(record.gimbal_yaw_deg),
            has_yaw_prior=record.gimbal_yaw_deg is not None,
            pitch=radians_of(record.gimbal_pitch_deg),
            fresh=keyframe.edge is None or self._has_moved(fix_m, height_m),
        )
        if reading.fresh:
            self._last_fresh = reading
        return reading

    def _fix_m(self, time_s: float) -> np.ndarray | None:
        record = self._log.at(self._offset_s + time_s)
        if self.ground is None or record.lat is None or record.lon is None:
            return None
        return np.array(self.ground.to_ground(record.lat, record.lon))

    def _has_moved(self, fix_m: np.ndarray | None, height_m: float | None) -> bool:
        last = self._last_fresh
        return last is None or _differs(fix_m, last.fix_m) or _differs(height_m, last.height_m) or self.ground is None


def _differs(now_m: np.ndarray | float | None, before_m: np.ndarray | float | None) -> bool:
    return now_m is not None and (before_m is None or bool(np.linalg.norm(now_m - before_m) >= _FRESH_AFTER_M))
