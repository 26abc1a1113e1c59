"""review.jsonl: a person's decisions, one a line."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import AwareDatetime, BaseModel, model_validator

from uavpipe.errors import InputError
from uavpipe.results import Finding
from uavpipe.store import names
from uavpipe.store.checks import Text, damage_as_error
from uavpipe.store.findings_files import write_findings_geojson
from uavpipe.store.json_lines import append_lines, read_lines
from uavpipe.store.outdated import deciding_lock, mark_outdated
from uavpipe.store.run import StoredRun


class Decision(BaseModel, frozen=True):
    id: int
    verdict: Literal["accepted", "rejected", "renamed"]
    class_name: Text | None = None
    is_other: bool = False
    """The new name is no diagnosis of the symptom: the finding is something else."""
    at: AwareDatetime | None = None
    """When the person decided. Those of one moment are undone together."""
    carried_from: Text | None = None
    """The run in which it was made, if that was another."""

    @model_validator(mode="after")
    def _renames_to_something(self) -> Self:
        if (self.verdict == "renamed") != bool(self.class_name) or (self.is_other and not self.class_name):
            raise ValueError("a class goes with renaming, and with nothing else")
        return self


class Decisions:
    """A run's review. Each change first marks the run's report and exports as out of date."""

    def __init__(self, run: StoredRun) -> None:
        self._run, self._path = run, run.folder / names.REVIEW
        reviewed = json.dumps([(f.id, f.class_name, f.confidence, f.source) for f in run.findings])
        self._header = {
            "format_version": names.FORMAT_VERSION,
            "findings_sha256": hashlib.sha256(reviewed.encode()).hexdigest(),
        }
        self.history: list[Decision] = []
        """Without those that were undone."""
        with damage_as_error(self._path):
            entries = [json.loads(line) for line in read_lines(self._path)]
            self._is_begun = bool(entries)
            self._replay(entries)

    @property
    def latest(self) -> dict[int, Decision]:
        """Give the latest decision on each finding."""
        return {decision.id: decision for decision in self.history}

    def add(self, *decisions: Decision) -> None:
        """Save decisions, all or none. Those that have no time yet are of now."""
        now = datetime.now(UTC)
        timed = [decision.model_copy(update={"at": decision.at or now}) for decision in decisions]
        self._append([decision.model_dump(mode="json", exclude_defaults=True) for decision in timed])
        self.history += timed

    def undo(self) -> list[Decision]:
        """Take back the last decision or the last approval of several, and give what was taken back.

        A decision that was carried over stays, since its own run still holds it. A new one replaces it.
        """
        last, undone = self.history[-1] if self.history else None, list[Decision]()
        for decision in reversed(self.history):
            is_same_step = last and decision.at == last.at and decision.at and decision.at.microsecond
            if decision.carried_from or (undone and not is_same_step):
                break
            undone.append(decision)
        self._append([{"undo": True, "at": datetime.now(UTC).isoformat()}] * len(undone))
        del self.history[len(self.history) - len(undone) :]
        return undone

    def _replay(self, entries: list[Any]) -> None:
        if entries and entries.pop(0) != self._header:
            raise InputError(f"{self._path} is the review of other findings than this run's. Move it away to go on.")
        for entry in entries:
            if entry.get("undo"):
                self.history.pop()
            else:
                self.history.append(Decision.model_validate(entry))

    def _append(self, entries: Sequence[dict[str, Any]]) -> None:
        if not entries:
            return
        with deciding_lock(self._run.folder):
            keep_model_findings(self._run)
            mark_outdated(self._run.folder)
            append_lines(self._path, map(json.dumps, entries if self._is_begun else [self._header, *entries]))
        self._is_begun = True


def keep_model_findings(run: StoredRun) -> None:
    """Keep the models' own findings aside, before findings.geojson takes on a person's changes."""
    if not (run.folder / names.MODEL_FINDINGS).exists():
        write_findings_geojson(run.folder / names.MODEL_FINDINGS, run.findings)


def reviewed_findings(run: StoredRun, decisions: dict[int, Decision]) -> list[Finding]:
    """Apply the decisions to a run's findings, and leave out the rejected ones.

    A new name is taken as the diagnosis of the model's symptom, unless it is another class that was looked for, or
    the person said that the finding is something else.
    """
    causes = {name: text for model in run.manifest.models for name, text in model.causes_to_check.items()}
    findings, looked_for = [], run.manifest.classes_looked_for
    for finding in run.findings:
        decision = decisions.get(finding.id)
        if decision is None:
            findings.append(finding)
        elif decision.verdict == "accepted":
            findings.append(replace(finding, review="accepted"))
        elif name := decision.class_name:
            symptom = None if decision.is_other or name in looked_for else finding.class_name
            renamed = replace(finding, class_name=name, causes_to_check=causes.get(name), symptom=symptom)
            findings.append(replace(renamed, review="renamed", renamed_from=finding.class_name))
    return findings
