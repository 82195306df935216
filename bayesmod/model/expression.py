"""Expressions: what users write for equations, rates and bounds."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

from bayesmod.errors import InputError, located, require_type, suggestion
from bayesmod.model.parser import Call, Name, Node, Number, parse, unparse, walk

# Each function with its number of arguments; None stands for one or more.
FUNCTIONS: dict[str, int | None] = {
    **dict.fromkeys(["exp", "expm1", "log", "log1p", "log2", "log10", "sqrt", "abs"], 1),
    **dict.fromkeys(["sin", "cos", "tan", "atan", "tanh", "logistic", "mean", "sum"], 1),
    **{"min": None, "max": None, "where": 3},
}
CONSTANTS = {"pi": math.pi}

type ExpressionLike = Expression | str | float


@dataclass(frozen=True)
class Expression:
    tree: Node

    def __post_init__(self) -> None:
        for node in walk(self.tree):
            if isinstance(node, Call):
                self._check(node)

    def _check(self, call: Call) -> None:
        name = call.function
        if name in ("list", "="):
            raise InputError(f"\"{self}\" holds a list or an '='. Write arithmetic only.")
        if name == "neg" and len(call.arguments) == 1:
            return
        if name[0].isalpha() or name[0] in "_`":
            if name not in FUNCTIONS:
                hint = suggestion(name, FUNCTIONS)
                raise InputError(f"unknown function '{name}' in \"{self}\". {hint}")
            count = FUNCTIONS[name]
            if len(call.arguments) != (count or len(call.arguments) or 1):
                wanted = f"{count or 'one or more'} argument{'s' * (count != 1)}"
                raise InputError(f'{name}() takes {wanted}. Correct it in "{self}".')

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(node.name for node in walk(self.tree) if isinstance(node, Name)))

    @property
    def number(self) -> float | None:
        """The value, if the expression is a bare number."""
        return self.tree.value if isinstance(self.tree, Number) else None

    def renamed(self, old: str, new: str) -> "Expression":
        def rename(node: Node) -> Node:
            if isinstance(node, Call):
                return Call(node.function, tuple(map(rename, node.arguments)))
            return Name(new) if node == Name(old) else node

        return Expression(rename(self.tree)) if old in self.names else self

    def is_zero(self, name_is_zero: Callable[[str], bool]) -> bool:
        """Whether the form alone shows that this is zero, as 0 * x is."""

        def zero(node: Node) -> bool:
            match node:
                case Name(name):
                    return name_is_zero(name)
                case Call("*", arguments):
                    return any(map(zero, arguments))
                case Call("+" | "-" | "neg", arguments):
                    return all(map(zero, arguments))
                case Call("/", (numerator, _)):
                    return zero(numerator)
            return node == Number(0)

        return zero(self.tree)

    def __str__(self) -> str:
        return unparse(self.tree)

    def __repr__(self) -> str:
        return repr(str(self))


def expression(source: object) -> Expression:
    """An expression from text or a number."""
    if isinstance(source, Expression):
        return source
    if isinstance(source, Real) and not isinstance(source, bool) and not math.isnan(source):
        return Expression(Number(float(source)))
    return Expression(parse(require_type(source, str, "a number or an expression in quotes")))


def expressions(sources: object, where: str) -> dict[str, Expression]:
    """A table of named expressions. None is an empty one."""
    with located(where):
        table: Mapping[str, object] = require_type(
            {} if sources is None else sources, Mapping, "a table of name = expression"
        )
    parsed = {}
    for name, source in table.items():
        with located(f"{where}.{name}"):
            parsed[name] = expression(source)
    return parsed


def reference(name: str) -> Expression:
    """The expression that is just `name`, whatever characters that holds."""
    return Expression(Name(name))


def as_texts(table: Mapping[str, Expression]) -> dict[str, str]:
    return {name: str(value) for name, value in table.items()}
