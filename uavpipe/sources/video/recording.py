"""One recording, in however many files the camera split it into."""

import math
from bisect import bisect_right
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

import numpy as np

from uavpipe.sources.video.colour import PROFILES
from uavpipe.sources.video.decoding import SkipPolicy
from uavpipe.sources.video.frame import Frame
from uavpipe.sources.video.reader import VideoFile
from uavpipe.support.machine import usable_cores

_LARGE_PIXELS = 1920 * 1088
"""Above it, decoding costs more than all the rest of a run."""


class Recording:
    """Frames are numbered and timed from the start of the first part."""

    def __init__(self, parts: Sequence[VideoFile], colour: str) -> None:
        self.parts, self.colour = parts, colour
        self.size_px, self.rate, self.time_base = parts[0].size_px, parts[0].rate, parts[0].time_base
        *self.starts_s, self.duration_s = np.cumsum([0, *(part.duration_s for part in parts)]).tolist()
        self.expected_frames = sum(part.expected_frames or 0 for part in parts) or None
        self.is_large = math.prod(self.size_px) > _LARGE_PIXELS

    @property
    def damage(self) -> list[str]:
        """Say what could not be read, once `frames` has run."""
        return [
            f"{part.path.name}: {text}" if len(self.parts) > 1 else text for part in self.parts for text in part.damage
        ]

    @property
    def decoder(self) -> str:
        """Name the decoders of its parts."""
        return " and ".join(sorted({part.decoder.name for part in self.parts}))

    def frames(self, policy: SkipPolicy | None = None) -> Iterator[Frame]:
        """Yield the frames of all parts, counted and timed as one video."""
        index, time_s = 0, -1.0
        for part, start_s in zip(self.parts, self.starts_s, strict=True):
            start_s = max(start_s, time_s + 1e-3)
            for frame in part.frames(policy):
                time_s = start_s + frame.time_s
                yield replace(frame, index=index, time_s=time_s, profile=PROFILES.get(self.colour))
                index += frame.stands_for

    def samples(
        self, count: int, size_px: tuple[int, int] | None = None, *, i_frames: bool = False
    ) -> list[np.ndarray]:
        """Give RGB pictures from all through it, found without decoding the rest."""
        with ThreadPoolExecutor(min(usable_cores(), count) if i_frames else 1) as pool:  # one I-frame takes one core
            frames = pool.map(partial(self.frame_near, i_frame=i_frames), self.sample_times_s(count))
            return [frame.rgb(size_px) for frame in frames]

    def sample_times_s(self, count: int) -> list[float]:
        """Spread moments evenly through it."""
        return [(number + 0.5) / count * self.duration_s for number in range(count)]

    def frame_near(self, time_s: float, *, i_frame: bool = False) -> Frame:
        """Find a frame near a moment, as `VideoFile.frames_near` does."""
        with closing(self.frames_near(time_s, i_frame=i_frame)) as frames:
            return next(frames)

    def frames_near(self, time_s: float, *, i_frame: bool = False) -> Generator[Frame, None, None]:
        """Yield the frames from near a moment to the end of its part."""
        number = bisect_right(self.starts_s, time_s) - 1
        for frame in self.parts[number].frames_near(time_s - self.starts_s[number], i_frame=i_frame):
            yield replace(frame, profile=PROFILES.get(self.colour))
