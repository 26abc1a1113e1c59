"""Opens what the user named, and picks the survey for it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from functools import partial
from pathlib import Path

from uavpipe.errors import InputError
from uavpipe.fusion.findings import Fused
from uavpipe.quality.hindrances import Hindrance
from uavpipe.settings import Settings
from uavpipe.sources.capture_date import CaptureDate
from uavpipe.sources.clip import Clip, Footage, open_clip
from uavpipe.sources.map_files import is_map_file
from uavpipe.sources.media import Media, find_media, list_input_files, passed_over_notes
from uavpipe.sources.parts import get_chapter_index
from uavpipe.sources.pictures import counting_order, is_picture, walk
from uavpipe.sources.srt import find_srt
from uavpipe.sources.video.reader import SUFFIXES
from uavpipe.surveys.context import Outcome, RunContext
from uavpipe.surveys.dates import resolve_clip_date, resolve_map_date, resolve_photos_date
from uavpipe.surveys.flight import NoGroundPlaneError, survey_flight
from uavpipe.surveys.from_the_ground import FROM_THE_GROUND, video_viewpoint, was_from_the_ground
from uavpipe.surveys.in_picture import survey_in_picture
from uavpipe.surveys.orthomosaic import survey_orthomosaic
from uavpipe.surveys.photos import check_one_day, survey_photos
from uavpipe.surveys.samples import Samples, video_samples
from uavpipe.surveys.unread_photos import with_unread_photos
from uavpipe.surveys.view import Viewpoint, is_airborne, models_from_any_side, models_from_near


@dataclass(frozen=True)
class OpenFootage:
    """One recording, one map or one set of photos, which has passed its checks."""

    footage: Footage
    files: list[Path]
    """Those that must not be overwritten."""
    survey: Callable[[RunContext], Outcome]
    clock: datetime | None = None
    lonlat: tuple[float, float] | None = None
    """Where it starts, if its own log says."""
    capture: CaptureDate | None = None
    """None if there is nothing to survey."""


@dataclass
class Found:
    """What some paths stand for."""

    recordings: list[OpenFootage] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    """On what was left out, if there are several recordings. A single one has them among its own."""
    problems: list[str] = field(default_factory=list)
    """On the files in a folder that can't be read."""


def find_recordings(named: Sequence[Footage], settings: Settings, option_date: date | None = None) -> Found:
    """Open each recording that the paths stand for, once. A directory's photos are one recording.

    `option_date` is that of --date.
    """
    found = Found()
    for footage in named:
        if footage.source.is_dir() and not footage.parts:
            _add_folder(found, footage, settings, option_date)
        elif not _is_open(footage.source, found):
            found.recordings.append(open_footage(footage, settings, option_date))
    for folder in (footage.source for footage in named if footage.source.is_dir() and not footage.parts):
        media_files = {path for path in list_input_files(folder) if is_picture(path) or path.suffix.lower() in SUFFIXES}
        files = [path for path in walk(folder) if path not in media_files]
        found.notes += passed_over_notes(files, {path for each in found.recordings for path in each.files})
    if len(found.recordings) > 1 and named[0].telemetry_offset_s is not None:
        raise InputError("--telemetry-offset is for one recording, and there are several. Run each by its name.")
    found.recordings = [
        replace(each, survey=partial(_survey_with_date, each.survey, each.capture)) if each.capture else each
        for each in found.recordings
    ]
    return found


def _survey_with_date(survey: Callable[[RunContext], Outcome], capture: CaptureDate, context: RunContext) -> Outcome:
    outcome = survey(context)
    return replace(outcome, recorded=outcome.recorded or capture.midnight)


def _is_open(path: Path, found: Found) -> bool:
    return path.exists() and any(path.samefile(file) for each in found.recordings for file in each.files)


def _add_folder(found: Found, footage: Footage, settings: Settings, option_date: date | None) -> None:
    files = list_input_files(footage.source)
    others = {path for path in files if path.suffix.lower() in SUFFIXES or is_map_file(path)}
    photos = [path for path in files if is_picture(path) and path not in others]
    if len(others) + bool(photos) <= 1:
        found.recordings.append(open_footage(footage, settings, option_date))
        return
    count, errors = len(found.recordings), []
    pieces = [replace(footage, source=path) for path in sorted(others, key=counting_order)]
    for piece in [*pieces, *([replace(footage, parts=photos, telemetry=None)] if photos else [])]:
        try:
            if piece.parts or not _is_open(piece.source, found):
                media = find_media(piece.source, piece.parts, settings.bands)
                found.notes += [] if media.photos else media.left_out_notes
                if media.photos or not media.not_colour:
                    found.recordings.append(_open(media, piece, settings, option_date))
        except InputError as error:
            errors.append(error)
    if errors and len(found.recordings) == count:
        raise errors[0]
    found.problems += map(str, errors)
    if len(found.recordings) == count:
        nothing = partial(_survey_nothing, found.notes)
        found.recordings, found.notes = [*found.recordings, OpenFootage(footage, files, nothing)], []


