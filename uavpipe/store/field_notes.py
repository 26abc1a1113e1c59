"""field-notes.jsonl: what a person saw in the field. A note has its own place, so it outlives the findings."""

import shutil
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated
from uuid import uuid4

import shapely
from pydantic import AwareDatetime, BaseModel, Field

from uavpipe.results import Finding
from uavpipe.store import names
from uavpipe.store.checks import Text, damage_as_error
from uavpipe.store.json_lines import append_lines, read_lines
from uavpipe.store.outdated import deciding_lock, mark_outdated
from uavpipe.store.run import StoredRun
from uavpipe.support.files import replacing

MAX_NOTE = 2000
Words = Annotated[Text, Field(max_length=MAX_NOTE)]


class Subject(BaseModel, frozen=True):
    """The finding that a note was written on, as the model gave it."""

    id: int
    class_name: Text
    confidence: float
    source: Text
    best_seen_s: float | None

    @classmethod
    def of(cls, finding: Finding) -> "Subject":
        """Describe a finding."""
        return cls.model_validate(finding, from_attributes=True)


class Absence(BaseModel, frozen=True):
    """A person's confirmation that a region has none of some classes. It approves a prescription with no finding."""

    classes: tuple[Text, ...]
    wkt: str
    """The region, in longitude and latitude."""


class FieldNote(BaseModel, frozen=True):
    key: str = Field(default_factory=lambda: uuid4().hex)
    """A later line with the same key replaces it."""
    at: AwareDatetime = Field(default_factory=lambda: datetime.now(UTC))
    subject: Subject | None = None
    wkt: str | None = None
    """In longitude and latitude: a point, or the outline of a patch that the models missed."""
    class_name: Words | None = None
    note: Words | None = None
    lab_result: Words | None = None
    photo: Annotated[str, Field(pattern=rf"^{names.FIELD_PHOTOS}/[0-9a-f]+\.jpg$")] | None = None
    observed: Words | None = None
    """The date, as an imported file spelt it."""
    absence: Absence | None = None
    is_removed: bool = False

    @property
    def shape(self) -> shapely.Geometry | None:
        """Give its place."""
        return shapely.from_wkt(self.wkt)

    @property
    def is_patch(self) -> bool:
        """Tell whether it is a drawn outline."""
        return "POLYGON" in (self.wkt or "")


def read_field_notes(folder: Path) -> list[FieldNote]:
    """Read the latest state of each note, removed ones too, in the order in which they were begun."""
    with damage_as_error(folder / names.FIELD_NOTES):
        notes = map(FieldNote.model_validate_json, read_lines(folder / names.FIELD_NOTES))
        return list({note.key: note for note in notes}.values())


def add_field_notes(run: StoredRun, notes: Iterable[FieldNote]) -> None:
    """Save notes, all or none."""
    if lines := [note.model_dump_json(exclude_none=True) for note in notes]:
        with deciding_lock(run.folder):
            mark_outdated(run.folder)
            append_lines(run.folder / names.FIELD_NOTES, lines)


def add_new_field_notes(run: StoredRun, notes: Iterable[FieldNote]) -> int:
    """Save those of the notes that the run does not have, and count them."""
    standing = {note.key for note in read_field_notes(run.folder) if not note.is_removed}
    new = {note.key: note for note in notes if note.key not in standing}
    add_field_notes(run, new.values())
    return len(new)


def carry_field_notes(earlier: Path, run: StoredRun) -> None:
    """Give a run the notes and photos of a result that it replaces. Doing it twice changes nothing."""
    own = {note.key: note for note in read_field_notes(run.folder)}
    newer = [note for note in read_field_notes(earlier) if note.key not in own or note.at > own[note.key].at]
    for photo in {note.photo for note in newer if note.photo and (earlier / note.photo).is_file()}:
        with replacing(run.folder / photo) as draft:
            shutil.copyfile(earlier / photo, draft)
    add_field_notes(run, newer)
