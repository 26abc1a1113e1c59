"""Each field through the season: its figures by date, under the weights and thresholds of its latest visit."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from pathlib import Path

from uavpipe.apps.batch.changes import Change
from uavpipe.apps.batch.field_days import DISEASED_LEAVES, FieldDay
from uavpipe.apps.batch.stand import CROP_COVER, ROW_GAPS
from uavpipe.apps.batch.visits import Visit
from uavpipe.products.colours import PINK, RED, TEAL
from uavpipe.products.fields.figures import FULLY_MEASURED_PERCENT, ClassFigures, is_mostly_measured
from uavpipe.products.tables import rounded
from uavpipe.store.names import REPORT
from uavpipe.store.tables import write_table

SERIES_COLOURS = {ROW_GAPS: RED, CROP_COVER: TEAL, DISEASED_LEAVES: PINK}
"""For the series that are no class of findings."""
_SAME_PLACE_SHARE = 0.5
"""Without boundaries, two visits are of one place if they share this much of the smaller."""
_MIN_SEEN_FRACTION = 0.5
"""Of a field, that a visit must have seen to set its state."""
_MIN_LEAF_COUNT = 20
"""A visit with fewer leaves of a field sets its state only if no other has more."""
_OTHER_METHOD = "It was judged with other weights or thresholds, and its footage and stored frames allow no new figure."
_NOT_LOOKED_FOR = "It was not looked for on this day."
_REDONE = "Redone from its stored frames with the later weights and thresholds."
_COLUMNS = (
    *("field", "day", "class", "findings", "checked", "looked_at_m2", "area_m2", "percent"),
    *("since", "change_m2", "noise_m2", "trend", "note", "report", "measured_percent", "is_state"),
)


@dataclass(frozen=True)
class Point:
    """One class or series in one field on one day."""

    table: FieldDay
    name: str
    figures: ClassFigures | None
    """None if it was not looked for, or by another method."""
    change: Change | None
    note: str | None
    is_unmeasured: bool = False
    """It has no finding, and was measured on too little of the field for that to mean anything."""

    @property
    def percent(self) -> float | None:
        """Give the affected share, if there is a figure that can be compared."""
        return self.figures.percent if self.figures else None

    @property
    def is_representative(self) -> bool:
        """Return whether its figure describes most of the field. Leaves are a sample, so they always do."""
        return bool(self.figures and (self.is_closeup or is_mostly_measured(self.figures.measured_percent)))

    @property
    def is_closeup(self) -> bool:
        """Return whether it comes from leaves, and not from above."""
        return self.name == DISEASED_LEAVES or self.name in self.table.closeup_classes

    @property
    def trend(self) -> str | None:
        """Return the trend of `change`. A figure of under half the field is `worse` or `not measured`."""
        trend = self.change.trend if self.change else None
        return "not measured" if self.figures and not self.is_representative and trend != "worse" else trend

    @property
    def partial_percent(self) -> float | None:
        """Return `measured_percent` if it is low enough to be shown beside the figure."""
        measured_percent = None if self.is_closeup or not self.figures else self.figures.measured_percent
        return measured_percent if (measured_percent or 100) < FULLY_MEASURED_PERCENT else None

    @property
    def is_notable(self) -> bool:
        """Return whether something was found or has changed. Cover rises as a crop grows, so only its fall counts."""
        if self.name == CROP_COVER or not self.figures:
            return self.trend == "worse"
        return bool(self.figures.count or self.figures.percent) or self.trend in ("worse", "better")


@dataclass(frozen=True)
class Season:
    name: str
    tables: list[FieldDay]
    """By date, as they were flown. An undated visit is a season of its own."""
    series: dict[str, list[Point]]
    """By class or series, the worst first."""

    @cached_property
    def state(self) -> list[Point]:
        """Return for each series the point that describes the field now."""
        return [_select_state([point for point in points if point.figures]) for points in self.series.values()]

    @property
    def state_table(self) -> FieldDay:
        """Return the latest visit that `state` comes from."""
        return next(
            (each for each in reversed(self.tables) if any(p.table is each for p in self.state)), self.tables[-1]
        )

    @property
    def severity(self) -> tuple[bool, float, int]:
        """Return whether the state is not measured, the sum of its percentages, and the sum of its counts."""
        classes = [point for point in self.state if point.name not in SERIES_COLOURS]
        is_unmeasured = not self.state or any(point.is_unmeasured or not point.is_representative for point in classes)
        counted = [point for point in self.state if point.name != CROP_COVER]
        return is_unmeasured, sum(p.percent or 0 for p in counted), sum(p.figures.count for p in counted if p.figures)

    @property
    def mapped(self) -> FieldDay | None:
        """Return the latest day up to `state_table` that has a map of what changed."""
        tables = self.tables[: self.tables.index(self.state_table) + 1]
        return next((table for table in reversed(tables) if table.change_map), None)


def _select_state(points: Sequence[Point]) -> Point:
    """Return the latest of `points` whose visit saw most of the field or, failing that, most of what any saw."""
    if points[-1].is_closeup:
        extents = [float(point.table.leaf_count) for point in points]
        min_extent = min(max(extents), _MIN_LEAF_COUNT)
    else:
        extents = [point.table.looked_at_m2 or 0 for point in points]
        min_extent = _MIN_SEEN_FRACTION * (points[-1].table.field_area_m2 or math.inf)
        if max(extents) < min_extent:
            min_extent = _MIN_SEEN_FRACTION * max(extents)
    return [point for point, extent in zip(points, extents, strict=True) if extent >= min_extent][-1]


def seasons(tables: Mapping[Visit, Sequence[FieldDay]]) -> list[Season]:
    """Sort the visits' tables by field. Fields that were not measured come first, and then the worst."""
    by_field, places = defaultdict[tuple[str, str], list[FieldDay]](list), list[tuple[Visit, str]]()
    for visit in sorted(tables, key=lambda visit: visit.day or date.max):
        for table in tables[visit]:
            says_something = table.lat is not None or table.leaf_count or any(each.count for each in table.classes)
            if table.field or (len(tables[visit]) == 1 and says_something):
                name = table.field or _place_name(visit, table, places)
                by_field[name, "" if visit.day else table.result].append(table)
    found = [_season(name, own) for (name, _), own in sorted(by_field.items())]
    return sorted(found, key=lambda season: season.severity, reverse=True)


