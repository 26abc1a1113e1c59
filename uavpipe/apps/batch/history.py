"""One field's changes since each earlier visit."""

from collections import defaultdict
from dataclasses import replace
from datetime import date

import shapely

from uavpipe.apps.batch.changes import Change, Comparison, compare, select_change
from uavpipe.apps.batch.stand import Stand, compare_stands
from uavpipe.products.fields.figures import Figures
from uavpipe.products.fields.reviewed_run import ReviewedRun


class FieldHistory:
    """One field's comparisons between a visit and each earlier one. `outline` is in longitude and latitude."""

    def __init__(self, figures: Figures, outline: shapely.Geometry) -> None:
        self.figures, self.outline = figures, outline
        self.changes, self._comparisons = defaultdict[str, list[Change]](list), list[Comparison]()

    def add_comparisons(self, runs: tuple[ReviewedRun, ReviewedRun], stands: tuple[Stand, Stand], since: date) -> None:
        """Compare with the visit of `since`. In `runs` and `stands`, the later one comes first."""
        field, class_names = self.figures.field, sorted(runs[0].run.manifest.aerial_classes)
        comparisons = [each for name in class_names if (each := compare(name, field, *runs, since))]
        stand_changes = list(filter(None, (compare_stands(name, field, *stands, since) for name in stands[0].methods)))
        # A symptom also shrinks when its plants die, and what was not measured may have got worse.
        may_be_worse = self.figures.unmeasured_classes or any(each.trend == "worse" for each in stand_changes)
        for change in (*(each.change for each in comparisons), *stand_changes):
            is_withheld = may_be_worse and change.trend == "better"
            self.changes[change.name].append(replace(change, trend=None) if is_withheld else change)
        self._comparisons += comparisons

    def select_mapped(self) -> tuple[list[Comparison], date | None]:
        """Return the comparisons for the map and their earlier day, which is that of the largest stated change."""
        stated = [select_change(self.changes[name]) for name in {each.name for each in self._comparisons}]
        if not stated:
            return [], None
        since = max(stated, key=lambda each: (each.trend == "worse", abs(each.change_m2), each.since)).since
        return [each for each in self._comparisons if each.since == since], since
