"""Sentences on what the answer can't be trusted for."""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator

import shapely

from uavpipe.geometry.polygons import with_holes_filled
from uavpipe.products.fields.figures import FULLY_MEASURED_PERCENT, find_main_reason
from uavpipe.products.fields.reviewed_run import ReviewedRun
from uavpipe.products.report.data import ReportData
from uavpipe.store.placed_decisions import uncarried_notes
from uavpipe.support.pages import area, counted, percent, significant, spoken

_MIN_GAP_M2 = 1
"""Less is rounding."""


Topics = list[tuple[str, list[str]]]


def limits(report: ReportData) -> Topics:
    """List what a grower should know before acting on the result, by topic."""
    reviewed = report.reviewed
    topics = {
        "Checked or not": [*_review(reviewed), *uncarried_notes(reviewed.run.folder)],
        "Signs, not causes": _signs(reviewed),
        "Not seen": _unseen(report),
        "Not measured": _describe_unmeasured(report),
        "Not looked for": _left_out(reviewed),
        "Finding the spot": _places(reviewed),
    }
    return [(topic, lines) for topic, each in topics.items() if (lines := list(each))]


def technical_notes(report: ReportData) -> Topics:
    """List the run's own notes, and what its models were trained and tested on."""
    manifest = report.reviewed.run.manifest
    said_elsewhere = (*manifest.report_notes, *manifest.observations, manifest.warning)
    topics = {
        "Notes from the run": [note for note in manifest.notes if note not in said_elsewhere],
        "The models": list(_training(report.reviewed)),
    }
    return [(topic, lines) for topic, lines in topics.items() if lines]


def _signs(reviewed: ReviewedRun) -> Iterator[str]:
    if any(finding.causes_to_check for finding in reviewed.findings):
        yield "A picture shows colour and cover, not their cause. Look at the plants, or send leaves to a lab."


def _unseen(report: ReportData) -> Iterator[str]:
    run = report.reviewed.run
    if not (run.manifest.whole_footage or run.manifest.warning):
        yield "Only part of the footage was looked at. The notes below say why."
    for table in report.figures[1:]:
        if table.field and table.looked_at_m2 is not None:
            whole_m2 = table.field.outline_m.area
            unseen_m2 = max(whole_m2 - table.looked_at_m2, 0)
            if unseen_m2 >= _MIN_GAP_M2 and table.field.kind == "field":
                yield f"{table.field.name}: {area(unseen_m2)} ({percent(100 * unseen_m2 / whole_m2)}) was not seen."
    seen_m = run.seen_m
    if report.reviewed.is_row:
        yield "Only the leaves that faced the camera along this way were seen."
    elif not seen_m.is_empty:
        filled_m = with_holes_filled(seen_m)
        if not report.reviewed.fields and (gaps_m2 := filled_m.area - seen_m.area) >= _MIN_GAP_M2:
            yield f"Gaps within the flight add up to {area(gaps_m2)}."
        yield "Ground outside the dashed line on the map was not seen, which is not the same as healthy."
    elif run.manifest.tiles:
        yield "The ground that was seen can't be put on a map. Nothing is known of what the pictures don't show."


def _describe_unmeasured(report: ReportData) -> Iterator[str]:
    """Name the classes that could not be judged on part of the ground that was seen."""
    names_by_text = defaultdict(list)
    for figures in report.figures[0].classes:
        if figures.measured_percent is not None and figures.measured_percent < FULLY_MEASURED_PERCENT:
            reason = find_main_reason(report.reviewed.classes[figures.name], report.reviewed.run.seen_m)
            cause = f", mostly because of {reason.description}" if reason else ""
            text = (
                f"could not be judged on {percent(100 - figures.measured_percent)} of the ground that was seen{cause}"
            )
            names_by_text[text].append(spoken(figures.name))
    for text, class_names in names_by_text.items():
        yield f"{', '.join(class_names).capitalize()}: {text}."


def _left_out(reviewed: ReviewedRun) -> Iterator[str]:
    """Name the classes of the models that suit the footage's view, and yet could not use it."""
    models = reviewed.run.manifest.models
    views = {model.closeup for model in models if model.tiles} or {False, True}
    unsought = [
        name for m in models if m.closeup in views for name in m.reported_classes if name not in reviewed.classes
    ]
    if unsought:
        yield f"This report says nothing about {', '.join(map(spoken, unsought))}. The notes below say why."


def _places(reviewed: ReviewedRun) -> Iterator[str]:
    if errors_m := [f.position_error_m for f in reviewed.findings if f.position_error_m is not None]:
        usual, worst = (significant(error_m, 2) for error_m in (statistics.median(errors_m), max(errors_m)))
        at_worst = "" if usual == worst else f", and at worst {worst} m"
        yield f"GPS can put a finding up to about {usual} m from where it is{at_worst}."
    if unplaced := sum(finding.geometry is None for finding in reviewed.findings):
        yield f"No place is known for {counted(unplaced, 'finding')}."
    if points := sum(isinstance(finding.geometry, shapely.Point) for finding in reviewed.findings):
        yield f"For {counted(points, 'finding')} only the camera's place is known, so no zones are drawn there."


def _review(reviewed: ReviewedRun) -> Iterator[str]:
    verdicts, total = Counter(finding.review for finding in reviewed.findings), len(reviewed.run.findings)
    if total and verdicts["unreviewed"] == total:
        yield "Nobody has checked these findings. Look before you spray."
    elif total:
        yield (
            f"Of the models' {counted(total, 'finding')}, {verdicts['accepted']:,} were accepted, "
            f"{verdicts['renamed']:,} renamed, and {reviewed.rejected:,} rejected and left out. "
            f"{verdicts['unreviewed']:,} are unreviewed."
        )
    if verdicts["drawn"]:
        yield f"Drawn by hand, where the models missed them: {counted(verdicts['drawn'], 'finding')}."


def _training(reviewed: ReviewedRun) -> Iterator[str]:
    models = [model for model in reviewed.run.manifest.models if model.tiles]
    for model in models:
        if model.trained_on:
            yield f"{model.name} was trained on {model.trained_on} It was tested on {model.tested_on}"
        elif model.is_crop_analysis:
            yield f"{model.name} follows rules, and was not trained. It was tested on {model.tested_on}"
        else:
            yield f"{model.name} has no card that says what it was trained or tested on."
    for name, count in Counter(name for model in models for name in model.reported_classes).items():
        if count > 1:
            yield f"{count} models look for {name}. Each counts a plant for itself, but shared area counts once."
