"""The rules for names: each means one thing, and each that is declared is used."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from typing import TYPE_CHECKING

from bayesmod.errors import InputError, closest, located
from bayesmod.model.expression import Expression, reference
from bayesmod.model.meaning import Namespace, Output, Parameter
from bayesmod.model.priors.base import Prior, parameter_names

if TYPE_CHECKING:
    import pandas as pd

    from bayesmod.model.model import Model

MAX_PARAMETERS = 200
# PyMC, xarray and netCDF refuse a slash in a name, so there a look-alike stands in for it.
_SLASH = "\uff0f"
_RESERVED = ("chain", "draw")


def variable_name(name: str) -> str:
    return name.replace("/", _SLASH).replace("::", "\uff1a\uff1a")


def users_name(name: str) -> str:
    return name.replace(_SLASH, "/").replace("\uff1a\uff1a", "::")


def check_names(model: Model) -> None:
    if len(model.parameters) > MAX_PARAMETERS:
        raise InputError(f"a model may name at most {MAX_PARAMETERS} parameters. Use fewer.")
    _check_one_meaning(model)
    _check_all_used(model)
    Namespace(model).sources(map(reference, model.definitions))
    prior_order(model)
    for name, dataset in model.datasets.items():
        if dataset.steady_state and not model.process.has_steady_state:
            raise InputError(f"data.{name}: this process has no steady state. Remove the key.")
        for overrides in dataset.sum_over or [{}]:
            sources = Namespace(model, dataset, overrides).sources(model.process.expressions())
            used = [source.name for source in sources if isinstance(source, Output)]
            if outputs := [name for name in used if name not in model.process.states]:
                raise InputError(
                    f"model: '{outputs[0]}' is an output of the process, and cannot also be an "
                    "input to it. Rename the pool or the column."
                )


def _check_one_meaning(model: Model) -> None:
    roles = [(name, "a parameter") for key in model.priors for name in parameter_names(key)]
    given = {name for name, _ in roles}
    roles += [(name, "a parameter") for name in model.start if name not in given]
    roles += [(name, "a definition") for name in model.define]
    roles += [(name, "an output of the process") for name in model.process.outputs]
    roles += [(name, "a dimension of the draws") for name in _RESERVED]
    for name, count in Counter(name for name, _ in roles).items():
        if count > 1:
            first, second, *_ = (role for other, role in roles if other == name)
            both = "given two priors" if first == second else f"both {first} and {second}"
            raise InputError(f"'{name}' is {both}. Rename or remove one.")
    if fixed := [name for name in model.start if name in model.fixed]:
        raise InputError(f"start.{fixed[0]}: the parameter is fixed. Remove its start.")


def _own_expressions(model: Model, dataset: str) -> Iterator[Expression]:
    """What the user wrote for one data set, as opposed to what a library model brought."""
    if not model.process.source:
        yield from model.process.expressions()
        yield from model.process.define.values()
    yield from model.define.values()
    for table in (model.datasets[dataset].set, *model.datasets[dataset].sum_over):
        yield from table.values()
    for observation in model.observed(dataset):
        yield model.output_of(observation)
        yield from observation.given.values()


def _check_all_used(model: Model) -> None:
    values = [*model.process.expressions(), *model.process.define.values()]
    for name in model.datasets:
        values += _own_expressions(model, name)
        values += [value for item in model.observed(name) for value in item.arguments.values()]
    for prior in model.priors.values():
        values += prior.expressions() if isinstance(prior, Prior) else []
    used = dict.fromkeys(name for value in values for name in value.names)

    declared: dict[str, list[str]] = {
        "priors": [name for key in model.priors for name in parameter_names(key)],
        "start": list(model.start),
        "columns": list(model.columns),
    }
    for name, dataset in model.datasets.items():
        tables: tuple[Iterable[str], ...] = (dataset.set, dataset.columns, *dataset.sum_over)
        declared[f"data.{name}"] = [key for table in tables for key in table]
    for where, names in declared.items():
        for name in names:
            if name not in used:
                match = closest(name, [other for other in used if other not in names])
                hint = f"Did you mean '{match}'?" if match else "Use it, or remove it."
                raise InputError(f"{where}: nothing in the model uses '{name}'. {hint}")


def check_against_table(model: Model, dataset: str, table: pd.DataFrame) -> None:
    parameters = {*model.parameters, *model.fixed}
    for value in _own_expressions(model, dataset):
        for name in value.names:
            if name in parameters and name in table.columns:
                raise InputError(
                    f"'{name}' in \"{value}\" is both a parameter and a column of the table. "
                    "Rename one of them."
                )


def prior_order(model: Model) -> list[str]:
    """The keys of the priors, each after those of the parameters that its arguments name."""
    priors = {key: prior for key, prior in model.all_priors.items() if isinstance(prior, Prior)}
    key_of = {name: key for key in priors for name in parameter_names(key)}
    needs: dict[str, list[str]] = {}
    for key, prior in priors.items():
        needs[key] = []
        with located(f"priors.{key}"):
            for source in Namespace(model).sources(prior.expressions()):
                if not isinstance(source, Parameter) or source.name not in key_of:
                    match = closest(str(source.name), key_of)
                    raise InputError(
                        f"'{source.name}' is not a parameter with a prior. "
                        + (f"Did you mean '{match}'?" if match else "Use a number in its place.")
                    )
                needs[key].append(key_of[source.name])
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        circle = " -> ".join(error.args[1])
        raise InputError(f"priors: {circle} depend on each other. Free one of them.") from None
