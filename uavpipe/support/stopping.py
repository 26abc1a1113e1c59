"""Turns Ctrl-C into a request to stop, so that a run can save what it has."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType

from uavpipe.support.progress import heartbeat

AFTER_STOP_S = 3.0
"""How long a stage goes on when a stop came before it began: enough for something to show, and soon over."""


def out_of_time(stop: threading.Event) -> Callable[[], bool]:
    """Give a stage that begins now its test of whether it must end."""
    deadline_s = time.monotonic() + (AFTER_STOP_S if stop.is_set() else 0)
    return lambda: stop.is_set() and time.monotonic() > deadline_s


def work_until(stop: threading.Event) -> Callable[[], bool]:
    """Give the test of `out_of_time`, which also shows a watching batch that the stage makes progress."""
    is_out_of_time = out_of_time(stop)

    def must_stop() -> bool:
        heartbeat.set()
        return is_out_of_time()

    return must_stop


@contextmanager
def stop_on_signals(*signals: signal.Signals) -> Iterator[threading.Event]:
    """Give an event that these signals set. Python delivers signals to the main thread alone."""
    stop = threading.Event()

    def request_stop(number: int, frame: FrameType | None) -> None:
        stop.set()

    on_main_thread = threading.current_thread() is threading.main_thread()
    earlier = {number: signal.signal(number, request_stop) for number in signals if on_main_thread}
    try:
        yield stop
    finally:
        for number, handler in earlier.items():
            signal.signal(number, handler)
