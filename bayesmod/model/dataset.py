"""A data set: how one table meets the process. It holds no data."""

from collections.abc import Mapping, Sequence
from math import inf
from numbers import Real
from typing import Any

from bayesmod.errors import InputError, located, require_type
from bayesmod.model.expression import ExpressionLike, as_texts, expressions
from bayesmod.model.observation import ObservationsLike, observations

type Columns = Mapping[str, str | Sequence[str]]


class DataSet:
    """One kind of row.

    observe: its observed columns; by default the model's.
    set: parameters, definitions or inputs that mean something else here, as `{"w": "w1"}`.
    columns: the column, or the group of columns, behind an input's name.
    steady_state: compare with the steady state and not with the stocks at a time.
    sum_over: run the process once for each of these further `set` tables, and add the outputs.
    weight: what its log-likelihood is multiplied by in calibration.
    """

    def __init__(
        self,
        observe: ObservationsLike = None,
        *,
        set: Mapping[str, ExpressionLike] | None = None,
        columns: Columns | None = None,
        steady_state: bool = False,
        sum_over: Sequence[Mapping[str, ExpressionLike]] = (),
        weight: float = 1.0,
    ) -> None:
        self.observe = observations(observe)
        self.set = expressions(set, "set")
        self.columns = column_bindings(columns)
        with located("steady_state"):
            self.steady_state = require_type(steady_state, bool, "true or false")
        with located("sum_over"):
            require_type(sum_over, Sequence, "a list of tables")
        self.sum_over = tuple(expressions(run, "sum_over") for run in sum_over)
        with located("weight"):
            self.weight = float(require_type(weight, Real, "a number"))
            if not 0 < self.weight < inf:
                raise InputError(f"it is {weight}. Give a number above 0.")

    def to_spec(self) -> dict[str, Any]:
        return {
            "observe": {observation.column: observation.to_spec() for observation in self.observe},
            "set": as_texts(self.set),
            "columns": dict(self.columns),
            "steady_state": self.steady_state,
            "sum_over": [as_texts(run) for run in self.sum_over],
            "weight": self.weight,
        }


def column_bindings(source: object) -> dict[str, str | tuple[str, ...]]:
    wanted = "the name of a column, or a list of such names"
    with located("columns"):
        table: Columns = require_type(source or {}, Mapping, "a table of name = column")
    bindings: dict[str, str | tuple[str, ...]] = {}
    for name, columns in table.items():
        with located(f"columns.{name}"):
            if isinstance(columns, list | tuple) and columns:
                bindings[name] = tuple(require_type(column, str, wanted) for column in columns)
            else:
                bindings[name] = require_type(columns, str, wanted)
    return bindings
