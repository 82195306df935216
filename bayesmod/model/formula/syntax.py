"""Read a formula into terms.

formulaic expands the operators. It would hand a function call to Python, so it is given only a
skeleton in which every variable is a placeholder, and our own parser reads the variables.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from bayesmod.errors import InputError
from bayesmod.model.formula.variables import Variable, read_variable
from bayesmod.model.groups import Grouping, groupings
from bayesmod.model.parser import MAX_LENGTH, Call, Node, Number, parse

MAX_TERMS = 20_000
_TOKEN = re.compile(r"""`[^`]+`|"[^"]*"|'[^']*'|[^\W\d][\w.]*|\d[\w.]*|%in%|\*\*|\|\||\S""")
_OPERATORS = ("+", "-", "*", ":", "/", "^", "**", "%in%", "(", ")")

type Term = tuple[Variable, ...]


@dataclass(frozen=True)
class Terms:
    """The empty term is the intercept."""

    terms: tuple[Term, ...]
    offsets: tuple[Variable, ...] = ()
    groups: tuple["Bar", ...] = ()

    @property
    def variables(self) -> list[Variable]:
        own = [variable for term in self.terms for variable in term]
        inner = [variable for bar in self.groups for variable in bar.terms.variables]
        return list(dict.fromkeys([*own, *self.offsets, *inner]))


@dataclass(frozen=True)
class Bar:
    """`(terms | grouping)`, or without correlations `(terms || grouping)`."""

    terms: Terms
    grouping: Grouping
    correlated: bool


def term_label(term: Term) -> str:
    return ":".join(variable.label for variable in term) or "(Intercept)"


def read_formula(text: str) -> tuple[str, Terms]:
    """The text of the response, and the right-hand side."""
    if len(text) > MAX_LENGTH:
        raise InputError(f"it has more than {MAX_LENGTH} characters. Use fewer terms.")
    tildes = [token for token in _TOKEN.finditer(text) if token[0] == "~"]
    response, terms = (text[: tildes[0].start()], text[tildes[0].end() :]) if tildes else ("", "")
    if len(tildes) != 1 or not response.strip() or not terms.strip():
        raise InputError(f'"{text:.200}" is not of the form response ~ terms. Write it as y ~ x.')
    return response.strip(), _read_terms(terms)


def _read_terms(text: str) -> Terms:
    variables: dict[Variable, str] = {}
    bars: list[Bar] = []
    skeleton = []
    for piece in _pieces(text):
        if isinstance(piece, Variable):
            skeleton.append(variables.setdefault(piece, f"v{len(variables)}"))
        elif isinstance(piece, list):
            skeleton.append(f"g{len(bars)}")
            bars += piece
        else:
            skeleton.append(piece)
    expanded = _expand(" ".join(skeleton), text)
    terms, offsets, group_terms = [], list[Variable](), 0
    for names in expanded:
        term = tuple(variable for variable, name in variables.items() if name in names)
        is_offset = any(variable.function == "offset" for variable in term)
        if len(names) > 1 and (is_offset or len(term) < len(names)):
            raise InputError("an offset or a group term is in an interaction. Add it with +.")
        if is_offset:
            offsets += term
        elif len(term) == len(names):
            terms.append(term)
        else:
            group_terms += 1
    if group_terms < sum(name.startswith("g") for name in skeleton):
        raise InputError("a group term cannot be subtracted. Leave it out.")
    return Terms(tuple(terms), tuple(offsets), tuple(bars))


def _pieces(text: str) -> Iterator[str | Variable | list[Bar]]:
    tokens, index = list(_TOKEN.finditer(text)), 0
    while index < len(tokens):
        word, last = tokens[index][0], index
        if re.match(r"[^\W\d]|`.", word):
            if index + 1 < len(tokens) and tokens[index + 1][0] == "(":
                last = _closing(tokens, index + 1)[0]
            yield read_variable(text[tokens[index].start() : tokens[last].end()])
        elif word == "(" and (found := _closing(tokens, index))[1]:
            last, bar = found
            assert bar is not None
            inside = text[tokens[index].end() : bar.start()]
            yield _bars(inside, text[bar.end() : tokens[last].start()], bar[0] == "|")
        elif word in _OPERATORS or (word.isascii() and word.isdigit()):
            yield word
        else:
            remedies = {
                ".": "Name the predictors one by one.",
                "|": "Put a group term in brackets, as in (1 | site).",
            }
            remedy = remedies.get(word, "Put arithmetic in I(), and an odd name in backquotes.")
            raise InputError(f"'{word:.40}' cannot stand among the terms. {remedy}")
        index = last + 1


def _closing(tokens: list[re.Match[str]], opening: int) -> tuple[int, re.Match[str] | None]:
    """The position of the matching bracket, and any bar directly inside the pair."""
    depth, bar = 0, None
    for index in range(opening, len(tokens)):
        word = tokens[index][0]
        depth += (word == "(") - (word == ")")
        bar = tokens[index] if depth == 1 and word in ("|", "||") else bar
        if depth == 0:
            return index, bar
    raise InputError("a bracket is opened and not closed. Close it.")


def _bars(inside: str, by: str, correlated: bool) -> list[Bar]:
    if "|" in re.sub(r"`[^`]+`", "", inside):
        raise InputError("one group term is inside another. For nesting write (1 | site/plot).")
    terms = _read_terms(inside)
    if terms.offsets or not terms.terms:
        raise InputError(f"({inside}|{by}) has no term that can vary. Write (1 |{by}).")
    by = re.sub(r"\b(?:as\.)?factor\(([^()]*)\)", r"\1", by)
    if re.search(r"[+*()]", re.sub(r"`[^`]+`", "", by)):
        raise InputError(f"'{by.strip()}' is not a grouping. Cross them as (1 | a) + (1 | b).")
    return [Bar(terms, grouping, correlated) for grouping in groupings(by)]


def _expand(skeleton: str, text: str) -> list[set[str]]:
    import formulaic
    from formulaic.errors import FormulaicError

    unreadable = InputError(
        f'cannot read the terms "{text.strip():.200}". Join them with +, * or :, and put '
        "arithmetic in I()."
    )
    try:
        size = _most_terms(parse(re.sub(r"%in%|[:/]", "*", skeleton)))
    except InputError:
        raise unreadable from None
    if size > MAX_TERMS:
        raise InputError(f"it could expand to more than {MAX_TERMS} terms. Use fewer interactions.")
    try:
        terms = [{factor.expr for factor in term.factors} for term in formulaic.Formula(skeleton)]
    except (FormulaicError, ValueError, TypeError, StopIteration):
        raise unreadable from None
    if any(name.isdigit() and term != {"1"} for term in terms for name in term):
        raise unreadable
    return [term - {"1"} for term in terms]


def _most_terms(node: Node) -> float:
    match node:
        case Call("*", (left, right)):
            return min((_most_terms(left) + 1) * (_most_terms(right) + 1) - 1, MAX_TERMS + 1)
        case Call("^", (base, Number(power))):
            return min(max(_most_terms(base), 2) ** min(power, 20), MAX_TERMS + 1)
        case Call(_, arguments):
            return sum(map(_most_terms, arguments))
    return 1
