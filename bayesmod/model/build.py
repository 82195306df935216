"""The one place where a `pm.Model` is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

from bayesmod.arrays import Array, Floats, Indices, Tensor
from bayesmod.data.columns import MissingInput
from bayesmod.errors import InputError
from bayesmod.model.expression import Expression
from bayesmod.model.field import Field, Level, as_input
from bayesmod.model.limits import check_limits
from bayesmod.model.meaning import Namespace, Output
from bayesmod.model.model import Model
from bayesmod.model.naming import check_against_table, variable_name
from bayesmod.model.observation import Observation
from bayesmod.model.parameters import create_derived, create_parameters, scope_without_rows
from bayesmod.model.processes.base import Limit
from bayesmod.model.scope import Run, Scope
from bayesmod.model.training import Data, observed_values, split_tables, tables_for


@dataclass(frozen=True)
class Target:
    """An observed column, or another quantity to predict, on some rows of one table.

    `variable` is None where the noise is unknown, as for new rows without their sd column.
    """

    dataset: str
    column: str
    table: pd.DataFrame
    rows: Indices
    expected: Tensor
    variable: Tensor | None = None
    values: Floats | None = None


@dataclass
class Built:
    """A PyMC model, and where our own names are in it."""

    pymc: pm.Model
    parameters: dict[str, Tensor]
    derived: dict[str, Tensor] = field(default_factory=dict)
    targets: list[Target] = field(default_factory=list)
    start: Mapping[str, float] = field(default_factory=dict)

    @classmethod
    def of_pymc(cls, pymc: pm.Model) -> "Built":
        """A hand-written model."""
        derived = {item.name: item for item in pymc.deterministics if item.ndim == 0}
        return cls(pymc, {item.name: item for item in pymc.free_RVs}, derived)


def build(model: Model, data: Data) -> Built:
    """The model of the observed cells of `data`."""
    tables = tables_for(model, data)
    for name in model.datasets:
        if not model.observed(name):
            where = "the model" if len(model.datasets) == 1 else f"the data set '{name}'"
            raise InputError(f"{where} observes no column. Name one under `observe`.")
    builder = _Builder(model if model.learned is not None else model.learn(tables))
    builder.add_observed(tables)
    check_limits(builder.limits)
    return builder.built


def build_for_new_rows(
    model: Model,
    tables: Mapping[str, pd.DataFrame],
    draws: Mapping[str, Array] | None,
    of: Mapping[str, Expression] | None = None,
    needs_noise: bool = False,
    whole_tables: Mapping[str, pd.DataFrame] | None = None,
) -> Built:
    """The model of rows with nothing observed, under `draws` of the parameters or the priors.

    Its targets are the expressions `of`, or else the observed columns.
    """
    builder = _Builder(model, draws, needs_noise)
    builder.whole_tables = dict(whole_tables or {})
    builder.add_unobserved(tables, of)
    built = builder.built
    given = draws and {tensor: draws[name] for name, tensor in built.parameters.items()}
    check_limits(builder.limits, given or None)
    return built


class _Builder:
    def __init__(
        self, model: Model, known: Mapping[str, Array] | None = None, needs_noise: bool = True
    ) -> None:
        self.model = model
        self.needs_noise = needs_noise
        self.side_tables: dict[str, pd.DataFrame] = {}
        self.whole_tables: dict[str, pd.DataFrame] = {}
        self.limits: list[tuple[Scope, Limit]] = []
        with pm.Model() as pymc:
            parameters = create_parameters(model)
            derived = create_derived(model, parameters)
        if known is not None:
            parameters = {name: tensor for name, tensor in parameters.items() if name in known}
        self.built = Built(pymc, parameters, derived, start=model.start)

    def add_observed(self, tables: Mapping[str, pd.DataFrame]) -> None:
        """A blank drops its cell. A row with no observed cell is not computed at all."""
        tables, self.side_tables = split_tables(self.model, tables)
        values = {
            name: [observed_values(table, item) for item in self.model.observed(name)]
            for name, table in tables.items()
        }
        kept = {name: np.flatnonzero(~np.isnan(values[name]).all(axis=0)) for name in tables}
        if every_row := self.model.process.needs_every_row:
            kept = {name: np.arange(len(table)) for name, table in tables.items()}
        self.whole_tables = tables
        outputs = self._solve({name: tables[name].iloc[kept[name]] for name in tables}, ())
        for name, table in tables.items():
            for observation, column in zip(self.model.observed(name), values[name], strict=True):
                present = np.flatnonzero(~np.isnan(column[kept[name]]))
                rows = kept[name][present]
                subset = present if every_row or len(values[name]) > 1 else None
                scope = self._scope(name, table.iloc[rows], outputs[name], subset)
                self._add_variable(name, observation, scope, rows, column[rows])

    def add_unobserved(
        self, tables: Mapping[str, pd.DataFrame], of: Mapping[str, Expression] | None
    ) -> None:
        tables, self.side_tables = split_tables(self.model, tables)
        if not tables:
            self._add_limits_without_rows()
        outputs = self._solve(tables, list((of or {}).values()))
        for name, table in tables.items():
            scope, rows = self._scope(name, table, outputs[name], None), np.arange(len(table))
            for label, value in (of or {}).items():
                expected = self._per_row(scope, value)
                self.built.targets.append(Target(name, label, table, rows, expected))
            for observation in () if of else self.model.observed(name):
                self._add_variable(name, observation, scope, rows, None)

    def _add_limits_without_rows(self) -> None:
        for dataset in self.model.datasets.values():
            names = Namespace(self.model, dataset)
            scope = scope_without_rows(names, self.built.parameters)
            limits = self.model.process.limits(scope)
            self.limits += [(scope, item) for item in limits if not names.needs_rows(item.quantity)]

    def _solve(
        self, tables: Mapping[str, pd.DataFrame], of: Sequence[Expression]
    ) -> dict[str, dict[str, list[Field]]]:
        """For each data set and output, its value in each of the runs that are to be summed."""
        model, process = self.model, self.model.process
        outputs: dict[str, dict[str, list[Field]]] = {name: {} for name in tables}
        for steady_state in (False, True):
            runs, owners, wanted = [], [], dict[str, None]()
            for name, table in tables.items():
                dataset = model.datasets[name]
                if dataset.steady_state == steady_state:
                    check_against_table(model, name, table)
                    wanted.update(dict.fromkeys(self._outputs_behind(name, of)))
                    for overrides in dataset.sum_over or [{}]:
                        names = Namespace(model, dataset, overrides)
                        whole_table = self.whole_tables.get(name)
                        runs.append(Run(names, table, self.side_tables, whole_table))
                        owners.append(name)
            if not wanted:
                continue
            scope = Scope(runs, self.built.parameters, shares_rows=process.shares_rows)
            self.limits += [(scope, limit) for limit in process.limits(scope)]
            with self.built.pymc:
                solved = process.solve(scope, wanted)
            for output, whole in solved.items():
                for name, rows in zip(owners, scope.run_rows, strict=True):
                    part = whole if len(runs) == 1 else whole.part(rows)
                    outputs[name].setdefault(output, []).append(part)
        return outputs

    def _outputs_behind(self, dataset: str, of: Sequence[Expression]) -> list[str]:
        values = list(of)
        for observation in () if of else self.model.observed(dataset):
            values += [self.model.output_of(observation), *observation.arguments.values()]
        sources = Namespace(self.model, self.model.datasets[dataset]).sources(values)
        return [source.name for source in sources if isinstance(source, Output)]

    def _scope(
        self,
        dataset: str,
        table: pd.DataFrame,
        outputs: Mapping[str, list[Field]],
        subset: Indices | None,
    ) -> Scope:
        """A scope over `table`, which is that `subset` of the rows that were solved."""
        level, summed = Level.every_row(len(table)), {}
        for name, runs in outputs.items():
            tensors = [(run if subset is None else run.part(subset)).at(level) for run in runs]
            tensor = pt.add(*tensors) if len(tensors) > 1 else tensors[0]
            summed[name] = Field(tensor, level if tensor.ndim else Level.whole(len(table)))
        run = Run(Namespace(self.model, self.model.datasets[dataset]), table, self.side_tables)
        return Scope([run], self.built.parameters, outputs=summed)

    def _per_row(self, scope: Scope, value: Expression) -> Tensor:
        tensor = scope.evaluate(value).at(Level.every_row(scope.rows))
        return tensor if tensor.ndim else tensor + as_input(np.zeros(scope.rows))

    def _add_variable(
        self, dataset: str, item: Observation, scope: Scope, rows: Indices, values: Floats | None
    ) -> None:
        output = self._per_row(scope, self.model.output_of(item))
        arguments, missing = self._arguments(item, scope)
        try:
            expected = item.family.mean(output, arguments)
        except KeyError:
            raise missing[0] from None
        variable = None
        if not missing:
            label = item.column if len(self.model.datasets) == 1 else f"{dataset}_{item.column}"
            name = variable_name(label)
            while name in self.built.pymc.named_vars:
                name += "_observed"
            distribution, parameters = item.family.distribution(output, **arguments)
            with self.built.pymc as pymc:
                pymc.add_coord(f"{name}_row", rows)
                observed = None if values is None else as_input(values)
                variable = distribution(name, **parameters, observed=observed, dims=f"{name}_row")
        table = scope.runs[0].table
        target = Target(dataset, item.column, table, rows, expected, variable, values)
        self.built.targets.append(target)

    def _arguments(
        self, observation: Observation, scope: Scope
    ) -> tuple[dict[str, Tensor], list[MissingInput]]:
        arguments, missing = {}, []
        for name, value in observation.arguments.items():
            try:
                arguments[name] = scope.evaluate(value).at(Level.every_row(scope.rows))
            except MissingInput as error:
                if self.needs_noise:
                    raise
                missing.append(error)
                continue
            if observation.family.arguments[name].positive and scope.evaluate(value).is_data:
                scope.refuse(
                    ~(scope.data(value) > 0),
                    f"the {name} of '{observation.column}', {value}, is not above 0. "
                    f"Correct it, or leave `{name}` out to have it estimated.",
                )
        return arguments, missing
