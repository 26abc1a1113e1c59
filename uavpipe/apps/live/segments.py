"""The annotated video of live feeds: files of a minute or so, of which the oldest make room for the newest."""

import contextlib
import re
import shutil
import threading
from collections import deque
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from uavpipe.products.video.writer import VideoWriter
from uavpipe.settings import LiveSettings
from uavpipe.sources.stream import FRAMES_PER_S

_OURS = re.compile(r"(\d{8}T\d{6}\.\d{3})Z-.+\.mp4")
_KEPT_FREE_BYTES = 200e6
"""For the findings, which matter more."""
_OVERSHOOT_BYTES = 500_000
"""A file grows by a fragment at a time."""
_OPEN_SHARE = 0.1
"""Of the cap, for the files that are being written."""


class SegmentStore:
    """The closed segments of all feeds. It deletes no file that it did not name."""

    def __init__(self, folder: Path, settings: LiveSettings, feeds: int) -> None:
        folder.mkdir(exist_ok=True)
        self.folder, self.segment_s, self._lock = folder, settings.segment_s, threading.Lock()
        cap_bytes = settings.max_video_gb * 1e9
        self.segment_bytes = _OPEN_SHARE * cap_bytes / feeds
        self._room_bytes = (1 - _OPEN_SHARE) * cap_bytes - _OVERSHOOT_BYTES * feeds
        self._closed = deque((p, p.stat().st_size) for p in sorted(folder.iterdir()) if _OURS.fullmatch(p.name))
        self._bytes = sum(size for _, size in self._closed)

    def make_room(self, closed: Path | None) -> bool:
        """Take a segment that was just closed, delete the oldest, and tell whether there is room for another."""
        with self._lock:
            if closed and closed.exists():
                self._closed.append((closed, closed.stat().st_size))
                self._bytes += self._closed[-1][1]
            while self._closed and (self._bytes > self._room_bytes or not self._has_room()):
                path, size_bytes = self._closed.popleft()
                self._bytes -= size_bytes
                path.unlink(missing_ok=True)
            return self._has_room()

    def _has_room(self) -> bool:
        return shutil.disk_usage(self.folder).free > _KEPT_FREE_BYTES


class Recorder:
    """For one feed. A segment plays while it grows, and after a crash."""

    def __init__(self, segment_store: SegmentStore, feed: str) -> None:
        self._segment_store, self._feed = segment_store, feed
        self._open: tuple[VideoWriter, Path, tuple[int, ...], float] | None = None

    def write(self, rgb: np.ndarray, time_s: float) -> bool:
        """Write a frame, and tell whether that worked."""
        try:
            if self._open:
                _, path, shape, start_s = self._open
                is_full = path.exists() and path.stat().st_size > self._segment_store.segment_bytes
                if is_full or shape != rgb.shape or time_s - start_s >= self._segment_store.segment_s:
                    self.close()
            if not (self._open or self._begin(rgb.shape, time_s)):
                return False
            assert self._open
            self._open[0].write(rgb, time_s - self._open[3])
        except (OSError, av.FFmpegError):
            self.close()
            return False
        return True

    def close(self) -> None:
        """End the current segment."""
        if self._open:
            (writer, path, *_), self._open = self._open, None
            with contextlib.suppress(OSError):
                try:
                    writer.close()
                except (OSError, av.FFmpegError):
                    writer.salvage()
                self._segment_store.make_room(path)

    def _begin(self, shape: tuple[int, ...], time_s: float) -> bool:
        self._segment_store.folder.mkdir(exist_ok=True)
        if self._segment_store.make_room(None):
            stamp = f"{datetime.now(UTC):%Y%m%dT%H%M%S.%f}"[:-3]
            path = self._segment_store.folder / f"{stamp}Z-{self._feed}.mp4"
            writer = VideoWriter(path, (shape[1], shape[0]), Fraction(FRAMES_PER_S), Fraction(1, 1000), live=True)
            self._open = writer, path, shape, time_s
        return bool(self._open)
