"""What a video, a log or photos hold, without running a model."""

from collections.abc import Sequence
from datetime import UTC, timedelta
from typing import Any

import numpy as np

from uavpipe.analyses.yolo.model import ModelFiles
from uavpipe.errors import InputError
from uavpipe.models.card import ModelCard
from uavpipe.settings import Settings
from uavpipe.sources.capture_date import CaptureDate
from uavpipe.sources.clip import Footage, open_clip
from uavpipe.sources.intrinsics import Intrinsics, choose_intrinsics
from uavpipe.sources.media import find_media
from uavpipe.sources.telemetry.record import LogFile, Record
from uavpipe.sources.telemetry.sources import read_log
from uavpipe.sources.telemetry.time_offsets import recordings
from uavpipe.sources.video.reader import SUFFIXES
from uavpipe.surveys.dates import resolve_clip_date, resolve_map_date, resolve_photos_date
from uavpipe.surveys.view import is_airborne, known_closeup, suits_near_view
from uavpipe.tiling.usable import MAX_CLOSEUP_HEIGHT_M

_FIELDS = {
    "lat": "lat",
    "lon": "lon",
    "rel_alt_m": "rel_alt_m",
    "abs_alt_m": "abs_alt_m",
    "gimbal_yaw": "gimbal_yaw_deg",
    "gimbal_pitch": "gimbal_pitch_deg",
    "body_yaw": "body_yaw_deg",
    "focal_35mm": "focal_35mm",
    "digital_zoom": "digital_zoom",
    "is_video": "is_video",
}
_IF_MISSING = {
    "positions": (("lat",), "Findings get no place."),
    "height": (("rel_alt_m",), "It is fitted while the drone travels. Otherwise give --height."),
    "heading": (("gimbal_yaw_deg", "body_yaw_deg"), "It is fitted while the drone travels. A hover gives points."),
    "camera tilt": (("gimbal_pitch_deg",), "It is fitted while the drone travels."),
    "focal length": (("focal_35mm",), "The camera's profile stands in, or else a 24 mm lens."),
}
_ASSUMED_SIZE_PX = (3840, 2160)


def probe(footage: Footage, settings: Settings) -> dict[str, Any]:
    """Describe footage, its log and which models suit it, without running any."""
    source = footage.source
    media = find_media(source, band_names=settings.bands)
    photos, videos, orthomosaic = media.photos, media.videos, media.orthomosaic
    if not (photos or videos or orthomosaic):
        raise InputError(" ".join(media.left_out_notes))
    report: dict[str, Any] = {"file": str(source), "video": None, "photos": None, "map": None, "notes": []}
    report["date"] = None
    cards = [ModelFiles.of(entry).card(["?"], settings.looks.tile_px) for entry in settings.models]
    if orthomosaic:
        scales_m, (lat, lon) = [orthomosaic.gsd_m] * 2, orthomosaic.ground.origin
        report["map"] = {"size_px": orthomosaic.size_px, "lat": lat, "lon": lon, "bands": orthomosaic.bands.names}
        report |= {"notes": orthomosaic.notes, "date": _format_day(resolve_map_date(orthomosaic))}
        models = [_applies(card, cards, scales_m, False, None) for card in cards]
        return report | _describe_log(None) | {"camera": None, "missing": {}, "gsd_m": scales_m, "models": models}
    log: LogFile | None
    if photos:
        report |= {"notes": media.unreadable, "date": _format_day(resolve_photos_date(photos))}
        log = LogFile(path=source, kind="EXIF", records=[photo.record for photo in photos], camera=photos[0].camera)
        report["photos"], camera = len(photos), photos[0].camera or None
        focal_px, records = (
            photos[0].focal_per_width(choose_intrinsics(settings, ())) * photos[0].size_px[0],
            log.records,
        )
    elif source.is_dir() or source.suffix.lower() in (*SUFFIXES, ".lrf"):
        clip = open_clip(media.first_video(), footage, settings)
        video, log, timing = clip.video, clip.log_file, clip.offset
        report["date"] = _format_day(resolve_clip_date(clip))
        report["notes"] = [*(part.recovery.note for part in video.parts if part.recovery), *clip.all_notes]
        if log and not timing:
            report["notes"].append("A run will line the log up by the motion.")
        report["video"] = {
            "files": [part.path.name for part in video.parts],
            "codec": video.parts[0].codec,
            "size_px": video.size_px,
            "fps": round(float(video.rate), 3),
            "seconds": round(video.duration_s, 2),
            "colour": video.colour,
        }
        records = log.records if log else []
        if timing:
            records = [r for r in records if -1 <= r.time_s - timing.offset_s <= video.duration_s + 1]
        camera, focal_px = clip.intrinsics.name, _usual_focal_px(clip.intrinsics, video.size_px, records)
    else:
        log = read_log(source)
        intrinsics, records = choose_intrinsics(settings, [log.camera]), log.records
        camera, focal_px = intrinsics.name, _usual_focal_px(intrinsics, _ASSUMED_SIZE_PX, records)
        report["notes"].append("This is a log alone, so the ground scale is that of 4K video.")
    report["notes"] += media.left_out_notes
    heights_m = [r.rel_alt_m for r in records if r.rel_alt_m is not None and r.rel_alt_m > MAX_CLOSEUP_HEIGHT_M]
    heights_m = heights_m if photos or is_airborne(log) else []
    is_closeup = known_closeup(settings.camera, airborne=bool(heights_m))
    heights_m = heights_m or ([settings.camera.height_m] if settings.camera.height_m else [])
    gsd_m = [float(f"{h / focal_px:.3g}") for h in (min(heights_m), max(heights_m))] if heights_m else None
    missing = {
        name: effect
        for name, (fields, effect) in _IF_MISSING.items()
        if all(getattr(record, field) is None for record in records for field in fields)
    }
    models = [_applies(card, cards, gsd_m, is_closeup, focal_px) for card in cards]
    return report | _describe_log(log) | {"camera": camera, "missing": missing, "gsd_m": gsd_m, "models": models}


