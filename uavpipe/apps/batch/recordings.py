"""Groups video files into recordings, and finds the log of each."""

import os
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path

from uavpipe.apps.batch.facts import Facts
from uavpipe.sources.capture_date import find_path_dates
from uavpipe.sources.parts import Extent, parts_around, series_of
from uavpipe.sources.pictures import counting_order
from uavpipe.sources.telemetry.time_offsets import LIKELY, SURE, Basis, is_of_another_day, offset_hypotheses
from uavpipe.store.folder import folder_name
from uavpipe.support.files import fingerprint

_BY_LENGTH_ALONE = 10
"""The rank of a log that has no clock to compare. Most flights of one mission are equally long, so it is not used."""


@dataclass(frozen=True)
class BatchRecording:
    """A recording."""

    parts: dict[Path, Facts]
    log: tuple[Path, Facts] | None = None
    note: str | None = None

    @property
    def path(self) -> Path:
        """Give the first part's file."""
        return next(iter(self.parts))

    @property
    def extents(self) -> list[Extent]:
        """Give the extent of each part that could be read."""
        return [facts.extent for facts in self.parts.values() if facts.extent]

    @property
    def clock(self) -> datetime | None:
        """Give the time of the first frame."""
        return self.extents[0].clock

    @property
    def needs_log(self) -> bool:
        """Tell whether none of its parts has positions of its own."""
        return not any(facts.has_positions for facts in self.parts.values())

    @property
    def footage(self) -> tuple[str, ...]:
        """Give the hash of each part."""
        return tuple(facts.sha256 for facts in self.parts.values())

    def key(self, setup: str) -> str:
        """Give a fingerprint of all that decides its findings.

        `setup` is the fingerprint of the settings and the weights.
        """
        sidecars = [facts.srt_sha256 or facts.map_fingerprint for facts in self.parts.values()]
        return fingerprint(self.footage, sidecars, self.log and self.log[1].sha256, setup)

    @property
    def stem(self) -> str:
        """Give its first file's name, as far as it suits a folder's."""
        return folder_name(self.path)


def run_name(stem: str, key: str) -> str:
    """Name a run's folder."""
    return f"{stem}-{key[:10]}"


def group_parts(videos: Mapping[Path, Facts], join: bool) -> list[BatchRecording]:
    """Group the files that are parts of one recording, and split a folder's photos by their days.

    `videos` are in counting order.
    """
    series = defaultdict(list)
    for path in videos:
        series[series_of(path)].append(path)
    recordings = []
    for paths in series.values():
        start = 0
        while start < len(paths):
            parts = parts_around(paths, start, lambda path: videos[path].extent) if join else [paths[start]]
            days = [BatchRecording({parts[0]: day}) for day in videos[parts[0]].days]
            recordings += days or [BatchRecording({path: videos[path] for path in parts})]
            start += len(parts)
    return sorted(recordings, key=lambda recording: counting_order(recording.path))


def find_copies(sources: list[BatchRecording]) -> dict[Path, Path]:
    """Map each copy to its original. A copy has the same footage, and the same log or none.

    Of several, the original is one that has a date in its path.
    """
    by_key, by_footage, copies = dict[str, Path](), dict[tuple[str, ...], Path](), {}
    for source in sorted(
        sources, key=lambda each: (each.needs_log and not each.log, not (each.clock or find_path_dates(each.path)))
    ):
        same, alike = by_key.setdefault(source.key(""), source.path), by_footage.setdefault(source.footage, source.path)
        if (original := alike if source.needs_log and not source.log else same) != source.path:
            copies[source.path] = original
    return copies


def with_logs(sources: list[BatchRecording], logs: Mapping[Path, Facts]) -> Iterator[BatchRecording]:
    """Give each recording the log that fits it best.

    A wrong log gives wrong places, so where two fit equally well neither is used.
    """
    by_folder, by_day = defaultdict(list), defaultdict(list)
    for path, facts in logs.items():
        by_folder[path.parent].append(path)
        for clock in facts.zero_clocks:
            by_day[(clock + timedelta(seconds=facts.marks[0][0])).toordinal()].append(path)
    for source in sources:
        day = source.clock.toordinal() if source.clock else -2
        near = {*by_folder[source.path.parent], *by_day[day - 1], *by_day[day], *by_day[day + 1]}
        ranked = sorted((rank, p) for p in near if source.needs_log and (rank := _rank(source, p, logs[p])))
        best = {logs[path].sha256: path for rank, path in ranked if rank == ranked[0][0]}
        if ranked and ranked[0][0][0] == _BY_LENGTH_ALONE:
            why = f"no clock ties {ranked[0][1].name} to this video"
            yield replace(source, note=f"No log was used: {why}. If it is the right one, name it as the video.")
        elif len(best) > 1:
            names = " and ".join(path.name for path in list(best.values())[:2])
            yield replace(source, note=f"No log was used: {names} fit equally well. Name the right one as the video.")
        else:
            yield replace(source, log=next(((path, logs[path]) for path in best.values()), None))


def _rank(source: BatchRecording, path: Path, log: Facts) -> tuple[int, int] | None:
    """Rank how well a log fits, the lower the likelier. The run then checks it against the picture's motion."""
    is_beside = path.parent == source.path.parent
    if is_beside and path.stem.casefold() == source.path.stem.casefold():
        return -1, 0
    clock, nearness = source.clock, -len(os.path.commonpath([path, source.path]))
    if is_of_another_day(log.as_log(path), clock):
        return None
    for hypothesis in offset_hypotheses(log.as_log(path), sum(each.duration_s for each in source.extents), clock):
        if hypothesis.rank == SURE or (hypothesis.rank == LIKELY and hypothesis.basis == Basis.CLOCKS):
            return hypothesis.rank, nearness
        if is_beside:
            return LIKELY + hypothesis.rank if clock and log.zero_clocks else _BY_LENGTH_ALONE, nearness
    return None
