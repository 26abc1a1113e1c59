"""Each visit's figures by field, and its findings for the merged file. They are worked out once, and kept."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from datetime import date
from functools import lru_cache
from pathlib import Path

from pydantic import TypeAdapter

from uavpipe.apps.batch.changes import Change, change_map, class_methods, select_change
from uavpipe.apps.batch.history import FieldHistory
from uavpipe.apps.batch.inventory import status_of
from uavpipe.apps.batch.layout import RUNS, VISITS, read_stored
from uavpipe.apps.batch.stand import Stand
from uavpipe.apps.batch.visits import Visit
from uavpipe.products.fields.boundaries import Boundary
from uavpipe.products.fields.figures import ClassFigures, all_figures
from uavpipe.products.fields.reviewed_run import ReviewedRun, apply_review
from uavpipe.products.incidence import ANY_CLASS, LeafFigures
from uavpipe.store.decisions import Decisions
from uavpipe.store.findings_files import properties
from uavpipe.store.geojson import feature_text
from uavpipe.store.names import A_PERSONS_WORK, COVERAGE
from uavpipe.store.placed_decisions import names_of
from uavpipe.store.run import read_run
from uavpipe.support.files import fingerprint, replacing, write_json

DISEASED_LEAVES = "diseased_leaves"
_RUNS_IN_MEMORY = 6


@dataclass(frozen=True, kw_only=True)
class FieldDay:
    day: date | None
    field: str | None
    lat: float | None
    lon: float | None
    result: str
    """The way to its folder."""
    runs: list[str]
    is_redone: bool
    """It comes from the visit's stored frames, with later weights or thresholds."""
    looked_at_m2: float | None
    classes: list[ClassFigures]
    methods: dict[str, str]
    changes: list[Change]
    change_map: str | None
    change_map_since: date | None
    field_area_m2: float | None
    unmeasured_classes: list[str]
    unmeasured_reason: str | None
    closeup_classes: list[str]
    other_figures: list[ClassFigures]
    """Row gaps, crop cover and leaf incidence, where they were looked for."""
    leaf_count: int


_TABLES = TypeAdapter(list[FieldDay])


class FieldDays:
    """The batch's store of figures."""

    def __init__(self, output: Path, boundaries: Sequence[Boundary]) -> None:
        self._output, self._boundaries, self._used = output, boundaries, set[Path]()
        self._boundaries_fingerprint = fingerprint(boundaries)
        self._read = lru_cache(_RUNS_IN_MEMORY)(self._reviewed)

    def tables(self, visit: Visit, earlier: Sequence[Visit]) -> list[FieldDay]:
        """Give a visit's figures, and its changes since the `earlier` ones."""
        kept = self._kept([visit, *earlier], ".json")
        if (tables := read_stored(_TABLES, kept)) is None:
            tables = list(self._tables(visit, earlier))
            write_json(kept, [asdict(table) for table in tables])
        return tables

    def features(self, visit: Visit) -> Path:
        """Give a file with a visit's findings, as one GeoJSON feature a line."""
        if not (kept := self._kept([visit], ".jsonl")).exists():
            with replacing(kept) as draft, draft.open("w", encoding="ascii") as file:
                file.writelines(f"{text}\n" for text in self._features(visit))
        return kept

    def forget_unused(self) -> None:
        """Delete what was kept of earlier states."""
        for stale in set((self._output / VISITS).iterdir()) - self._used:
            stale.unlink()

    def _kept(self, visits: Sequence[Visit], suffix: str) -> Path:
        states = [
            (visit.figures_folder.name, str(visit.day), status_of(visit.figures_folder / name))
            for visit in visits
            for name in (COVERAGE, *A_PERSONS_WORK)
        ]
        self._used.add(path := self._output / VISITS / f"{fingerprint(states, self._boundaries_fingerprint)}{suffix}")
        return path

    def _reviewed(self, visit: Visit) -> ReviewedRun:
        run = read_run(visit.figures_folder)
        return apply_review(run, Decisions(run).latest, self._boundaries)

    def _features(self, visit: Visit) -> Iterator[str]:
        reviewed, result = self._read(visit), visit.folder.relative_to(self._output).as_posix()
        for finding in reviewed.findings:
            first, *others = names_of(finding, reviewed.run)
            added = {
                "id": first,
                "picture": f"{result}/{finding.picture}",
                "photo": finding.photo and f"{result}/{finding.photo}",
                "day": visit.day and str(visit.day),
                "run": f"{RUNS}/{first.rpartition('/')[0]}",
                "also_seen_as": " ".join(others),
            }
            yield feature_text(first, finding.geometry, properties(finding) | added)

    def _tables(self, visit: Visit, earlier: Sequence[Visit]) -> Iterator[FieldDay]:
        """Yield one for each field, and one for the whole where there are none or some findings lie outside them."""
        reviewed = self._read(visit)
        run, stand, incidence = reviewed.run, Stand(reviewed.run), LeafFigures.of(reviewed).by_field
        whole, *by_field = all_figures(reviewed)
        by_field = [each for each in by_field if each.field and each.field.kind == "field"]
        is_all_in_fields = by_field and all(finding.field for finding in reviewed.findings)
        histories = [
            FieldHistory(figures, run.ground.to_lonlat(figures.field.outline_m) if figures.field else visit.hull)
            for figures in (by_field if is_all_in_fields else [whole, *by_field])
        ]
        for other in earlier:  # the outer loop, so that each earlier run is read once
            before = self._read(other)
            stand_before = Stand(before.run)
            for history in histories:
                if other.day and other.hull.intersects(history.outline):
                    history.add_comparisons((reviewed, before), (stand, stand_before), other.day)
        methods = class_methods(run)
        closeup_classes = sorted(methods.keys() - run.manifest.aerial_classes)
        methods |= stand.methods
        if incidence:
            methods[DISEASED_LEAVES] = fingerprint([methods[name] for name in closeup_classes])
        for history in histories:
            figures, middle, (mapped, mapped_since) = history.figures, history.outline.centroid, history.select_mapped()
            field, other_figures = figures.field, stand.compute_figures(figures.field)
            if leaves := incidence.get(field.name if field else None, {}).get(ANY_CLASS):
                other_figures.append(ClassFigures(DISEASED_LEAVES, leaves.diseased, 0, None, None, leaves.percent))
            yield FieldDay(
                day=visit.day,
                field=field.name if field else None,
                lat=round(middle.y, 5) if middle else None,
                lon=round(middle.x, 5) if middle else None,
                result=visit.folder.relative_to(self._output).as_posix(),
                runs=[each.name for each in visit.runs],
                is_redone=bool(visit.redone),
                looked_at_m2=figures.looked_at_m2,
                classes=figures.classes,
                methods=methods,
                changes=[select_change(changes) for changes in history.changes.values()],
                change_map=change_map(mapped) if mapped else None,
                change_map_since=mapped_since,
                field_area_m2=field.outline_m.area if field else None,
                unmeasured_classes=figures.unmeasured_classes,
                unmeasured_reason=figures.unmeasured_reason,
                closeup_classes=closeup_classes,
                other_figures=other_figures,
                leaf_count=leaves.leaves if leaves else 0,
            )
