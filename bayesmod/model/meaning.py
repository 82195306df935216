"""What a name stands for in one run of the process."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from bayesmod.errors import InputError
from bayesmod.model.dataset import DataSet
from bayesmod.model.expression import CONSTANTS, Expression, expression

if TYPE_CHECKING:
    from bayesmod.model.model import Model

MAX_CHAIN = 40
# Within its own override, as in set = {k = "2 * k"}, a name means what it would without it.
_OUTER = "`"


@dataclass(frozen=True)
class Parameter:
    name: str


@dataclass(frozen=True)
class Output:
    name: str


@dataclass(frozen=True)
class Column:
    """One column or, as a tuple, a group of them."""

    name: str | tuple[str, ...]


type Meaning = Expression | Parameter | Output | Column


@dataclass(frozen=True, eq=False)
class Namespace:
    """The model's names, under a data set's overrides and those of one of its summed runs.

    data_only: no name is a parameter or an output, so a coefficient cannot hide its column.
    typical: there are no rows, and a parameter that varies between groups is taken as stored.
    """

    model: Model
    dataset: DataSet = field(default_factory=DataSet)
    overrides: Mapping[str, Expression] = field(default_factory=dict)
    data_only: bool = False
    typical: bool = False

    def column(self, name: str) -> str:
        """The column of labels or times behind a name."""
        meaning = replace(self, data_only=True).meaning(name)
        if not (isinstance(meaning, Column) and isinstance(meaning.name, str)):
            raise InputError(f"'{name}' is not a single column of the table. Name one.")
        return meaning.name

    def meaning(self, name: str) -> Meaning:
        bare = name.rstrip(_OUTER)
        layers = [table[bare] for table in (self.overrides, self.dataset.set) if bare in table]
        if layers := layers[len(name) - len(bare) :]:
            return layers[0].renamed(bare, name + _OUTER)
        model = self.model
        if not self.data_only:
            if bare in model.process.outputs:
                return Output(bare)
            if bare in model.fixed:
                return expression(model.fixed[bare])
            if bare in model.parameters:
                return Parameter(bare)
        if bare in self.dataset.columns:
            return Column(self.dataset.columns[bare])
        if bare in model.definitions:
            return model.definitions[bare]
        if bare in CONSTANTS and bare not in model.columns:
            return expression(CONSTANTS[bare])
        return Column(model.columns.get(bare, bare))

    def sources(self, expressions: Iterable[Expression]) -> list[Parameter | Output | Column]:
        """Everything that the expressions depend on, through any definitions."""
        found: dict[str, Meaning] = {}

        def visit(name: str, path: tuple[str, ...]) -> None:
            if name in path:
                circle = " -> ".join((*path[path.index(name) :], name))
                raise InputError(f"the definitions {circle} form a circle. Rename or rewrite one.")
            if len(path) > MAX_CHAIN:
                raise InputError(f"definitions are nested more than {MAX_CHAIN} deep. Merge some.")
            if name not in found:
                meaning = found[name] = self.meaning(name)
                for inner in meaning.names if isinstance(meaning, Expression) else ():
                    visit(inner, (*path, name))

        for value in expressions:
            for name in value.names:
                visit(name, ())
        sources = [meaning for meaning in found.values() if not isinstance(meaning, Expression)]
        varied = [item.name for item in sources if isinstance(item, Parameter) and not self.typical]
        for name in varied:
            for grouping in self.model.groupings_of(name):
                sources += [Column(self.column(column)) for column in grouping.columns]
        return list(dict.fromkeys(sources))

    def needs_rows(self, value: Expression) -> bool:
        return not all(isinstance(source, Parameter) for source in self.sources([value]))
