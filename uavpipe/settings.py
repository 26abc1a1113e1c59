"""Every setting of a run, and the YAML file that holds them."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from uavpipe.models.catalogue import CROP_ANALYSES, locate
from uavpipe.support.band_names import parse_band_list
from uavpipe.support.yaml_files import Section, read_section

View = Literal["auto", "aerial", "closeup"]
DeviceName = Literal["auto", "cpu", "cuda"]


class ModelSettings(Section):
    """What is left empty comes from the model's card."""

    weights: Path
    """A bundled model's name, a model folder, or an Ultralytics checkpoint."""
    train_gsd_m: float | None = Field(default=None, ge=1e-5, le=0.5)
    """Metres of ground in one pixel of the training images, for weights that have no card."""
    max_upscale: float | None = Field(default=None, ge=1, le=4)
    """Coarser footage than this many times the training scale is left out. Higher sees more ground, less well."""
    min_confidence: float | None = Field(default=None, ge=0.01, le=1)
    """What all looks together must reach. Higher gives fewer false findings and more missed ones."""

    @property
    def is_crop_analysis(self) -> bool:
        """Tell whether it names cover, greenness or rows."""
        return self.weights in CROP_ANALYSES.values()


class LookSettings(Section):
    count: int = Field(default=1, ge=1, le=6)
    """Looks at each piece of ground. Each costs as much as the first, and steadies the verdict."""
    recheck: bool = True
    """Look again, from another frame, at each detection that one look leaves undecided."""
    key_frames: bool | Literal["auto"] = "auto"
    """Decode only the I-frames where they show all the ground. `auto` does so above 1080p, where it pays most."""
    tile_px: int = Field(default=640, ge=256, le=1280, multiple_of=32)
    """For weights that have no card. Larger tiles waste less on overlap, and more at the frame's edge."""
    overlap_px: int = Field(default=32, ge=16, le=128)
    """More overlap cuts fewer objects, and takes more tiles."""


class CameraProfile(Section):
    focal_per_width: float = Field(ge=0.2, le=50)
    """Focal length over picture width, both in pixels, without zoom."""
    focal_35mm: float = Field(default=24, gt=0)
    """What the log says then."""
    names: tuple[str, ...] = ()
    """The profile is chosen where the video or the log mentions one of these."""


class CameraSettings(Section):
    profile: str | None = None
    view: View = "auto"
    focal_per_width: float | None = Field(default=None, ge=0.2, le=50)
    """Focal length over picture width, both in pixels. Replaces the log's and the profile's."""
    height_m: float | None = Field(default=None, ge=0.05, le=1000)
    """Height above the crop, used where the log has none."""
    gps_error_m: float = Field(default=1.5, ge=0.01, le=50)
    """Standard deviation of the receiver's slow error, east and north each."""


class VideoSettings(Section):
    enabled: bool = True
    full_size: bool = False
    """Keep the source's size in place of 1080p; for 4K, encoding takes about four times as long."""
    colour: Literal["auto", "standard", "hlg", "d-log", "d-log-m"] = "auto"
    """How the footage was recorded."""
    join_parts: bool = True
    """Take the files of a split recording as one video."""


class RowSettings(Section):
    step_m: float = Field(default=5, ge=0.5, le=1000)
    """The length of row that each line of rows.csv sums. Below the GPS error, it says little."""


class ZoneSettings(Section):
    cell_m: float = Field(default=10, ge=2, le=200)
    """The side of the squares whose affected share decides their zone. Suit it to the spreader's working width."""
    medium_percent: float = Field(default=5, gt=0, lt=100)
    """The affected share at which low becomes medium."""
    high_percent: float = Field(default=20, gt=0, le=100)
    heading_deg: Annotated[float, Field(ge=0, le=360)] | Literal["rows"] = "rows"
    """The direction of the squares' sides, clockwise from north. `rows` is that of the crop's rows, or else north."""
    min_patch_m2: float = Field(default=4, ge=1, le=100_000)
    """A smaller patch of a prescription takes the rate of its main neighbour."""

    @model_validator(mode="after")
    def _rises(self) -> Self:
        if self.medium_percent >= self.high_percent:
            raise ValueError("zones: medium_percent should be below high_percent")
        return self


class LiveSettings(Section):
    max_video_gb: float = Field(default=5, ge=0.001, le=100_000)
    """Of annotated video, for all feeds together. The oldest is deleted first."""
    segment_s: float = Field(default=60, ge=1, le=3600)
    video_delay_s: float = Field(default=0.2, ge=-5, le=20)
    """How much later the picture arrives than the MAVLink position of the same moment."""
    memory_h: float = Field(default=12, ge=0.1, le=10_000)
    """An object that comes back into view after longer than this is announced again."""


def _as_model(entry: Any) -> Any:
    return {"weights": entry} if isinstance(entry, str | Path) else entry


def _parse_bands(value: Any) -> Any:
    return parse_band_list(value) if isinstance(value, str | list | tuple) else value


class Settings(Section):
    models: tuple[Annotated[ModelSettings, BeforeValidator(_as_model)], ...] = ()
    device: DeviceName = "auto"
    half_precision: bool = True
    """16-bit numbers where the hardware has them: twice as fast, but a finding at the threshold may come or go."""
    bands: Annotated[tuple[str, ...], BeforeValidator(_parse_bands)] = ()
    """A map's bands in the file's order. If empty, the map must name them itself."""
    looks: LookSettings = LookSettings()
    camera: CameraSettings = CameraSettings()
    cameras: dict[str, CameraProfile] = Field(default_factory=dict)
    video: VideoSettings = VideoSettings()
    rows: RowSettings = RowSettings()
    zones: ZoneSettings = ZoneSettings()
    live: LiveSettings = LiveSettings()


def read_settings(path: Path) -> Settings:
    """Read a YAML file. Paths in it are relative to the file."""
    settings = read_section(Settings, path, "settings file")
    models = [m.model_copy(update={"weights": locate(m.weights, path.parent)}) for m in settings.models]
    return settings.model_copy(update={"models": tuple(models)})
