"""Every setting of a training."""

from typing import Annotated, Literal

from pydantic import Field

from uavpipe.support.yaml_files import Section

Zoom = Annotated[float, Field(ge=0.4, le=4)]


class Augmentation(Section):
    """Each strength is the most that is drawn, in either direction. Each share is of the tiles."""

    flips: bool = True
    """Mirror images and quarter turns."""
    rotate_deg: float = Field(default=0, ge=0, le=45)
    """Turning enlarges boxes, so this suits outlines."""
    zoom: tuple[Zoom, Zoom] = (0.7, 1.4)
    splice_share: float = Field(default=0, ge=0, le=1)
    """Made of two pictures side by side. It suits photos of one object each, where video shows several."""
    brightness: float = Field(default=0.06, ge=0, le=0.5)
    contrast: float = Field(default=0.2, ge=0, le=0.9)
    gamma: float = Field(default=0.25, ge=0, le=1)
    hue_deg: float = Field(default=4, ge=0, le=180)
    """Keep it small where colour is the symptom."""
    saturation: float = Field(default=0.2, ge=0, le=1)
    exposure_stops: float = Field(default=0.5, ge=0, le=3)
    white_balance: float = Field(default=0.05, ge=0, le=0.5)
    blur_share: float = Field(default=0.15, ge=0, le=1)
    motion_blur_share: float = Field(default=0.2, ge=0, le=1)
    compression_share: float = Field(default=0.4, ge=0, le=1)


class Recipe(Section):
    architecture: str | None = None
    """If empty: that of the starting weights, else a segmenter for outlines and a detector for boxes."""
    parts: dict[str, bool] = Field(default_factory=dict)
    """Of the architecture. Each is on unless it is false here."""
    closeup: bool = False
    """The pictures show leaves from near by, at no known scale."""
    classes: tuple[str, ...] = ()
    """If given, a label of any other class is an error."""
    silent_classes: tuple[str, ...] = ()
    """Those that give no finding, besides one named healthy."""
    tile_px: int = Field(default=640, ge=64, le=1280, multiple_of=32)
    epochs: int = Field(default=100, ge=1, le=10_000)
    batch: int = Field(default=16, ge=2, le=1024)
    optimizer: Literal["muon", "adamw"] = "muon"
    learning_rate: float = Field(default=0.002, gt=0, le=0.1)
    class_gain: float = Field(default=0.5, gt=0, le=100)
    """The weight of the class loss, against 7.5 for the boxes."""
    mask_ratio: Literal[1, 2, 4, 8, 16] = 4
    """Masks are learned at the tile's size divided by this."""
    seed: int = Field(default=0, ge=0)
    augment: Augmentation = Augmentation()

    @property
    def parts_off(self) -> tuple[str, ...]:
        """List the parts that are switched off."""
        return tuple(name for name, is_on in self.parts.items() if not is_on)
