"""Run nutpie's NUTS on a compiled density. Every use of its private interface is here.

nutpie's own way in compiles the model again on every run, so it is handed our C function.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import numba
import numpy as np
import nutpie
import pyarrow
from numba import types
from nutpie import _lib
from nutpie.sample import CompiledModel

from bayesmod.arrays import Array, Floats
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


@dataclass(frozen=True)
class _Model(CompiledModel):
    density: NativeFunction
    table: Array
    start: Floats

    @property
    def n_dim(self) -> int:
        return self.density.size

    def _make_sampler(self, settings: Any, _: Any, cores: int, *options: Any) -> Any:
        density, copy = _c_functions()
        size, table = self.n_dim, self.table.ctypes.data
        sizes: dict[str, int] = {}
        variables = _lib.PyVariable.new_variables(["z"], ["float64"], [(size,)], sizes, {})
        tries = iter(range(10**6))

        def start(seed: int) -> Floats:
            """nutpie asks again if the gradient is 0 or not finite at the last start."""
            return self.start + np.random.default_rng(seed).normal(0, 1e-3 * next(tries), size)

        model = _lib.PyMcModel(
            _lib.LogpFunc(density.address, table, self),
            _lib.ExpandFunc(size, size, copy.address, table, self),
            *(variables, size, sizes, {}, start, None),
        )
        return _lib.PySampler.from_pymc(settings, cores, model, *options)


def run_nuts(
    density: NativeFunction,
    starts: Floats,
    seeds: Sequence[int],
    *,
    tune: int,
    draws: int,
    target_accept: float,
    cores: int,
    report: Callable[[float], None],
) -> list[Chain]:
    """One chain from each start. `report` is told the share of the work that is done.

    Each chain is a run of its own, so that the draws do not depend on the number of cores.
    """
    done = [0] * len(starts)
    # With every core in use, the system shares them among the chains and none sits idle.
    at_a_time = len(starts) if cores >= available_cores() else cores

    def launch(chain: int) -> tuple[_Model, Any]:
        def count(progress: Any) -> None:
            done[chain] = progress[0].finished_draws

        table = np.zeros(_POINT + density.size, dtype=np.int64)
        table[:2] = density.address, density.table_address
        model = _Model({}, density, table, starts[chain])
        return model, nutpie.sample(
            model,
            **{"draws": draws, "tune": tune, "target_accept": target_accept},
            **{"chains": 1, "cores": 1, "seed": int(seeds[chain]), "blocking": False},
            **{"progress_bar": False, "progress_callback": count, "return_raw_trace": True},
        )

    def finish(model: _Model, sampler: Any) -> Chain:
        while True:
            try:
                return _read_chain(sampler.wait(timeout=0.1), tune, int(model.table[_REJECTIONS]))
            except TimeoutError:
                report(sum(done) / (len(starts) * (tune + draws)))
            except RuntimeError:
                if model.table[_HAS_RAISED]:
                    raise DensityRaised(model.table[_POINT:].view(np.float64)) from None
                raise

    running = [launch(chain) for chain in range(min(at_a_time, len(starts)))]
    chains: list[Chain] = []
    try:
        while running:
            chains.append(finish(*running[0]))
            del running[0]
            if (following := len(chains) + len(running)) < len(starts):
                running.append(launch(following))
    finally:
        for model, sampler in running:
            if not model.table[_HAS_RAISED]:
                sampler.cancel()
    return chains


def _read_chain(trace: Any, tune: int, rejections: int) -> Chain:
    (draws,), (statistics,) = trace.get_arrow_trace()

    def column(batch: Any, name: str) -> Any:
        return pyarrow.array(batch.column(name))[tune:]

    positions = column(draws, "z").flatten().to_numpy().reshape(draws.num_rows - tune, -1)
    named = {ours: column(statistics, name).to_numpy(False) for name, ours in _STATISTICS.items()}
    return Chain(positions, named, rejections)
