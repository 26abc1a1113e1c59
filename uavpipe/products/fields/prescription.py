"""A product's rate on every bit of a field, in shapes that a terminal accepts."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import shapely

from uavpipe.geometry.patchwork import GRID_M, joined, owners, without_holes
from uavpipe.geometry.polygons import made_valid, polygonal, polygons_of, with_holes_filled
from uavpipe.products.fields.fields import Field
from uavpipe.products.fields.map_extents import NEEDS_OUTLINES, MapExtent, find_map_extents, find_refusal_reason
from uavpipe.products.fields.rates import Rates
from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.products.fields.shape_kinds import KIND_ADVICE
from uavpipe.products.fields.zones import Zone, zones_for
from uavpipe.settings import ZoneSettings
from uavpipe.support.pages import area

_MIN_UNRATED_PERCENT = 2
"""Less unmeasured ground in a field is at its edge, and gets no remark."""
_MIN_APPROVED_FRACTION = 0.9
"""Of the measured ground, that an approval must cover. Ground that a later recording adds needs a new one."""
_SEVERE_FORMS = {"pale": "yellowing"}
"""Ground of the second class is reported only as that, but it has the first symptom too."""
GRAZED_FRACTION = 0.2
"""A flight that saw less of a field, and spent less of itself on it, was not meant for it."""


@dataclass(frozen=True)
class Prescription:
    rates: Rates
    field: Field | None
    outline_m: shapely.Geometry
    """The field without its obstacles or, if there is none, a rectangle around the ground that was seen."""
    measured_m: shapely.Geometry
    """The part of the outline on which all classes of `rates` were measured."""
    measured_percent: float
    """That part, as a percentage of the field or of the ground that was seen."""
    polygons_m: np.ndarray
    """With no holes. They cover the outline, and its obstacles with a rate of 0."""
    polygon_rates: np.ndarray
    finding_count: int
    """The findings that it rests on."""
    is_draft: bool
    """It rests on findings that nobody has checked, or on none and nobody has approved that."""

    @property
    def draft_reason(self) -> str:
        """Return why it is a draft, if it is one."""
        return "not all of its findings are checked" if self.finding_count else "it rests on no finding"

    @property
    def obstacles_m(self) -> shapely.Geometry:
        """Give the ground inside the field that is no part of it."""
        return polygonal(with_holes_filled(self.outline_m) - self.outline_m)

    @property
    def m2_by_rate(self) -> dict[float, float]:
        """Give the area at each rate, the lowest first. Obstacles are not counted."""
        areas_m2 = shapely.area(self.polygons_m)
        by_rate = {rate: areas_m2[self.polygon_rates == rate].sum() for rate in np.unique(self.polygon_rates).tolist()}
        by_rate[0] = by_rate.get(0, 0) - self.obstacles_m.area
        return {rate: float(by_rate[rate]) for rate in sorted(by_rate) if by_rate[rate] > 0.5}

    @property
    def treated_m2(self) -> float:
        """Give the area whose rate is above 0."""
        return float(shapely.area(self.polygons_m[self.polygon_rates > 0]).sum())

    @property
    def total(self) -> float:
        """Give the amount of product, in the rates' unit times hectares."""
        return float(shapely.area(self.polygons_m) @ self.polygon_rates) / 1e4

    @property
    def flat_rate(self) -> float:
        """Give the rate that the saving is counted against."""
        return self.rates.highest if self.rates.flat_rate is None else self.rates.flat_rate

    @property
    def saving(self) -> float:
        """Return how much less product it takes than the flat rate, on the measured ground alone."""
        measured_areas_m2 = shapely.area(shapely.intersection(self.polygons_m, self.measured_m))
        return float(measured_areas_m2 @ (self.flat_rate - self.polygon_rates)) / 1e4


