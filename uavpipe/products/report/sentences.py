"""One sentence for each field: how it is, and how many places to walk."""

from dataclasses import dataclass

from uavpipe.products.fields.figures import FULLY_MEASURED_PERCENT, Figures
from uavpipe.products.fields.prescription import GRAZED_FRACTION
from uavpipe.products.incidence import ANY_CLASS, Incidence
from uavpipe.products.report.data import ReportData
from uavpipe.results import ClassFigures, CropFigures
from uavpipe.store.coverage import Reason
from uavpipe.support.pages import counted, hectares, percent, significant, spoken

_MOST_CLASSES = 4


@dataclass(frozen=True)
class Sentence:
    subject: str
    state: str
    walk: str | None
    """Such as "walk these 3 places"."""
    field: str | None


def sentences(report: ReportData) -> list[Sentence]:
    """Describe each field, or else the run as a whole. Fields that were not measured come first, then the worst."""
    whole, *by_field = report.figures
    tables = [table for table in by_field if table.field and table.field.kind == "field"] or [whole]
    incidence_by_field = report.leaves.by_field
    tables.sort(key=lambda table: _compute_severity(report, table, incidence_by_field), reverse=True)
    return [_sentence(report, table) for table in tables]


def _compute_severity(
    report: ReportData, table: Figures, incidence_by_field: dict[str | None, dict[str, Incidence]]
) -> tuple[bool, float]:
    """Return whether a field that the run was meant for is not measured, and the sum of its percentages."""
    intended_m2 = min(table.field.outline_m.area, report.figures[0].looked_at_m2 or 0) if table.field else 0
    is_grazed = (table.looked_at_m2 or 0) < GRAZED_FRACTION * intended_m2
    percents = [each.percent for each in table.classes]
    if stand := _get_stand(report, table):
        percents.append(stand.gap_percent)
    if incidence := incidence_by_field.get(table.field.name if table.field else None):
        percents.append(incidence[ANY_CLASS].percent)
    return bool(table.unmeasured_classes) and not is_grazed, sum(each or 0 for each in percents)


def _sentence(report: ReportData, table: Figures) -> Sentence:
    field = table.field.name if table.field else None
    count = sum(place.field == field for place in report.places)
    walk = {0: None, 1: "walk this place"}.get(count, f"walk these {count} places")
    return Sentence(field or _extent(report), describe_state(report, table), walk, field)


def describe_state(report: ReportData, table: Figures) -> str:
    """Return the headline of `table`: what was found, on how much of the ground, and what was not measured."""
    if not report.was_looked_at:
        return "not measured"
    clauses = _describe_figures(report, table)
    if table.unmeasured_classes:
        is_all = len(table.unmeasured_classes) == len(table.classes)
        clause = f"{'' if is_all and not clauses else _join_names(table.unmeasured_classes) + ' '}not measured"
        clauses.insert(0, f"{clause} ({table.unmeasured_reason})" if table.unmeasured_reason else clause)
    run = report.reviewed.run
    is_shift_mapped = any(Reason.COLOUR_SHIFT in coverage.unmeasured_m for coverage in run.coverages.values())
    if run.manifest.observations and not is_shift_mapped:
        return f"{'; '.join(clauses) or 'no patches found'}, but the whole crop is off colour"
    relevant_classes = run.manifest.aerial_classes or run.manifest.classes_looked_for
    percents = (each.measured_percent for each in table.classes if each.name in relevant_classes)
    return "; ".join(clauses) or f"nothing found{_format_measured(min(filter(None, percents), default=None))}"


def _describe_figures(report: ReportData, table: Figures) -> list[str]:
    """Return one clause with the figures above 0, or no clause if there are none."""
    diagnoses = {finding.class_name for finding in report.reviewed.findings if finding.symptom}
    found = [each for each in table.classes if each.count and each.name not in diagnoses]
    found.sort(key=lambda each: (-(each.percent or 0), -each.count))
    parts = [_format_class(each) for each in found[:_MOST_CLASSES]] + [("and more", "")] * bool(found[_MOST_CLASSES:])
    if (stand := _get_stand(report, table)) and stand.gap_percent:
        parts.append((f"{percent(stand.gap_percent)} gaps", _format_measured(stand.gap_measured_percent)))
    suffixes = [suffix for _, suffix in parts]
    if len(set(suffixes)) == 1:
        return [", ".join(text for text, _ in parts) + suffixes[0]]
    return [", ".join(text + suffix for text, suffix in parts)] if parts else []


def _format_class(figures: ClassFigures) -> tuple[str, str]:
    """Return the text of `figures`, and its suffix. A count has none, since it is no share of the ground."""
    if figures.percent:
        return f"{percent(figures.percent)} {spoken(figures.name)}", _format_measured(figures.measured_percent)
    return f"{significant(figures.count)} {spoken(figures.name)}", ""


def _format_measured(measured_percent: float | None) -> str:
    is_whole = measured_percent is None or measured_percent >= FULLY_MEASURED_PERCENT
    return "" if is_whole else f" ({percent(measured_percent)} measured)"


def _join_names(class_names: list[str]) -> str:
    *leading, last = map(spoken, class_names)
    return f"{', '.join(leading)} and {last}" if leading else last


def _get_stand(report: ReportData, table: Figures) -> CropFigures | None:
    name = table.field.name if table.field else None
    return next((each for each in report.crop_figures if each.field == name), None)


def _extent(report: ReportData) -> str:
    """Say what was looked at."""
    run, looked_at_m2 = report.reviewed.run, report.figures[0].looked_at_m2
    if report.reviewed.is_row:
        return f"Along {significant(round(run.path_m.length))} m of row"
    if looked_at_m2:
        return f"In the {hectares(looked_at_m2)} seen"
    by_kind = {"live": "On the live feeds", "orthomosaic": "On the map"}
    by_kind["photos"] = f"In {counted(max(run.manifest.frames, len(report.leaves.photos)), 'photo')}"
    return by_kind.get(
        str(run.manifest.source_kind), f"In {significant(round(run.manifest.duration_s or 0))} s of video"
    )
