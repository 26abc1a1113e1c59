"""The table of camera profiles, and the focal length that it gives."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from uavpipe.errors import InputError
from uavpipe.geometry.camera import FOCAL_PER_WIDTH_AT_24MM
from uavpipe.settings import CameraProfile, Settings
from uavpipe.sources.telemetry.record import Record
from uavpipe.support.yaml_files import read_yaml

_TABLE = Path(__file__).with_name("cameras.yaml")
_USUAL = CameraProfile(focal_per_width=FOCAL_PER_WIDTH_AT_24MM)
_SENSOR_3_2_MM, _SENSOR_4_3_MM = 36.0, 34.6
"""The long side of a sensor of each shape that has the diagonal of 35 mm film. A 16:9 photo is cut from a 4:3."""


@dataclass(frozen=True)
class Intrinsics:
    """What is known of the lens before any picture is looked at."""

    name: str | None = None
    """None where no profile matched."""
    profile: CameraProfile = _USUAL
    given_per_width: float | None = None
    """The setting `camera.focal_per_width`, which wins over all else."""

    def focal_per_width(self, size_px: Sequence[int], record: Record | None = None) -> float:
        """Give the focal length over the upright picture's width, at the zoom that a log's record tells of."""
        record = record or Record(0)
        zoom = (record.focal_35mm or self.profile.focal_35mm) / self.profile.focal_35mm * (record.further_zoom or 1)
        return self.given_per_width or self.profile.focal_per_width * zoom * max(size_px) / size_px[0]

    def focal_px(self, size_px: Sequence[int], record: Record | None = None) -> float:
        """Give the focal length in pixels."""
        return self.focal_per_width(size_px, record) * size_px[0]

    def for_photo(self, size_px: Sequence[int]) -> "Intrinsics":
        """Give a photo's, whose EXIF focal length is that of 35 mm film. A profile that the user named stays."""
        if self.name:
            return self
        is_3_by_2 = abs(max(size_px) / min(size_px) - 1.5) < 0.03
        per_width = _USUAL.focal_35mm / (_SENSOR_3_2_MM if is_3_by_2 else _SENSOR_4_3_MM)
        return replace(self, profile=CameraProfile(focal_per_width=per_width))


def choose_intrinsics(settings: Settings, clues: Sequence[str]) -> Intrinsics:
    """Pick the profile that the settings name, or the one with the longest name that a video or log mentions."""
    profiles = {name: CameraProfile(**values) for name, values in read_yaml(_TABLE, "camera table").items()}
    for name, own in settings.cameras.items():
        profiles[name] = own.model_copy(update={"names": own.names or profiles.get(name, own).names})
    if chosen := settings.camera.profile:
        if chosen not in profiles:
            raise InputError(f"There is no camera profile '{chosen}'. There are: {', '.join(profiles)}.")
        return Intrinsics(chosen, profiles[chosen], settings.camera.focal_per_width)
    mentioned = [
        (len(_plain(alias)), name in settings.cameras, name)
        for name, profile in profiles.items()
        for alias in profile.names
        if _plain(alias) and any(_plain(alias) in _plain(clue) for clue in clues)
    ]
    found = max(mentioned)[-1] if mentioned else None
    return Intrinsics(found, profiles[found] if found else _USUAL, settings.camera.focal_per_width)


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())
