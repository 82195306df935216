"""Spread Python work over this machine's processes, or over a Dask cluster.

Results come back in the order of the items. They are the same wherever the work ran, as long as
each item carries its own seed.
"""

from __future__ import annotations

import pickle
import sys
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache
from typing import Any, Self

from bayesmod.errors import InputError
from bayesmod.threads import available_cores, thread_map

CONNECT_SECONDS = 10
# The cost of one item, in seconds, below which spreading the work would slow it down.
WORTH_THREADS, WORTH_PROCESSES = 1e-4, 2e-3
_START_SECONDS = 5


def spread[T, R](
    function: Callable[[T], R],
    items: Iterable[T],
    *,
    cores: int | None = None,
    scheduler: str | None = None,
) -> list[R]:
    """`function` of each item, on `cores` processes or on the workers of a Dask `scheduler`."""
    with Workers(cores, scheduler) as workers:
        return workers.map(function, items)


def spread_if_slow[T, R](
    function: Callable[[T], R],
    items: Sequence[T],
    seconds: float,
    holds_gil: bool,
    cores: int | None = None,
) -> list[R]:
    """On this machine's threads or processes, if that pays for calls of so many `seconds`."""
    if not holds_gil and seconds > WORTH_THREADS:
        return thread_map(function, items, cores or available_cores())
    if holds_gil and seconds * len(items) > _START_SECONDS and can_travel(function):
        return spread(function, items, cores=cores)
    return [function(item) for item in items]


def can_travel(item: object) -> bool:
    import cloudpickle

    try:
        cloudpickle.dumps(item)
    except (pickle.PicklingError, TypeError, ValueError):
        return False
    return True


class Workers:
    """Processes, or a connection to a scheduler, that serve many maps."""

    def __init__(self, cores: int | None = None, scheduler: str | None = None) -> None:
        self.cores = available_cores() if cores is None else cores
        self.client = None if scheduler is None else _connect(scheduler)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.client is not None:
            self.client.close()

    def map[T, R](self, function: Callable[[T], R], items: Iterable[T]) -> list[R]:
        items = list(items)
        if self.client is None and min(self.cores, len(items)) <= 1:
            return [function(item) for item in items]

        import cloudpickle

        # Every task carries all it needs, so a lost worker takes nothing with it.
        packed = cloudpickle.dumps(function)
        tasks = [(packed, cloudpickle.dumps(item)) for item in items]
        results = self._on_processes(tasks) if self.client is None else self._on_cluster(tasks)
        return [cloudpickle.loads(result) for result in results]

    def _on_processes(self, tasks: list[tuple[bytes, bytes]]) -> list[bytes]:
        # Unlike multiprocessing, loky does not run the user's script again in each process.
        from joblib.externals.loky import get_reusable_executor

        pool = get_reusable_executor(self.cores, timeout=60)
        try:
            return list(pool.map(_call, tasks))
        except BaseException:
            pool.shutdown(kill_workers=True)
            raise

    def _on_cluster(self, tasks: list[tuple[bytes, bytes]]) -> list[bytes]:
        assert self.client is not None
        futures = [self.client.submit(_call, task, pure=False) for task in tasks]
        return list(self.client.gather(futures))


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise InputError("a scheduler needs Dask. Install bayesmod[cluster].") from None
    try:
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{scheduler}: no Dask scheduler answers here ({error}). "
            "Give the address that `dask scheduler` printed."
        ) from None
    if not client.nthreads():
        print(f"{scheduler} has no workers yet. Waiting for one.", file=sys.stderr)
    return client


@lru_cache(maxsize=4)
def _unpack(packed: bytes) -> Any:
    """A worker keeps a function, and whatever it has compiled, from one task to the next."""
    import cloudpickle

    return cloudpickle.loads(packed)


def _call(task: tuple[bytes, bytes]) -> bytes:
    import cloudpickle

    function, item = task
    return bytes(cloudpickle.dumps(_unpack(function)(cloudpickle.loads(item))))
