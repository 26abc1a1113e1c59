"""Workers on the machines of a Ray cluster. Each must have uavpipe, and see the files under the same paths."""

import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

from uavpipe.apps.batch.worker_pool import WorkerPool, call_on, workers_for
from uavpipe.errors import InputError, UavpipeError
from uavpipe.settings import DeviceName
from uavpipe.support.worker import StoppedError, Worker

_RETRIES, _CONNECT_S = 3, 10
"""For a worker or machine that dies; and how long a cluster that is up may take to answer."""


@contextmanager
def ray_pool(address: str, workers: int | None, device: DeviceName, stop: threading.Event) -> Iterator[WorkerPool]:
    """Open a pool whose tasks run on a Ray cluster."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    try:
        import ray
    except ImportError as error:
        raise InputError(
            "--ray needs Ray. Install uavpipe with its extra: pip install --ignore-requires-python '.[ray]'"
        ) from error
    _check_reachable(address)
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ValueError) as error:
        raise InputError(f"Cannot join the Ray cluster at {address}: {str(error).splitlines()[0]}") from error
    try:
        size, needs = _shares([node["Resources"] for node in ray.nodes() if node["Alive"]], device)
        remote = ray.remote(**needs, max_retries=_RETRIES, max_calls=0)(_call_here)

        def call(task: Callable[[], Any], patience_s: float) -> Any:
            pending = remote.remote(task, patience_s, int(needs["num_cpus"]))
            try:
                while not ray.wait([pending], timeout=0.2)[0]:
                    if stop.is_set():
                        ray.cancel(pending, force=True)
                        raise StoppedError
                result, failure = ray.get(pending)
            except ray.exceptions.RayError as error:
                raise UavpipeError(f"Ray could not run it: {str(error).strip().splitlines()[-1]}") from error
            if failure:
                raise failure
            return result

        yield WorkerPool(workers or size, call)
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would try for minutes, and would start a cluster of its own for 'local'."""
    if address == "auto":
        return
    host, _, port = address.removeprefix("ray://").rpartition(":")
    if not (host and port.isdigit() and int(port) < 2**16):
        raise InputError(f"--ray should be the head's HOST:PORT, or auto, not {address}.")
    try:
        socket.create_connection((host.strip("[]"), int(port)), _CONNECT_S).close()
    except OSError as error:
        raise InputError(f"No Ray cluster answers at {address}: {error.strerror or 'timed out'}.") from error


def _shares(nodes: list[dict[str, float]], device: DeviceName) -> tuple[int, dict[str, float]]:
    """How many tasks fit at once, and what each takes. Where there are cards, only their machines work."""
    on_cards = device == "cuda" or (device == "auto" and any(node.get("GPU") for node in nodes))
    able = [(n["CPU"], n["memory"], n.get("GPU", 0) * on_cards) for n in nodes if n.get("CPU")]
    able = [node for node in able if node[2] or not on_cards]
    if not able:
        raise InputError(f"The Ray cluster has no machine with {'a GPU' if on_cards else 'a CPU'} to offer.")
    counts = [workers_for(int(cores), memory_bytes, int(cards)) for cores, memory_bytes, cards in able]
    cores = max(min(node[0] // count for node, count in zip(able, counts, strict=True)), 1)
    cards = min(node[2] and 1 / -(-count // node[2]) for node, count in zip(able, counts, strict=True))
    return sum(counts), {"num_cpus": cores, "num_gpus": cards}


@cache
def _worker(threads: int, cards: str | None) -> Worker:
    """Ray uses its processes again, so the models stay loaded from one task to the next."""
    return Worker({"UAVPIPE_THREADS": str(threads)}, threading.Event())


def _call_here(task: Callable[[], Any], patience_s: float, threads: int) -> tuple[Any, UavpipeError | None]:
    try:
        return call_on(_worker(threads, os.environ.get("CUDA_VISIBLE_DEVICES")), task, patience_s), None
    except UavpipeError as error:
        return None, error
