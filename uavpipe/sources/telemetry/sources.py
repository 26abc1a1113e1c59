"""Finds a video's log, and reads a log of any kind by what is in it."""

from pathlib import Path

from uavpipe.errors import InputError
from uavpipe.sources.srt import CUE, MAX_FILE_MB, find_srt, srt_cues
from uavpipe.sources.telemetry.csv_log import read_csv_log
from uavpipe.sources.telemetry.djmd import read_djmd
from uavpipe.sources.telemetry.joining import is_elsewhere, joined
from uavpipe.sources.telemetry.record import LogFile
from uavpipe.sources.telemetry.subtitles import read_subtitles
from uavpipe.sources.telemetry.table import read_table
from uavpipe.sources.video.reader import VideoFile
from uavpipe.support.files import check_readable, read_text

_MAX_BINARY_MB = 4000
_ULOG_MAGIC, _DATAFLASH_MAGIC, _DATAFLASH_TEXT_MAGIC = b"ULog\x01\x12\x35", b"\xa3\x95\x80", b"FMT,"
_SNIFFED_CHARS = 10_000
"""Any SRT has its first cue by then."""


def read_log(path: Path) -> LogFile:
    """Read a flight log of any known kind, which its first bytes tell."""
    check_readable(path, "flight log", _MAX_BINARY_MB)
    with path.open("rb") as file:
        head = file.read(16)
    if head.startswith(_ULOG_MAGIC):
        from uavpipe.sources.telemetry.ulog import read_ulog

        log = read_ulog(path)
    elif head.startswith((_DATAFLASH_MAGIC, _DATAFLASH_TEXT_MAGIC)) or path.suffix.lower() == ".tlog":
        from uavpipe.sources.telemetry.ardupilot import read_dataflash, read_tlog

        is_tlog = path.suffix.lower() == ".tlog"
        log = read_tlog(path) if is_tlog else read_dataflash(path, text=head.startswith(_DATAFLASH_TEXT_MAGIC))
    elif path.name.lower().startswith(("djiflightrecord", "flightrecord")) and path.suffix.lower() == ".txt":
        raise InputError(f"{path} is DJI's encrypted flight record. Convert it to CSV first, for example with Airdata.")
    elif path.suffix.lower() in (".xlsx", ".xls", ".ods"):
        raise InputError(f"{path} is a spreadsheet. Save it as CSV.")
    else:
        log = _read_text_log(path, read_text(path, "flight log", MAX_FILE_MB))
    if not log.records:
        raise InputError(f"The flight log {path} has no records with a time and a position.")
    return log


def _read_text_log(path: Path, text: str) -> LogFile:
    if CUE.search(text, 0, _SNIFFED_CHARS):
        return read_subtitles(path, srt_cues(text), "SRT")
    if "<gpx" in text[:_SNIFFED_CHARS]:
        from uavpipe.sources.telemetry.gpx import read_gpx

        return read_gpx(path, text)
    if table := read_table(path, text):
        return read_csv_log(table)
    raise InputError(
        f"The flight log {path} is not an SRT, GPX, ULog or ArduPilot file, "
        "nor a CSV with latitude and longitude columns."
    )


def own_log(video: VideoFile, *, with_djmd: bool) -> tuple[LogFile | None, list[str]]:
    """Read a video's own log, and list what was unreadable.

    Each field comes from the first that has it of: the SRT beside the video, its subtitles, and its djmd track.
    """
    beside = find_srt(video.path)
    readers = [
        (beside, lambda: read_log(Path(str(beside)))),
        (video.has_subtitles, lambda: read_subtitles(video.path, video.subtitles(), "subtitle track")),
        (video.has_djmd and with_djmd, lambda: read_djmd(video.path)),
    ]
    logs, problems = [], []
    for read in (read for present, read in readers if present):
        try:
            logs.append(read())
        except InputError as error:
            problems.append(f"{error} It was not used.")
    if len(logs) > 1 and logs[0].path == beside and any(is_elsewhere(logs[0], own) for own in logs[1:]):
        problems.append(f"{logs.pop(0).path.name} is of another place than the log in the video. It was not used.")
    return joined(logs) if logs else None, problems
