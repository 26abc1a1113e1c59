"""The `djmd` track in newer DJI videos, which only ExifTool can read."""

import json
import shutil
import subprocess
from pathlib import Path

from uavpipe.errors import InputError
from uavpipe.sources.telemetry.record import LogFile, Record, fix

MIN_VERSION = 13.05
_TAGS = {
    "RelativeAltitude": "rel_alt_m",
    "AbsoluteAltitude": "abs_alt_m",
    "GimbalYaw": "gimbal_yaw_deg",
    "GimbalPitch": "gimbal_pitch_deg",
    "DroneYaw": "body_yaw_deg",
    "DigitalZoom": "digital_zoom",
}
_TIMEOUT_S = 1800
"""Enough to read the longest clip from a slow card."""


def read_djmd(video: Path) -> LogFile:
    """Read DJI's metadata track, through ExifTool."""
    program = shutil.which("exiftool")
    if program is None or not _is_recent(program, video):
        raise InputError(f"{video.name} has a djmd track. Install ExifTool {MIN_VERSION} or later to read it.")
    tags = [f"-{tag}" for tag in (*_TAGS, "SampleTime", "GPSLatitude", "GPSLongitude", "Model")]
    # -G3 puts each sample's number before its tags. The path is absolute, so that it can't pass for an option.
    printed = _run(
        [program, "-api", "LargeFileSupport=1", "-ee", "-G3", "-n", "-json", *tags, str(video.absolute())], video
    )
    try:
        samples: dict[str, dict] = {}
        for key, value in json.loads(printed)[0].items():
            sample, _, tag = key.partition(":")
            samples.setdefault(sample, {})[tag] = value
        records = [_record(sample) for sample in samples.values() if "SampleTime" in sample]
    except (ValueError, LookupError, TypeError) as error:
        raise InputError(f"ExifTool could not read the djmd track of {video.name}.") from error
    if all(record.lat is None for record in records):
        raise InputError(f"ExifTool finds no positions in the djmd track of {video.name}. A newer release may.")
    camera = next((str(sample["Model"]) for sample in samples.values() if "Model" in sample), "")
    return LogFile(path=video, kind="djmd track", records=records, in_video_time=True, camera=camera)


def _record(sample: dict) -> Record:
    """Read one sample. The track leaves out a field that is zero, so one gimbal angle vouches for the others."""
    values = {field: float(sample[tag]) for tag, field in _TAGS.items() if tag in sample}
    if values.keys() & {"gimbal_yaw_deg", "gimbal_pitch_deg"}:
        values = {"gimbal_yaw_deg": 0.0, "gimbal_pitch_deg": 0.0, "body_yaw_deg": 0.0} | values
    if "digital_zoom" in values:
        values["further_zoom"] = max(values["digital_zoom"], 1)
    place = fix(float(sample.get("GPSLatitude", 0)), float(sample.get("GPSLongitude", 0)))
    return Record(float(sample["SampleTime"]), *place, **values)  # type: ignore[arg-type]


def _is_recent(program: str, video: Path) -> bool:
    try:
        return float(_run([program, "-ver"], video)) >= MIN_VERSION
    except ValueError:
        return False


def _run(command: list[str], video: Path) -> bytes:
    try:
        return subprocess.run(command, capture_output=True, stdin=subprocess.DEVNULL, timeout=_TIMEOUT_S).stdout
    except (OSError, subprocess.TimeoutExpired) as error:
        raise InputError(f"ExifTool failed on {video.name}: {error}.") from error
