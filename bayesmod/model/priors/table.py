"""Priors from a table with a row for each parameter."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from bayesmod.errors import InputError, located
from bayesmod.model.priors.base import Prior, make_prior, read_prior

if TYPE_CHECKING:
    import pandas as pd

_NUMBERS = ("mean", "sd", "q05", "q95", "lower", "upper", "value")


def from_table(table: pd.DataFrame | str | Path) -> dict[str, Prior | float]:
    """Priors by name, from a table or a CSV file with the column `parameter`.

    Each row uses the first that it has of: `prior` (a prior's text), `mean` and `sd`, `q05` and
    `q95`, `lower` and `upper` (uniform), `value` (fixed). `lower` and `upper` also bound a mean
    and sd, or quantiles.
    """
    from bayesmod.data.columns import column_of, find_column, numbers, place
    from bayesmod.data.tables import read_table

    table = read_table(table) if isinstance(table, str | Path) else table
    table = table.reset_index() if table.index.name == "parameter" else table
    names = column_of(table, "parameter")
    columns: dict[str, Any] = {
        name: numbers(table, name, blanks=True) for name in _NUMBERS if find_column(table, name)
    }
    if find_column(table, "prior"):
        columns["prior"] = column_of(table, "prior").to_numpy()
    cells = names.to_frame("parameter").assign(**columns)
    priors = {}
    for row in range(len(cells)):
        given = {str(key): value for key, value in cells.iloc[row].dropna().items()}
        with located(place(table, [row])):
            name = str(given.get("parameter", "")).strip()
            if not name or name in priors:
                raise InputError("the parameter's name is blank or repeated. Give each one row.")
            priors[name] = _prior(given)
    return priors


def _prior(given: dict[str, Any]) -> Prior | float:
    bounds = {name: given[name] for name in ("lower", "upper") if name in given}
    if "prior" in given:
        return read_prior(given["prior"])
    for kind, pair in {"mean_sd": ("mean", "sd"), "quantiles": ("q05", "q95")}.items():
        if given.keys() >= {*pair}:
            return make_prior(kind, *(given[name] for name in pair), **bounds)
    if len(bounds) == 2 and given.keys().isdisjoint({"mean", "sd", "q05", "q95"}):
        return make_prior("between", *bounds.values())
    if "value" in given and given.keys().isdisjoint({"mean", "sd", "q05", "q95"}):
        return float(given["value"])
    raise InputError(
        "this row does not make a prior. Give `mean` and `sd`, `q05` and `q95`, `lower` and "
        "`upper`, a `value` to fix, or a `prior` such as Normal(0, 1)."
    )
