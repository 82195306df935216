"""Solve a Pools model: turn its flows into the kernels' arrays.

Each distinct matrix is assembled once, each distinct (matrix, time) is exponentiated once,
and each distinct start is carried through once.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesmod.arrays import Indices, Tensor
from bayesmod.errors import InputError
from bayesmod.kernels import ops
from bayesmod.kernels.pattern import LANES, Pattern
from bayesmod.model.expression import Expression, expression
from bayesmod.model.field import Field, Level, as_input, concatenate, index_input
from bayesmod.model.scope import Scope

if TYPE_CHECKING:
    from bayesmod.model.processes.pools import Pools

_ZERO, _ONE = expression(0), expression(1)


class _Term(NamedTuple):
    """sign * share * rate, added to the matrix at (target, source)."""

    target: int
    source: int
    share: Expression
    rate: Expression
    sign: float = 1.0


class _Matrices(NamedTuple):
    tensor: Tensor
    level: Level
    pattern: Pattern
    entries: Tensor


class PoolSystem:
    def __init__(self, pools: Pools, scope: Scope) -> None:
        self.pools = pools
        self.scope = scope
        self.index = {name: index for index, name in enumerate(pools.rates)}
        self.losses = self._nonzero(pools.losses)
        self.inputs = self._nonzero(pools.inputs)

    def _nonzero(self, table: dict[str, Expression]) -> dict[str, Expression]:
        return {pool: value for pool, value in table.items() if not self.scope.is_zero(value)}

    def solve(self, wanted: Collection[str]) -> dict[str, Field]:
        needed = {*wanted, *self.index} if "respiration" in wanted else wanted
        outputs, cases = self._steady_state() if self.scope.steady_state else self._at_times(needed)
        if "respired" in wanted and self.scope.steady_state:
            raise InputError(
                "a steady state has no start to count `respired` from. Use `respiration`."
            )
        if "respiration" in wanted:
            fluxes = [
                self.scope.evaluate_at(share, cases)
                * self.scope.evaluate_at(rate, cases)
                * outputs[pool].at(cases)
                for share, (pool, rate) in zip(
                    self._respired(), self.pools.rates.items(), strict=True
                )
            ]
            outputs["respiration"] = Field(sum(fluxes), cases)
        return {name: outputs[name] for name in wanted}

    def _respired(self) -> list[Expression]:
        return [self.pools.respired_share(pool, self.scope) for pool in self.index]

    def _terms(self, rates: dict[str, Expression]) -> list[_Term]:
        terms = []
        for pool, source in self.index.items():
            terms.append(_Term(source, source, _ONE, rates[pool], -1.0))
            for target, share in self.pools.shares_out_of(pool, self.scope).items():
                terms.append(_Term(self.index[target], source, share, rates[pool]))
            if pool in self.losses:
                terms.append(_Term(source, source, _ONE, self.losses[pool], -1.0))
        return terms

    def _at_times(self, wanted: Collection[str]) -> tuple[dict[str, Field], Level]:
        """x(t) = exp(M t) x(0). Inputs flow from one more state, which stays at 1."""
        terms = self._terms(self.pools.rates)
        starts = [self.pools.initial.get(pool, _ZERO) for pool in self.index]
        if self.inputs:
            for pool, amount in self.inputs.items():
                terms.append(_Term(self.index[pool], len(starts), _ONE, amount))
            starts.append(_ONE)
        readouts = {pool: [index] for pool, index in self.index.items()}
        readouts |= {"total": list(self.index.values()), "respired": [len(starts)]}
        readouts = {name: rows for name, rows in readouts.items() if name in wanted}
        if "respired" in wanted:
            flows = zip(self._respired(), self.pools.rates.values(), strict=True)
            terms += [_Term(len(starts), source, *flow) for source, flow in enumerate(flows)]
            starts.append(_ZERO)

        occupied = [
            state for state, start in enumerate(starts) if not self.scope.is_all_zero(start)
        ]
        if self.inputs and all(map(self.scope.is_all_zero, self.inputs.values())):
            occupied.remove(len(self.index))
        matrices = self._assemble(terms, len(starts), starts, occupied)
        elapsed = self.pools.clock.elapsed(self.scope)
        pairs = self.scope.joint([matrices.level, Level.of_values(elapsed, "elapsed")])
        by_time = pairs.first[np.argsort(elapsed[pairs.first], kind="stable")]
        exponentials = ops.exponentiate(
            matrices.tensor,
            index_input(matrices.level.codes[by_time]),
            as_input(elapsed[by_time]),
            index_input(matrices.pattern.diagonal),
            index_input(matrices.pattern.flows),
            ops.Addresses(matrices.pattern.exponential_routines())(),
        )
        position = np.argsort(pairs.codes[by_time])[pairs.codes]
        cases = self._cases(pairs, starts).sorted_by(position)
        which = position[cases.first]
        vectors = self._stack(starts, cases)
        flat = _apply(
            exponentials, LANES, 1, which, vectors, matrices.pattern, [*readouts.values()]
        )
        return _rows_of(flat, list(readouts), cases), cases

    def _steady_state(self) -> tuple[dict[str, Field], Level]:
        """x = -M^-1 b. Without losses M = F diag(k), and F^-1 serves every climate."""
        inert = [pool for pool in self.index if self.pools.is_inert(pool, self.scope)]
        rates = {pool: _ONE if pool in inert else rate for pool, rate in self.pools.rates.items()}
        inputs = [
            (self.pools.initial if pool in inert else self.inputs).get(pool, _ZERO)
            for pool in rates
        ]
        terms = self._terms(rates if self.losses else dict.fromkeys(rates, _ONE))
        negated = [term._replace(sign=-term.sign) for term in terms]
        matrices = self._assemble(negated, len(rates), checked=inputs)
        cases = self._cases(matrices.level, inputs + list(rates.values()))
        inverses = ops.invert(matrices.tensor, matrices.entries)[:, :, None]
        lanes = 1
        if not matrices.level.key:  # One inverse for all cases, which can then go side by side.
            lanes, inverses = LANES, inverses * np.ones(LANES)
            cases = Level(frozenset({"padded"}), cases.codes, -(-cases.size // LANES) * LANES)
        which, rows = matrices.level.codes[cases.first], [[index] for index in range(len(rates))]
        flat = _apply(
            inverses, lanes, lanes, which, self._stack(inputs, cases), matrices.pattern, rows
        )
        divisors = self._stack([_ONE if self.losses else rate for rate in rates.values()], cases)
        stocks = ops.stocks_of(flat, divisors, index_input(range(len(rates))))
        return _rows_of(stocks, [*rates, "total"], cases), cases

    def _cases(self, level: Level, values: Sequence[Expression]) -> Level:
        return self.scope.joint([level, *(self.scope.evaluate(value).level for value in values)])

    def _stack(self, values: Sequence[Expression], level: Level) -> Tensor:
        """Each value for every member of `level`, one value after another."""
        rows = [self.scope.evaluate_at(value, level) for value in values]
        zeros = as_input(np.zeros(level.size))
        return ops.concatenate(*(row if row.ndim else row + zeros for row in rows))

    def _positions(
        self, values: Sequence[Expression], level: Level
    ) -> tuple[Tensor, list[Indices]]:
        """The values end to end, and where each of them is for each member of `level`."""
        distinct = list(dict.fromkeys(values))
        flat, codes = concatenate([self.scope.evaluate(value) for value in distinct])
        return flat, [codes[distinct.index(value)][level.first] for value in values]

    def _assemble(
        self, terms: list[_Term], size: int, checked: list[Expression], occupied: Sequence[int] = ()
    ) -> _Matrices:
        """The kernel refuses any negative value, so it is also shown those that are `checked`."""
        factors = [factor for term in terms for factor in (term.share, term.rate)]
        level = self.scope.joint([self.scope.evaluate(factor).level for factor in factors])
        checked = [
            value for value in checked + self._respired() if not self.scope.evaluate(value).is_data
        ]
        values, positions = self._positions(factors + checked, level)
        # A column of zeros, such as the inputs of a litterbag, costs the kernels nothing.
        used = [i for i, term in enumerate(terms) if not self.scope.is_all_zero(term.rate)]
        pattern = Pattern(size, [(terms[i].target, terms[i].source) for i in used], occupied)
        used = [i for i in used if pattern.direct[terms[i].target, terms[i].source]]
        entries = index_input(pattern.entries)
        by_term = np.stack(positions[: len(factors)], axis=1).reshape(level.size, len(terms), 2)
        tensor = ops.assemble(
            values,
            index_input(by_term[:, used]),
            index_input([pattern.position[terms[i].target, terms[i].source] for i in used]),
            as_input(np.array([terms[i].sign for i in used], dtype=float)),
            entries,
        )
        return _Matrices(tensor, level, pattern, entries)


def _apply(
    blocks: Tensor,
    lanes: int,
    group: int,
    which: Indices,
    vectors: Tensor,
    pattern: Pattern,
    readouts: list[list[int]],
) -> Tensor:
    """For each case, the readouts of matrix which[case] times its column of `vectors`."""
    offsets = which // lanes * pattern.count * lanes + which % lanes
    routines = ops.Addresses(pattern.apply_routines(readouts, lanes, group))()
    shape = index_input([len(readouts), len(which)])
    return ops.apply(blocks, vectors, index_input(offsets[::group]), routines, shape)


def _rows_of(flat: Tensor, names: list[str], cases: Level) -> dict[str, Field]:
    """All outputs point into one vector, which their gradients then also share."""
    size = len(names) * cases.size
    return {
        name: Field(
            flat, Level(frozenset({("output", name)}), cases.codes + row * cases.size, size)
        )
        for row, name in enumerate(names)
    }
