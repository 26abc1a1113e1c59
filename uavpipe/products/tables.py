"""The findings files and the CSV tables of a run."""

from collections.abc import Sequence
from dataclasses import astuple, fields
from pathlib import Path

from uavpipe.products.exports.layers import NOTE_COLUMNS, note_values
from uavpipe.products.fields.crop_figures import CropFigures
from uavpipe.products.fields.noted import PlacedNote
from uavpipe.products.incidence import write_leaf_tables
from uavpipe.products.report.data import ReportData
from uavpipe.products.rows import write_rows
from uavpipe.store import names
from uavpipe.store.findings_files import write_findings_csv, write_findings_geojson
from uavpipe.store.placed_decisions import PlacedDecision
from uavpipe.store.tables import write_table

_SUMMARY = ("field", "class", "findings", "checked", "looked_at_m2", "area_m2", "percent", "measured_percent")
_NOT_CARRIED = ("decision", "new_class", "class", "area_m2", "lat", "lon", "source", "first_seen_s", "decided", "run")


def write_tables(folder: Path, report: ReportData) -> None:
    """Write the findings as reviewed, and the figures."""
    reviewed = report.reviewed
    write_findings_geojson(folder / names.FINDINGS_GEOJSON, reviewed.findings)
    write_findings_csv(folder / names.FINDINGS_CSV, reviewed.findings)
    rows = ([t.field and t.field.name, *rounded(astuple(each))] for t in report.figures for each in t.classes)
    write_table(folder / names.SUMMARY_CSV, _SUMMARY, rows)
    if report.crop_figures:
        columns = [column.name for column in fields(CropFigures)]
        write_table(folder / names.CROP_CSV, columns, (rounded(astuple(each)) for each in report.crop_figures))
    if reviewed.is_row:
        write_rows(folder / names.ROWS_CSV, reviewed, report.leaves.row)
    write_leaf_tables(folder, report.leaves)
    if reviewed.notes:
        write_table(folder / names.FIELD_NOTES_CSV, [*NOTE_COLUMNS, "lat", "lon"], map(_note_row, reviewed.notes))
    if report.uncarried:
        write_table(folder / names.NOT_CARRIED_CSV, _NOT_CARRIED, map(_not_carried, report.uncarried))


def rounded(values: Sequence[object]) -> list[object]:
    """Round the numbers in a row to three decimals."""
    return [round(value, 3) if isinstance(value, float) else value for value in values]


def _note_row(each: PlacedNote) -> list[object]:
    point = each.note.shape.point_on_surface() if each.note.shape else None
    return [*note_values(each).values(), *((round(point.y, 8), round(point.x, 8)) if point else (None, None))]


def _not_carried(each: PlacedDecision) -> list[object]:
    decision = each.decision
    place = [each.area_m2, each.lat, each.lon, each.source, each.seen_s[0]]
    decided = decision.at and decision.at.isoformat(timespec="seconds")
    return [decision.verdict, decision.class_name, each.class_name, *place, decided, decision.carried_from]
