"""The batch's pool of workers, on this machine or on a cluster, opened when there is something to do."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import Any

from uavpipe.apps.batch.cluster import ray_pool
from uavpipe.apps.batch.worker_pool import WorkerPool, local_pool, most_workers
from uavpipe.settings import DeviceName


class Workers(ExitStack):
    def __init__(
        self, most: int | None, ray_address: str | None, device: DeviceName, stop: threading.Event, patience_s: float
    ) -> None:
        super().__init__()
        self._most, self._ray_address, self._device = most, ray_address, device
        self.stop, self.patience_s = stop, patience_s
        self._pool: WorkerPool | None = None

    @property
    def pool(self) -> WorkerPool:
        """Give the pool that is open, or open one."""
        return self._pool or self._pool_for(1)

    def each[T](self, action: Callable[[WorkerPool, Any], T], items: Sequence[Any]) -> list[T]:
        """Run `action` on each item side by side, and give the results in order."""
        if not items:
            return []
        pool = self._pool_for(len(items))
        with ThreadPoolExecutor(pool.size) as threads:
            return list(threads.map(partial(action, pool), items))

    def _pool_for(self, items: int) -> WorkerPool:
        """Start a pool in which few items share out all the cores. One of another size is closed first."""
        if self._ray_address:
            self._pool = self._pool or self.enter_context(
                ray_pool(self._ray_address, self._most, self._device, self.stop)
            )
            return self._pool
        size = min(self._most or most_workers(self._device), items)
        if not (self._pool and self._pool.size == size):
            self.close()
            self._pool = self.enter_context(local_pool(size, self._device, self.stop))
        return self._pool
