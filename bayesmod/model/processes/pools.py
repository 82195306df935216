"""Linear compartment models: how they are declared."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import reduce
from typing import TYPE_CHECKING, Any, Self

from bayesmod.errors import InputError, located, require_known, require_type
from bayesmod.model.expression import (
    Expression,
    ExpressionLike,
    as_texts,
    expression,
    expressions,
)
from bayesmod.model.parser import Call, Node, Number
from bayesmod.model.processes.base import Limit, Process
from bayesmod.model.processes.clock import Clock

if TYPE_CHECKING:
    from bayesmod.model.field import Field
    from bayesmod.model.scope import Scope

MAX_POOLS = 60
TOTALS = ("total", "respired", "respiration")

type Table = Mapping[str, ExpressionLike]


class Pools(Process):
    """Pools that each lose carbon in proportion to what they hold.

    pools: each pool's decay rate, per unit of time.
    transfers: `{"fast -> slow": share}` of what decays. The rest is respired.
    inputs: what enters each pool per unit of time.
    initial: the stocks at the time origin; 0 where not given.
    losses: further rates, such as leaching, whose carbon is neither passed on nor respired.
    time, origin: the column of times, and the time of `initial`.

    The outputs are each pool's stock, their `total`, the carbon `respired` since the origin,
    and the rate of `respiration`.
    """

    key = "pools"
    spec_keys = (
        *("pools", "transfers", "inputs", "initial", "losses"),
        *("time", "origin", "define", "source"),
    )
    has_steady_state = True
    shares_rows = True

    def __init__(
        self,
        pools: Table,
        *,
        transfers: Table | None = None,
        inputs: Table | None = None,
        initial: Table | None = None,
        losses: Table | None = None,
        time: str = "time",
        origin: float | str | None = None,
        define: Table | None = None,
        source: str = "",
    ) -> None:
        self.rates = expressions(pools, "pools")
        if not 1 <= len(self.rates) <= MAX_POOLS:
            raise InputError(f"pools: there are {len(self.rates)}. Give from 1 to {MAX_POOLS}.")
        if taken := [name for name in self.rates if name in TOTALS]:
            raise InputError(f"pools: '{taken[0]}' is the name of an output. Rename the pool.")
        self.transfers: dict[tuple[str, str], Expression] = {}
        for route, share in expressions(transfers, "transfers").items():
            self.transfers[self._route(route)] = share
        self.inputs = self._by_pool(inputs, "inputs")
        self.initial = self._by_pool(initial, "initial")
        self.losses = self._by_pool(losses, "losses")
        if not self.inputs and not self.initial:
            raise InputError("the pools would stay empty. Give `initial` stocks or `inputs`.")
        self.clock = Clock(time, origin)
        self.define = expressions(define, "define")
        self.source = require_type(source, str, "a citation")

    def _route(self, route: str) -> tuple[str, str]:
        source, arrow, target = (part.strip() for part in str(route).partition("->"))
        with located(f"transfers.{route}"):
            if not arrow:
                raise InputError('a transfer names two pools. Write it as "fast -> slow".')
            require_known([source, target], self.rates, "pool")
            if (source, target) in self.transfers:
                raise InputError("this transfer is given twice. Remove one.")
        return source, target

    def _by_pool(self, table: Table | None, where: str) -> dict[str, Expression]:
        parsed = expressions(table, where)
        with located(where):
            require_known(parsed, self.rates, "pool")
        return parsed

    @property
    def outputs(self) -> tuple[str, ...]:
        return (*TOTALS, *self.rates)

    def expressions(self) -> Iterator[Expression]:
        for table in (self.rates, self.transfers, self.inputs, self.initial, self.losses):
            yield from table.values()
        yield from self.clock.expressions()

    def shares_out_of(self, pool: str, scope: Scope) -> dict[str, Expression]:
        return {
            target: share
            for (source, target), share in self.transfers.items()
            if source == pool and not scope.is_zero(share)
        }

    def respired_share(self, pool: str, scope: Scope) -> Expression:
        shares = [share.tree for share in self.shares_out_of(pool, scope).values()]
        whole: Node = Number(1.0)
        return Expression(reduce(lambda left, share: Call("-", (left, share)), shares, whole))

    def solve(self, scope: Scope, wanted: Collection[str]) -> dict[str, Field]:
        from bayesmod.model.solvers.pool_system import PoolSystem

        return PoolSystem(self, scope).solve(wanted)

    def limits(self, scope: Scope) -> Iterator[Limit]:
        remedy = "Correct the value, or choose a prior such as LogNormal or between(0, high)."
        tables = {"decay rate": self.rates, "input": self.inputs, "loss rate": self.losses}
        if not scope.steady_state:
            tables["initial stock"] = self.initial
        for what, table in tables.items():
            for pool, value in table.items():
                yield Limit(value, f"the {what} of pool {pool}, {value}, is negative", remedy)
        for pool, rate in self.rates.items():
            shares = self.shares_out_of(pool, scope)
            for target, share in shares.items():
                yield Limit(share, f"the transfer {pool} -> {target}, {share}, is negative", remedy)
            yield Limit(
                self.respired_share(pool, scope),
                f"the shares out of pool {pool} ({', '.join(map(str, shares.values()))}) "
                "sum to more than 1, which would create carbon",
                'Lower them, or give them a prior that cannot: "a, b" = "shares()".',
            )
            if scope.steady_state and not self.is_inert(pool, scope):
                outflow = Call("+", (rate.tree, self.losses.get(pool, expression(0)).tree))
                yield Limit(
                    Expression(outflow),
                    f"pool {pool} has no steady state, as its decay rate, {rate}, is 0",
                    "Leave out such rows, or compare with the stocks at a time.",
                    strict=True,
                )

    def is_inert(self, pool: str, scope: Scope) -> bool:
        """Whether nothing enters or leaves, so that even its steady state is its start."""
        flows = [table[pool] for table in (self.rates, self.inputs, self.losses) if pool in table]
        flows += [share for (_, target), share in self.transfers.items() if target == pool]
        return all(map(scope.is_zero, flows))

    def describe(self) -> list[str]:
        lines = [self.source] if self.source else []
        for pool, rate in self.rates.items():
            lines.append(f"pool {pool} decays at {rate}")
            routes = [
                f"{share} to {to}" for (of, to), share in self.transfers.items() if of == pool
            ]
            details = ["sends " + ", ".join(routes)] if routes else []
            tables = {"starts at": self.initial, "receives": self.inputs, "loses at": self.losses}
            details += [f"{verb} {table[pool]}" for verb, table in tables.items() if pool in table]
            lines += ["    " + "; ".join(details)] if details else []
        return lines

    def to_spec(self) -> dict[str, Any]:
        return {
            "pools": as_texts(self.rates),
            "transfers": {
                " -> ".join(route): str(share) for route, share in self.transfers.items()
            },
            "inputs": as_texts(self.inputs),
            "initial": as_texts(self.initial),
            "losses": as_texts(self.losses),
            "time": self.clock.time,
            "origin": self.clock.origin,
            "define": as_texts(self.define),
            "source": self.source,
        }

    @classmethod
    def from_spec(cls, spec: Mapping[str, Any]) -> Self:
        return cls(**spec)
