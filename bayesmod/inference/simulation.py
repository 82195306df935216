"""Simulate data from a model."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayesmod.data.columns import find_column, refuse_rows
from bayesmod.errors import InputError, require_known
from bayesmod.kernels.interpret import evaluate
from bayesmod.model.build import build_for_new_rows
from bayesmod.model.model import Model
from bayesmod.model.priors.base import parameter_names
from bayesmod.model.training import Data, tables_for


@dataclass(frozen=True)
class Simulation:
    """Simulated `data`, in the form in which the design was given, and the true `values`."""

    data: Any
    values: dict[str, float]


def simulate(
    model: Model,
    design: Data,
    values: Mapping[str, float] | None = None,
    *,
    seed: int | None = None,
) -> Simulation:
    """Fill the observed columns of `design`. Parameters not in `values` come from the priors."""
    tables, rng = tables_for(model, design, every=False), np.random.default_rng(seed)
    require_known(values := dict(values or {}), model.parameters, "parameter")
    model = _with_default_priors(model, tables, values)
    with_prior = {name for key in model.all_priors for name in parameter_names(key)}
    values = {name: value for name, value in model.start.items() if name not in with_prior} | values
    if without := [name for name in model.parameters if name not in {*with_prior, *values}]:
        raise InputError(f"'{without[0]}' has no prior to draw from. Give it a prior or a value.")

    parameters = (
        build_for_new_rows(model, {}, None).parameters
        if values.keys() < {*model.parameters}
        else {}
    )
    given = {
        parameters[name]: np.array([float(values[name])]) for name in parameters.keys() & values
    }
    try:
        drawn = dict(zip(parameters, evaluate([*parameters.values()], given, 1, rng), strict=True))
    except NotImplementedError:
        raise InputError("a flat prior cannot be drawn from. Give its parameter a value.") from None
    drawn |= {name: np.array([float(value)]) for name, value in values.items()}

    built = build_for_new_rows(model, tables, drawn, needs_noise=True)
    given = {tensor: drawn[name] for name, tensor in built.parameters.items()}
    outcomes = evaluate([target.variable for target in built.targets], given, 1, rng)
    for target, (outcome,) in zip(built.targets, outcomes, strict=True):
        table = tables[target.dataset]
        problem = f"the model gives no number for '{target.column}'. Try other values."
        refuse_rows(table, ~np.isfinite(outcome), None, problem)
        table[find_column(table, target.column) or target.column] = outcome
    data = next(iter(tables.values())) if isinstance(design, pd.DataFrame) else tables
    return Simulation(data, {name: drawn[name][0].tolist() for name in model.parameters})


def _with_default_priors(
    model: Model, tables: Mapping[str, pd.DataFrame], values: Mapping[str, float]
) -> Model:
    """Default priors need observed values to take their scale from."""
    observed = [(name, item.column) for name in model.datasets for item in model.observed(name)]
    has_values = all(
        name in tables
        and (found := find_column(tables[name], column))
        and tables[name][found].notna().any()
        for name, column in observed
    )
    needed = model.learned is None and values.keys() < {*model.parameters}
    return model.learn(tables) if has_values and needed else model
