"""Starting values for a named curve: a grid for its shape, and least squares for its size."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any

import numpy as np
import pytensor.tensor as pt

from bayesmod.arrays import Floats
from bayesmod.errors import InputError
from bayesmod.kernels.interpret import evaluate
from bayesmod.model.algebra import to_tensor
from bayesmod.model.expression import reference
from bayesmod.model.families.base import rounded, spread
from bayesmod.model.priors.base import Prior, make_prior
from bayesmod.model.response import observed_values, present_rows
from bayesmod.model.scope import Run, Scope

if TYPE_CHECKING:
    from bayesmod.model.processes.named_curve import NamedCurve

_LINEAR = ("amplitude", "level", "slope")
_GRID, _MOST_ROWS = 60, 1000


def learn_curve(curve: NamedCurve, runs: Sequence[Run]) -> dict[str, Any]:
    xs, ys = [], []
    for run in runs:
        observation = run.names.model.observed(_dataset_of(run))[0]
        run = replace(run, table=run.table[present_rows(run.table, observation)])
        xs.append(Scope([run], {}).of_data().data(reference(curve.x)))
        ys.append(observed_values(run, observation))
    x, y = np.concatenate(xs), np.concatenate(ys)
    some = np.argsort(x)[np.linspace(0, len(x) - 1, min(len(x), _MOST_ROWS)).astype(int)]
    start = _best_fit(curve, x[some], y[some])
    priors = {name: _prior(role, start[name], x, y) for name, role in curve.shape.roles.items()}
    model = runs[0].names.model
    # A start from the data could lie outside the bounds of the user's own prior.
    own = {name: start[name] for name in model.without_prior if name in start}
    return {"start": own, "priors": priors}


def _dataset_of(run: Run) -> str:
    return next(
        name for name, item in run.names.model.datasets.items() if item is run.names.dataset
    )


def _grid(role: str, x: Floats) -> Floats:
    span = np.ptp(x) or spread(x)
    return {
        "rate": np.geomspace(0.02 / max(span, abs(x).max()), 100 / span, _GRID),
        "distance": np.geomspace(1e-4, 20, _GRID) * (abs(x).max() or 1),
        "position": np.linspace(x.min() - span / 2, x.max() + span / 2, _GRID),
        "factor": np.geomspace(0.1, 30, _GRID),
        "exponent": np.linspace(-6, 6, 4 * _GRID),
    }[role]


def _best_fit(curve: NamedCurve, x: Floats, y: Floats) -> dict[str, float]:
    roles = curve.shape.roles
    linear = [name for name in roles if roles[name] in _LINEAR]
    others = [name for name in roles if name not in linear]
    grid = np.array(list(product(*(_grid(roles[name], x) for name in others))))
    symbols = {name: pt.dscalar(name) for name in roles}
    output = to_tensor(curve.equation, {**symbols, "x": pt.as_tensor(x)})

    def values(given: Mapping[str, Floats]) -> Floats:
        return evaluate([output], {symbols[name]: given[name] for name in roles}, len(grid))[0]

    shapes = dict(zip(others, grid.T, strict=True))
    units = [{name: np.full(len(grid), float(name == one)) for name in linear} for one in linear]
    columns = np.stack([values(shapes | unit) for unit in units], axis=-1)
    columns[~(abs(columns) < 1e150).all(axis=(1, 2))] = 0
    sizes = np.linalg.pinv(columns) @ y
    errors = (((columns @ sizes[..., None])[..., 0] - y) ** 2).sum(axis=1)
    positive = [roles[name] == "amplitude" for name in linear]
    errors[~((sizes[:, positive] > 0).all(axis=1) & np.isfinite(errors))] = np.inf
    if np.isinf(errors[best := errors.argmin()]):
        raise InputError(
            f"{curve.source}, {curve.equation}, cannot follow these data: it is positive, and may "
            "need x above 0. Check the columns, or write your own equation as a Curve."
        )
    found = dict(zip([*linear, *others], [*sizes[best], *grid[best]], strict=True))
    return {name: float(found[name]) for name in roles}


def _prior(role: str, start: float, x: Floats, y: Floats) -> Prior:
    """Centred on the start, and so wide that this second use of the data counts for little."""
    if role in ("amplitude", "rate", "distance", "factor"):
        return make_prior("LogNormal", rounded(np.log(start)), 1 if role == "factor" else 2.5)
    widths = {
        "position": 3 * spread(x),
        "exponent": 3,
        "level": 2.5 * spread(y) * np.hypot(1, x.mean() / spread(x)),
        "slope": 2.5 * spread(y) * 1000 / spread(x),
    }
    return make_prior("Normal", float(f"{start:.6g}"), rounded(widths[role]))
