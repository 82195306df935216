"""Run nutpie's NUTS on a compiled density. Every use of its private interface is here.

nutpie's own way in compiles the model again on every run, so it is handed our C function.
"""

import importlib.machinery
import importlib.util
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
import pyarrow
from numba import types

from bayesmod.arrays import Array, Floats
from bayesmod.errors import InputError
from bayesmod.kernels import pointers
from bayesmod.kernels.native import NativeFunction
from bayesmod.threads import available_cores

_STATISTICS = {
    "diverging": "diverging",
    "energy": "energy",
    "logp": "lp",
    "n_steps": "n_steps",
    "depth": "tree_depth",
    "step_size": "step_size",
    "mean_tree_accept": "acceptance_rate",
}
# A chain's table: the density, its table, a count of rejections, and where it raised, if it did.
_REJECTIONS, _HAS_RAISED, _POINT = 2, 3, 4


class DensityRaised(Exception):
    def __init__(self, point: Floats) -> None:
        super().__init__(point)
        self.point = point


@dataclass(frozen=True)
class Chain:
    positions: Floats
    statistics: dict[str, Array]
    rejections: int


def _for_nutpie(size: Any, point: Any, gradient: Any, value: Any, table_pointer: Any) -> Any:
    """To nutpie 0 is success, a positive status rejects the point, and a negative one stops."""
    count = np.int64(size)
    table = numba.carray(table_pointer, _POINT + count, np.int64)
    at = pointers.address_of
    status = pointers.call_density(table[0], count, at(point), at(gradient), at(value), table[1])
    if status == pointers.FINITE:
        return 0
    if status == pointers.NOT_FINITE:
        table[_REJECTIONS] += 1
        return 4
    table[_HAS_RAISED] = 1
    for index in range(count):
        table[_POINT + index] = np.float64(point[index]).view(np.int64)
    return -1


def _copy(size: Any, expanded_size: Any, point: Any, expanded: Any, table: Any) -> Any:
    for index in range(size):
        expanded[index] = point[index]
    return 0


@cache
def _c_functions() -> tuple[Any, Any]:
    doubles = types.CPointer(types.float64)
    copy = types.int64(types.uint64, types.uint64, doubles, doubles, types.voidptr)
    return (
        numba.cfunc(pointers.DENSITY_SIGNATURE, cache=True)(_for_nutpie),
        numba.cfunc(copy, cache=True)(_copy),
    )


@cache
def _library() -> Any:
    """nutpie's compiled part alone. Its package would import ArviZ and Matplotlib as well."""
    name = "nutpie._lib"
    if name not in sys.modules:
        package = importlib.util.find_spec("nutpie")
        assert package is not None
        spec = importlib.machinery.PathFinder.find_spec(name, package.submodule_search_locations)
        assert spec is not None and spec.loader is not None
        sys.modules[name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(sys.modules[name])
    return sys.modules[name]


class _Running:
    """One chain, which nutpie runs in a thread of its own."""

    def __init__(
        self, density: NativeFunction, start: Floats, seed: int, options: dict[str, Any]
    ) -> None:
        library, (log_density, copy), size = _library(), _c_functions(), density.size
        self.tune = options["num_tune"]
        self.table = np.zeros(_POINT + size, dtype=np.int64)
        self.table[:2] = density.address, density.table_address
        self.finished_draws = finished_draws = [0]
        tries, sizes, address = iter(range(10**6)), dict[str, int](), self.table.ctypes.data

        def first_point(seed: int) -> Floats:
            """nutpie asks again if the gradient is 0 or not finite at the last start."""
            return start + np.random.default_rng(seed).normal(0, 1e-3 * next(tries), size)

        def count(progress: Any) -> None:
            finished_draws[0] = progress[0].finished_draws

        variables = library.PyVariable.new_variables(["z"], ["float64"], [(size,)], sizes, {})
        model = library.PyMcModel(
            library.LogpFunc(log_density.address, address, (density, self.table)),
            library.ExpandFunc(size, size, copy.address, address, self.table),
            *(variables, size, sizes, {}, first_point, None),
        )
        settings = library.PyNutsSettings.Diag(seed)
        settings.update({**options, "num_chains": 1})
        display, storage = library.ProgressType.none(), library.PyStorage.arrow()
        self.sampler = library.PySampler.from_pymc(settings, 1, model, display, count, 100, storage)

    def wait(self, seconds: float) -> Chain | None:
        try:
            self.sampler.wait(seconds)
        except TimeoutError:
            return None
        except RuntimeError as error:
            if self.table[_HAS_RAISED]:
                raise DensityRaised(self.table[_POINT:].view(np.float64)) from None
            if "initialization points failed" in str(error):
                raise InputError(
                    "NUTS found no start with a usable gradient: the posterior is flat, or ends "
                    "at a cliff. Bound the priors to where the model gives a number, or use the "
                    "method 'de'."
                ) from None
            raise
        return _read_chain(self.sampler.take_results(), self.tune, int(self.table[_REJECTIONS]))

    def so_far(self) -> Chain | None:
        if self.finished_draws[0] <= self.tune + 1:
            return None
        return _read_chain(self.sampler.inspect(), self.tune, int(self.table[_REJECTIONS]))

    def cancel(self) -> None:
        if not self.table[_HAS_RAISED] and not self.sampler.is_empty(ignore_error=True):
            self.sampler.abort()


type Peek = Callable[[], list[Chain]]


def run_nuts(
    density: NativeFunction,
    starts: Floats,
    seeds: Sequence[int],
    *,
    tune: int,
    draws: int,
    target_accept: float,
    cores: int = 1,
    report: Callable[[float, Peek], None] = lambda *_: None,
    rescue: Callable[[Peek], None] = lambda _: None,
) -> list[Chain]:
    """One chain from each start, each a run of its own, so that the cores change no draw.

    `report` is told the share of the work that is done. It and, at Ctrl-C, `rescue` are given a
    function that returns the chains so far, or none unless each of them has a draw.
    """
    options = {"num_tune": tune, "num_draws": draws, "target_accept": target_accept}
    # With every core in use, the system shares them among the chains and none sits idle.
    at_a_time = len(starts) if cores >= available_cores() else cores
    running: list[_Running] = []
    chains: list[Chain] = []

    def peek() -> list[Chain]:
        found = [*chains, *filter(None, (item.so_far() for item in running))]
        return found if len(found) == len(starts) else []

    try:
        while len(chains) < len(starts):
            while len(running) < at_a_time and (index := len(chains) + len(running)) < len(starts):
                running.append(_Running(density, starts[index], int(seeds[index]), options))
            if chain := running[0].wait(0.1):
                chains.append(chain)
                del running[0]
            else:
                under_way = sum(item.finished_draws[0] for item in running) / (tune + draws)
                report((len(chains) + under_way) / len(starts), peek)
    except KeyboardInterrupt:
        rescue(peek)
        raise
    finally:
        for item in running:
            item.cancel()
    return chains


def _read_chain(trace: Any, tune: int, rejections: int) -> Chain:
    (draws,), (statistics,) = trace.get_arrow_trace()

    def column(batch: Any, name: str) -> Any:
        return pyarrow.array(batch.column(name))[tune:]

    positions = column(draws, "z").flatten().to_numpy().reshape(draws.num_rows - tune, -1)
    named = {ours: column(statistics, name).to_numpy(False) for name, ours in _STATISTICS.items()}
    return Chain(positions, named, rejections)
