"""Run a model at given values, and differentiate it, without compiling its graph."""

import numpy as np
import pandas as pd
import pytensor

from bayesmod.kernels.interpret import evaluate
from bayesmod.model.build import build_for_new_rows
from bayesmod.model.expression import expression
from bayesmod.model.training import tables_for


def _graph(model, data, values, outputs):
    data = pd.DataFrame({"time": data}) if isinstance(data, list | np.ndarray) else data
    draws = {name: np.array([float(value)]) for name, value in values.items()}
    of = {text: expression(text) for text in outputs}
    built = build_for_new_rows(model, tables_for(model, data), draws, of)
    return built, {built.parameters[name]: draw for name, draw in draws.items()}


def solved(model, data, outputs, **values):
    """A row for each output. `data` is a table, a dict of tables, or the times alone."""
    built, given = _graph(model, data, values, outputs)
    return np.array(evaluate([target.expected for target in built.targets], given, 1))[:, 0]


def gradient(model, data, output, **values):
    """Of the sum of an output over the rows, by each of `values`."""
    built, given = _graph(model, data, values, [output])
    slopes = pytensor.grad(built.targets[0].expected.sum(), list(given))
    return np.array(evaluate(slopes, given, 1))[:, 0]


def finite_differences(model, data, output, **values):
    def total(name, factor):
        return solved(model, data, [output], **{**values, name: values[name] * factor}).sum()

    return np.array(
        [(total(name, 1 + 1e-5) - total(name, 1 - 1e-5)) / (2e-5 * values[name]) for name in values]
    )
