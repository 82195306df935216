"""The conditions of a spin-up, and the water deficits that it hands on to the run."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from bayesmod.arrays import Array, Floats, Indices
from bayesmod.data.columns import numbers
from bayesmod.errors import InputError, located, require_known
from bayesmod.model.expression import Expression
from bayesmod.model.meaning import Namespace
from bayesmod.model.overrides import layered, names_behind
from bayesmod.model.processes.pool_options import Deficit, Radiocarbon, SpinUp
from bayesmod.model.scope import Scope
from bayesmod.model.solvers.history import Histories

if TYPE_CHECKING:
    from bayesmod.model.processes.pools import Pools

_BOMB_YEARS = (1956, 2300)
_MOST_CYCLES = 10_000


def reference_names(names: Namespace, changes: Mapping[str, Expression], pools: Pools) -> Namespace:
    with located("spin_up.set"):
        require_known(changes, names_behind(names, pools.flows()), "name")
    return replace(names, overrides=layered(changes, names.overrides))


def averaged(histories: Histories, rows: Indices, period: Sequence[float]) -> dict[str, Floats]:
    """Each driver's mean over `period`, at the site of each of `rows`."""
    begin, end = period
    changes = [histories.changes(row, begin, end) for row in rows]
    changes = [times[times < end] for times in changes]
    weights = np.concatenate([np.diff(times, append=end) for times in changes]) / (end - begin)
    firsts = np.cumsum([0, *map(len, changes[:-1])])
    table = histories.conditions(rows, changes)
    columns = [name for names in histories.driven.values() for name in names]
    return {name: np.add.reduceat(numbers(table, name) * weights, firsts) for name in columns}


def refuse_bomb_carbon(radiocarbon: Radiocarbon, spin_up: SpinUp, histories: Histories) -> None:
    names = names_behind(histories.run.names, [radiocarbon.atmosphere])
    driven = {name for columns in histories.driven.values() for name in columns}
    is_record = driven & set(histories.columns_of([radiocarbon.atmosphere]))
    first, last = _BOMB_YEARS
    after_bombs = spin_up.period and first < spin_up.period[1] < last
    if is_record and after_bombs and not spin_up.set.keys() & set(names):
        raise InputError(
            "spin_up: soils were never at equilibrium with bomb radiocarbon. End the period by "
            f"{first}, or give the atmosphere a pre-bomb value under spin_up.set."
        )


def carry_deficits(
    deficit: Deficit, scope: Scope, flowing: Array, lengths: Indices, starts: Floats, settle: bool
) -> Floats:
    """The deficit after each row of `scope`, whose trajectories have these `lengths`.

    To `settle`, each trajectory is repeated until it ends as it starts.
    """
    balance, limit = scope.data(deficit.balance) * flowing, scope.data(deficit.limit)
    scope.refuse(limit > 0, f"the limit of a deficit, {deficit.limit}, is above 0. Negate it.")
    firsts, values = np.cumsum(lengths) - lengths, np.empty(scope.rows)
    for _ in range(_MOST_CYCLES):
        state = starts.copy()
        for step in range(lengths.max()):
            live = np.flatnonzero(step < lengths)
            rows, before = firsts[live] + step, state[live]
            driest = np.minimum(limit[rows], before)
            values[rows] = state[live] = np.clip(before + balance[rows], driest, 0)
        if not settle or np.allclose(state, starts, rtol=0, atol=1e-9):
            return values
        starts = state
    raise InputError("spin_up: the deficit does not settle. Check its balance and its limit.")
