"""Finds the run that a recording already has, and brings up to date what needs no new findings."""

from dataclasses import replace
from pathlib import Path

from uavpipe.apps.batch import layout
from uavpipe.apps.batch.inventory import status_of
from uavpipe.apps.batch.layout import BatchManifest
from uavpipe.apps.batch.method import Method
from uavpipe.apps.batch.recordings import BatchRecording
from uavpipe.errors import InputError
from uavpipe.settings import Settings
from uavpipe.sources.srt import find_srt
from uavpipe.store import names
from uavpipe.store.manifest import Manifest, read_manifest, write_manifest
from uavpipe.store.outdated import deciding_lock, mark_outdated
from uavpipe.store.part_of import whole_result
from uavpipe.store.run import read_run

_KINDS_WITH_VIDEO = ("flight", "oblique", "robot")


def is_run_of(source: BatchRecording, run: Path, manifest: BatchManifest, method: Method) -> bool:
    """Tell whether a run has the findings that a recording would get now."""
    if tuple(manifest.parts.values()) != source.footage:
        return False
    try:
        record = read_manifest(run)
    except InputError:
        return False
    has_same_logs = manifest.inputs == source.key("") if manifest.inputs else _had_the_logs(source, run, record)
    return has_same_logs and method.made(record)


def _had_the_logs(source: BatchRecording, run: Path, record: Manifest) -> bool:
    """Judge by names and times, for a run of release 0.1.0, which stored no hash of its logs."""
    logs = [*filter(None, map(find_srt, source.parts)), *(source.log or ())[:1]]
    if source.log and Path(record.telemetry or "").name != source.log[0].name:
        return False
    return all(status_of(log)[1] <= status_of(run / names.COVERAGE)[1] for log in logs)


def lacks_video(run: Path, settings: Settings) -> bool:
    """Tell whether an annotated video is wanted that the run was not made with."""
    record = read_manifest(run)
    made = record.settings["video"]
    is_as_wanted = made["enabled"] and made["full_size"] == settings.video.full_size
    return settings.video.enabled and record.source_kind in _KINDS_WITH_VIDEO and not is_as_wanted


def take_video(run: Path, draft: Path) -> bool:
    """Give a run the annotated video of a new one, if both have the same findings."""
    old, new = read_run(run), read_run(draft)
    old_findings, new_findings = ([(f.id, f.class_name, f.confidence) for f in each.findings] for each in (old, new))
    if old_findings != new_findings:
        return False
    if (draft / names.ANNOTATED).exists():
        (draft / names.ANNOTATED).replace(run / names.ANNOTATED)
    _change_settings(run, "video", new.manifest.settings["video"])
    return True


def keep(source: BatchRecording, run: Path, manifest: BatchManifest, settings: Settings) -> None:
    """Note where a run's footage is now, and take on the settings that only its report depends on."""
    now = replace(
        manifest, inputs=source.key(""), parts={str(path): each.sha256 for path, each in source.parts.items()}
    )
    if now != manifest:
        layout.write_batch_manifest(run, now)
    _change_settings(run, "rows", settings.rows.model_dump(mode="json"))


def _change_settings(run: Path, section: str, values: dict[str, object]) -> None:
    record = read_manifest(run)
    if record.settings[section] != values:
        with deciding_lock(run):
            mark_outdated(run)
        if (whole := whole_result(run)) != run:
            _change_settings(whole, section, values)
        record.settings[section] = values
        write_manifest(run, record)
