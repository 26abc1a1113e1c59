"""A verdict for each close-up photo, and incidence: the share of the leaves seen that have a finding."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Literal, get_args

import numpy as np

from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.results import Finding
from uavpipe.store import names
from uavpipe.store.leaf_thumbnails import shrink_thumbnails
from uavpipe.store.leaves import LeafSample
from uavpipe.store.tables import write_table
from uavpipe.support.pages import data_url

Verdict = Literal["diseased", "healthy", "no cane leaf", "unusable"]
ANY_CLASS = "any"
_MAX_LISTED_PHOTOS = 5000
_MAX_THUMBNAIL_BYTES = 6e6
"""For all photos of a report together."""
_Z_95 = 1.96
_INCIDENCE = ("field", "class", "leaves", "diseased_leaves", "incidence_percent", "low_percent", "high_percent")
_PHOTOS = (
    "photo",
    "verdict",
    "classes",
    "leaves",
    "diseased_leaves",
    "lesion_percent",
    "reason",
    "lat",
    "lon",
    "field",
)


@dataclass(frozen=True)
class JudgedSample:
    """A photo, or a leaf of a video, as the review has left it. A leaf whose finding was rejected is healthy."""

    sample: LeafSample
    findings: list[Finding]
    """The most confident first."""
    field: str | None

    @property
    def verdict(self) -> Verdict:
        """Say in a word what it shows."""
        if self.sample.unusable:
            return "unusable"
        if self.findings:
            return "diseased"
        return "healthy" if self.sample.leaves else "no cane leaf"

    @property
    def classes(self) -> list[str]:
        """List its findings' classes."""
        return list(dict.fromkeys(finding.class_name for finding in self.findings))

    @property
    def causes_to_check(self) -> list[str]:
        """The distinct causes to check of its findings."""
        return list(dict.fromkeys(filter(None, (finding.causes_to_check for finding in self.findings))))

    @property
    def lesion_percent(self) -> float | None:
        """Give the share that lesions cover of its worst leaf."""
        return max((each.lesion_percent for each in self.findings if each.lesion_percent is not None), default=None)


@dataclass(frozen=True)
class Incidence:
    """How many of some leaves have a finding."""

    leaves: int
    diseased: int

    @property
    def percent(self) -> float | None:
        """Give the share, if there are any leaves."""
        return round(100 * self.diseased / self.leaves, 1) if self.leaves else None

    @property
    def range_percent(self) -> tuple[float, float]:
        """Give Wilson's 95% interval, which allows for the number of leaves but not for the model's mistakes."""
        spread = _Z_95 * np.sqrt(self.diseased * (1 - self.diseased / max(self.leaves, 1)) + _Z_95**2 / 4)
        ends = (self.diseased + _Z_95**2 / 2 + np.array([-spread, spread])) / (self.leaves + _Z_95**2)
        low, high = np.abs(100 * ends).round(1).tolist()
        return low, high


