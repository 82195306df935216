"""Evaluate names and expressions over the stacked rows of several runs.

All data sets go through the process as one batch, which keeps the graph small and so the
compile short.
"""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any

import numpy as np
import pandas as pd

from bayesmod.arrays import Array, Floats, Tensor
from bayesmod.data.columns import MissingInput, find_column, numbers, refuse_rows, source_of
from bayesmod.errors import InputError, closest
from bayesmod.kernels.interpret import evaluate_fixed
from bayesmod.model.algebra import GROUP_NDIM, to_tensor
from bayesmod.model.expression import Expression
from bayesmod.model.field import Field, Level, as_input, concatenate
from bayesmod.model.groups import GroupTerm
from bayesmod.model.meaning import Column, Meaning, Namespace, Output, Parameter
from bayesmod.model.varied import by_group, varied_parameter

#: The key, among a scope's parameters, of a formula's coefficients as one vector.
COEFFICIENTS = "`coefficients"


@dataclass(frozen=True, eq=False)
class Run:
    """One pass of the process over the rows of a table."""

    names: Namespace
    table: pd.DataFrame
    side_tables: Mapping[str, pd.DataFrame] = dataclasses.field(default_factory=dict)
    #: The table that `table` was cut from, with the rows that observe nothing. None if it is whole.
    whole_table: pd.DataFrame | None = None


