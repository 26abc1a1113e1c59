"""A run that is open for review. It saves each decision, and keeps the report and exports in step."""

import threading
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from filelock import FileLock, Timeout

from uavpipe.errors import InputError, OutputError, UavpipeError
from uavpipe.products.publish import publish, render_imagery
from uavpipe.store import names
from uavpipe.store.decisions import Decision, Decisions
from uavpipe.store.outdated import has_hidden_notice, is_outdated
from uavpipe.store.part_of import whole_result
from uavpipe.store.run import StoredRun, read_run
from uavpipe.training.labels.labelled import class_key

MAX_CLASS_NAME = 60
_QUIET_S = 2.0
"""The files are rebuilt when no decision has come for this long."""


class ReviewSession:
    """Safe to call from several threads."""

    def __init__(self, run: StoredRun) -> None:
        self.run, self._decisions, self.lock = run, Decisions(run), threading.RLock()
        self.findings = {finding.id: finding for finding in run.findings}
        self.changes = 0
        """Counted by the server, which refuses a change from a page that has not seen them all."""

    def decided(self) -> dict[int, Decision]:
        """Give the latest decision on each finding."""
        with self.lock:
            return self._decisions.latest

    def classes(self) -> list[str]:
        """List the classes of the models that looked, and then the user's own, as they came."""
        own = self.run.manifest.classes_looked_for
        return list(dict.fromkeys([*own, *filter(None, (each.class_name for each in list(self._decisions.history)))]))

    def decide(self, decision: Decision) -> Decision:
        """Save a decision, and give it as saved.

        A known class keeps its spelling, and one that is never reported is a rejection.
        """
        if decision.id not in self.findings:
            raise InputError(f"There is no finding {decision.id}.")
        decision = decision.model_copy(update={"at": None, "carried_from": None})
        if decision.class_name:
            name = self._spelling(decision.class_name)
            if name == self.findings[decision.id].class_name:
                decision = Decision(id=decision.id, verdict="accepted")
            elif any(name in model.silent_classes for model in self.run.manifest.models):
                decision = Decision(id=decision.id, verdict="rejected")
            else:
                decision = Decision(id=decision.id, verdict="renamed", class_name=name, is_other=decision.is_other)
        with self.lock:
            self._decisions.add(decision)
        return decision

    def decide_all(self, finding_ids: Sequence[int], verdict: Literal["accepted", "rejected"]) -> None:
        """Decide, in one step, those of these findings that have no decision yet."""
        if unknown := set(finding_ids) - self.findings.keys():
            raise InputError(f"There is no finding {min(unknown)}.")
        with self.lock:
            undecided = sorted(set(finding_ids) - self._decisions.latest.keys())
            self._decisions.add(*(Decision(id=finding_id, verdict=verdict) for finding_id in undecided))

    def undo(self) -> list[Decision]:
        """Take back the last step, and give its decisions."""
        with self.lock:
            return self._decisions.undo()

    def _spelling(self, typed: str) -> str:
        name = " ".join(typed.split())
        if not 0 < len(name) <= MAX_CLASS_NAME or any(unicodedata.category(letter) == "Cc" for letter in name):
            raise InputError(f"A class needs a name of 1 to {MAX_CLASS_NAME} ordinary characters.")
        known = [*self.classes(), *(name for model in self.run.manifest.models for name in model.classes)]
        return next((each for each in known if class_key(each) == class_key(name)), name)


@contextmanager
def open_session(folder: Path, say: Callable[[str], None]) -> Iterator[ReviewSession]:
    """Open a run for review, or the result that it is a part of, and bring its files up to date afterwards."""
    run = read_run(folder := whole_result(folder))
    if run.manifest.source_kind == "live":
        raise InputError(f"{folder} holds a live watch, whose findings keep changing. Only a run can be reviewed.")
    if not (run.findings or run.manifest.origin):
        raise InputError(f"The run in {folder} has no findings to review.")
    try:
        with FileLock(folder / names.REVIEW_LOCK, timeout=0):
            render_imagery(run, threading.Event())
            if is_outdated(folder) or not has_hidden_notice(folder):
                publish(run)
            session = ReviewSession(run)
            with _kept_in_step(session, say):
                yield session
    except Timeout as error:
        raise InputError(f"{folder} is open in another review.") from error
    except OSError as error:
        raise OutputError(f"Could not write in {folder}: {error.strerror}. Saved decisions are kept.") from error


@contextmanager
def _kept_in_step(session: ReviewSession, say: Callable[[str], None]) -> Iterator[None]:
    closing = threading.Event()

    def follow() -> None:
        seen = tried = 0
        while not closing.wait(_QUIET_S):
            if tried < session.changes == seen and is_outdated(session.run.folder):
                tried = seen
                try:
                    publish(session.run)
                except (OSError, UavpipeError) as error:
                    say(f"The report could not be brought up to date: {error}")
            seen = session.changes

    thread = threading.Thread(target=follow)
    thread.start()
    try:
        yield
    finally:
        closing.set()
        thread.join()
    if is_outdated(session.run.folder):
        publish(session.run)