def _format_day(capture: CaptureDate) -> str | None:
    return capture.day.isoformat() if capture.day else None


def _usual_focal_px(intrinsics: Intrinsics, size_px: tuple[int, int], records: Sequence[Record]) -> float:
    return float(np.median([intrinsics.focal_px(size_px, record) for record in records or [Record(0)]]))


def _describe_log(log: LogFile | None) -> dict[str, Any]:
    records = log.records if log else []
    fixed = [number for number, record in enumerate(records) if record.lat is not None]
    clips = recordings(log) if log else []

    def described(index: int) -> dict[str, Any]:
        assert log
        record = records[index]
        video_s = record.time_s if log.in_video_time else record.time_s - clips[0][0] if clips else None
        zero = log.zero_clocks[0] if len(log.zero_clocks) == 1 and log.zero_clocks[0].tzinfo == UTC else None
        utc = (zero + timedelta(seconds=record.time_s)).isoformat().replace("+00:00", "Z") if zero else None
        values = {"record": index + 1, "t_s": video_s, "log_time_s": record.time_s, "utc": utc}
        values |= {name: getattr(record, field) for name, field in _FIELDS.items()}
        return {k: round(v, 3 if k.endswith("_m") else 12) if isinstance(v, float) else v for k, v in values.items()}

    return {
        "log": {"file": str(log.path), "kind": log.kind} if log else None,
        "records": len(records),
        "records_with_fix": len(fixed),
        "first_fix": described(fixed[0]) if fixed else None,
        "last_fix": described(fixed[-1]) if fixed else None,
        "last": described(len(records) - 1) if records else None,
        "recordings_s": [[round(time_s, 3) for time_s in clip] for clip in clips],
    }


def _applies(
    card: ModelCard,
    cards: Sequence[ModelCard],
    gsd_m: Sequence[float] | None,
    is_closeup: bool | None,
    focal_px: float | None,
) -> dict[str, Any]:
    """Tell whether a model will run. `applies` is None where a run has to look at the pictures to know."""
    applies = None if is_closeup is None else suits_near_view(card, cards) if is_closeup else not card.is_closeup
    if applies and gsd_m and not is_closeup:
        applies = gsd_m[0] <= card.gsd_range_m[1] and gsd_m[1] >= card.gsd_range_m[0]
    max_height_m = round(card.gsd_range_m[1] * focal_px) if focal_px and not card.is_closeup else None
    return {"name": card.name, "gsd_range_m": card.gsd_range_m, "max_height_m": max_height_m, "applies": applies}
