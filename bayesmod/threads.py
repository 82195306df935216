"""Spread compiled work, which releases the GIL, over this machine's cores."""

import os
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor


def available_cores() -> int:
    """The cores that this process may use, which on a cluster node is not all of them."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def thread_map[T, R](function: Callable[[T], R], items: Iterable[T], cores: int) -> list[R]:
    pool = ThreadPoolExecutor(cores)
    try:
        return list(pool.map(function, items))
    finally:
        pool.shutdown(cancel_futures=True)
