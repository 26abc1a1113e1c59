"""Runs one stage of a pipeline on its own thread."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor


def prefetched[T](items: Iterator[T], depth: int) -> Generator[T, None, None]:
    """Pass on `items`, none of which is None, while a thread makes up to `depth` of them ahead."""
    pool = ThreadPoolExecutor(1)
    try:
        ahead = deque(pool.submit(next, items, None) for _ in range(depth))
        while (item := ahead.popleft().result()) is not None:
            ahead.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)
