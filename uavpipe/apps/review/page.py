"""What the review's page is given: once, and after each change."""

from dataclasses import replace
from typing import Any

from uavpipe.apps.review.groups import decision_groups
from uavpipe.apps.review.noting import drawable_classes
from uavpipe.apps.review.session import MAX_CLASS_NAME, ReviewSession
from uavpipe.products.fields.noted import drawn_findings, standing_notes
from uavpipe.products.fields.report_options import read_report_options
from uavpipe.products.publish import report_data
from uavpipe.products.report.map_data import base_map, findings_table
from uavpipe.products.report.page import LEAFLET
from uavpipe.store.field_notes import MAX_NOTE
from uavpipe.store.outdated import is_outdated
from uavpipe.support.pages import ASSETS, render


def review_page(session: ReviewSession) -> str:
    """Make the page, with the least certain findings first."""
    run = session.run
    report = report_data(run, read_report_options(run.folder).model_copy(update={"rates": []}))
    data = {
        "findings": findings_table(sorted(run.findings, key=lambda finding: (finding.confidence, finding.looks)), run),
        "map": base_map(report),
        "colours": list(report.colours.items()),
        "groups": decision_groups(report),
        "looked_for": run.manifest.classes_looked_for,
        "drawable": drawable_classes(run),
        "state": review_state(session),
    }
    styles = [LEAFLET / "leaflet.css", ASSETS / "map.css", ASSETS / "review.css"]
    own = [ASSETS / f"{name}.js" for name in ("dom", "map", "review_map", "review_link", "review")]
    limits = {"max_name": MAX_CLASS_NAME, "max_note": MAX_NOTE}
    return render("review.html", styles, [LEAFLET / "leaflet.js", *own], name=run.name, data=data, **limits)


def review_status(session: ReviewSession) -> dict[str, Any]:
    """Tell how many changes there have been, and whether the files have caught up with them."""
    return {"version": session.changes, "is_up_to_date": not is_outdated(session.run.folder)}


def review_state(session: ReviewSession) -> dict[str, Any]:
    """Give all that a person has entered."""
    with session.lock:
        status, decided, notes = review_status(session), session.decided(), standing_notes(session.run)
    drawn = drawn_findings(session.run, notes)
    with_patches = replace(session.run, shapes_m={number: outline_m for number, (_, outline_m) in drawn.items()})
    words = {"note", "lab_result", "photo"}
    return status | {
        "decisions": [
            each.model_dump(exclude={"at", "carried_from"}, exclude_defaults=True) for each in decided.values()
        ],
        "classes": session.classes(),
        "patches": findings_table([finding for finding, _ in drawn.values()], with_patches),
        "notes": {each.finding_id: each.note.model_dump(include=words) for each in notes if each.finding_id},
    }
