"""A recording with all that lies beside it: its other parts, its log and its camera."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import cache
from pathlib import Path

from uavpipe.errors import InputError
from uavpipe.settings import Settings
from uavpipe.sources.intrinsics import Intrinsics, choose_intrinsics
from uavpipe.sources.parts import Extent, parts_around, series_of
from uavpipe.sources.pictures import counting_order
from uavpipe.sources.srt import find_srt
from uavpipe.sources.telemetry.log import FlightLog
from uavpipe.sources.telemetry.record import LogFile
from uavpipe.sources.telemetry.sources import own_log, read_log
from uavpipe.sources.telemetry.time_offsets import (
    EXACT_SIGMA_S,
    SURE,
    Basis,
    TimeOffset,
    is_of_another_day,
    offset_hypotheses,
    only_best,
)
from uavpipe.sources.video.colour import colour_of
from uavpipe.sources.video.reader import VideoFile
from uavpipe.sources.video.recording import Recording

logger = logging.getLogger(__name__)
_CAMERA_TAGS = ("encoder", "model", "com.apple.quicktime.model")
_SRT_SLACK_S = 1.5
"""An SRT's last record is up to a second before the video's end."""


@dataclass(frozen=True, kw_only=True)
class Clip:
    """A video and its log."""

    video: Recording
    log_file: LogFile | None
    log: FlightLog
    hypotheses: list[TimeOffset]
    """Of where in the log the video starts."""
    offset: TimeOffset | None
    """The one in use."""
    is_synced: bool = False
    """The picture's motion has judged the log."""
    intrinsics: Intrinsics
    clock: datetime | None
    """At the first frame."""
    notes: list[str]

    @property
    def files(self) -> list[Path]:
        """List the files that it is read from."""
        videos = [part.path for part in self.video.parts]
        logs = [*map(find_srt, videos), self.log_file.path if self.log_file else None]
        return [*videos, *dict.fromkeys(log for log in logs if log and log.exists())]

    @property
    def greatest_height_m(self) -> float | None:
        """Give the highest that the log says, if it has heights."""
        records = self.log_file.records if self.log_file else []
        return max((record.rel_alt_m for record in records if record.rel_alt_m is not None), default=None)

    @property
    def has_given_offset(self) -> bool:
        """Tell whether the user gave the offset."""
        return any(hypothesis.basis == Basis.USER for hypothesis in self.hypotheses)

    def without_log(self, reason: str) -> "Clip":
        """Refuse the log, with a note that gives the reason."""
        assert self.log_file
        logger.debug("The log %s is refused: %s", self.log_file.path.name, reason)
        advice = "" if self.has_given_offset else " If it is the right log, give --telemetry-offset."
        note = f"The log {self.log_file.path.name} does not fit the video, and was not used: {reason}.{advice}"
        return replace(self, log_file=None, log=FlightLog(), hypotheses=[], offset=None, notes=[*self.notes, note])

    @property
    def all_notes(self) -> list[str]:
        """List its notes, and where in the log it starts unless that is plain."""
        if not (self.log_file and self.offset) or (self.log_file.in_video_time and not self.offset.offset_s):
            return self.notes
        start = f"{self.offset.offset_s:.1f} s of {self.log_file.path.name}"
        return [*self.notes, f"The video starts at {start}, going by {self.offset.reason}."]


@dataclass(frozen=True, kw_only=True)
class Footage:
    """What the user named."""

    source: Path
    parts: Sequence[Path] = ()
    """The files of the recording, where they are known already."""
    telemetry: Path | None = None
    telemetry_offset_s: float | None = None


