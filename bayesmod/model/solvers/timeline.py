"""The steps that a Pools model takes, as tables with a row for each site and step.

A point is a moment and the step that follows it. A pulse is a step that takes no time. Rates,
inputs and pulses are then ordinary expressions over the rows of these tables.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd

from bayesmod.arrays import Array, Floats, Indices
from bayesmod.data.columns import refuse_rows
from bayesmod.errors import InputError, located
from bayesmod.model.expression import Expression, reference
from bayesmod.model.processes.pool_options import SpinUp
from bayesmod.model.scope import Run, Scope
from bayesmod.model.solvers.history import (
    SLACK,
    Histories,
    distinct_times,
    just_after,
    require_few_steps,
)
from bayesmod.model.solvers.reference import (
    averaged,
    carry_deficits,
    reference_names,
    refuse_bomb_carbon,
)

if TYPE_CHECKING:
    from bayesmod.model.processes.pools import Pools

SPAN = reference("length of the step")
# Under constant conditions a step of any length has the steady state as its fixed point.
# A long one keeps slow pools clear of rounding.
_STEADY_SPAN = 1000.0
_SPAN_BITS = 38
_NO_TIMES = np.empty(0)


def arrival(pool: str) -> Expression:
    """1 in the steps that are a pulse into `pool`, and otherwise 0."""
    return reference(f"pulse into {pool} arrives")


class _Points(NamedTuple):
    """`since` is when the conditions of each point began. `pulses` has a column a pulse."""

    time: Floats
    since: Floats
    span: Floats
    pulses: Array

    def without_end(self) -> _Points:
        steps = self.time < self.time[-1]
        return _Points(*(values[steps] for values in self))


def _joined(parts: Sequence[_Points]) -> _Points:
    return _Points(*map(np.concatenate, zip(*parts, strict=True)))


@dataclass
class _Path:
    """The points of one trajectory, and the cycle whose fixed point it starts from."""

    row: int
    points: _Points
    cycle: _Points | None


class Timeline:
    """scope: over the points of all trajectories, and then over those of their cycles.
    bounds, cycle_bounds: the row of `scope` at which each begins, and where the last ends.
    origins: each trajectory's point at the origin.
    points: for each row of the data, its own point (under 0), that at the origin (None), and
        the one that lies each window's length before it.
    """

    def __init__(self, pools: Pools, rows: Scope) -> None:
        parts = [_RunTimeline(pools, run, rows) for run in rows.runs]
        self.runs = [part.run for part in parts]
        self.cycle_runs = [part.cycle_run for part in parts if part.cycle_run]
        self.scope = Scope(self.runs + self.cycle_runs, rows.parameters, shares_rows=True)
        paths = [path for part in parts for path in part.paths]
        self.bounds = np.cumsum([0, *(len(path.points.time) for path in paths)])
        cycles = [len(path.cycle.time) for path in paths if path.cycle]
        self.cycle_bounds = np.cumsum([self.bounds[-1], *cycles])
        firsts = list(zip(parts, (item.start for item in self.scope.run_rows), strict=False))
        self.origins = np.concatenate([first + np.array(part.origins) for part, first in firsts])
        self.points = {
            key: np.concatenate([first + part.points[key] for part, first in firsts])
            for key in parts[0].points
        }
        self.elapsed = np.concatenate([part.times - part.starts for part in parts])
        self.given_pools = parts[0].given_pools

    def at_rows(self) -> Scope:
        """The conditions that hold at each row of the data."""
        points, runs = self.points[0], []
        for run, rows in zip(self.runs, self.scope.run_rows, strict=False):
            own = points[(rows.start <= points) & (points < rows.stop)]
            runs.append(replace(run, table=run.table.iloc[own - rows.start]))
        return Scope(runs, self.scope.parameters, shares_rows=True)


_TIMELINES: WeakKeyDictionary[Scope, Timeline] = WeakKeyDictionary()


def timeline_of(pools: Pools, rows: Scope) -> Timeline:
    """Made once, for both the limits and the solution."""
    if rows not in _TIMELINES:
        _TIMELINES[rows] = Timeline(pools, rows)
    return _TIMELINES[rows]


class _RunTimeline:
    def __init__(self, pools: Pools, run: Run, rows: Scope) -> None:
        self.pools, self.steady_state = pools, rows.steady_state
        self.spin_up = pools.spin_up or SpinUp(steady=False)
        if self.steady_state:
            self.spin_up = replace(self.spin_up, steady=True, run_in=None)
        self.given_pools = [
            pool for pool in pools.initial if not self.spin_up.steady or pools.is_inert(pool, rows)
        ]
        self.histories = histories = Histories(
            pools.drivers, run, pools.clock.time, self._needed(), pools.deficits
        )
        self.pulse_tables = [self._tables_behind(pool) for pool in pools.pulses]
        self._check_options()
        if self.steady_state:
            self.times = self.starts = np.full(len(run.table), (self.spin_up.period or [0.0])[0])
        else:
            joined = Scope([replace(run, table=histories.table)], rows.parameters)
            pools.clock.elapsed(joined)
            self.times, self.starts = pools.clock.times(joined), pools.clock.origins(joined)
        lengths = [] if self.steady_state else [item.length for item in pools.windows.values()]
        self.points = {key: np.zeros(len(run.table), np.int64) for key in (0, None, *lengths)}
        self.paths: list[_Path] = []
        self.origins: list[int] = []
        self.count = 0
        for group in histories.trajectories():
            for start in np.unique(self.starts[group]):
                self._add_path(group[self.starts[group] == start], start)
        self._make_tables(run, rows)

    def _needed(self) -> list[Expression]:
        pools = self.pools
        starts = [pools.initial, pools.radiocarbon.initial if pools.radiocarbon else {}]
        given = [table[pool] for table in starts for pool in self.given_pools if pool in table]
        clock = () if self.steady_state else pools.clock.expressions()
        return [*pools.flows(), *given, *self.spin_up.expressions(), *clock]

    def _tables_behind(self, pool: str) -> list[str]:
        """The driver tables at whose rows the pulses into `pool` arrive."""
        columns = set(self.histories.columns_of([self.pools.pulses[pool]]))
        tables = [name for name, own in self.histories.driven.items() if columns & set(own)]
        if not tables and not self.pools.step:
            raise InputError(
                f"pulses.{pool}: nothing says when they arrive. Give a `step`, or take the "
                "amounts from a table of drivers."
            )
        return tables

    def _check_options(self) -> None:
        pools, spin_up, histories = self.pools, self.spin_up, self.histories
        changes = pools.drivers.tables or pools.step
        if not changes and histories.time in histories.columns_of(pools.flows()):
            raise InputError(
                f"a rate or an input depends on '{histories.time}', and nothing says how often "
                "it changes. Give a `step`."
            )
        if spin_up.steady and not spin_up.period and (pools.drivers.tables or pools.deficits):
            raise InputError(
                "spin_up: an equilibrium needs reference conditions. Name a period of the "
                "drivers, as in mean = [1961, 1991] or cycle = [1961, 1991]."
            )
        if spin_up.steady and spin_up.mean and (any(self.pulse_tables) or pools.deficits):
            raise InputError("spin_up: pulses and deficits have no `mean`. Use `cycle`.")
        if spin_up.steady and pools.radiocarbon:
            refuse_bomb_carbon(pools.radiocarbon, spin_up, histories)

    def _add_path(self, rows: Indices, start: float) -> None:
        row, times, spin_up = int(rows[0]), self.times[rows], self.spin_up
        marks = {
            key: np.full(len(rows), start) if key is None else times - key for key in self.points
        }
        for length, earlier in marks.items():
            if (bad := just_after(earlier) < start).any():
                problem = (
                    f"a window of {length:g} reaches back past the origin. Leave out such rows, "
                    "or state an earlier `origin`."
                )
                refuse_rows(self.histories.table.iloc[rows], bad, None, problem)
            marks[length] = self._on_steps(np.maximum(earlier, start), start, rows)
        self.histories.refuse_uncovered(rows, np.array(start), times)
        if spin_up.period:
            with located("spin_up"):
                self.histories.refuse_uncovered(rows, *map(np.array, spin_up.period))
        points = self._between(row, start, marks[0].max(), start, np.concatenate([*marks.values()]))
        run_in = self._run_in(rows, start)
        origin = self.count + sum(len(part.time) for part in run_in)
        for key, when in marks.items():
            self.points[key][rows] = origin + np.searchsorted(just_after(points.time), when)
        self.origins.append(origin)
        self.count = origin + len(points.time)
        require_few_steps(self.count)
        points = _joined([*run_in, points]) if run_in else points
        self.paths.append(_Path(row, points, self._cycle(row, start) if spin_up.steady else None))

    def _run_in(self, rows: Indices, start: float) -> list[_Points]:
        length, row = self.spin_up.run_in, int(rows[0])
        if not length:
            return []
        if not self.spin_up.period:
            with located("spin_up.run_in"):
                self.histories.refuse_uncovered(rows, np.array(start - length), np.array(start))
            return [self._between(row, start - length, start, start).without_end()]
        begin, end = self.spin_up.period
        whole = self._between(row, begin, end, begin).without_end()
        repeats, rest = divmod(length, end - begin)
        require_few_steps(repeats * len(whole.time))
        return [self._between(row, end - rest, end, begin).without_end(), *[whole] * int(repeats)]

    def _cycle(self, row: int, start: float) -> _Points:
        begin, end = self.spin_up.period or (start, start)
        if self.spin_up.cycle:
            return self._between(row, begin, end, begin).without_end()
        span, count = self.pools.step or _STEADY_SPAN, len(self.pulse_tables)
        pulses = np.array([[True] * count] * bool(count) + [[False] * count], dtype=bool)
        times = np.full(len(pulses), float(begin))
        return _Points(times, times, np.where(pulses.any(axis=1), 0, span), pulses)

    def _on_steps(self, times: Floats, anchor: float, rows: Indices | None = None) -> Floats:
        """In a discrete model, the ends of steps at which these times lie."""
        step = self.pools.step
        if not (self.pools.discrete and step):
            return times
        counts = (times - anchor) / step
        if (bad := np.abs(counts - np.round(counts)) > SLACK).any():
            problem = f"the time {times[bad][0]:g} lies within a discrete step of {step:g}."
            if rows is None:
                raise InputError(f"{problem} Give drivers and periods in whole steps.")
            table = self.histories.table.iloc[rows]
            refuse_rows(table, bad, None, f"{problem} Round it to the end of a step.")
        return anchor + np.round(counts) * step

    def _between(
        self, row: int, begin: float, end: float, anchor: float, marks: Floats = _NO_TIMES
    ) -> _Points:
        """A point at both ends, at each of `marks`, and wherever anything changes."""
        step, grid = self.pools.step, _NO_TIMES
        begin, end = self._on_steps(np.array([begin, end], dtype=float), anchor)
        changes = self._on_steps(self.histories.changes(row, begin, end), anchor)
        if step:
            require_few_steps((end - begin) / step)
            first, last = (begin - anchor) / step, (end - anchor) / step
            grid = anchor + step * np.arange(np.ceil(first - 1e-9), np.floor(last + 1e-9) + 1)
        arrivals = [
            self._on_steps(self._arrivals(row, tables, begin, end), anchor) if tables else grid
            for tables in self.pulse_tables
        ]
        changes = distinct_times(np.concatenate([changes, grid, *arrivals]))
        time = distinct_times(np.concatenate([changes, marks, [end]]))
        since = changes[np.searchsorted(changes, just_after(time), side="right") - 1]
        pulses = np.zeros((len(time), len(arrivals)), dtype=bool)
        points = _Points(time, since, np.append(np.diff(time), 0), pulses)
        if not arrivals:
            return points
        arrives = pulses.copy()
        for index, times in enumerate(arrivals):
            arrives[np.searchsorted(just_after(time), times).clip(max=len(time) - 1), index] = True
        at = np.flatnonzero(arrives.any(axis=1))
        added = _Points(time[at], since[at], np.zeros(len(at)), arrives[at])
        return _Points(
            *(np.insert(old, at, new, 0) for old, new in zip(points, added, strict=True))
        )

    def _arrivals(self, row: int, tables: list[str], begin: float, end: float) -> Floats:
        records = [self.histories.records[name][row] for name in tables]
        first, *others = (record.beginnings(begin, end, held_too=True) for record in records)
        if any(
            len(distinct_times(np.append(first, item))) > min(len(first), len(item))
            for item in others
        ):
            raise InputError(
                f"pulses: one reads the tables {' and '.join(tables)}, whose times differ. "
                "Put its columns in one table."
            )
        return first

    def _table(self, parts: list[_Points]) -> pd.DataFrame:
        pools, points = self.pools, _joined(parts)
        ahead = 2 * SLACK * pools.step if pools.discrete and pools.step else 0.0
        rows = np.array([path.row for path in self.paths])
        table = self.histories.conditions(rows, [part.since + ahead for part in parts])
        # Steps that are equal but for rounding then share their exponentials.
        fraction, exponent = np.frexp(points.span)
        span = np.ldexp(np.round(np.ldexp(fraction, _SPAN_BITS)), exponent - _SPAN_BITS)
        columns = {SPAN.names[0]: span, str(self.histories.time): points.since}
        for pool, arrives in zip(pools.pulses, points.pulses.T, strict=True):
            columns[arrival(pool).names[0]] = arrives.astype(float)
        return table.assign(**columns)

    def _make_tables(self, run: Run, rows: Scope) -> None:
        spin_up, paths = self.spin_up, [path.points for path in self.paths]
        cycles = [path.cycle for path in self.paths if path.cycle]
        self.run = replace(run, table=self._table(paths))
        self.cycle_run: Run | None = None
        if cycles:
            table = self._table(cycles)
            if spin_up.mean:
                owners = np.array([path.row for path in self.paths])
                for name, means in averaged(self.histories, owners, spin_up.mean).items():
                    table[name] = np.repeat(means, [len(cycle.time) for cycle in cycles])
            names = reference_names(run.names, spin_up.set, self.pools)
            self.cycle_run = replace(run, names=names, table=table)
        for name, deficit in self.pools.deficits.items():
            starts = np.zeros(len(paths))
            for stage, parts in ((self.cycle_run, cycles), (self.run, paths)):
                if stage:
                    lengths = np.array([len(part.time) for part in parts])
                    flowing = ~_joined(parts).pulses.any(axis=1)
                    scope, settle = Scope([stage], rows.parameters), stage is self.cycle_run
                    values = carry_deficits(deficit, scope, flowing, lengths, starts, settle)
                    stage.table[name], starts = values, values[np.cumsum(lengths) - 1]
        if self.steady_state and self.cycle_run:
            firsts = np.cumsum([0, *(len(cycle.time) for cycle in cycles[:-1])])
            held = np.repeat(firsts, [len(path.time) for path in paths])
            self.run = replace(self.cycle_run, table=self.cycle_run.table.iloc[held])
