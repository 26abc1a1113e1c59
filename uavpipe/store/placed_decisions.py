"""Decisions with the findings that they were about, so that they outlive the run in which they were made."""

from collections.abc import Iterable
from pathlib import Path

import shapely
from pydantic import BaseModel

from uavpipe.results import Finding
from uavpipe.store import names
from uavpipe.store.checks import Text, damage_as_error
from uavpipe.store.decisions import Decision, Decisions
from uavpipe.store.json_lines import read_lines
from uavpipe.store.run import StoredRun
from uavpipe.support.files import replacing


class PlacedDecision(BaseModel, frozen=True):
    """A decision, and its finding as the model gave it."""

    decision: Decision
    """Its `carried_from` names the run in which it was made."""
    class_name: Text
    confidence: float
    source: Text
    seen_s: tuple[float | None, float | None]
    seen_as: list[Text]
    """The finding as RUN/NUMBER, in each recording that showed it."""
    area_m2: float | None
    lat: float | None
    lon: float | None
    wkt: str | None
    """In longitude and latitude."""


def names_of(finding: Finding, run: StoredRun) -> list[str]:
    """List a finding as RUN/NUMBER, in each recording that showed it."""
    return finding.seen_as.split() if finding.seen_as else [f"{run.folder.name}/{finding.id}"]


def placed_decisions(run: StoredRun) -> list[PlacedDecision]:
    """Give a run's standing decisions, and those that it could not take over from earlier runs."""
    latest = Decisions(run).latest
    own = [
        PlacedDecision(
            decision=decision.model_copy(update={"carried_from": decision.carried_from or run.folder.name}),
            class_name=finding.class_name,
            confidence=finding.confidence,
            source=finding.source,
            seen_s=(finding.first_seen_s, finding.last_seen_s),
            seen_as=names_of(finding, run),
            area_m2=finding.area_m2,
            lat=finding.lat,
            lon=finding.lon,
            wkt=shapely.to_wkt(finding.geometry, 9) if finding.geometry else None,
        )
        for finding in run.findings
        if (decision := latest.get(finding.id))
    ]
    return own + read_uncarried(run.folder)


def read_uncarried(folder: Path) -> list[PlacedDecision]:
    """Read the decisions of earlier runs that fit none of this run's findings."""
    with damage_as_error(folder / names.UNCARRIED):
        return [PlacedDecision.model_validate_json(line) for line in read_lines(folder / names.UNCARRIED)]


def write_uncarried(folder: Path, decisions: Iterable[PlacedDecision]) -> None:
    """Store the decisions that wait for a finding, each once."""
    if lines := dict.fromkeys(each.model_dump_json() + "\n" for each in decisions):
        with replacing(folder / names.UNCARRIED) as draft:
            draft.write_text("".join(lines), encoding="utf-8")
    else:
        (folder / names.UNCARRIED).unlink(missing_ok=True)


def uncarried_notes(folder: Path) -> list[str]:
    """Say how many earlier decisions fit none of a run's findings, if any."""
    count = len(read_uncarried(folder))
    return (
        [f"Earlier decisions that fit no finding now: {count:,}. {names.NOT_CARRIED_CSV} lists them."] if count else []
    )
