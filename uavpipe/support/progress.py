"""Time spent by stage, and the progress bar."""

import threading
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tqdm import tqdm

tqdm.set_lock(threading.RLock())  # tqdm's default is a named semaphore, which a killed worker would leak

heartbeat = threading.Event()
"""Set at each step of a job. Whoever guards against a hang clears it, and waits for it to be set again."""


class Timer:
    """Sums wall-clock seconds by stage. Stages on different threads overlap."""

    def __init__(self) -> None:
        self._started_s = time.perf_counter()
        self._seconds: dict[str, float] = defaultdict(float)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        """Add the time of a block to a stage's."""
        started_s = time.perf_counter()
        try:
            yield
        finally:
            self._seconds[name] += time.perf_counter() - started_s
            heartbeat.set()

    def timed[T](self, name: str, items: Iterable[T]) -> Iterator[T]:
        """Pass on `items`, none of which is None, counting the wait for each."""
        iterator = iter(items)
        while True:
            with self.stage(name):
                item = next(iterator, None)
            if item is None:
                return
            yield item

    def seconds(self) -> dict[str, float]:
        """Give the seconds of each stage, and in all."""
        total = {"total": time.perf_counter() - self._started_s}
        return {name: round(seconds, 2) for name, seconds in (self._seconds | total).items()}


def progress_bar(label: str, frames: int | None, shown: bool) -> tqdm:
    """Make a bar that counts frames."""
    layout = "{desc}: {percentage:3.0f}%|{bar}| {n_fmt}/{total_fmt} frames, {remaining} left" if frames else None
    return tqdm(
        desc=label, total=frames, unit=" frames", bar_format=layout, disable=not shown, mininterval=0.5, smoothing=0.1
    )
