"""Lays a person's field notes on a run: drawn patches become findings, and notes find their findings."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import shapely

from uavpipe.geometry.homography import warp
from uavpipe.geometry.polygons import inner_points, polygonal
from uavpipe.results import Finding
from uavpipe.store.field_notes import FieldNote, Subject, read_field_notes
from uavpipe.store.names import picture_name
from uavpipe.store.run import StoredRun
from uavpipe.store.views import StoredView

DRAWN = "drawn in the review"
"""In place of a model's name."""
_SLACK_M = 0.15
"""Two runs on one video put an outline this far apart."""


@dataclass(frozen=True)
class PlacedNote:
    note: FieldNote
    finding_id: int | None
    """None for an observation that stands by itself."""


def standing_notes(run: StoredRun) -> list[PlacedNote]:
    """Read a run's notes, each with its finding. A drawn patch has the next free id, which it keeps when others go."""
    notes = read_field_notes(run.folder)
    placed, next_id = [], max((finding.id for finding in run.findings), default=0) + 1
    shaped = [finding for finding in run.findings if finding.geometry] if notes else []
    index = shapely.STRtree([run.shapes_m[finding.id] for finding in shaped])
    for note in notes:
        if note.is_patch:
            finding_id, next_id = next_id, next_id + 1
            placed.append(PlacedNote(note, finding_id))
        elif note.subject and note.shape:
            near = index.query(run.ground.from_lonlat(note.shape), "dwithin", distance=_SLACK_M)
            placed.append(PlacedNote(note, _subject_among([shaped[row] for row in sorted(near)], note.subject)))
        elif note.subject:
            placed.append(PlacedNote(note, _subject_among(run.findings, note.subject, by_place=False)))
        else:
            placed.append(PlacedNote(note, None))
    return [each for each in placed if not each.note.is_removed]


def _subject_among(findings: Sequence[Finding], subject: Subject, *, by_place: bool = True) -> int | None:
    """Pick the finding that a note is about, if there is no doubt."""
    of_class = [finding for finding in findings if finding.class_name == subject.class_name]
    alike = [f for f in of_class if Subject.of(f).model_copy(update={"id": subject.id}) == subject]
    outlined = [finding for finding in of_class if by_place and finding.geometry and finding.geometry.area]
    fitting = [finding for finding in alike if finding.id == subject.id] or alike or outlined
    return fitting[0].id if len(fitting) == 1 else None


def drawn_findings(run: StoredRun, notes: Sequence[PlacedNote]) -> dict[int, tuple[Finding, shapely.Geometry]]:
    """Make a finding of each drawn patch, as far as it lies on ground that was seen, with its outline there."""
    patches = [each for each in notes if each.note.is_patch]
    if not patches:
        return {}
    errors_m = [finding.position_error_m for finding in run.findings if finding.position_error_m]
    drawn = {}
    for each in patches:
        outline_m = polygonal(polygonal(run.ground.from_lonlat(each.note.shape)) & run.seen_m)
        if outline_m.area and each.finding_id:
            ((lon, lat),) = run.ground.points_to_lonlat(inner_points(np.array([outline_m]))).tolist()
            finding = Finding(
                id=each.finding_id,
                class_name=str(each.note.class_name),
                confidence=1,
                looks=0,
                area_m2=round(outline_m.area, 3),
                position_error_m=round(float(np.median(errors_m)), 2) if errors_m else None,
                source=run.name,
                model=DRAWN,
                picture=picture_name(each.finding_id),
                review="drawn",
                lat=lat,
                lon=lon,
                geometry=run.ground.to_lonlat(outline_m),
            )
            drawn[finding.id] = finding, outline_m
    return drawn


def with_notes(findings: Sequence[Finding], notes: Sequence[PlacedNote]) -> list[Finding]:
    """Give each finding its note, lab result and photo."""
    by_id = {each.finding_id: each.note for each in notes}
    return [
        replace(finding, note=own.note, lab_result=own.lab_result, photo=own.photo)
        if (own := by_id.get(finding.id))
        else finding
        for finding in findings
    ]


def with_drawn(view: StoredView, outlines_m: dict[int, shapely.Geometry]) -> StoredView:
    """Add the drawn patches that a stored frame shows to its outlines."""
    if view.to_ground is None or not outlines_m:
        return view
    window_m, to_px = polygonal(warp(view.to_ground, view.window_px)), np.linalg.inv(view.to_ground)
    shown_m = {number: polygonal(outline_m & window_m) for number, outline_m in outlines_m.items()}
    added = {number: warp(to_px, each_m) for number, each_m in shown_m.items() if each_m.area}
    middles = [number for number in added if window_m.intersects(outlines_m[number].point_on_surface())]
    return view.model_copy(update={"outlines_px": view.outlines_px | added, "best_for": [*view.best_for, *middles]})
