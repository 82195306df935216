"""The variables of a formula: a column, arithmetic on columns, or a function from a fixed list."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from bayesmod.errors import InputError, located, require_known
from bayesmod.model.expression import FUNCTIONS, Expression
from bayesmod.model.parser import Call, Name, Node, Number, parse, unparse, walk

# Each function's options, in the order in which they may follow its first argument.
OPTIONS = {
    "offset": (),
    "factor": ("levels", "ref"),
    "relevel": ("ref",),
    "scale": ("center", "scale"),
    "poly": ("degree", "raw"),
    "bs": ("df", "knots", "degree"),
    "ns": ("df", "knots"),
}
MAX_DEGREE = 50
_SYNONYMS = {"C": "factor", "as.factor": "factor"}
_TRUTH = {"TRUE": True, "True": True, "T": True, "FALSE": False, "False": False, "F": False}
_QUOTED = re.compile(r"""`[^`]*`|"([^"`]+)"|'([^'`]+)'""")


@dataclass(frozen=True)
class Variable:
    """`function` is None for a column or plain arithmetic. The label is as R prints it."""

    label: str
    function: str | None = field(compare=False)
    argument: Expression = field(compare=False)
    options: Mapping[str, Any] = field(compare=False)

    @property
    def column(self) -> str | None:
        """The name, if the argument is just one."""
        return self.argument.tree.name if isinstance(self.argument.tree, Name) else None


def read_variable(text: str) -> Variable:
    quoted = {match[1] or match[2] for match in _QUOTED.finditer(text)} - {None}
    tree = parse(_QUOTED.sub(lambda m: f"`{m[1] or m[2]}`" if m[1] or m[2] else m[0], text))
    if isinstance(tree, Name):
        return Variable(tree.name, None, Expression(tree), {})
    assert isinstance(tree, Call)
    label = label_of(tree)
    function = _SYNONYMS.get(tree.function, tree.function)
    with located(label):
        require_known([function], [*OPTIONS, "I", *FUNCTIONS], "function")
        if function in OPTIONS and not tree.arguments:
            raise InputError(f"there is no column. Write {tree.function}(x).")
        first = tree.arguments[0] if function in OPTIONS else tree
        if function == "relevel" and isinstance(first, Call) and len(first.arguments) == 1:
            first = first.arguments[0] if first.function.endswith("factor") else first
        argument = arithmetic(first)
        if texts := quoted & {*argument.names}:
            raise InputError(f"'{texts.pop()}' is text. Put the name of a column in backquotes.")
        if not argument.names:
            raise InputError("it uses no column. Name one.")
        if function not in OPTIONS:
            return Variable(label, None, argument, {})
        options = _options(function, tree.arguments[1:])
        return Variable(label, "factor" if function == "relevel" else function, argument, options)


def label_of(tree: Node) -> str:
    pieces = re.split(r"(`[^`]*`)", unparse(tree))
    pieces[::2] = [re.sub(r"(?<=\w)=", " = ", text.replace(" / ", "/")) for text in pieces[::2]]
    return "".join(pieces)


def arithmetic(tree: Node) -> Expression:
    """The expression, with R's I() taken off and log(x, base) written out."""
    for node in walk(tree):
        if isinstance(node, Call) and node.function in (*OPTIONS, "mean", "sum"):
            raise InputError(
                f"{node.function}() cannot stand inside another function. Make it a term of its "
                "own, use scale(x) to centre, or add the values to the table as a column."
            )

    def plain(node: Node) -> Node:
        match node:
            case Call("I", (inner,)):
                return plain(inner)
            case Call("log", (inner, Call("=", (Name("base"), base)) | base)):
                return Call("/", (Call("log", (plain(inner),)), Call("log", (base,))))
            case Call(function, arguments):
                return Call(function, tuple(map(plain, arguments)))
        return node

    return Expression(plain(tree))


def _options(function: str, nodes: tuple[Node, ...]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for node in nodes:
        match node:
            case Call("=", (Name(key), value)):
                require_known([key], OPTIONS[function], "option")
            case value:
                if not (unused := [name for name in OPTIONS[function] if name not in options]):
                    raise InputError("it has too many arguments. Remove the last.")
                key = unused[0]
        options[key] = _option(key, value)
    if function in ("bs", "ns") and options.keys() >= {"df", "knots"}:
        raise InputError("it has both df and knots. Give one.")
    if function == "bs" and options.get("df", MAX_DEGREE) < options.get("degree", 3):
        raise InputError("df is below the degree, which is 3 unless given. Raise df.")
    return options


def _option(key: str, node: Node) -> Any:
    match key, node:
        case "raw" | "center" | "scale", Name(word) if word in _TRUTH:
            return _TRUTH[word]
        case "df" | "degree", Number(value) if value in range(1, MAX_DEGREE + 1):
            return int(value)
        case ("ref", Name(value) | Number(value)) | ("knots", Number(value)):
            return [value] if key == "knots" else value
        case "levels", Call("c" | "list", items) if not any(isinstance(x, Call) for x in items):
            return [_option("ref", item) for item in items]
        case "knots", Call("c" | "list", items):
            return sorted(knot for item in items for knot in _option(key, item))
    wanted = {
        **dict.fromkeys(["df", "degree"], f"a whole number from 1 to {MAX_DEGREE}"),
        **{"ref": "a level in quotes", "levels": "c('a', 'b')", "knots": "c(1, 2)"},
    }
    raise InputError(f"{key} is {unparse(node)}. Give {wanted.get(key, 'TRUE or FALSE')}.")
