"""Run many fits of one model."""

import inspect
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from bayesmod.inference.progress import Progress
from bayesmod.inference.sampling import sample
from bayesmod.model.model import Model
from bayesmod.model.training import Data
from bayesmod.threads import available_cores
from bayesmod.workers import spread

# About what it costs to start processes and import the libraries in them.
_START_SECONDS = 3.0

#: Ctrl-C stops the whole series of fits, and does not just cut one short.
sample_quietly = partial(sample, progress=False, keep_partial=False)


class _Settled(Model):
    def learn(self, data: Data) -> Model:
        return self


def settled(model: Model, learned: Mapping[str, Any] | None) -> Model:
    """A model that keeps these default priors and scales, whatever it is fitted to."""
    arguments = {name: getattr(model, name) for name in inspect.signature(Model).parameters}
    arguments["learned"] = learned
    return _Settled(**arguments)


def run_all[T, R](
    job: Callable[..., R],
    items: Sequence[T],
    name: str,
    *,
    cores: int | None = None,
    scheduler: str | None = None,
    progress: bool = True,
) -> list[R]:
    """`job(item, cores=...)` for each item, which must carry its own seed.

    Jobs run here, with their chains side by side, until the rest would repay starting processes.
    By then the model is compiled, and no process compiles it again.
    """
    results: list[R] = []
    cores = available_cores() if cores is None else cores
    with Progress(progress).stage(name) as advance:
        for item in items if scheduler is None else ():
            started = time.perf_counter()
            results.append(job(item, cores=cores))
            advance(len(results) / len(items))
            left = len(items) - len(results)
            saving = (time.perf_counter() - started) * left * (1 - 1 / cores)
            # The first job's time is mostly that of compiling.
            if len(results) > 1 and left >= cores and saving > _START_SECONDS:
                break
        rest = items[len(results) :]
        return results + spread(partial(job, cores=1), rest, cores=cores, scheduler=scheduler)
