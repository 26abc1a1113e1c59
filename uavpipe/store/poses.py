"""store/poses.jsonl: the final camera of each keyframe or photo."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from pydantic import BaseModel

from uavpipe.geometry.camera import Camera, view_to_ground
from uavpipe.store import names
from uavpipe.store.checks import Text, damage_as_error
from uavpipe.store.json_lines import read_lines
from uavpipe.support.files import replacing


class StoredPose(BaseModel, frozen=True):
    """Metres count from the run's origin. docs/outputs.md explains the keys."""

    source: Text
    time_s: float | None
    size_px: tuple[int, int]
    segment: int
    east_m: float
    north_m: float
    height_m: float
    yaw_deg: float
    pitch_deg: float
    roll_deg: float
    focal_per_width: float
    distortion: float
    sweep_m: tuple[float, float]
    slope: tuple[float, float] = (0, 0)
    knows_place: bool
    knows_heading: bool
    knows_scale: bool

    def camera(self) -> Camera:
        """Give the camera that maps the image's view to the run's ground."""
        angles = np.radians([self.yaw_deg, self.pitch_deg, self.roll_deg])
        pose = np.array([self.east_m, self.north_m, self.height_m, *angles])
        to_ground = view_to_ground(pose, self.focal_per_width, np.array(self.sweep_m), np.array(self.slope))
        return Camera(to_ground, self.focal_per_width, self.distortion)


def write_poses(run_folder: Path, poses: Iterable[StoredPose]) -> None:
    """Write a run's poses, one a line."""
    with replacing(run_folder / names.POSES) as draft, draft.open("w", encoding="utf-8") as file:
        file.writelines(pose.model_dump_json() + "\n" for pose in poses)


def read_poses(run_folder: Path) -> list[StoredPose]:
    """Read a run's poses. Footage with no ground plane has none, and nor has a run of release 0.1.0."""
    with damage_as_error(run_folder / names.POSES):
        return [StoredPose.model_validate_json(line) for line in read_lines(run_folder / names.POSES)]
