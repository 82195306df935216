"""Spread compiled work, which releases the GIL, over this machine's cores."""

import os
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor

_own = threading.local()


def available_cores() -> int:
    """The cores that this process may use, which on a cluster node is not all of them."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_map[T, R](function: Callable[[T], R], items: Iterable[T], cores: int) -> list[R]:
    cancelled = threading.Event()
    pool = ThreadPoolExecutor(cores, initializer=setattr, initargs=(_own, "cancelled", cancelled))
    try:
        return list(pool.map(function, items))
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def is_cancelled() -> bool:
    """Whether the map that runs this thread has ended, by Ctrl-C or an error. Long waits ask."""
    return hasattr(_own, "cancelled") and _own.cancelled.is_set()
