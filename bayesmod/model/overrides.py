"""Lay one table of overrides over another, as a spin-up and a scenario do."""

from collections.abc import Iterable, Mapping

from bayesmod.model.expression import Expression
from bayesmod.model.meaning import Namespace
from bayesmod.model.parser import Call, Name, Node


def layered(
    changes: Mapping[str, Expression], base: Mapping[str, Expression]
) -> dict[str, Expression]:
    """Within its own change, as in k = "2 * k", a name means what `base` makes of it."""

    def expand(node: Node, name: str) -> Node:
        if isinstance(node, Call):
            return Call(node.function, tuple(expand(item, name) for item in node.arguments))
        return base[name].tree if node == Name(name) and name in base else node

    return {**base, **{name: Expression(expand(new.tree, name)) for name, new in changes.items()}}


def names_behind(names: Namespace, values: Iterable[Expression]) -> list[str]:
    """Every name that the `values` use, and that the definitions among them use."""
    found = list(dict.fromkeys(name for value in values for name in value.names))
    for name in found:
        if isinstance(meaning := names.meaning(name), Expression):
            found += [inner for inner in meaning.names if inner not in found]
    return found