@dataclass
class Prescribed:
    """What came of the user's rates."""

    prescriptions: list[Prescription] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Why one that was wanted is missing."""
    remarks: list[str] = field(default_factory=list)
    """On the ground that is left out on purpose."""


def prescribe(reviewed: ReviewedRun, all_rates: Sequence[Rates], settings: ZoneSettings) -> Prescribed:
    """Make a prescription for each product, on each field that was measured well enough."""
    done = Prescribed()
    for each in reviewed.fields if all_rates else ():
        if each.kind != "field":
            what = "an obstacle" if each.kind == "obstacle" else "the ground between fields"
            done.remarks.append(f"{each.name} is taken as {what}, and is not treated.")
    if done.remarks:
        done.remarks.append(f"If a shape's kind is wrong, {KIND_ADVICE}.")
    for rates in all_rates:
        zones = zones_for(reviewed, rates.classes, settings, _list_treated_classes(rates))
        judged = [zone for zone in zones if zone.level != "not_seen"]
        said = len(done.prescriptions) + len(done.problems)
        for plot in (plot for plot in reviewed.plots if plot is None or plot.kind == "field"):
            own = [zone for zone in judged if zone.field == (plot and plot.name)]
            for extent in find_map_extents(reviewed.run.seen_m, plot, own):
                _add_map(done, reviewed, rates, extent, own, settings)
        if len(done.prescriptions) + len(done.problems) == said:
            done.problems.append(f"There is no prescription for {rates.product}: {NEEDS_OUTLINES}.")
    done.remarks = list(dict.fromkeys(done.remarks))
    return done


def _list_treated_classes(rates: Rates) -> list[str]:
    """Return the classes whose findings set the levels: those of `rates`, and their severe forms."""
    return [*rates.classes, *(_SEVERE_FORMS[name] for name in rates.classes if name in _SEVERE_FORMS)]


def _add_map(
    done: Prescribed,
    reviewed: ReviewedRun,
    rates: Rates,
    extent: MapExtent,
    zones: Sequence[Zone],
    settings: ZoneSettings,
) -> None:
    """Add the prescription for `extent` to `done`, or the reason why there is none."""
    subject = f"{rates.product} on {extent.field.name}" if extent.field else rates.product
    if extent.field and extent.seen_m.is_empty:
        done.remarks.append(f"A distant part of {extent.field.name} was not seen, and is on no map.")
        return
    if reason := find_refusal_reason(reviewed, rates, extent):
        is_grazed = extent.seen_m.area < GRAZED_FRACTION * min(extent.outline_m.area, reviewed.run.seen_m.area)
        (done.remarks if is_grazed else done.problems).append(f"There is no prescription for {subject}: {reason}.")
        return
    own = [zone for zone in zones if extent.outline_m.intersects(zone.outline_m)]
    polygons_m, amounts = _rated_polygons(rates, extent.outline_m, extent.measured_m, own, settings.min_patch_m2)
    placed = [finding for finding in reviewed.of_classes(_list_treated_classes(rates)) if finding.geometry]
    index = shapely.STRtree([reviewed.run.shapes_m[finding.id] for finding in placed])
    reviews = [placed[row].review for row in index.query(extent.outline_m, "intersects")]
    done.prescriptions.append(
        Prescription(
            rates=rates,
            field=extent.field,
            outline_m=extent.outline_m,
            measured_m=extent.measured_m,
            measured_percent=round(extent.measured_percent, 1),
            polygons_m=polygons_m,
            polygon_rates=amounts,
            finding_count=len(reviews),
            is_draft="unreviewed" in reviews if reviews else not _is_approved(reviewed, rates, extent.measured_m),
        )
    )
    if rates.rates.not_seen is None and 100 - extent.measured_percent >= _MIN_UNRATED_PERCENT:
        done.remarks.append(
            f"{subject}: {area(extent.reference_m2 - extent.measured_m.area)} was not measured, and gets none of it. "
            "To treat that ground, give a rate for `not_seen`."
        )


def _is_approved(reviewed: ReviewedRun, rates: Rates, measured_m: shapely.Geometry) -> bool:
    """Return whether a person confirmed that `measured_m` has none of the classes of `rates`."""
    absences = [each.note.absence for each in reviewed.notes if each.note.absence]
    outlines = shapely.from_wkt([each.wkt for each in absences if set(each.classes) >= set(rates.classes)])
    approved_m = shapely.union_all(made_valid(reviewed.run.ground.from_lonlat(outlines)))
    return bool((approved_m & measured_m).area >= _MIN_APPROVED_FRACTION * measured_m.area)


def _rated_polygons(
    rates: Rates, outline_m: shapely.Geometry, seen_m: shapely.Geometry, zones: Sequence[Zone], min_patch_m2: float
) -> tuple[np.ndarray, np.ndarray]:
    """Give each zone its rate and the rest that of unseen ground. A small patch takes its main neighbour's."""
    unseen_m = polygons_of(shapely.difference(outline_m, seen_m, grid_size=GRID_M))
    levels = [*(zone.level for zone in zones), *["not_seen"] * len(unseen_m)]
    pieces_m = np.array([*(zone.outline_m for zone in zones), *unseen_m], object)
    polygons_m, amounts = _by_rate(pieces_m, np.array([rates.rates.of(level) for level in levels], float))
    count = np.inf
    while len(polygons_m) < count:
        count = len(polygons_m)
        polygons_m, amounts = _by_rate(polygons_m, amounts[owners(polygons_m, min_patch_m2)])
    obstacles_m = polygons_of(shapely.difference(with_holes_filled(outline_m), outline_m, grid_size=GRID_M))
    rated = [*zip(polygons_m, amounts, strict=True), *((obstacle_m, 0) for obstacle_m in obstacles_m)]
    solid = [(part_m, amount) for each_m, amount in rated for part_m in without_holes(each_m) if part_m.area > 0.01]
    return np.array([part_m for part_m, _ in solid], object), np.array([amount for _, amount in solid], float)


def _by_rate(polygons_m: np.ndarray, amounts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    parts_m = {amount: joined(polygons_m[amounts == amount]) for amount in np.unique(amounts)}
    return np.concatenate(list(parts_m.values())), np.repeat(list(parts_m), [len(each) for each in parts_m.values()])
