"""The localisers for images that have no ground plane. Of those, only the camera's own position is known."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import shapely

from uavpipe.localise.flow import OpticalFlow
from uavpipe.localise.readings import Reading, ground_at, radians_of
from uavpipe.localise.row_line import build_row_line
from uavpipe.localise.trajectory import RMS_TO_95
from uavpipe.localise.views import PictureView
from uavpipe.sources.image import SourceImage
from uavpipe.sources.intrinsics import Intrinsics
from uavpipe.sources.photos import Photo
from uavpipe.sources.telemetry.log import FlightLog
from uavpipe.sources.telemetry.time_offsets import TimeOffset
from uavpipe.sources.video.frame import Frame
from uavpipe.support.progress import Timer

_PHONE_GPS_ERROR_M = 3.0
"""For a photo whose EXIF data states no error."""
_SAMPLE_S = 0.2
"""About a robot's GPS rate."""
_SPEED_STEP_S = 1.0
"""Several fixes, so that their rounding doesn't decide the speed."""


@dataclass(frozen=True)
class CameraPosition:
    """Where a camera was."""

    lat: float
    lon: float
    gps_error_m: float
    """The receiver's standard deviation, east and north each."""
    slack_m: float = 0
    """For the log's rounding and timing."""
    along_m: float | None = None
    """Distance along a robot's row line."""

    @property
    def error_m(self) -> float:
        """Give the radius that holds the camera 19 times in 20."""
        return RMS_TO_95 * math.sqrt(2) * self.gps_error_m + self.slack_m


class RobotPath:
    """Where a camera went while its video ran, measured along its way."""

    def __init__(self, log: FlightLog, offset: TimeOffset, end_s: float, gps_error_m: float) -> None:
        """Follow a log that has a position."""
        ground = ground_at(log.first_fix)
        assert ground
        self.ground, self._log, self._offset, self._gps_error_m = ground, log, offset, gps_error_m
        times_s = np.linspace(0, end_s, int(end_s / _SAMPLE_S) + 2)
        lats, lons = log.positions(offset.offset_s + times_s)
        known = np.isfinite(lats)
        self._times_s, points_m = times_s[known], np.column_stack(ground.to_ground(lats[known], lons[known]))
        row_line = build_row_line(points_m)
        self.line_m, self._along_m = row_line.line_m, row_line.along_m
        pieces = np.split(points_m, np.flatnonzero(np.diff(np.flatnonzero(known)) > 1) + 1)
        self.located_m = shapely.MultiLineString([each for each in pieces if len(each) > 1])
        """Without the gaps in the log."""

    def position_at(self, time_s: float) -> CameraPosition | None:
        """Give the position at a time of the video, or None in a gap of the log."""
        here, later = (self._log.at(self._offset.offset_s + time_s + step_s) for step_s in (0, _SPEED_STEP_S))
        if here.lat is None or here.lon is None:
            return None
        moved_m = np.subtract(
            self.ground.to_ground(later.lat or here.lat, later.lon or here.lon),
            self.ground.to_ground(here.lat, here.lon),
        )
        slack_m = self._log.position_step_m / 2 + 2 * self._offset.sigma_s * np.hypot(*moved_m) / _SPEED_STEP_S
        along_m = None if self.line_m.is_empty else round(float(np.interp(time_s, self._times_s, self._along_m)), 2)
        return CameraPosition(here.lat, here.lon, self._gps_error_m, float(slack_m), along_m)


class FlowLocaliser:
    """Follows video in the picture alone, by optical flow."""

    def __init__(
        self,
        intrinsics: Intrinsics,
        timer: Timer,
        path_until: Callable[[float], RobotPath | None] = lambda end_s: None,
    ) -> None:
        """`path_until` gives the camera's way from a log, up to a time of the video."""
        self._intrinsics, self._timer, self._path_until = intrinsics, timer, path_until
        self.frames, self.end_s = 0, 0.0

    def localise(self, source: Iterable[Frame]) -> Iterator[PictureView]:
        """Yield each frame with the motion that leads to it."""
        optical_flow = OpticalFlow()
        for frame in source:
            with self._timer.stage("motion"):
                flow = optical_flow.add(frame.luma())
            image = SourceImage(frame, self.frames, frame.time_s, frame.source)
            self.frames, self.end_s = self.frames + 1, frame.time_s
            reading = Reading(time_s=frame.time_s, focal_per_width=self._intrinsics.focal_per_width(frame.size_px))
            yield PictureView(image, reading, flow)

    def finish(self) -> RobotPath | None:
        """Give the camera's way, if a log tells it."""
        return self._path_until(self.end_s)


class LonePhotoLocaliser:
    """Takes each photo by itself, with what its EXIF data says."""

    def __init__(self, photos: Sequence[Photo], intrinsics: Intrinsics) -> None:
        self._photos, self._intrinsics = photos, intrinsics

    def localise(self, source: Iterable[SourceImage]) -> Iterator[PictureView]:
        """Yield each photo with its lens, height and tilt."""
        for image in source:
            photo = self._photos[image.number]
            reading = Reading(
                time_s=photo.record.time_s,
                focal_per_width=photo.focal_per_width(self._intrinsics),
                height_m=photo.record.rel_alt_m,
                pitch=radians_of(photo.record.gimbal_pitch_deg),
            )
            yield PictureView(image, reading)

    def finish(self) -> list[CameraPosition | None]:
        """Give each photo's position."""
        return [
            None
            if photo.record.lat is None or photo.record.lon is None
            else CameraPosition(photo.record.lat, photo.record.lon, photo.gps_error_m or _PHONE_GPS_ERROR_M)
            for photo in self._photos
        ]
