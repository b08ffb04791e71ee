"""Spreading work over the cores, in flat memory."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

A = TypeVar("A")
B = TypeVar("B")


def cores() -> int:
    """How many threads a job may use: OMP_NUM_THREADS, or else the cores that this process may run on."""
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    wanted = os.environ.get("OMP_NUM_THREADS", "")
    return (int(wanted) if wanted.isdecimal() else 0) or allowed


def in_threads(work: Callable[[A], B], items: Iterable[A], threads: int | None = None) -> Iterator[B]:
    """Results in order, with only a few held at a time. By default there is a thread for each core."""
    threads = threads or cores()
    pool = ThreadPoolExecutor(threads)
    try:
        pending: deque[Future[B]] = deque()
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def one_ahead(items: Iterable[A]) -> Iterator[A]:
    """The same items, each made in another thread while the one before is in use."""
    iterator, pool = ((item,) for item in items), ThreadPoolExecutor(1)
    try:
        coming = pool.submit(next, iterator, None)
        while made := coming.result():
            coming = pool.submit(next, iterator, None)
            yield made[0]
    finally:
        pool.shutdown(wait=False)  # the garbage collector may close this from a thread that `coming` waits for
