"""Finds the photos, videos or map that the user named, and sets aside those that are not in natural colour."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from uavpipe.errors import InputError
from uavpipe.quality.preview import preview_size_px
from uavpipe.quality.spectrum import THERMAL, unnatural_colour
from uavpipe.sources.map_files import exclude_odm_work_files, is_damaged_tiff, is_map_file
from uavpipe.sources.orthomosaic import NotColourMapError, Orthomosaic
from uavpipe.sources.photos import NotColourError, Photo, read_photo
from uavpipe.sources.pictures import counting_order, is_picture, walk
from uavpipe.sources.video.reader import SUFFIXES, VideoFile
from uavpipe.sources.video.recording import Recording
from uavpipe.store.names import RUN_JSON, without_results
from uavpipe.support.pages import counted

_MAX_PROBLEMS, _MAX_NAMED = 20, 20
"""More names would bury the other notes."""
_LATER_SAMPLES = 4
"""A video is left out only if it is unnatural all through."""
_THERMAL_NAME, _THERMAL_SIZES_PX = re.compile(r"DJI_.*_T", re.IGNORECASE), ((640, 512), (1280, 1024))


@dataclass
class Media:
    files: list[Path]
    """All of them, readable or not."""
    photos: list[Photo] = field(default_factory=list)
    videos: dict[Path, VideoFile | None] = field(default_factory=dict)
    """None for one that lies among photos or can't be read. It is opened, or refused, only if it is needed."""
    unreadable: list[str] = field(default_factory=list)
    """A sentence for each photo."""
    not_colour: dict[Path, str] = field(default_factory=dict)
    """Each with what it is instead, such as "thermal"."""
    orthomosaic: Orthomosaic | None = None
    """Only if there is nothing else."""
    maps_left_out: list[Path] = field(default_factory=list)
    map_details: list[str] = field(default_factory=list)
    """Why a map in `not_colour` is there."""

    def first_video(self) -> VideoFile:
        """Open the first video."""
        path, video = next(iter(self.videos.items()))
        return video or VideoFile(path)

    @property
    def left_out_notes(self) -> list[str]:
        """Say which files are not in natural colour, and which are maps among other footage."""
        names = defaultdict(list)
        for path, kind in self.not_colour.items():
            names[kind].append(path.name)
        notes = [
            f"Left out as {kind}, since the models need natural colour: {_listed(own)}." for kind, own in names.items()
        ]
        if self.maps_left_out:
            notes.append(f"Maps were left out; run each by its name: {_listed([p.name for p in self.maps_left_out])}.")
        return [*notes, *self.map_details]


def list_input_files(directory: Path) -> list[Path]:
    """List the files below `directory`, but for what earlier runs wrote and OpenDroneMap's intermediate files."""
    return exclude_odm_work_files(without_results(walk(directory)), directory)


def find_media(source: Path, chosen: Sequence[Path] = (), band_names: Sequence[str] = ()) -> Media:
    """Sort the file `source`, or the input files below it. `chosen` replace those, and `band_names` are a map's."""
    files = chosen or (list_input_files(source) if source.is_dir() else [source])
    media = Media([path for path in files if path == source or is_picture(path) or path.suffix.lower() in SUFFIXES])
    maps = [path for path in media.files if is_map_file(path) or (path == source and is_damaged_tiff(path))]
    if maps and len(maps) == len(media.files):
        _add_map(media, maps, source, band_names)
    else:
        media.maps_left_out = maps
    for path in sorted(set(filter(is_picture, media.files)) - set(maps), key=counting_order):
        _add_photo(media, path)
    for path in (path for path in media.files if not is_picture(path)):
        if media.photos:
            media.videos[path] = None
        else:
            _add_video(media, path)
    if media.unreadable and not media.photos:
        raise InputError(media.unreadable[0])
    if not media.files:
        hint = " Raw photos must be saved as JPEG first." if files else ""
        raise InputError(f"{source} holds no video, and no JPEG, HEIC, PNG, TIFF, BMP or WebP photos.{hint}")
    if len(media.unreadable) > _MAX_PROBLEMS:
        media.unreadable[_MAX_PROBLEMS:] = [f"{len(media.unreadable) - _MAX_PROBLEMS} more pictures could not be read."]
    return media


def passed_over_notes(files: Sequence[Path], used: Collection[Path]) -> list[str]:
    """Count and name, by their ending, the files of a folder that are neither used nor an earlier result."""
    results, names = {path.parent for path in files if path.name == RUN_JSON}, defaultdict(list)
    for path in files:
        if path not in used and results.isdisjoint(path.parents):
            names[path.suffix.lower()].append(path.name)
    return [
        f"Passed over {counted(len(own), 'file')}, as no footage or log in use: {_listed(own)}."
        for own in names.values()
    ]


def unnatural_video(video: VideoFile) -> str | None:
    """Say what a video is if it is not in natural colour. One that is so only in places is judged frame by frame."""
    if _THERMAL_NAME.fullmatch(video.path.stem) and video.size_px in _THERMAL_SIZES_PX:
        return THERMAL
    if not (first := unnatural_colour(video.first_preview)):
        return None
    samples = Recording([video], "standard").samples(_LATER_SAMPLES, preview_size_px(video.size_px))
    later = list(map(unnatural_colour, samples))
    return Counter([first, *later]).most_common(1)[0][0] if all(later) else None


def _add_map(media: Media, maps: Sequence[Path], source: Path, band_names: Sequence[str]) -> None:
    if len(maps) > 1:
        raise InputError(f"{source} holds several maps, such as {maps[1].name}. Run each by its name.")
    try:
        media.orthomosaic = Orthomosaic(maps[0], band_names)
    except NotColourMapError as error:
        media.not_colour[maps[0]] = error.kind
        media.map_details.append(error.detail)


def _add_photo(media: Media, path: Path) -> None:
    if is_damaged_tiff(path):
        media.unreadable.append(f"Cannot read the picture {path}: it is damaged, or was not copied whole.")
        return
    try:
        media.photos.append(read_photo(path))
    except NotColourError as error:
        media.not_colour[path] = error.kind
    except InputError as error:
        media.unreadable.append(str(error))


def _add_video(media: Media, path: Path) -> None:
    try:
        video = VideoFile(path)
    except InputError:
        video = None
    if video and (kind := unnatural_video(video)):
        media.not_colour[path] = kind
    else:
        media.videos[path] = video


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MAX_NAMED:,} more" if len(names) > _MAX_NAMED else ""
    return ", ".join(names[:_MAX_NAMED]) + more
