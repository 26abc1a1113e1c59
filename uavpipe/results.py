"""What a run gives back."""

from __future__ import annotations

import dataclasses
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

if TYPE_CHECKING:
    from shapely import Geometry
else:  # so that `import uavpipe` stays quick
    Geometry = Any


class Feature:
    """A dataclass that GeoPandas and other GIS libraries take as a GeoJSON feature."""

    __slots__ = ()

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}  # type: ignore[arg-type]
        shape = values.pop("geometry")
        return {"type": "Feature", "geometry": shape.__geo_interface__ if shape else None, "properties": values}


@dataclass(frozen=True, slots=True, kw_only=True)
class Finding(Feature):
    """One object in the field. What could not be known is None. The order of the fields is that of the files."""

    __pydantic_config__: ClassVar = {"allow_inf_nan": False}

    id: int
    class_name: str
    confidence: float
    looks: int
    area_m2: float | None = None
    position_error_m: float | None = None
    source: str
    first_seen_s: float | None = None
    last_seen_s: float | None = None
    model: str
    causes_to_check: str | None = None
    """For a class that names a symptom and not a diagnosis."""
    picture: str | None = None
    """In the run folder."""
    best_seen_s: float | None = None
    along_m: float | None = None
    """Of a robot's way."""
    field: str | None = None
    review: Literal["unreviewed", "accepted", "renamed", "drawn"] = "unreviewed"
    renamed_from: str | None = None
    lat: float | None = None
    lon: float | None = None
    geometry: Geometry | None = None
    """In longitude and latitude: the outline, or a point where only the place is known."""
    symptom: str | None = None
    """For a finding that was renamed to its diagnosis: the class that it still counts as."""
    seen_as: str | None = None
    """In a result of several recordings: its RUN/NUMBER in each that showed it, with spaces between."""
    note: str | None = None
    lab_result: str | None = None
    photo: str | None = None
    """One that a person took, in the run folder."""
    lesion_percent: float | None = None
    """Of a leaf's blade, as far as its picture shows it."""

    @property
    def counts_as(self) -> str:
        """Give the class whose zones, rates and trend it belongs to."""
        return self.symptom or self.class_name


@dataclass(frozen=True, kw_only=True)
class Zone(Feature):
    """Neighbouring squares whose affected shares are of one level."""

    number: int
    class_name: str
    field: str | None
    level: Literal["high", "medium", "low", "none", "not_seen"]
    area_m2: float
    affected_m2: float | None
    percent: float | None
    geometry: Geometry
    """In longitude and latitude."""


@dataclass(frozen=True, kw_only=True)
class Place:
    """A circle to walk to. It is no smaller than the position error."""

    number: int
    field: str | None
    classes: list[str]
    """What is there, the most first."""
    lat: float
    lon: float
    radius_m: float
    affected_m2: float | None
    finding_ids: list[int]


@dataclass(frozen=True)
class ClassFigures:
    """None is "not known"."""

    name: str
    count: int
    checked: int
    looked_at_m2: float | None
    """Of the ground that was seen for this class, whether or not it could be judged."""
    area_m2: float | None
    percent: float | None
    """Of the ground that was measured for this class."""
    measured_percent: float | None = None
    """That ground as a percentage of the field or, for the whole run, of all ground that was seen."""


@dataclass(frozen=True)
class CropFigures:
    """None is "not measured"."""

    field: str | None
    """None for the whole run."""
    cover_percent: float | None
    greenness_p10: float | None
    """What the palest tenth of the crop stays below. The usual crop has 0."""
    row_spacing_m: float | None = None
    row_m: float | None = None
    gaps: int | None = None
    gap_m: float | None = None
    gap_percent: float | None = None
    """Stolf's: the metres of row in gaps over half a metre, over all metres of row."""
    measured_percent: float | None = None
    """The lowest of the next three, among the figures that are not None."""
    cover_measured_percent: float | None = None
    """The ground behind `cover_percent`, as a percentage of the field or of all ground that was seen."""
    greenness_measured_percent: float | None = None
    gap_measured_percent: float | None = None


@dataclass(frozen=True, kw_only=True)
class FieldFigures:
    name: str | None
    """None for the whole run."""
    area_m2: float | None
    looked_at_m2: float | None
    classes: dict[str, ClassFigures]
    stand: CropFigures | None
    state: str | None = None
    """The report's headline, such as "16% yellowing, 11% gaps (54% measured)". None for an obstacle or a farm."""
    unmeasured_classes: list[str] = field(default_factory=list)
    """Those that have no finding, and were measured on under half of it."""


@dataclass(frozen=True, kw_only=True)
class RunResult:
    folder: Path
    status: Literal["complete", "partial"] = "partial"
    cut_short: bool = False
    """By a stop or a full disk, so that a second try would get further. Damaged footage is partial without this."""
    frames: int = 0
    tiles: int = 0
    findings: list[Finding] = field(default_factory=list)
    zones: list[Zone] = field(default_factory=list)
    """The worst first."""
    places: list[Place] = field(default_factory=list)
    fields: list[FieldFigures] = field(default_factory=list)
    """The whole run's, and then each field's."""
    layers: dict[str, Path] = field(default_factory=dict)
    """The GeoTIFF of each crop layer."""
    looked_at_m2: dict[str, float | None] = field(default_factory=dict)
    """By model; None where the scale is unknown."""
    measured_percent: dict[str, float | None] = field(default_factory=dict)
    """By model that had something to look at: the percentage of the seen ground that it could judge."""
    provenance: dict[str, str] = field(default_factory=dict)
    """By model that had something to look at: what it was trained and tested on, if its card says."""
    warning: str | None = None
    """If little or none of the footage could be analysed: why, and what to change. It is also the first note."""
    observations: list[str] = field(default_factory=list)
    """Of the field as a whole. They make no finding, and are among the notes too."""
    notes: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
