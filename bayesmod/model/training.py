"""Match tables to a model's data sets, and learn from them what must be replayed later."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayesmod.arrays import Floats
from bayesmod.data.columns import SOURCE, numbers, refuse_rows, source_of
from bayesmod.errors import InputError, listing, require_known, require_type
from bayesmod.model.model import Model
from bayesmod.model.observation import Observation
from bayesmod.model.priors.base import parameter_names

type Data = pd.DataFrame | Mapping[str, pd.DataFrame]


def tables_for(model: Model, data: Any, *, every: bool = True) -> dict[str, pd.DataFrame]:
    """The tables of the data sets, and any side tables. With `every`, none may be missing."""
    if isinstance(data, pd.DataFrame):
        if len(model.datasets) > 1:
            raise InputError(
                f"the model has the data sets {listing(model.datasets)}. Say which each table is."
            )
        data = dict.fromkeys(model.datasets, data)
    require_type(data, Mapping, "a pandas DataFrame, or a dict of them by data set")
    for table in data.values():
        require_type(table, pd.DataFrame, "a pandas DataFrame")
    names = [*model.datasets, *model.process.side_tables]
    require_known(data, names, "data set")
    if every and (absent := [name for name in names if name not in data]):
        raise InputError(f"there is no table for '{absent[0]}'. Add one.")
    tables = {name: data[name].copy() for name in names if name in data}
    for name, table in tables.items():
        if len(names) > 1:
            table.attrs.setdefault(SOURCE, f"the table '{name}'")
        if len(table) == 0:
            raise InputError(f"{source_of(table)}: the table is empty. Give it at least one row.")
    return tables


def split_tables(
    model: Model, tables: Mapping[str, pd.DataFrame]
) -> tuple[dict[str, pd.DataFrame], dict[str, pd.DataFrame]]:
    """Those of the data sets, and the process's side tables."""
    own = {name: table for name, table in tables.items() if name in model.datasets}
    return own, {name: table for name, table in tables.items() if name not in own}


def observed_values(table: pd.DataFrame, observation: Observation) -> Floats:
    """An observed column, with NaN in its blank cells."""
    column, family = observation.column, observation.family
    values = numbers(table, column, blanks=True)
    present = ~np.isnan(values)
    if not present.any():
        raise InputError(f"{source_of(table)}: column '{column}' is empty. Do not observe it.")
    refuse_rows(
        table,
        present & ~family.allows(values),
        column,
        f"a {observation.family_name} observation must be {family.support}. "
        "Correct the value, leave it blank, or choose another family.",
    )
    return values


def learn(model: Model, data: Data) -> dict[str, Any]:
    """Plain data for `Model.learned`."""
    given = {name for key in model.priors for name in parameter_names(key)}
    uses, seen = {}, defaultdict(list)
    for dataset, table in split_tables(model, tables_for(model, data))[0].items():
        for observation in model.observed(dataset):
            for argument, name in observation.estimated.items():
                if name in model.parameters and name not in given:
                    values = observed_values(table, observation)
                    uses[name] = observation.family, argument
                    seen[name].append(values[~np.isnan(values)])
    priors = {
        name: repr(family.default_prior(argument, np.concatenate(seen[name])))
        for name, (family, argument) in uses.items()
    }
    return {"priors": priors}
