"""What is known about a model, and the file that says it."""

from operator import not_
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from uavpipe.errors import InputError
from uavpipe.models.catalogue import ARCHITECTURES, CARD, CROP_ANALYSES
from uavpipe.support.files import replacing
from uavpipe.support.yaml_files import Section, as_yaml, read_section

CLOSEUP_SHORT_SIDE_M = 0.15
"""What a close-up of a leaf is taken to show, since none comes with a scale."""
_MAX_CLOSEUP_TILE_M = 0.5
"""Such a tile shows leaves, and not whole plants."""
_WIDEST_FRAME_PX = 5120
"""Of 5K drone video."""
Gsd = Annotated[float, Field(ge=1e-6, le=2)]
Probability = Annotated[float, Field(ge=0, le=1)]


class DataSource(Section):
    source: str
    licence: str


class ModelCard(Section):
    """Keys with `exclude_if` are written only where they are used, which keeps most cards short."""

    format_version: Literal[1] = 1
    name: str = Field(min_length=1)
    architecture: str | None = None
    """None for an Ultralytics checkpoint, which holds its own."""
    parts_off: tuple[str, ...] = ()
    classes: tuple[str, ...] = Field(min_length=1)
    """In the order of the network's outputs."""
    silent_classes: tuple[str, ...] = ()
    """Those that give no finding, such as a healthy leaf."""
    causes_to_check: dict[str, str] = Field(default_factory=dict)
    """By class, for one that names a symptom and not a diagnosis."""
    standard_light: bool = Field(default=False, exclude_if=not_)
    """Pictures are brought to the standard exposure, contrast and white balance, in training and in a run."""
    colour_symptoms: tuple[str, ...] = Field(default=(), exclude_if=not_)
    """The classes that are a change in the crop's colour, and so need greener crop around them."""
    max_tilt_deg: float | None = Field(default=None, ge=10, le=85, exclude_if=not_)
    """From straight down. A model that has one is not used on plants seen from the side, or from the ground."""
    lesion_maps: bool = Field(default=False, exclude_if=not_)
    """Besides its boxes, the network maps each leaf's blade and lesions."""
    fallback_class: str | None = Field(default=None, exclude_if=not_)
    """For a leaf whose map shows lesions, though no class of damage is sure enough."""
    min_probabilities: dict[str, Probability] = Field(default_factory=dict, exclude_if=not_)
    """By class, with `fallback_class`: the class probability that a leaf needs to get that name."""
    min_mottle: dict[str, Annotated[float, Field(gt=0)]] = Field(default_factory=dict, exclude_if=not_)
    """By class, with `lesion_maps`: a leaf in a photo that has less mottle gets a silent class in its place."""
    midrib_lesion_class: str | None = Field(default=None, exclude_if=not_)
    """With `lesion_maps`: for a leaf in a photo that has a red midrib lesion, and no other class with lesions."""
    train_gsd_m: Gsd
    gsd_range_m: tuple[Gsd, Gsd]
    """The finest and the coarsest footage that the model can use, in metres a pixel."""
    usual_height_m: float | None = Field(default=None, gt=0)
    """Assumed for footage of unknown height."""
    tile_px: int = Field(ge=64, le=1280, multiple_of=32)
    min_confidence: float = Field(ge=0.01, le=1)
    trained_on: str | None = None
    tested_on: str | None = None
    data: tuple[DataSource, ...] = ()
    results: dict[str, Any] = Field(default_factory=dict)
    recipe: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        named = {
            *self.silent_classes,
            *self.causes_to_check,
            *self.colour_symptoms,
            *self.min_probabilities,
            *self.min_mottle,
            *filter(None, [self.fallback_class, self.midrib_lesion_class]),
        }
        if unknown := named - {*self.classes}:
            raise ValueError(f"'{min(unknown)}' is not one of the classes")
        if self.min_mottle and not self.silent_classes:
            raise ValueError("min_mottle needs a silent class, for the leaves that have less mottle")
        if self.gsd_range_m[0] >= self.gsd_range_m[1]:
            raise ValueError("gsd_range_m should give the finest scale, then the coarsest")
        return self

    @property
    def provenance(self) -> str | None:
        """Say what it was trained and tested on, if the card tells."""
        return provenance(self.trained_on, self.tested_on)

    @property
    def reported_classes(self) -> set[str]:
        """Give the classes that make findings."""
        return set(self.classes) - set(self.silent_classes)

    @property
    def is_closeup(self) -> bool:
        """Tell whether it is made for pictures from close by."""
        return self.train_gsd_m * self.tile_px < _MAX_CLOSEUP_TILE_M

    @property
    def counts_leaves(self) -> bool:
        """Tell whether it sees healthy leaves too, so that its findings are a share of the leaves seen."""
        return self.is_closeup and bool(self.silent_classes)


def provenance(trained_on: str | None, tested_on: str | None) -> str | None:
    """Join what a model was trained and tested on, if that is known."""
    return f"trained on {trained_on} It was tested on {tested_on}" if trained_on else None


def gsd_range_m(train_gsd_m: float, tile_px: int, max_upscale: float) -> tuple[float, float]:
    """Give the finest and the coarsest metres a pixel that a model can be used at.

    At the fine end, a whole frame shrinks to less than a tile, and objects don't fit in the view.
    """
    finest_m, coarsest_m = train_gsd_m * tile_px / _WIDEST_FRAME_PX, train_gsd_m * max_upscale
    return float(f"{finest_m:.4g}"), float(f"{coarsest_m:.4g}")


def read_card(folder: Path) -> ModelCard:
    """Read a model folder's card."""
    if not (folder / CARD).exists():
        raise InputError(f"{folder} is not a model: it has no {CARD}. If its training was cut short, resume it.")
    card = read_section(ModelCard, folder / CARD, "model card")
    if card.architecture not in ARCHITECTURES and folder not in CROP_ANALYSES.values():
        raise InputError(f"{folder / CARD}: the architecture should be one of {', '.join(ARCHITECTURES)}.")
    return card


def write_card(folder: Path, card: ModelCard) -> None:
    """Write a model folder's card."""
    with replacing(folder / CARD) as draft:
        draft.write_text(as_yaml(card), encoding="utf-8")