def _place_name(visit: Visit, table: FieldDay, places: list[tuple[Visit, str]]) -> str:
    """Name ground that has no boundary after its first visit, and note it in `places`."""
    if table.lat is None:
        return f"No known place: {visit.folder.name}"
    name = f"Near {table.lat}, {table.lon}"
    for other, other_name in places:
        shared = (visit.hull & other.hull).area if visit.hull.intersects(other.hull) else 0
        if shared > _SAME_PLACE_SHARE * min(visit.hull.area, other.hull.area):
            name = other_name
    places.append((visit, name))
    return name


def _season(name: str, tables: Sequence[FieldDay]) -> Season:
    flown = [table for table in tables if not table.is_redone]
    methods = {class_name: method for table in flown for class_name, method in table.methods.items()}
    series = {}
    for class_name, method in methods.items():
        points = [_point(class_name, method, table, [t for t in tables if t.result == table.result]) for table in flown]
        if any(point.figures and (class_name != ROW_GAPS or point.percent is not None) for point in points):
            series[class_name] = points
    worst_first = sorted(series, key=lambda each: (each in SERIES_COLOURS, -(series[each][-1].percent or 0)))
    return Season(name, flown, {class_name: series[class_name] for class_name in worst_first})


def _point(name: str, method: str, flown: FieldDay, versions: Sequence[FieldDay]) -> Point:
    for table in sorted(versions, key=lambda table: table.is_redone):
        figures = next((each for each in (*table.classes, *table.other_figures) if each.name == name), None)
        is_off_path = name in table.closeup_classes and figures and not figures.count and figures.looked_at_m2 == 0
        if figures and table.methods.get(name) == method and not is_off_path:
            change = next((each for each in table.changes if each.name == name), None)
            note = _REDONE if table.is_redone else None
            return Point(flown, name, figures, change, note, name in table.unmeasured_classes)
    return Point(
        flown, name, None, None, _NOT_LOOKED_FOR if flown.methods.get(name, method) == method else _OTHER_METHOD
    )


def write_season_csv(path: Path, all_seasons: Sequence[Season]) -> None:
    """Write a line for each field, day, and class or series."""
    write_table(path, _COLUMNS, (rounded(row) for season in all_seasons for row in _rows(season)))


def _rows(season: Season) -> Iterator[list[object]]:
    for points in zip(*season.series.values(), strict=True):
        for point in points:
            own, change, day = point.figures, point.change, point.table.day
            counts = [own.count, own.checked] if own and point.name not in SERIES_COLOURS else [None] * 2
            figures = [own.looked_at_m2, own.area_m2, own.percent] if own else [None] * 3
            changed = [str(change.since), change.change_m2, change.noise_m2] if change else [None] * 3
            is_state = "true" if any(point is each for each in season.state) else "false"
            yield [
                *(season.name, day and str(day), point.name, *counts, *figures, *changed, point.trend, point.note),
                *(f"{point.table.result}/{REPORT}", own and own.measured_percent, is_state),
            ]
