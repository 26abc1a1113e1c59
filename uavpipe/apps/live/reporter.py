"""Keeps a watch's report current. It is made in another process, whose time and memory the feeds don't feel."""

import os
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from uavpipe.apps.live.context import WatchContext
from uavpipe.apps.live.snapshot import write_snapshot
from uavpipe.errors import UavpipeError
from uavpipe.store.manifest import Manifest
from uavpipe.support.worker import StoppedError, Worker

_FIRST_S, _MIN_PAUSE_S, _QUIET_PAUSE_S = 5, 10, 120
"""Soon enough for someone who watches. Without new findings, only the coverage and the gaps change."""
_PAUSE_PER_WORK = 8
"""The report takes no more than a ninth of a core."""
_PATIENCE_S = 1800
"""Far longer than the largest report takes."""


class Reporter:
    """Writes the report of one watch."""

    def __init__(self, folder: Path, manifest: Manifest, shared: WatchContext, say: Callable[[str], None]) -> None:
        self._task, self._shared, self._say = partial(_write_quietly, folder, manifest), shared, say

    def keep_current(self, stop: threading.Event) -> None:
        """Write the report soon after new findings, until a stop."""
        pause_s, written_id, written_s = float(_FIRST_S), -1, 0.0
        while not stop.wait(pause_s):
            started_s, last_id, pause_s = time.monotonic(), self._shared.event_log.last_id, 1
            if last_id != written_id or started_s - written_s > _QUIET_PAUSE_S:
                self.write(stop)
                written_id, written_s = last_id, time.monotonic()
                pause_s = max(_MIN_PAUSE_S, _PAUSE_PER_WORK * (written_s - started_s))

    def write(self, stop: threading.Event) -> None:
        """Write the report once."""
        worker = Worker({}, stop)
        try:
            worker.call(self._task, _PATIENCE_S)
        except StoppedError:
            pass
        except UavpipeError as error:
            self._say(f"The report could not be brought up to date. {error}")
        finally:
            worker.close()


def _write_quietly(folder: Path, manifest: Manifest) -> None:
    if hasattr(os, "nice"):
        os.nice(5)
    write_snapshot(folder, manifest)
