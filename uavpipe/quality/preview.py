"""A small copy of a frame or a photo, on which its worth is judged once for all models."""

from functools import cached_property

import cv2
import numpy as np
import shapely

from uavpipe.geometry.camera import px_to_view, whole_picture
from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import polygonal
from uavpipe.quality.hindrances import Hindrance
from uavpipe.quality.legibility import illegible_parts
from uavpipe.quality.level import is_topped_by_sky, rows_converge, shows_some_sky
from uavpipe.quality.light import LightReading, read_light
from uavpipe.quality.spectrum import unnatural_colour

_LONG_SIDE_PX = 640
"""Enough to judge light and sky, and quick to make from 4K."""


def preview_size_px(size_px: tuple[int, ...]) -> tuple[int, int]:
    """Give the size of a picture's preview."""
    shrink = min(_LONG_SIDE_PX / max(size_px), 1)
    return max(round(size_px[0] * shrink), 1), max(round(size_px[1] * shrink), 1)


class Preview:
    """Its shapes are in the view of the picture, as `geometry.camera` defines it."""

    def __init__(self, rgb: np.ndarray) -> None:
        self.rgb = cv2.resize(rgb, preview_size_px(rgb.shape[1::-1]), interpolation=cv2.INTER_AREA)
        self.to_view = px_to_view(self.rgb.shape[1::-1], rgb.shape[0] / rgb.shape[1])
        self._level: dict[float, bool] = {}

    @cached_property
    def light(self) -> LightReading:
        """Measure the picture's light."""
        return read_light(self.rgb[::2, ::2])

    @cached_property
    def is_topped_by_sky(self) -> bool:
        """Tell whether sky fills the top of the picture."""
        return is_topped_by_sky(self.rgb)

    def looks_level(self, focal_per_width: float, max_tilt_deg: float, motion_tilt_deg: float | None = None) -> bool:
        """Return whether sky or converging rows show a tilt above `max_tilt_deg` from the nadir.

        Two blocks' rows can meet in a V, so rows don't count if the measured `motion_tilt_deg` is within the limit.
        """
        if motion_tilt_deg is not None and motion_tilt_deg <= max_tilt_deg:
            return shows_some_sky(self.rgb)
        horizon_widths = round(focal_per_width / np.tan(np.radians(max_tilt_deg)), 2)
        if horizon_widths not in self._level:
            self._level[horizon_widths] = shows_some_sky(self.rgb) or rows_converge(self.rgb, horizon_widths)
        return self._level[horizon_widths]

    @cached_property
    def illegible(self) -> shapely.Geometry:
        """Outline what can't be read, in the view."""
        return polygonal(shapely.union_all(list(self._illegible_by_cause.values())))

    @cached_property
    def illegible_shares(self) -> dict[Hindrance, float]:
        """Give the share of the picture that each cause makes illegible."""
        aspect = self.rgb.shape[0] / self.rgb.shape[1]
        return {cause: min(part.area / aspect, 1) for cause, part in self._illegible_by_cause.items()}

    def measure_bad_exposure(self, no_data: shapely.Geometry) -> dict[Hindrance, float]:
        """Return the shares of the picture outside `no_data` that are overexposed and too dark."""
        valid = warp(self.to_view, whole_picture(self.rgb.shape[1::-1])) - no_data
        return {
            cause: (part & valid).area / valid.area
            for cause, part in self._illegible_by_cause.items()
            if cause in (Hindrance.BLOWN_OUT, Hindrance.DARK) and valid.area
        }

    @cached_property
    def _illegible_by_cause(self) -> dict[Hindrance, shapely.Geometry]:
        if unnatural_colour(self.rgb):
            parts_px = {Hindrance.NOT_COLOUR: whole_picture(self.rgb.shape[1::-1])}
        else:
            parts_px = illegible_parts(self.rgb)
        return {cause: warp(self.to_view, part_px) for cause, part_px in parts_px.items()}
