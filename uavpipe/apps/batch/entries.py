"""How it went with each recording."""

from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Literal

from uavpipe.apps.batch.layout import BatchManifest
from uavpipe.apps.batch.recordings import BatchRecording
from uavpipe.sources.capture_date import CaptureDate

_UNDATED_EFFECT = "Until then it is not combined with other recordings, and makes no trend."


@dataclass(frozen=True)
class Entry:
    files: list[Path]
    status: Literal["complete", "partial", "failed", "stopped", "waiting", "copy", "left out"]
    note: str | None = None
    run: str | None = None
    is_new: bool = False
    day: date | None = None
    findings: int | None = None
    result: str | None = None
    """The way to the result of its field and day."""

    @classmethod
    def finished(
        cls, source: BatchRecording, run: Path, manifest: BatchManifest, capture: CaptureDate, *, is_new: bool
    ) -> "Entry":
        """Describe a recording whose run is finished."""
        entry = cls(list(source.parts), "complete", None, run.name, is_new, manifest.day, manifest.findings)
        losses = manifest.losses or ([] if manifest.was_looked_at else ["Nothing could be looked at."])
        entry = entry.with_problems([*losses, *filter(None, [source.note])])
        undated = None if capture.day else f"{capture.request_message} {_UNDATED_EFFECT}"
        return replace(entry, note=" ".join(filter(None, [entry.note, *manifest.observations, undated])) or None)

    def with_problems(self, problems: list[str]) -> "Entry":
        """Give the same entry, as partial if there are problems."""
        note = " ".join(filter(None, [self.note, *problems]))
        return replace(self, status="partial", note=note) if problems else self

    @property
    def is_trouble(self) -> bool:
        """Tell whether it needs the user's attention."""
        return self.status in ("partial", "failed", "stopped")


def shown(path: Path, source: Path) -> str:
    """Write a path as the index shows it, from the input folder."""
    return (path.relative_to(source) if path.is_relative_to(source) else path).as_posix()
