"""The leaves that a run saw, healthy ones too, and the close-up photos that showed none."""

from collections.abc import Sequence
from pathlib import Path

import shapely
from pydantic import BaseModel, Field

from uavpipe.geometry.crs import LocalGround
from uavpipe.store import names
from uavpipe.store.checks import Text, damage_as_error
from uavpipe.support.files import replacing


class LeafSample(BaseModel, frozen=True, allow_inf_nan=False, ser_json_bytes="base64", val_json_bytes="base64"):
    """One close-up photo, or one leaf of a video."""

    photo: Text | None = None
    finding_ids: tuple[int, ...] = ()
    """Each is one leaf."""
    healthy_leaves: int = Field(default=0, ge=0)
    unusable: Text | None = None
    """Why a photo could not be judged."""
    lat: float | None = Field(default=None, ge=-90, le=90)
    lon: float | None = Field(default=None, ge=-180, le=180)
    along_m: float | None = Field(default=None, ge=0)
    thumbnail: bytes | None = None
    """A small WebP copy of a photo. Runs of 0.2.0 have none."""

    @property
    def leaves(self) -> int:
        """Count its leaves."""
        return self.healthy_leaves + len(self.finding_ids)

    def point_m(self, ground: LocalGround) -> shapely.Point:
        """Give its place on a ground, or an empty point if it has none."""
        if self.lat is None or self.lon is None:
            return shapely.Point()
        return shapely.Point(ground.to_ground(self.lat, self.lon))


def write_leaf_samples(run_folder: Path, samples: Sequence[LeafSample]) -> None:
    """Write the samples, if there are any."""
    if samples:
        with replacing(run_folder / names.LEAF_SAMPLES) as draft:
            draft.write_text("".join(f"{each.model_dump_json(exclude_defaults=True)}\n" for each in samples), "utf-8")


def read_leaf_samples(run_folder: Path) -> list[LeafSample]:
    """Read a run's samples. A run that counted no leaves has none."""
    path = run_folder / names.LEAF_SAMPLES
    with damage_as_error(path):
        return list(map(LeafSample.model_validate_json, path.read_bytes().splitlines())) if path.exists() else []
