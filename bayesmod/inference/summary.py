"""One row of statistics for each number in a posterior."""

from collections.abc import Iterable
from itertools import product

import numpy as np
import pandas as pd
import xarray as xr

from bayesmod.arrays import Floats
from bayesmod.model.naming import users_name, variable_name


def flatten(posterior: xr.Dataset, names: Iterable[str]) -> dict[str, Floats]:
    """A (chain, draw) array for each element, under labels such as "k" and "k[site A]"."""
    columns = {}
    for name in names:
        variable = posterior[variable_name(name)]
        values = variable.to_numpy().reshape(*variable.shape[:2], -1).astype(float, copy=False)
        elements = product(*(variable[dim].to_numpy() for dim in variable.dims[2:]))
        for index, element in enumerate(elements):
            suffix = f"[{', '.join(map(str, element))}]" if element else ""
            columns[users_name(name) + suffix] = values[:, :, index]
    return columns


def summarise(columns: dict[str, Floats], diagnose: bool = True) -> pd.DataFrame:
    """Without `diagnose`, for draws that are not chains, ESS and R-hat are left empty."""
    draws = np.array(list(columns.values()))
    pooled = draws.reshape(len(draws), -1)
    table = pd.DataFrame(index=pd.Index(list(columns), name="parameter"))
    table["mean"] = pooled.mean(axis=1)
    table["sd"] = pooled.std(axis=1, ddof=1) if pooled.shape[1] > 1 else 0.0
    table[["q05", "q50", "q95"]] = np.quantile(pooled, [0.05, 0.5, 0.95], axis=1).T
    table[["ess_bulk", "ess_tail", "rhat"]] = np.nan
    if diagnose:
        from arviz_stats.base import array_stats

        with np.errstate(all="ignore"):
            table["ess_bulk"] = array_stats.ess(draws, method="bulk")
            table["ess_tail"] = array_stats.ess(draws, method="tail", prob=(0.05, 0.95))
            table["rhat"] = array_stats.rhat(draws)
    return table


def format_table(table: pd.DataFrame) -> pd.DataFrame:
    """A summary as text, with no more digits than mean anything."""
    styles = {"ess_bulk": "{:.0f}", "ess_tail": "{:.0f}", "rhat": "{:.3f}"}
    shown = table.dropna(axis="columns", how="all")
    return shown.apply(lambda column: column.map(styles.get(column.name, "{:.4g}").format))