def open_clip(first: VideoFile, footage: Footage, settings: Settings) -> Clip:
    """Open a video's recording and its log.

    A log that the user names must be readable. One that merely comes with the video may be left out.
    """
    named = read_log(footage.telemetry) if footage.telemetry else None
    read_own_log = cache(own_log)
    if footage.parts or not settings.video.join_parts:
        parts = [first, *map(VideoFile, footage.parts[1:])]
    else:
        parts = _find_parts(first, lambda part: read_own_log(part, with_djmd=False)[0])
    notes = [f"{', '.join(p.path.name for p in parts)} are one recording, and were joined."] if len(parts) > 1 else []
    if named and named.path in [find_srt(part.path) for part in parts]:
        named = None  # it is joined with what else the parts hold
    own, problems = zip(*(read_own_log(part, with_djmd=part.has_djmd and not named) for part in parts), strict=True)
    colour = colour_of(next((log.colour_mode for log in (*own, named) if log), ""), first.tagged_hlg)
    video = Recording(parts, colour if settings.video.colour == "auto" else settings.video.colour)
    if video.colour != "standard":
        notes.append(f"The footage is {video.colour.upper()}, and was brought to ordinary colours.")
    log_file = named or _joined(own, video.starts_s)
    if not named:
        notes += [problem for each in problems for problem in each]
    if not log_file and not any(problems):
        stem = first.path.stem
        notes.append(f"There is no {stem}.SRT beside the video, and no log in it; name one with --telemetry.")

    clock = Extent.of(parts[0], own[0]).clock
    hypotheses = offset_hypotheses(log_file, video.duration_s, clock) if log_file else []
    if log_file and footage.telemetry_offset_s is not None:
        hypotheses = [TimeOffset(footage.telemetry_offset_s, EXACT_SIGMA_S, SURE, Basis.USER)]
    for hypothesis in hypotheses:
        logger.debug("The video may start at %.1f s of the log, by %s", hypothesis.offset_s, hypothesis.reason)
    clues = [*(first.tags.get(tag, "") for tag in _CAMERA_TAGS), log_file.camera if log_file else ""]
    clip = Clip(
        video=video,
        log_file=log_file,
        log=FlightLog(log_file.records if log_file else ()),
        hypotheses=hypotheses,
        offset=only_best(hypotheses),
        intrinsics=choose_intrinsics(settings, clues),
        clock=clock,
        notes=notes,
    )
    reason = None if clip.has_given_offset else _clock_fault(clip)
    return clip.without_log(reason) if reason else clip


def _clock_fault(clip: Clip) -> str | None:
    """Say if the log is of another day. Editing changes a video's date, so its SRT stands if it is just as long."""
    log, first = clip.log_file, clip.video.parts[0]
    if log is None or log.path == first.path:
        return None
    is_beside = log.path == find_srt(first.path)
    clock, end_s = first.clock if is_beside else clip.clock, max(record.time_s for record in log.records)
    is_as_long = is_beside and abs(end_s - clip.video.duration_s) < _SRT_SLACK_S
    if clock is None or is_as_long or not is_of_another_day(log, clock):
        return None
    start = log.zero_clocks[0] + timedelta(seconds=log.records[0].time_s)
    return f"it is of {start:%Y-%m-%d %H:%M}, and the video of {clock:%Y-%m-%d %H:%M}"


def _find_parts(video: VideoFile, log_of: Callable[[VideoFile], LogFile | None]) -> list[VideoFile]:
    opened = {video.path: video}

    @cache
    def extent_of(path: Path) -> Extent | None:
        try:
            opened[path] = opened.get(path) or VideoFile(path)
        except InputError:
            return None
        return Extent.of(opened[path], log_of(opened[path]))

    kind = series_of(video.path)
    alike = (p for p in video.path.parent.glob("*") if series_of(p) == kind and not p.name.startswith("."))
    series = sorted({video.path, *alike}, key=counting_order)
    return [opened[path] for path in parts_around(series, series.index(video.path), extent_of)]


def _joined(logs: Sequence[LogFile | None], starts_s: Sequence[float]) -> LogFile | None:
    present = [(log, start_s) for log, start_s in zip(logs, starts_s, strict=True) if log]
    if len(logs) == 1 or not present:
        return logs[0]
    records = [replace(record, time_s=start_s + record.time_s) for log, start_s in present for record in log.records]
    return replace(present[0][0], records=records)
