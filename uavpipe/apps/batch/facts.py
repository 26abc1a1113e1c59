"""What a batch must know of a file before it plans. Facts are kept, so a file is read only when it changes."""

from bisect import bisect
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from pathlib import Path

from pydantic import TypeAdapter

from uavpipe.apps.batch.inventory import MIN_SURVEY_PHOTOS, Inventory, pictures_in
from uavpipe.apps.batch.layout import FACTS, read_stored
from uavpipe.errors import InputError
from uavpipe.sources.media import unnatural_video
from uavpipe.sources.orthomosaic import NotColourMapError, Orthomosaic
from uavpipe.sources.parts import Extent
from uavpipe.sources.photos import Photo, by_day, read_photo
from uavpipe.sources.pictures import is_picture
from uavpipe.sources.srt import find_srt
from uavpipe.sources.telemetry.record import LogFile, Record
from uavpipe.sources.telemetry.sources import own_log, read_log
from uavpipe.sources.telemetry.time_offsets import recordings
from uavpipe.sources.video.reader import VideoFile
from uavpipe.support.band_names import ALPHA_BAND, RGB_BANDS
from uavpipe.support.files import fingerprint, sha256_of, write_json
from uavpipe.support.progress import heartbeat
from uavpipe.tiling.usable import MAX_CLOSEUP_HEIGHT_M


@dataclass(frozen=True, kw_only=True)
class Facts:
    problem: str | None = None
    """Why the file is of no use."""
    not_colour: str | None
    """What a video is instead, such as "thermal". It has no default, so kept facts that lack it are learnt again."""
    not_colour_detail: str = ""
    sha256: str = ""
    extent: Extent | None = None
    srt_sha256: str = ""
    map_fingerprint: str = ""
    """Of a map's sidecars and band names, which decide its findings too. Empty for plain RGB in WGS 84."""
    has_positions: bool = False
    """A video has them of its own."""
    log_kind: str = ""
    zero_clocks: tuple[datetime, ...] = ()
    marks: list[tuple[float, bool]] = field(default_factory=list)
    """A log's first and last times and those at which recording starts and stops, each with its recording flag."""
    days: list["Facts"] = field(default_factory=list)
    """Of a folder whose photos are of several days."""
    photos: list[str] = field(default_factory=list)
    """The names of those of one such day."""

    def as_log(self, path: Path) -> LogFile:
        """Rebuild enough of a log to guess where in it a video lies."""
        records = [Record(time_s, is_video=is_video) for time_s, is_video in self.marks]
        return LogFile(path=path, kind=self.log_kind, records=records, zero_clocks=self.zero_clocks)


_SCHEMA = TypeAdapter(Facts)
_MAP_FACTS_VERSION = 2
"""Raise it when maps are read differently, so that their cached facts are not used."""


def facts_path(output: Path, path: Path, inventory: Inventory, band_names: Sequence[str]) -> Path:
    """Give where the facts of a file, as it is now, are kept."""
    statuses = [inventory.statuses[each] for each in (path, *inventory.get_sidecars(path))]
    map_options = [_MAP_FACTS_VERSION, band_names] if path in inventory.map_sidecars else []
    return output / FACTS / f"{fingerprint(path, statuses, *map_options)}.json"


def kept_facts(kept: Path) -> Facts | None:
    """Read the facts from an earlier night, if there are any."""
    return read_stored(_SCHEMA, kept)


def learn_facts(path: Path, is_video: bool, kept: Path, band_names: Sequence[str]) -> Facts:
    """Read a video's or a log's facts, and keep them for later nights."""
    try:
        facts = _of_footage(path, band_names) if is_video else _of_log(path)
    except InputError as error:
        facts = Facts(problem=str(error), not_colour=None)
        if is_video and is_picture(path):
            with suppress(OSError):
                facts = replace(facts, sha256=sha256_of(path))
        if is_video or isinstance(error.__cause__, OSError):  # a card reader's fault may pass
            return facts
    write_json(kept, asdict(facts))
    return facts


def _of_footage(path: Path, band_names: Sequence[str]) -> Facts:
    if path.is_dir():
        return _of_photos(path)
    return _read_map_facts(path, band_names) if is_picture(path) else _of_video(path)


def _read_map_facts(path: Path, band_names: Sequence[str]) -> Facts:
    try:
        orthomosaic = Orthomosaic(path, band_names)
    except NotColourMapError as error:
        return Facts(not_colour=error.kind, not_colour_detail=error.detail, sha256=sha256_of(path))
    names, sidecars = orthomosaic.bands.names, list(map(sha256_of, orthomosaic.raster.sidecars.all_paths))
    is_plain = names == RGB_BANDS or (names == (*RGB_BANDS, ALPHA_BAND) and orthomosaic.raster.nodata is None)
    is_plain &= not (sidecars or orthomosaic.datum_accuracy_m)
    return Facts(
        not_colour=None,
        sha256=sha256_of(path),
        extent=Extent(orthomosaic.size_px, 0, orthomosaic.clock, None),
        map_fingerprint="" if is_plain else fingerprint(names, sidecars),
        has_positions=True,
    )


def _of_photos(folder: Path) -> Facts:
    """Describe a folder's photos. They have no extent, and are left alone, unless a drone placed enough of them."""
    paths, photos = pictures_in(folder), []
    for path in paths:
        heartbeat.set()
        with suppress(InputError):
            photos.append(read_photo(path))
    placed = [p for p in photos if p.record.lat is not None and (p.record.rel_alt_m or 0) > MAX_CLOSEUP_HEIGHT_M]
    if len(placed) < MIN_SURVEY_PHOTOS:
        return Facts(not_colour=None)
    hashes, firsts = {path: sha256_of(path) for path in paths}, [day[0] for day in by_day(placed)]

    def survey(first: Photo, own: list[Path]) -> Facts:
        extent, sha256 = Extent(first.size_px, 0, first.clock, None), fingerprint(sorted(map(hashes.__getitem__, own)))
        return Facts(not_colour=None, sha256=sha256, extent=extent, has_positions=True)

    starts_s = [first.record.time_s for first in firsts[1:]]
    day_of = {photo.path: bisect(starts_s, photo.record.time_s) for photo in photos}
    days = []
    for number, first in enumerate(firsts if starts_s else ()):
        own = [path for path in paths if day_of.get(path, 0) == number]
        days.append(replace(survey(first, own), photos=[path.name for path in own]))
    return replace(survey(placed[0], paths), days=days)


def _of_video(path: Path) -> Facts:
    video, srt = VideoFile(path), find_srt(path)
    log = own_log(video, with_djmd=False)[0]
    return Facts(
        not_colour=unnatural_video(video),
        sha256=sha256_of(path),
        extent=Extent.of(video, log),
        srt_sha256=sha256_of(srt) if srt and srt.is_file() else "",
        has_positions=video.has_djmd or any(record.lat is not None for record in (log.records if log else ())),
    )


def _of_log(path: Path) -> Facts:
    log = read_log(path)
    times_s = [record.time_s for record in log.records]
    flags = [mark for start, end in recordings(log) for mark in ((start, True), (end, True), (end, False))]
    marks = [(min(times_s), False), *flags, (max(times_s), False)]
    return Facts(not_colour=None, sha256=sha256_of(path), log_kind=log.kind, zero_clocks=log.zero_clocks, marks=marks)
