"""Turn the flows of a Pools model into the kernels' arrays, each distinct matrix once."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from bayesmod.arrays import Floats, Indices, Tensor
from bayesmod.kernels import ops
from bayesmod.kernels.pattern import Pattern
from bayesmod.model.expression import Expression, expression
from bayesmod.model.field import Level, as_input, concatenate, index_input
from bayesmod.model.parser import Call
from bayesmod.model.scope import Scope

if TYPE_CHECKING:
    from bayesmod.model.processes.pools import Pools

ZERO, ONE = expression(0), expression(1)
# Similar times need as many squarings. Sorting further would scatter rows beyond the cache.
_SORTED_TOGETHER = 2048


def call(function: str, *arguments: Expression) -> Expression:
    return Expression(Call(function, tuple(argument.tree for argument in arguments)))


class Term(NamedTuple):
    """sign * share * rate, added to the matrix at (target, source)."""

    target: int
    source: int
    share: Expression
    rate: Expression
    sign: float = 1.0


class Matrices(NamedTuple):
    tensor: Tensor
    level: Level
    pattern: Pattern
    entries: Tensor


class PoolMatrices:
    def __init__(self, pools: Pools, scope: Scope) -> None:
        self.pools = pools
        self.scope = scope
        self.index = {name: index for index, name in enumerate(pools.rates)}
        self.losses = self.nonzero(pools.losses)
        self.inputs = self.nonzero(pools.inputs)

    def nonzero(self, table: dict[str, Expression]) -> dict[str, Expression]:
        return {pool: value for pool, value in table.items() if not self.scope.is_zero(value)}

    def respired(self) -> list[Expression]:
        return [self.pools.respired_share(pool, self.scope) for pool in self.index]

    def terms(self, rates: dict[str, Expression]) -> list[Term]:
        terms = []
        for pool, source in self.index.items():
            terms.append(Term(source, source, ONE, rates[pool], -1.0))
            for target, share in self.pools.shares_out_of(pool, self.scope).items():
                terms.append(Term(self.index[target], source, share, rates[pool]))
            if pool in self.losses:
                terms.append(Term(source, source, ONE, self.losses[pool], -1.0))
        return terms

    def exponentiate(self, matrices: Matrices, elapsed: Floats) -> tuple[Tensor, Level, Indices]:
        """The exponential of each distinct (matrix, time), those pairs, and each row's place."""
        pairs = self.scope.joint([matrices.level, Level.of_values(elapsed, "elapsed")])
        windows = np.arange(pairs.size) // _SORTED_TOGETHER
        by_time = pairs.first[np.lexsort((elapsed[pairs.first], windows))]
        exponentials = ops.exponentiate(
            matrices.tensor,
            index_input(matrices.level.codes[by_time]),
            as_input(elapsed[by_time]),
            index_input(matrices.pattern.diagonal),
            index_input(matrices.pattern.flows),
            ops.Addresses(matrices.pattern.exponential_routines())(),
        )
        position = np.argsort(pairs.codes[by_time])[pairs.codes]
        return exponentials, pairs, position

    def cases(self, level: Level, values: Sequence[Expression]) -> Level:
        return self.scope.joint([level, *(self.scope.evaluate(value).level for value in values)])

    def stack(self, values: Sequence[Expression], level: Level) -> Tensor:
        """Each value for every member of `level`, one value after another."""
        rows = [self.scope.evaluate_at(value, level) for value in values]
        zeros = as_input(np.zeros(level.size))
        return ops.concatenate(*(row if row.ndim else row + zeros for row in rows))

    def positions(self, values: Sequence[Expression], level: Level) -> tuple[Tensor, list[Indices]]:
        """The values end to end, and where each of them is for each member of `level`."""
        distinct = list(dict.fromkeys(values))
        flat, codes = concatenate([self.scope.evaluate(value) for value in distinct])
        return flat, [codes[distinct.index(value)][level.first] for value in values]

    def assemble(
        self, terms: list[Term], size: int, checked: list[Expression], occupied: Sequence[int] = ()
    ) -> Matrices:
        """The kernel refuses any negative value, so it is also shown those that are `checked`."""
        factors = [factor for term in terms for factor in (term.share, term.rate)]
        level = self.scope.joint([self.scope.evaluate(factor).level for factor in factors])
        checked = [
            value for value in checked + self.respired() if not self.scope.evaluate(value).is_data
        ]
        values, positions = self.positions(factors + checked, level)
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
        return Matrices(tensor, level, pattern, entries)


def apply(
    blocks: Tensor,
    lanes: int,
    group: int,
    which: Indices,
    vectors: Tensor,
    pattern: Pattern,
    readouts: list[list[int]],
) -> Tensor:
    """For each case, the readouts of matrix which[case] times its column of `vectors`."""
    offsets = offsets_of(which, lanes, pattern)
    routines = ops.Addresses(pattern.apply_routines(readouts, lanes, group))()
    shape = index_input([len(readouts), len(which)])
    return ops.apply(blocks, vectors, index_input(offsets[::group]), routines, shape)


def offsets_of(which: Indices, lanes: int, pattern: Pattern) -> Indices:
    """Where matrices begin, among blocks that hold `lanes` of them side by side."""
    return which // lanes * pattern.count * lanes + which % lanes
