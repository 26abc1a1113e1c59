"""The capture date of each kind of recording."""

import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path

from uavpipe.errors import InputError
from uavpipe.sources.capture_date import CaptureDate, resolve_capture_date
from uavpipe.sources.clip import Clip
from uavpipe.sources.orthomosaic import Orthomosaic
from uavpipe.sources.photos import Photo


def resolve_map_date(orthomosaic: Orthomosaic, option_date: date | None = None) -> CaptureDate:
    """Return the capture date of a map. `option_date` is that of --date."""
    path = _normalise_path(orthomosaic.path)
    return resolve_capture_date(orthomosaic.clock, orthomosaic.ground.origin[1], path, option_date)


def resolve_clip_date(clip: Clip, option_date: date | None = None) -> CaptureDate:
    """Return the capture date of a video. `option_date` is that of --date."""
    fix = clip.log.first_fix if clip.log_file else None
    return resolve_capture_date(clip.clock, (fix and fix.lon) or 0, _normalise_path(clip.files[0]), option_date)


def resolve_photos_date(photos: Sequence[Photo], option_date: date | None = None) -> CaptureDate:
    """Return the earliest capture date of `photos`. `option_date` is that of --date.

    Raises:
        InputError: Photos that have a position and no clock have different dates in their paths.
    """
    clock = min(filter(None, (photo.clock for photo in photos)), default=None)
    captures = [resolve_capture_date(clock, 0, _normalise_path(photo.path), option_date) for photo in photos]
    paths = {
        capture.day: photo.path
        for photo, capture in zip(photos, captures, strict=True)
        if capture.source == "path" and photo.record.lat is not None and photo.record.rel_alt_m
    }
    if len(paths) > 1:
        named = " and ".join(f"{day} ({paths[day]})" for day in list(paths)[:2])
        raise InputError(f"The drone photos are of {len(paths)} days, such as {named}. Run each day by itself.")
    return min(captures, key=lambda capture: capture.day or date.max)


def _normalise_path(path: Path) -> Path:
    """Return the absolute form of `path`, keeping the names of symbolic links, which may hold the date."""
    return Path(os.path.normpath(path.absolute()))
