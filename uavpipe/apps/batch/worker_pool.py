"""Shares a machine's cores, memory and cards among workers."""

import math
import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import psutil

from uavpipe.cuda.health import card_failure
from uavpipe.device import choose_device
from uavpipe.settings import DeviceName
from uavpipe.support.machine import usable_cores
from uavpipe.support.worker import Worker

_CORES_A_WORKER, _BYTES_A_WORKER, _WORKERS_A_CARD = 4, 2.5e9, 4
"""One run keeps about four cores busy."""
_CARD_BYTES_A_WORKER = 3e9
"""An estimate for CUDA's own context, two networks, a decoder and the 4K frames in waiting."""


@dataclass(frozen=True)
class WorkerPool:
    size: int
    call: Callable[[Callable[[], Any], float], Any]
    """As `Worker.call`. Up to `size` threads may be in it."""


def workers_for(cores: int, memory_bytes: float, cards: int, card_bytes: float = math.inf) -> int:
    """Give how many workers these cores, this memory and these cards can keep busy. `card_bytes` is the smallest's."""
    by_cores = round(cores / _CORES_A_WORKER)
    a_card = int(max(min(card_bytes / _CARD_BYTES_A_WORKER, _WORKERS_A_CARD), 1))
    wanted = min(max(by_cores, cards), a_card * cards) if cards else by_cores
    return max(min(wanted, int(memory_bytes // _BYTES_A_WORKER)), 1)


def most_workers(device: DeviceName) -> int:
    """Give how many workers this machine can keep busy."""
    cards = choose_device(device).cards()
    return workers_for(usable_cores(), psutil.virtual_memory().available, len(cards), min(cards.values(), default=0))


def call_on(worker: Worker, task: Callable[[], Any], patience_s: float) -> Any:
    """Run a task. If the worker's card has failed, end the worker, so that the next task gets a new one."""
    result, failure = worker.call(partial(_with_card_failure, task), patience_s)
    if failure:
        worker.close()
    return result


def _with_card_failure(task: Callable[[], Any]) -> tuple[Any, str | None]:
    return task(), card_failure()


@contextmanager
def local_pool(size: int, device: DeviceName, stop: threading.Event) -> Iterator[WorkerPool]:
    """Open a pool of worker processes on this machine."""
    cores, cards = usable_cores(), list(choose_device(device).cards())
    idle, workers = queue.LifoQueue[Worker](), []
    for number in range(size):
        card = {"CUDA_VISIBLE_DEVICES": cards[number % len(cards)]} if cards else {}
        workers.append(Worker({"UAVPIPE_THREADS": str(-(-cores // size))} | card, stop))
        idle.put(workers[-1])

    def call(task: Callable[[], Any], patience_s: float) -> Any:
        worker = idle.get()
        try:
            return call_on(worker, task, patience_s)
        finally:
            idle.put(worker)

    try:
        yield WorkerPool(size, call)
    finally:
        for worker in workers:
            worker.close()
