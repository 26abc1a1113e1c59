"""Lays out a field's chart of affected shares by date, for the index's SVG."""

import math
from dataclasses import dataclass

from uavpipe.apps.batch.field_days import FieldDay
from uavpipe.apps.batch.season import Season
from uavpipe.apps.batch.stand import CROP_COVER

WIDTH, HEIGHT = 340, 170
_LEFT, _RIGHT, _TOP, _BOTTOM = 42, 320, 12, 146
_LABEL_WIDTH = 44


@dataclass(frozen=True)
class Chart:
    """In the SVG's units."""

    lines: dict[str, list[tuple[float, float]]]
    """By class."""
    days: list[tuple[float, str]]
    levels: list[tuple[float, float]]
    """Each one's height and percentage."""


def chart_of(season: Season) -> Chart | None:
    """Lay out the classes that were ever found, and were measured on two days or more. None if there are none."""
    first, last = season.tables[0].day, season.tables[-1].day
    drawn = {
        name: [point for point in points if point.percent is not None and point.is_representative]
        for name, points in season.series.items()
        if name != CROP_COVER
    }
    shown = {name: points for name, points in drawn.items() if points[1:] and any(point.percent for point in points)}
    if not (first and last) or first == last or not shown:
        return None
    highest = max(point.percent or 0 for points in shown.values() for point in points)
    top = next(step for power in range(-2, 3) for n in (1, 2, 4, 6) if (step := n * math.pow(10, power)) >= highest)

    def x_of(table: FieldDay) -> float:
        return round(_LEFT + 8 + (_RIGHT - _LEFT - 8) * ((table.day or first) - first) / (last - first), 1)

    def y_of(percent: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * percent / top, 1)

    days = list[tuple[float, str]]()
    for table in reversed(season.tables):
        if table.day and (not days or days[-1][0] - x_of(table) >= _LABEL_WIDTH):
            days.append((x_of(table), f"{table.day.day} {table.day:%b}"))
    lines = {
        name: [(x_of(point.table), y_of(point.percent or 0)) for point in points] for name, points in shown.items()
    }
    return Chart(lines, days, [(y_of(percent), percent) for percent in (0, top / 2, top)])
