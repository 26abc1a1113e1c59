"""A run as it stands now: reviewed, and laid over the user's fields. Shapes are in the run's ground metres."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import shapely

from uavpipe.geometry.polygons import polygonal
from uavpipe.products.fields.boundaries import Boundary
from uavpipe.products.fields.fields import Field, touched_fields
from uavpipe.products.fields.noted import DRAWN, PlacedNote, drawn_findings, standing_notes, with_notes
from uavpipe.results import Finding
from uavpipe.store.coverage import Coverage, joint_coverage
from uavpipe.store.decisions import Decision, reviewed_findings
from uavpipe.store.run import StoredRun


@dataclass(frozen=True)
class ReviewedRun:
    run: StoredRun
    findings: list[Finding]
    rejected: int
    notes: list[PlacedNote]
    fields: list[Field]
    """Those that the run touched. They don't overlap."""
    classes: dict[str, Coverage]
    """Those that were looked for, each with its measured region."""
    new_names: dict[str, Coverage]
    """Those that only the review gave, each with the ground that the models of their findings saw."""

    @property
    def coverage_by_name(self) -> dict[str, Coverage]:
        """Give the ground on which a finding of each name could have come about."""
        return self.classes | self.new_names

    @property
    def is_row(self) -> bool:
        """Tell whether it is a robot's run with a log."""
        return self.run.manifest.source_kind == "robot" and not self.run.path_m.is_empty

    @property
    def plots(self) -> Sequence[Field | None]:
        """List what is zoned: each field or, without any, the run as a whole."""
        return self.fields if self.fields else (None,)

    def of_classes(self, classes: Collection[str]) -> list[Finding]:
        """List the findings that have one of these classes as their name or as their symptom."""
        return [finding for finding in self.findings if finding.class_name in classes or finding.symptom in classes]

    def outlines_m(self, findings: Sequence[Finding]) -> np.ndarray:
        """Give the outlines of the findings that have one."""
        shapes_m = np.array([self.run.shapes_m.get(finding.id) for finding in findings], object)
        return shapes_m[shapely.area(shapes_m) > 0]

    def affected_m(self, classes: Collection[str]) -> shapely.Geometry:
        """Give the ground under the findings of these classes. Ground under two counts once."""
        if (key := frozenset(classes)) not in self._affected_m:
            outlines_m = self.outlines_m(self.of_classes(classes))
            self._affected_m[key] = polygonal(shapely.disjoint_subset_union_all(outlines_m))
        return self._affected_m[key]

    @cached_property
    def _affected_m(self) -> dict[frozenset[str], shapely.Geometry]:
        return {}


def apply_review(run: StoredRun, decisions: dict[int, Decision], boundaries: Sequence[Boundary]) -> ReviewedRun:
    """Apply a review's decisions and the field notes to a run, and put each finding in its field."""
    findings, notes = reviewed_findings(run, decisions), standing_notes(run)
    rejected, drawn = len(run.findings) - len(findings), drawn_findings(run, notes)
    findings = with_notes([*findings, *(finding for finding, _ in drawn.values())], notes)
    if drawn:
        run = replace(run, shapes_m=run.shapes_m | {number: outline_m for number, (_, outline_m) in drawn.items()})
    fields = touched_fields(run, boundaries)
    placed = [finding for finding in findings if finding.geometry]
    points_m = shapely.points(*run.ground.to_ground(*np.reshape([(f.lat, f.lon) for f in placed], (-1, 2)).T))
    pairs = shapely.STRtree(points_m).query(np.array([field.outline_m for field in fields], object), "intersects")
    field_names = {placed[point].id: fields[field].name for field, point in pairs.T}

    models = defaultdict(set)
    for model in run.manifest.models:
        for name in model.reported_classes if model.tiles else ():
            models[name].add(model.name)
    for finding in findings:
        for name in (finding.class_name, finding.counts_as):
            models[name] |= {finding.model} - {DRAWN}
    seen = {name: joint_coverage([run.coverages[model] for model in own]) for name, own in models.items()}
    looked_for = {*run.manifest.classes_looked_for, *(finding.class_name for finding in run.findings)}
    return ReviewedRun(
        run=run,
        findings=[replace(f, field=field_names[f.id]) if f.id in field_names else f for f in findings],
        rejected=rejected,
        notes=notes,
        fields=fields,
        classes={name: coverage for name, coverage in seen.items() if name in looked_for},
        new_names={name: coverage for name, coverage in seen.items() if name not in looked_for},
    )
