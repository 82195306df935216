"""An observed column, tied to the model's outputs by a noise family."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from bayesmod.errors import InputError, located, require_known, require_type
from bayesmod.model.expression import (
    Expression,
    ExpressionLike,
    as_texts,
    expression,
    expressions,
    reference,
)
from bayesmod.model.families import FAMILIES, Family


@dataclass(frozen=True)
class Observation:
    column: str
    family_name: str
    of: Expression | None
    given: Mapping[str, Expression]

    @property
    def family(self) -> Family:
        return FAMILIES[self.family_name]

    @property
    def estimated(self) -> dict[str, str]:
        """The parameter that stands for each of the family's arguments that was not given."""
        return {
            name: f"{self.column}_{argument.suffix}"
            for name, argument in self.family.arguments.items()
            if name not in self.given
        }

    @property
    def arguments(self) -> dict[str, Expression]:
        return {**self.given, **{name: reference(value) for name, value in self.estimated.items()}}

    def to_spec(self) -> dict[str, Any]:
        of = {} if self.of is None else {"of": str(self.of)}
        return {"family": self.family_name, **of, **as_texts(self.given)}


def observe(
    column: str,
    /,
    family: str = "normal",
    *,
    of: ExpressionLike | None = None,
    **arguments: ExpressionLike,
) -> Observation:
    """Say that `column` measures the expression `of`, by default the process's main output.

    The family's arguments, such as `sd`, are numbers or expressions of columns and
    parameters. One that is left out is estimated: `sd` as the parameter `<column>_sigma`.
    """
    where = f"observe.{require_type(column, str, 'the name of a column')}"
    with located(where):
        family = require_type(family, str, "the name of a family").lower()
        require_known([family], FAMILIES, "family")
        require_known(arguments, ["of", "family", *FAMILIES[family].arguments], "key")
    with located(f"{where}.of"):
        output = None if of is None else expression(of)
    return Observation(column, family, output, expressions(arguments, where))


type ObservationsLike = (
    Observation | str | Iterable[Observation | str] | Mapping[str, Mapping[str, Any]] | None
)


def observations(source: ObservationsLike) -> tuple[Observation, ...]:
    """From observations, names of columns, or a study's table of column = {family = ...}."""
    if isinstance(source, Mapping):
        found = []
        for column, keys in source.items():
            with located(f"observe.{column}"):
                require_type(keys, Mapping, "a section [observe.COLUMN], named for the column")
            found.append(observe(column, **keys))
    else:
        items: Any = (
            source if isinstance(source, list | tuple) else [] if source is None else [source]
        )
        found = [item if isinstance(item, Observation) else observe(item) for item in items]
    columns = [observation.column for observation in found]
    if repeated := [column for column in columns if columns.count(column) > 1]:
        raise InputError(f"the column '{repeated[0]}' is observed twice. Remove one.")
    return tuple(found)