class Scope:
    """`parameters` holds their tensors, and `outputs` the process's, once it is solved.

    With `shares_rows`, a value is computed once for all rows that agree in its columns.
    """

    def __init__(
        self,
        runs: Sequence[Run],
        parameters: Mapping[str, Tensor],
        *,
        outputs: Mapping[str, Field] | None = None,
        shares_rows: bool = False,
    ) -> None:
        self.runs = runs
        self.parameters = parameters
        self.outputs = outputs or {}
        self.shares_rows = shares_rows
        ends = list(accumulate((len(run.table) for run in runs), initial=0))
        self.run_rows = [slice(start, stop) for start, stop in pairwise(ends)]
        self.rows = ends[-1]
        self.steady_state = runs[0].names.dataset.steady_state
        self._whole = Level.whole(self.rows)
        self._names: dict[str, Field] = {}
        self._values: dict[Expression, Field] = {}
        self._zero: dict[str, bool] = {}

    def with_names(self, **changes: Any) -> "Scope":
        """The same rows, under a changed `Namespace`."""
        change = dataclasses.replace
        runs = [change(run, names=change(run.names, **changes)) for run in self.runs]
        return Scope(runs, self.parameters, shares_rows=self.shares_rows)

    def of_data(self) -> "Scope":
        return self.with_names(data_only=True)

    def group_effects(self, term: GroupTerm) -> list[Field]:
        return by_group(
            self, term.grouping, [self.parameter(term.effect(x)) for x in term.subjects]
        )

    def parameter(self, name: str) -> Tensor:
        if name not in self.parameters:
            raise MissingInput(f"the parameter '{name}' has no value. Give it one.")
        return self.parameters[name]

    def evaluate(self, value: Expression) -> Field:
        """One number for each row."""
        field = self._evaluate(value)
        if field.tensor.ndim == GROUP_NDIM:
            raise InputError(f'"{value}" has a value for each column of a group. Take its mean().')
        return field

    def evaluate_at(self, value: Expression, level: Level) -> Tensor:
        """The values for the members of `level`, computed there rather than gathered."""
        self.evaluate(value)
        return to_tensor(value, {name: self.lookup(name).at(level) for name in value.names})

    def _evaluate(self, value: Expression) -> Field:
        if value not in self._values:
            self._values[value] = self.apply(lambda known: to_tensor(value, known), value.names)
        return self._values[value]

    def apply(
        self, function: Callable[[Mapping[str, Tensor]], Tensor], names: Sequence[str]
    ) -> Field:
        """Call `function` on the values of `names`, lined up with one another."""
        fields = {name: self.lookup(name) for name in names}
        level = self.joint([field.level for field in fields.values()])
        tensor = function({name: field.at(level) for name, field in fields.items()})
        return Field(tensor, level if tensor.ndim else self._whole)

    def joint(self, levels: Sequence[Level]) -> Level:
        return Level.joint([self._whole, *levels])

    def data(self, value: Expression) -> Floats:
        """The numbers, row by row, of an expression that must not depend on a parameter."""
        field = self.evaluate(value)
        if not field.is_data:
            raise InputError(
                f'"{value}" depends on a parameter. Use only columns and numbers here.'
            )
        return np.atleast_1d(evaluate_fixed([field.tensor])[0])[field.level.codes]

    def is_zero(self, value: Expression) -> bool:
        """Whether the model alone, whatever the data, makes this zero in every run."""
        return value.is_zero(self._name_is_zero)

    def _name_is_zero(self, name: str) -> bool:
        if name not in self._zero:
            self._zero[name] = all(
                isinstance(meaning, Expression) and self.is_zero(meaning)
                for meaning in {run.names.meaning(name) for run in self.runs}
            )
        return self._zero[name]

    def is_all_zero(self, value: Expression) -> bool:
        """Whether these data make it zero in every row."""
        return self.evaluate(value).is_data and not self.data(value).any()

    def refuse(self, bad: Array, problem: str) -> None:
        """Raise `problem` at the `bad` rows of the first table that has any."""
        for run, rows in zip(self.runs, self.run_rows, strict=True):
            refuse_rows(run.table, bad[rows], None, problem)

    def lookup(self, name: str) -> Field:
        if name not in self._names:
            meanings = [run.names.meaning(name) for run in self.runs]
            if len(set(meanings)) == 1 and not isinstance(meanings[0], Column):
                self._names[name] = self._shared_meaning(meanings[0])
            elif all(isinstance(item, Column) or _is_number(item) for item in meanings):
                self._names[name] = self._columns(name, meanings)
            else:
                self._names[name] = self._run_by_run(name, meanings)
        return self._names[name]

    def _shared_meaning(self, meaning: Expression | Parameter | Output) -> Field:
        if isinstance(meaning, Expression):
            return self._evaluate(meaning)
        if isinstance(meaning, Output):
            return self.outputs[meaning.name]
        names = self.runs[0].names
        if meaning.name in names.model.groups and not names.typical:
            return varied_parameter(self, meaning.name)
        return Field(self.parameter(meaning.name), self._whole)

    def _columns(self, name: str, meanings: Sequence[Meaning]) -> Field:
        parts = [_read(run, meaning) for run, meaning in zip(self.runs, meanings, strict=True)]
        if len({part.shape[:-1] for part in parts}) > 1:
            raise InputError(f"'{name}' has more columns in one data set than another. Match them.")
        values = np.concatenate(parts, axis=-1)
        level = Level.of_values(values, ("column", name)) if self.shares_rows else None
        level = level or Level.every_row(self.rows)
        return Field(as_input(values[..., level.first], name), level)

    def _run_by_run(self, name: str, meanings: Sequence[Meaning]) -> Field:
        """A name that means one thing in some runs and another in the others."""
        groups = [
            [index for index, other in enumerate(meanings) if other == meaning]
            for meaning in dict.fromkeys(meanings)
        ]
        fields = []
        for group in groups:
            runs = [self.runs[index] for index in group]
            field = Scope(runs, self.parameters, shares_rows=self.shares_rows).lookup(name)
            if field.tensor.ndim == GROUP_NDIM:
                raise InputError(f"the group '{name}' cannot be `set`. Bind it under `columns`.")
            fields.append(field)
        flat, positions = concatenate(fields)
        codes, rows = np.empty(self.rows, dtype=np.int64), np.arange(self.rows)
        for group, where in zip(groups, positions, strict=True):
            codes[np.concatenate([rows[self.run_rows[index]] for index in group])] = where
        size = sum(field.level.size for field in fields)
        return Field(flat, Level(frozenset({("by run", name)}), codes, size))


def scope_without_rows(names: Namespace, parameters: Mapping[str, Tensor]) -> Scope:
    """For expressions of parameters alone."""
    return Scope(
        [Run(dataclasses.replace(names, typical=True), pd.DataFrame(index=[0]))], parameters
    )


def _is_number(meaning: Meaning) -> bool:
    return isinstance(meaning, Expression) and meaning.number is not None


def _read(run: Run, meaning: Meaning) -> Floats:
    if isinstance(meaning, Expression):
        return np.full(len(run.table), meaning.number)
    assert isinstance(meaning, Column)
    if isinstance(meaning.name, tuple):
        return np.stack([numbers(run.table, column) for column in meaning.name])
    if find_column(run.table, meaning.name) is None and not run.names.data_only:
        model = run.names.model
        known = [*map(str, run.table.columns), *model.parameters, *model.fixed, *model.definitions]
        match = closest(meaning.name, known)
        add = f"Did you mean '{match}'? If not, add" if match else "Add"
        raise MissingInput(
            f"{source_of(run.table)}: there is no column '{meaning.name}', nor a parameter or "
            f"definition of that name. {add} the column, give the name a prior, or define it."
        )
    return numbers(run.table, meaning.name)
