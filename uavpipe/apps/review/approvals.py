"""Approval of the prescriptions that rest on no finding, so that no decision on a finding can approve them."""

from datetime import UTC, datetime
from typing import Any

import shapely
from pydantic import BaseModel

from uavpipe.errors import InputError
from uavpipe.products.fields.prescription import Prescription
from uavpipe.products.fields.report_options import read_report_options
from uavpipe.products.publish import report_data
from uavpipe.store.field_notes import Absence, FieldNote, add_field_notes, read_field_notes
from uavpipe.store.run import StoredRun
from uavpipe.support.files import fingerprint
from uavpipe.support.pages import spoken

_REGION_TOLERANCE_M = 0.2
_MIN_OVERLAP_FRACTION = 0.1
"""Neighbouring fields overlap by less, through the tolerance."""


class ApprovalRequest(BaseModel):
    key: str
    """From `list_approvals`."""
    is_approved: bool


def list_approvals(run: StoredRun) -> list[dict[str, Any]]:
    """Return the key, the title and the state of each prescription of `run` that rests on no finding."""
    return [
        {
            "key": key,
            "title": each.rates.product + (f" on {each.field.name}" if each.field else ""),
            "classes": _format_classes(each),
            "is_approved": not each.is_draft,
        }
        for key, each in _find_prescriptions(run).items()
    ]


def set_approval(run: StoredRun, request: ApprovalRequest) -> None:
    """Store or withdraw an approval, as a field note. Notes carry over to the results that replace `run`."""
    if not (prescription := _find_prescriptions(run).get(request.key)):
        raise InputError(f"No prescription without findings has the key '{request.key}'. Reload the page.")
    region = run.ground.to_lonlat(prescription.measured_m.simplify(_REGION_TOLERANCE_M))
    absence = Absence(classes=prescription.rates.classes, wkt=shapely.to_wkt(region, 8))
    if request.is_approved:
        text = f"Confirmed in the review: no {_format_classes(prescription)}"
        add_field_notes(run, [FieldNote(wkt=region.point_on_surface().wkt, note=text, absence=absence)])
        return
    withdrawal = {"is_removed": True, "at": datetime.now(UTC)}
    notes = [note for note in read_field_notes(run.folder) if note.absence and _is_approval_of(note.absence, absence)]
    add_field_notes(run, [note.model_copy(update=withdrawal) for note in notes])


def _is_approval_of(stored: Absence, current: Absence) -> bool:
    """Return whether `stored` has the classes of `current`, and shares much of the smaller region with it."""
    regions = shapely.make_valid(shapely.from_wkt([stored.wkt, current.wkt]))
    is_overlapping = shapely.intersection(*regions).area > _MIN_OVERLAP_FRACTION * shapely.area(regions).min()
    return bool(is_overlapping) and set(stored.classes) >= set(current.classes)


def _find_prescriptions(run: StoredRun) -> dict[str, Prescription]:
    options = read_report_options(run.folder)
    prescriptions = [each.prescription for each in report_data(run, options).maps] if options.rates else []
    return {
        fingerprint(each.rates.product, each.rates.classes, each.field and each.field.outline_m.wkt): each
        for each in prescriptions
        if not each.finding_count
    }


def _format_classes(prescription: Prescription) -> str:
    return " or ".join(map(spoken, prescription.rates.classes))
