"""How much was measured and how much is affected, for the whole run and by field."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import shapely

from uavpipe.products.fields.fields import Field
from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.results import ClassFigures, Finding
from uavpipe.store.coverage import Coverage, Reason, joint_coverage
from uavpipe.store.run import StoredRun
from uavpipe.support.pages import percent as format_percent

MIN_MEASURED_PERCENT = 50
"""Below this `measured_percent`, the absence of findings says nothing about a field."""
FULLY_MEASURED_PERCENT = 90
"""From this `measured_percent`, a headline omits it. The edges of a field take the rest."""


@dataclass(frozen=True)
class Figures:
    field: Field | None
    """None for the whole run."""
    looked_at_m2: float | None
    """Of the ground that was seen, whether or not it could be judged."""
    classes: list[ClassFigures]
    unmeasured_classes: list[str]
    """The classes with no finding that were measured on under `MIN_MEASURED_PERCENT`, or on no leaf."""
    unmeasured_reason: str | None
    """The main reason for those, as a phrase, if one is known."""


def all_figures(reviewed: ReviewedRun) -> list[Figures]:
    """Give the figures of the whole run, and then of each field."""
    run = reviewed.run
    seen = get_seen_coverage(run)
    affected_m = {name: reviewed.affected_m([name]) for name in reviewed.coverage_by_name}
    aerial_classes = run.manifest.aerial_classes
    tables = []
    for field in (None, *reviewed.fields):
        own = [finding for finding in reviewed.findings if field is None or finding.field == field.name]
        classes = [
            replace(
                _class_figures(
                    name, [f for f in own if name in (f.class_name, f.symptom)], affected_m[name], coverage, field
                ),
                measured_percent=compute_measured_percent(coverage, field, seen),
            )
            for name, coverage in reviewed.coverage_by_name.items()
        ]
        classes = [  # no model looked for a name that the review gave, so it has no share
            replace(each, looked_at_m2=None, percent=None, measured_percent=None)
            if each.name in reviewed.new_names
            else each
            for each in classes
            if each.count or each.name in reviewed.classes
        ]
        unmeasured = [
            each.name
            for each in classes
            if each.name in aerial_classes and not (each.count or is_mostly_measured(each.measured_percent))
        ]
        reason = _describe_reason(reviewed.classes[unmeasured[0]], field, seen) if unmeasured else None
        if not own and _lacks_leaves(run, field):
            unmeasured, reason = [each.name for each in classes], "no leaf was seen"
        tables.append(Figures(field, _compute_area_m2(seen, field), classes, unmeasured, reason))
    return tables


def _lacks_leaves(run: StoredRun, field: Field | None) -> bool:
    """Return whether `run` used only models that count leaves, and they counted none in `field`."""
    models = [model for model in run.manifest.models if model.tiles]
    if run.manifest.source_kind == "live" or not (models and all(m.closeup and m.silent_classes for m in models)):
        return False
    samples = (each for each in run.leaf_samples if each.leaves)
    return not any(field is None or field.outline_m.intersects(each.point_m(run.ground)) for each in samples)


def _describe_reason(coverage: Coverage, field: Field | None, seen: Coverage) -> str | None:
    """Return why `coverage` has little of `field` or, without one, of `seen`."""
    if not is_mostly_measured(seen_percent := compute_measured_percent(seen, field, seen)):
        return f"only {format_percent(seen_percent)} of it was seen" if field else None
    reason = find_main_reason(coverage, field.outline_m if field else seen.on_map_m)
    return reason.description if reason else None


def get_seen_coverage(run: StoredRun) -> Coverage:
    """Return all ground that `run` saw. Its area is None if the scale is unknown."""
    return _include_unmeasured(joint_coverage([run.coverages[each.name] for each in run.manifest.models if each.tiles]))


def _include_unmeasured(coverage: Coverage) -> Coverage:
    """Return `coverage` with the ground that was seen but not measured added to its region and its area."""
    unmeasured_m2 = sum(region_m.area for region_m in coverage.unmeasured_m.values())
    return Coverage(
        coverage.model, coverage.seen_m, None if coverage.area_m2 is None else coverage.area_m2 + unmeasured_m2
    )


def compute_measured_percent(measured: Coverage, field: Field | None, seen: Coverage) -> float | None:
    """Return `measured` as a percentage of `field` or, without one, of `seen`. None if the scale is unknown."""
    measured_m2, total_m2 = _compute_area_m2(measured, field), field.outline_m.area if field else seen.area_m2
    if measured_m2 == 0:
        return 0.0
    return round(min(100 * measured_m2 / total_m2, 100.0), 1) if measured_m2 and total_m2 else None


def is_mostly_measured(measured_percent: float | None) -> bool:
    """Return whether a figure describes its field. Footage with no scale has None, and describes what it shows."""
    return measured_percent is None or measured_percent >= MIN_MEASURED_PERCENT


def find_main_reason(coverage: Coverage, region_m: shapely.Geometry) -> Reason | None:
    """Return the reason that accounts for most of the unmeasured ground of `coverage` in `region_m`, if any."""
    areas_m2 = {reason: (each_m & region_m).area for reason, each_m in coverage.unmeasured_m.items()}
    return max(filter(areas_m2.get, areas_m2), key=areas_m2.__getitem__, default=None)


def _compute_area_m2(coverage: Coverage, field: Field | None) -> float | None:
    return (coverage.on_map_m & field.outline_m).area if field and coverage.area_m2 is not None else coverage.area_m2


def _class_figures(
    name: str, findings: Sequence[Finding], affected_m: shapely.Geometry, coverage: Coverage, field: Field | None
) -> ClassFigures:
    """Sum one class in one field.

    A finding with an area but no outline may lie beyond a field's seen ground, so the share there is unknown.
    """
    measured_m2, looked_at_m2 = (_compute_area_m2(each, field) for each in (coverage, _include_unmeasured(coverage)))
    loose_m2 = [finding.area_m2 for finding in findings if not (finding.geometry and finding.geometry.area)]
    area_m2 = percent = None
    if None not in loose_m2 and (findings or measured_m2):
        area_m2 = (affected_m & field.outline_m if field else affected_m).area + sum(filter(None, loose_m2))
        if measured_m2 and not (field and loose_m2):
            percent = min(100 * area_m2 / measured_m2, 100)
    checked = sum(finding.review != "unreviewed" for finding in findings)
    return ClassFigures(name, len(findings), checked, looked_at_m2, area_m2, percent)
