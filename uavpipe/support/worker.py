"""A process that takes one task after another, so that a crash or a hang costs one task and no more."""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from typing import IO, Any

from uavpipe.errors import UavpipeError
from uavpipe.support.progress import heartbeat
from uavpipe.support.verbose import log_as_the_parent_does

_ALIVE, _BEAT, _DONE, _FAILED, _GONE = range(5)
_POLL_S, _START_S = 0.1, 120
"""The second allows for importing torch on a busy machine."""


class StoppedError(UavpipeError):
    """A stop was asked for."""

    def __init__(self, message: str = "It was stopped before it was done.") -> None:
        super().__init__(message)


class _DiedError(UavpipeError):
    pass


class Worker:
    """The process starts with the first task, and again after it has died."""

    def __init__(self, environment: Mapping[str, str], stop: threading.Event) -> None:
        self._environment, self._stop = environment, stop
        self._process: subprocess.Popen | None = None
        self._replies: queue.Queue[tuple[int, Any]] = queue.Queue()

    def call[T](self, task: Callable[[], T], patience_s: float) -> T:
        """Run a task in the worker, and once more if the worker crashes.

        It raises UavpipeError if the task fails, or makes no progress for `patience_s`.
        """
        try:
            return self._try(task, patience_s)
        except _DiedError:
            pass
        try:
            return self._try(task, patience_s)
        except _DiedError as error:
            raise UavpipeError(str(error)) from error

    def close(self) -> None:
        """End the worker's process."""
        if process := self._process:
            self._process = None
            process.kill()
            process.wait()
            with contextlib.suppress(OSError):
                process.stdin and process.stdin.close()

    def _try[T](self, task: Callable[[], T], patience_s: float) -> T:
        process = self._process or self._start()
        assert process.stdin
        with contextlib.suppress(OSError):  # if it has died, the replies say so
            _send(process.stdin, task)
        deadline_s = time.monotonic() + _START_S
        while not self._stop.is_set() and time.monotonic() < deadline_s:
            with contextlib.suppress(queue.Empty):
                kind, value = self._replies.get(timeout=_POLL_S)
                if kind == _DONE:
                    return value
                if kind == _FAILED:
                    raise value
                if kind == _GONE:
                    status = process.wait()
                    self.close()
                    how = signal.strsignal(-status) if status < 0 else f"exit status {status}"
                    raise _DiedError(f"The process that worked on it crashed twice ({how}).")
                deadline_s = time.monotonic() + patience_s
        self.close()
        if self._stop.is_set():
            raise StoppedError
        raise UavpipeError(f"It hung: there was no progress for {patience_s:.0f} s.")

    def _start(self) -> subprocess.Popen:
        self._replies = replies = queue.Queue[tuple[int, Any]]()
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | dict(self._environment),
        )
        threading.Thread(target=_listen, args=(process.stdout, replies), daemon=True).start()
        return process


def serve() -> None:
    """Run tasks, as the worker. It ends as soon as nobody reads its replies, so it doesn't outlive a killed parent.

    Only this thread reads the input, between tasks. On Windows, a thread that waits on it hangs any other that
    loads a library such as SciPy's.
    """
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    log_as_the_parent_does()
    replies, lock = os.fdopen(os.dup(1), "wb"), threading.Lock()
    os.dup2(2, 1)  # libraries print

    def reply(kind: int, value: Any = None) -> None:
        try:
            with lock:
                _send(replies, (kind, value))
        except OSError:
            os._exit(0)

    def beat() -> None:
        while True:
            time.sleep(_POLL_S)
            if has_progressed := heartbeat.is_set():
                heartbeat.clear()
            reply(_BEAT if has_progressed else _ALIVE)

    threading.Thread(target=beat, daemon=True).start()
    for task in _messages(sys.stdin.buffer):
        reply(_BEAT)
        try:
            reply(_DONE, task())
        except UavpipeError as error:
            reply(_FAILED, error)
        except Exception as error:  # whatever one video does, the others must go on
            reply(_FAILED, UavpipeError(f"It failed with {type(error).__name__}: {error}"))
    os._exit(0)


def _send(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _messages(pipe: IO[bytes]) -> Iterator[Any]:
    with pipe, contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


def _listen(pipe: IO[bytes], replies: queue.Queue[tuple[int, Any]]) -> None:
    try:
        for message in _messages(pipe):
            if message[0] != _ALIVE:
                replies.put(message)
    finally:
        replies.put((_GONE, None))
