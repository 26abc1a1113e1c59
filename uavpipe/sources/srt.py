"""Finds the SRT beside a video, and cuts it into its cues."""

import re
from collections.abc import Iterator
from pathlib import Path

# Records are found by this line, since some hold empty lines and lone numbers.
CUE = re.compile(r"(\d{1,3}):(\d{1,2}):(\d{1,2})(?:[,.](\d{1,6}))?[ \t]{0,8}-->")
MAX_FILE_MB = 300
"""Of any log that is text."""


def find_srt(video: Path) -> Path | None:
    """Find the SRT of the same name beside the video, in any letter case."""
    wanted = f"{video.stem}.srt".casefold()
    matches = sorted(path for path in video.parent.glob("*") if path.name.casefold() == wanted)
    return next((path for path in matches if path.stem == video.stem), matches[0] if matches else None)


def srt_cues(text: str) -> Iterator[tuple[float, str]]:
    """Yield the start and the text of each subtitle in an SRT."""
    cues = list(CUE.finditer(text))
    for cue, end in zip(cues, [cue.start() for cue in cues[1:]] + [len(text)], strict=False):
        hours, minutes, seconds, fraction = cue.groups("0")
        yield 3600 * int(hours) + 60 * int(minutes) + float(f"{seconds}.{fraction}"), text[cue.end() : end]