def open_footage(footage: Footage, settings: Settings, option_date: date | None = None) -> OpenFootage:
    """Open the photos, the recording or the map that a path stands for."""
    media = find_media(footage.source, footage.parts if footage.source.is_dir() else (), settings.bands)
    return _open(media, footage, settings, option_date)


def _open(media: Media, footage: Footage, settings: Settings, option_date: date | None) -> OpenFootage:
    notes = media.left_out_notes
    if media.orthomosaic:
        if footage.telemetry:
            raise InputError("--telemetry is for video. A map has its own place.")
        orthomosaic = media.orthomosaic
        files, survey = [*media.files, *orthomosaic.raster.sidecars.all_paths], partial(survey_orthomosaic, orthomosaic)
        return OpenFootage(footage, files, survey, orthomosaic.clock, None, resolve_map_date(orthomosaic, option_date))
    if media.photos:
        if footage.telemetry:
            raise InputError("--telemetry is for video. Photos are placed by their own EXIF data.")
        check_one_day(footage.source, media.photos, settings.camera)
        survey = partial(_survey_photos, footage.source, media, notes)
        return OpenFootage(
            footage, media.files, survey, media.photos[0].clock, None, resolve_photos_date(media.photos, option_date)
        )
    if not media.videos:
        return OpenFootage(footage, media.files, partial(_survey_nothing, notes))
    clip = open_clip(media.first_video(), footage, settings)
    fix = clip.log.first_fix if clip.log_file and clip.log_file.in_video_time else None
    lonlat = (fix.lon, fix.lat) if fix and fix.lon is not None and fix.lat is not None else None
    log = clip.log_file.path if clip.log_file else footage.telemetry or find_srt(clip.files[0])
    files, capture = [*clip.files, *media.files], resolve_clip_date(clip, option_date)
    clip = _check_first_chapter(replace(clip, notes=[*notes, *clip.notes]))
    return OpenFootage(footage, files, partial(_survey_clip, clip, log), clip.clock, lonlat, capture)


def _check_first_chapter(clip: Clip) -> Clip:
    """Refuse a separate log for a later GoPro chapter by itself, whose clock may be that of the first chapter."""
    path = clip.video.parts[0].path
    if get_chapter_index(path) and clip.log_file and not (clip.log_file.in_video_time or clip.has_given_offset):
        return clip.without_log(f"{path.name} is not joined to the chapters before it, so its start time is unknown")
    return clip


def _survey_photos(source: Path, media: Media, notes: list[str], context: RunContext) -> Outcome:
    return with_unread_photos(survey_photos(source, media.photos, media.unreadable, notes, context), media, source)


def _survey_nothing(notes: list[str], context: RunContext) -> Outcome:
    nothing = Fused(findings=[], coverages=[], stored_views=(), ground=None)
    tiles = {model.card.name: 0 for model in context.models}
    return Outcome(
        kind="unusable", fused=nothing, frames=0, tiles=tiles, notes=notes, unjudged={Hindrance.NOT_COLOUR: 1}
    )


def _survey_clip(clip: Clip, log: Path | None, context: RunContext) -> Outcome:
    """Survey a video, and record it if the `log` that came with it ends up unused."""
    outcome = _survey_by_view(clip, context)
    if log and not outcome.log_path:
        return replace(outcome, refused_log=next((note for note in outcome.notes if log.name in note), None))
    return outcome


def _survey_by_view(clip: Clip, context: RunContext) -> Outcome:
    with context.timer.stage("setup"):
        for part in clip.video.parts:
            context.device.prepare(part)
    samples, airborne = video_samples(clip.video), is_airborne(clip.log_file)
    with context.timer.stage("view"):
        viewpoint = context.stated_viewpoint(airborne) or video_viewpoint(clip, context.models, samples)
    outcome = _survey_as(viewpoint, clip, samples, context)
    if was_from_the_ground(viewpoint, outcome.unjudged):
        return _survey_as(FROM_THE_GROUND, clip, samples, context)
    return outcome


def _survey_as(viewpoint: Viewpoint, clip: Clip, samples: Samples, context: RunContext) -> Outcome:
    clip = replace(clip, notes=[*clip.notes, *viewpoint.notes])
    if viewpoint.is_closeup:
        return survey_in_picture(clip, models_from_near(context.models), samples, context)
    try:
        return survey_flight(clip, samples, context)
    except NoGroundPlaneError:
        note = "The footage fits no ground plane, so objects were tracked in the picture. They have no outline or area."
        clip = replace(clip, notes=[*clip.notes, note])
        return survey_in_picture(clip, models_from_any_side(context.models), samples, context)
