"""The optional parts of a Pools model: its spin-up, radiocarbon, windows and water deficits."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from bayesmod.errors import InputError, located, require_known, require_type
from bayesmod.model.expression import Expression, as_texts, expression, expressions
from bayesmod.model.parser import Call, Name, Number, parse, unparse
from bayesmod.model.processes.drivers import duration, finite_number, options_of

#: Years. It is the half-life, 5730, over log 2.
MEAN_LIFE_14C = 8267.0


@dataclass
class SpinUp:
    """How the stocks at the origin come about.

    steady: start from equilibrium under the reference conditions, and not from `initial`.
    mean, cycle: the reference conditions are the drivers from one time to another, either
        averaged, or repeated as they are.
    set: names that mean something else in the reference conditions.
    total: a measured total, shared among the pools in the proportions of the equilibrium.
    run_in: then run for this long, on the `mean` or `cycle` period over and over.
    """

    steady: bool = True
    mean: Sequence[float] | None = None
    cycle: Sequence[float] | None = None
    set: dict[str, Expression] = field(default_factory=dict)
    total: Expression | None = None
    run_in: float | None = None

    def __post_init__(self) -> None:
        with located("steady"):
            require_type(self.steady, bool, "true or false")
        self.mean, self.cycle = _period(self.mean, "mean"), _period(self.cycle, "cycle")
        self.set = expressions(self.set, "set")
        with located("total"):
            self.total = None if self.total is None else expression(self.total)
        self.run_in = None if self.run_in is None else duration(self.run_in, "run_in")
        if self.mean and self.cycle:
            raise InputError("there is both a `mean` and a `cycle`. Keep one.")
        if not self.steady and (self.set or self.total):
            raise InputError("`set` and `total` are for a steady start. Remove steady = false.")

    @classmethod
    def read(cls, source: Mapping[str, Any] | bool | None) -> SpinUp | None:
        if source is None or source is False:
            return None
        with located("spin_up"):
            return cls(**options_of(cls, {} if source is True else source))

    @property
    def period(self) -> Sequence[float] | None:
        return self.mean or self.cycle

    def expressions(self) -> Iterator[Expression]:
        yield from self.set.values()
        yield from [self.total] if self.total else []

    def describe(self) -> str:
        parts = ["starts at equilibrium" if self.steady else "starts from the given stocks"]
        if self.period:
            how = "averaged" if self.mean else "repeated"
            parts.append(f"with the drivers of {self.period[0]:g} to {self.period[1]:g} {how}")
        parts += [f"with {name} = {value}" for name, value in self.set.items()]
        parts += [f"scaled to a total of {self.total}"] if self.total else []
        parts += [f"and runs in for {self.run_in:g}"] if self.run_in else []
        return ", ".join(parts)

    def to_spec(self) -> dict[str, Any]:
        return {**vars(self), "set": as_texts(self.set), "total": self.total and str(self.total)}


def _period(source: Sequence[float] | None, where: str) -> list[float] | None:
    if source is None:
        return None
    with located(where):
        is_pair = isinstance(source, list | tuple) and len(source) == 2
        times = list(map(finite_number, source)) if is_pair else []
        if not times or times[0] >= times[1]:
            raise InputError("a period is a time and a later one, as in [1961, 1991].")
    return times


@dataclass
class Radiocarbon:
    """atmosphere: the Delta14C of what enters, per mil.
    initial: by pool, the Delta14C of its `initial` stock.
    mean_life: that of 14C, in the model's unit of time. The default is in years.
    """

    atmosphere: Expression
    initial: dict[str, Expression] = field(default_factory=dict)
    mean_life: float = MEAN_LIFE_14C

    def __post_init__(self) -> None:
        with located("atmosphere"):
            self.atmosphere = expression(self.atmosphere)
        self.initial = expressions(self.initial, "initial")
        self.mean_life = duration(self.mean_life, "mean_life")

    @classmethod
    def read(cls, source: Mapping[str, Any] | str | None) -> Radiocarbon | None:
        if source is None:
            return None
        with located("radiocarbon"):
            options = source if isinstance(source, Mapping) else {"atmosphere": source}
            arguments: dict[str, Any] = {"atmosphere": None, **options_of(cls, options)}
            return cls(**arguments)

    def to_spec(self) -> dict[str, Any]:
        return {**vars(self), "atmosphere": str(self.atmosphere), "initial": as_texts(self.initial)}


@dataclass(frozen=True)
class Window:
    """An output, seen over the `length` of time before each row, or else since the origin."""

    kind: str
    of: str
    length: float | None

    @classmethod
    def read(cls, text: object, outputs: Collection[str]) -> Window:
        match parse(require_type(text, str, 'text such as "change(total, 5)"')):
            case Call(kind, (Name(of),)):
                window = cls(kind, of, None)
            case Call(kind, (Name(of), Number(length))):
                window = cls(kind, of, duration(length, "length"))
            case _:
                raise InputError('name an output and a length of time, as in "change(total, 5)".')
        require_known([window.kind], ("change", "ratio", "mean", "earlier"), "function")
        require_known([window.of], outputs, "output")
        return window

    def __str__(self) -> str:
        length = () if self.length is None else (Number(self.length),)
        return unparse(Call(self.kind, (Name(self.of), *length)))


@dataclass
class Deficit:
    """Water missing from the soil, which is 0 or negative, and is carried from step to step.

    Each step adds its `balance`. Drying stops at `limit`.
    """

    balance: Expression
    limit: Expression

    @classmethod
    def read(cls, source: object) -> Deficit:
        options = {"balance": None, "limit": None, **options_of(cls, source)}
        return cls(**expressions(options, "deficit"))
