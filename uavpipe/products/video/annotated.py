"""annotated.mp4. It is drawn in a second pass, so it shows exactly the findings, ids and outlines of the files."""

import threading
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import numpy as np
from tqdm import tqdm

from uavpipe.products.video.annotator import Annotator
from uavpipe.products.video.canvas import Canvas
from uavpipe.products.video.overlay import Outlines
from uavpipe.products.video.writer import VideoWriter
from uavpipe.results import Finding
from uavpipe.sources.video.frame import Frame
from uavpipe.sources.video.recording import Recording
from uavpipe.sources.video.yuv import Nv12Maker
from uavpipe.store.names import ANNOTATED_DRAFT
from uavpipe.support.progress import heartbeat
from uavpipe.support.stopping import out_of_time


@dataclass(frozen=True)
class Drawing:
    video: Recording
    frames: int
    """Those that were surveyed."""
    findings: Sequence[Finding]
    outlines_on: Callable[[Frame, np.ndarray], Outlines]
    """Takes each frame in order, with its luma."""


def output_size_px(source_px: tuple[int, int], full_size: bool, short_px: int = 1080) -> tuple[int, int]:
    """Give the annotated video's size: never enlarged, and even, as 4:2:0 colour needs."""
    shrink = 1.0 if full_size else min(1.0, short_px * 16 / 9 / max(source_px), short_px / min(source_px))
    width, height = (2 * int(side * shrink / 2 + 1e-6) for side in source_px)
    return width, height


def write_annotated(
    target: Path,
    drawing: Drawing,
    colours: Mapping[str, str],
    size_px: tuple[int, int],
    encoder: str,
    stop: threading.Event,
    bar: tqdm,
) -> str | None:
    """Draw the findings on a video, and give a note if it is not whole. What is written always plays."""
    video, maker = drawing.video, Nv12Maker()
    annotator = Annotator({name: colours[name] for name in sorted({each.class_name for each in drawing.findings})})
    is_out_of_time = out_of_time(stop)
    draft = target.with_name(ANNOTATED_DRAFT)
    writer = VideoWriter(draft, size_px, video.rate, video.time_base, encoder=encoder)
    note = None
    try:
        for frame in islice(video.frames(), drawing.frames):
            if frame.index and is_out_of_time():
                note = f"{target.name} ends at {frame.time_s:.1f} s, because the run was stopped."
                break
            picture = frame.nv12(size_px, maker)
            canvas = Canvas(picture)
            annotator.draw(canvas, drawing.outlines_on(frame, canvas.pixels), frame.size_px)
            writer.write(picture, frame.time_s)
            bar.update()
            heartbeat.set()
        writer.close()
    except (OSError, av.FFmpegError) as error:
        if not writer.salvage():
            draft.unlink(missing_ok=True)
            return f"{target.name} could not be written: {error.strerror}."
        note = f"{target.name} ends early: {error.strerror}."
    draft.replace(target)
    return note