@dataclass(frozen=True)
class LeafFigures:
    """All that a run can tell by counting leaves."""

    samples: list[JudgedSample]
    fields: list[str]
    row: list[Incidence]
    """Of any class, in each step of a robot's way."""

    @classmethod
    def of(cls, reviewed: ReviewedRun) -> "LeafFigures":
        """Lay a run's samples over its review and its fields."""
        by_id, judged = {finding.id: finding for finding in reviewed.findings}, []
        for sample in reviewed.run.leaf_samples:
            findings = [by_id[number] for number in sample.finding_ids if number in by_id]
            findings.sort(key=lambda finding: -finding.confidence)
            judged.append(JudgedSample(sample, findings, _field_of(sample, reviewed)))
        row = _along_row(judged, reviewed) if judged and reviewed.is_row else []
        return cls(judged, [field.name for field in reviewed.fields], row)

    @property
    def photos(self) -> list[JudgedSample]:
        """List the samples that are photos."""
        return [each for each in self.samples if each.sample.photo]

    @cached_property
    def listed_photos(self) -> list[tuple[JudgedSample, str | None]]:
        """The photos that the report lists, each with the data URL of its thumbnail if it has one."""
        photos = self.photos[:_MAX_LISTED_PHOTOS]
        thumbnails = shrink_thumbnails([each.sample.thumbnail for each in photos], _MAX_THUMBNAIL_BYTES)
        return [(each, data_url("webp", webp) if webp else None) for each, webp in zip(photos, thumbnails, strict=True)]

    @property
    def thumbnail_bytes(self) -> int:
        """The size that the photos' thumbnails take in the report."""
        return sum(len(url) for _, url in self.listed_photos if url)

    @property
    def healthy_positions(self) -> list[tuple[float, float]]:
        """The distinct (lat, lon) of the samples whose verdict is healthy."""
        samples = [each.sample for each in self.samples if each.verdict == "healthy"]
        return list({(each.lat, each.lon): None for each in samples if each.lat is not None and each.lon is not None})

    @property
    def verdicts(self) -> dict[str, int]:
        """Count the photos by verdict."""
        counts = Counter(each.verdict for each in self.photos)
        return {verdict: counts[verdict] for verdict in get_args(Verdict)}

    @property
    def by_field(self) -> dict[str | None, dict[str, Incidence]]:
        """Give the incidence of any class and of each: for the whole run under None, then for each field."""
        groups = {name: [each for each in self.samples if name in (None, each.field)] for name in (None, *self.fields)}
        classes = [name for name, _ in _class_counts(self.samples).most_common()]
        return {name: _by_class(own, classes) for name, own in groups.items() if any(e.sample.leaves for e in own)}


def write_leaf_tables(folder: Path, figures: LeafFigures) -> None:
    """Write incidence.csv if any leaves were seen, and photos.csv if there were close-up photos."""
    incidence = [
        [field, name, each.leaves, each.diseased, each.percent, *each.range_percent]
        for field, by_class in figures.by_field.items()
        for name, each in by_class.items()
    ]
    if incidence:
        write_table(folder / names.INCIDENCE_CSV, _INCIDENCE, incidence)
    if figures.photos:
        write_table(folder / names.PHOTOS_CSV, _PHOTOS, map(_photo_row, figures.photos))


def _photo_row(photo: JudgedSample) -> list[object]:
    sample = photo.sample
    counts = [sample.leaves, len(photo.findings), photo.lesion_percent]
    place = [sample.lat, sample.lon, photo.field]
    return [sample.photo, photo.verdict, "; ".join(photo.classes), *counts, sample.unusable, *place]


def _field_of(sample: LeafSample, reviewed: ReviewedRun) -> str | None:
    place_m = sample.point_m(reviewed.run.ground) if reviewed.fields else None
    return next((field.name for field in reviewed.fields if field.outline_m.intersects(place_m)), None)


def _along_row(samples: Sequence[JudgedSample], reviewed: ReviewedRun) -> list[Incidence]:
    step_m = reviewed.run.manifest.row_step_m
    by_step: list[list[JudgedSample]] = [[] for _ in range(max(math.ceil(reviewed.run.path_m.length / step_m), 1))]
    for each in samples:
        if each.sample.along_m is not None:
            by_step[min(int(each.sample.along_m / step_m), len(by_step) - 1)].append(each)
    return [_by_class(own, [])[ANY_CLASS] for own in by_step]


def _class_counts(samples: Sequence[JudgedSample]) -> Counter[str]:
    return Counter(finding.class_name for each in samples for finding in each.findings)


def _by_class(samples: Sequence[JudgedSample], classes: Sequence[str]) -> dict[str, Incidence]:
    leaves, counts = sum(each.sample.leaves for each in samples), _class_counts(samples)
    return {ANY_CLASS: Incidence(leaves, counts.total())} | {name: Incidence(leaves, counts[name]) for name in classes}
