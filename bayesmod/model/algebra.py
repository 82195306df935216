"""What an expression means in PyTensor."""

import operator
from collections.abc import Callable, Mapping
from functools import reduce

import numpy as np
import pytensor.tensor as pt

from bayesmod.arrays import Tensor
from bayesmod.errors import InputError
from bayesmod.model.expression import Expression
from bayesmod.model.parser import Call, Name, Node, Number

# A scalar is shared by all rows, a vector has a value a row, and a group of columns has this.
GROUP_NDIM = 2


def constant(value: float) -> Tensor:
    return pt.constant(np.float64(value))


def to_tensor(expression: Expression, values: Mapping[str, Tensor]) -> Tensor:
    def convert(node: Node) -> Tensor:
        match node:
            case Number(value):
                return constant(value)
            case Name(name):
                return values[name]
            case Call("^", (base, Number(exponent))) if exponent >= 1 or exponent < 0:
                return convert(base) ** (int(exponent) if exponent % 1 == 0 else exponent)
            case Call(function, arguments):
                return _FUNCTIONS[function](*map(convert, arguments))

    return convert(expression.tree)


def _power(base: Tensor, exponent: Tensor) -> Tensor:
    """base^exponent, whose derivative is 0 rather than NaN where the base is exactly 0.

    That is right for (k * t)^p at t = 0, the common case.
    """
    at_zero = pt.eq(base, 0)
    limit = pt.switch(exponent > 0, 0.0, pt.switch(exponent < 0, np.inf, 1.0))
    return pt.switch(at_zero, limit, pt.switch(at_zero, 1.0, base) ** exponent)


def _sqrt(value: Tensor) -> Tensor:
    at_zero = pt.eq(value, 0)
    return pt.switch(at_zero, 0.0, pt.sqrt(pt.switch(at_zero, 1.0, value)))


def _over_group(name: str, pairwise: Callable[..., Tensor] | None = None) -> Callable[..., Tensor]:
    def apply(*values: Tensor) -> Tensor:
        if pairwise and len(values) > 1:
            return reduce(pairwise, values)
        if values[0].ndim != GROUP_NDIM:
            raise InputError(
                f"{name}() of one argument works across a group of columns, and it was given "
                'none. Declare one under `columns`, as in T = ["T_01", "T_02"].'
            )
        return getattr(pt, name)(values[0], axis=0)

    return apply


def _comparison(compare: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda left, right: compare(left, right).astype("float64")


_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "^": _power,
    "neg": operator.neg,
    "<": _comparison(pt.lt),
    "<=": _comparison(pt.le),
    ">": _comparison(pt.gt),
    ">=": _comparison(pt.ge),
    "==": _comparison(pt.eq),
    "!=": _comparison(pt.neq),
    **{name: getattr(pt, name) for name in ("exp", "expm1", "log", "log1p", "log2", "log10")},
    **{name: getattr(pt, name) for name in ("abs", "sin", "cos", "tan", "tanh")},
    "atan": pt.arctan,
    "sqrt": _sqrt,
    "logistic": pt.sigmoid,
    "where": pt.switch,
    "mean": _over_group("mean"),
    "sum": _over_group("sum"),
    "min": _over_group("min", pt.minimum),
    "max": _over_group("max", pt.maximum),
}
