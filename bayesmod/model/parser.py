"""Parse arithmetic into a tree. The text is never given to Python."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bayesmod.errors import InputError

MAX_LENGTH = 10_000
MAX_DEPTH = 150


@dataclass(frozen=True)
class Number:
    value: float


@dataclass(frozen=True)
class Name:
    name: str


@dataclass(frozen=True)
class Call:
    """A function or operator. `[1, 2]` calls "list", and `key=value` in a call is "="."""

    function: str
    arguments: tuple["Node", ...]


type Node = Number | Name | Call

_TOKEN = re.compile(
    r"""\s*(?:
        (?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?)
      | (?P<name>[^\W\d][\w.]*|`[^`]+`)
      | (?P<symbol>\*\*|[<>=!]=|\S)
    )""",
    re.VERBOSE,
)
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u00d7\u00b7", "--**")
_COMPARISON, _SIGN, _POWER = 1, 4, 5
COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")
_BINDING = {
    **dict.fromkeys(COMPARISONS, _COMPARISON),
    **{"+": 2, "-": 2, "*": 3, "/": 3, "^": _POWER, "**": _POWER},
}


def parse(text: str, max_length: int = MAX_LENGTH) -> Node:
    if len(text) > max_length:
        raise InputError(
            f"an expression has {len(text)} characters, and the limit is {max_length}. "
            "Name its parts as definitions."
        )
    parser = _Parser(text)
    tree = parser.expression()
    parser.expect("", "an operator such as *")
    if _depth(tree) > MAX_DEPTH:
        raise _too_deep()
    return tree


def walk(node: Node) -> Iterator[Node]:
    """Every node of a tree, from left to right."""
    pending = [node]
    while pending:
        yield (node := pending.pop())
        if isinstance(node, Call):
            pending.extend(reversed(node.arguments))


def _depth(tree: Node) -> int:
    depth, level = 0, [tree]
    while level:
        depth += 1
        level = [child for node in level if isinstance(node, Call) for child in node.arguments]
    return depth


def _too_deep() -> InputError:
    return InputError(
        f"an expression is nested more than {MAX_DEPTH} deep. Name its parts as definitions."
    )


class _Parser:
    """Precedence climbing: an operator takes the operand if it binds more tightly."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.tokens = list(_TOKEN.finditer(text.rstrip()))
        self.position = 0
        self.depth = 0

    def peek(self, ahead: int = 0) -> str:
        index = self.position + ahead
        if index >= len(self.tokens):
            return ""
        token = self.tokens[index]
        return token["symbol"].translate(_TYPOGRAPHY) if token["symbol"] else token[0].strip()

    def accept(self, symbol: str) -> bool:
        found = self.peek() == symbol
        self.position += found
        return found

    def expect(self, symbol: str, wanted: str) -> None:
        if not self.accept(symbol):
            raise self.error(wanted)

    def error(self, wanted: str) -> InputError:
        found = "it ends"
        if self.peek():
            token = self.tokens[self.position]
            found = f"it has '{self.peek()}' at character {token.start(token.lastgroup or 0) + 1}"
        return InputError(f'cannot read "{self.text:.200}": {found} where {wanted} should be.')

    def expression(self, weakest: int = 0) -> Node:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise _too_deep()
        left = self.operand()
        while (binding := _BINDING.get(symbol := self.peek(), 0)) > weakest:
            self.position += 1
            # Powers group from the right: 2^3^2 is 2^9.
            right = self.expression(_SIGN if binding == _POWER else binding)
            left = Call("^" if binding == _POWER else symbol, (left, right))
            if binding == _COMPARISON == _BINDING.get(self.peek()):
                raise self.error("the end of the comparison, as in (a < x) * (x < b),")
        self.depth -= 1
        return left

    def operand(self) -> Node:
        if self.accept("-"):
            inner = self.expression(_SIGN)
            return Number(-inner.value) if isinstance(inner, Number) else Call("neg", (inner,))
        if self.accept("+"):
            return self.expression(_SIGN)
        if self.accept("("):
            inner = self.expression()
            self.expect(")", "a closing bracket")
            return inner
        if self.accept("["):
            return Call("list", self.arguments("]"))
        text = self.peek()
        if not text or self.tokens[self.position]["symbol"]:
            raise self.error("a number or a name")
        self.position += 1
        if self.tokens[self.position - 1]["number"]:
            return Number(float(text))
        return Call(text, self.arguments(")")) if self.accept("(") else Name(text.strip("`"))

    def arguments(self, closing: str) -> tuple[Node, ...]:
        arguments: list[Node] = []
        while not self.accept(closing):
            if arguments:
                self.expect(",", f"a comma or '{closing}'")
            if self.peek(1) == "=":
                key = Name(self.peek())
                self.position += 2
                arguments.append(Call("=", (key, self.expression())))
            else:
                arguments.append(self.expression())
        return tuple(arguments)


def unparse(node: Node, weakest: int = 0) -> str:
    """Text that parses to the same tree, with no more brackets than it needs."""
    match node:
        case Number(value):
            text = "1e999" if abs(value) == float("inf") else repr(abs(value)).removesuffix(".0")
            text, binding = (f"-{text}", _SIGN) if value < 0 else (text, _POWER + 1)
        case Name(name):
            return name if re.fullmatch(r"[^\W\d][\w.]*", name) else f"`{name}`"
        case Call("neg", (inner,)):
            text, binding = f"-{unparse(inner, _SIGN)}", _SIGN
        case Call("^", (base, exponent)):
            text, binding = f"{unparse(base, _POWER)}^{unparse(exponent, _SIGN)}", _POWER
        case Call(symbol, (left, right)) if symbol in _BINDING:
            binding = _BINDING[symbol]
            left_text = unparse(left, binding - (binding != _COMPARISON))
            text = f"{left_text} {symbol} {unparse(right, binding)}"
        case Call("=", (key, value)):
            return f"{unparse(key)}={unparse(value)}"
        case Call(function, arguments):
            inside = ", ".join(unparse(argument) for argument in arguments)
            return f"[{inside}]" if function == "list" else f"{function}({inside})"
    return f"({text})" if binding <= weakest else text
