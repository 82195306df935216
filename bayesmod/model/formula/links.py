"""Links between a linear predictor and a mean."""

from collections.abc import Callable
from dataclasses import dataclass
from math import log, sqrt
from statistics import NormalDist
from typing import Any

from bayesmod.arrays import Tensor


@dataclass(frozen=True)
class Link:
    """`inverse` is given `pymc.math` and a tensor, and `forward` one number."""

    name: str
    forward: Callable[[float], float]
    inverse: Callable[[Any, Tensor], Tensor]
    #: Whether the mean is a probability.
    unit: bool = False

    def mean(self, linear_predictor: Tensor) -> Tensor:
        import pymc as pm

        return self.inverse(pm.math, linear_predictor)


LINKS = {
    link.name: link
    for link in (
        Link("identity", lambda mean: mean, lambda _, x: x),
        Link("log", log, lambda m, x: m.exp(x)),
        Link("sqrt", sqrt, lambda _, x: x**2),
        Link("inverse", lambda mean: 1 / mean, lambda _, x: 1 / x),
        Link("logit", lambda p: log(p / (1 - p)), lambda m, x: m.sigmoid(x), True),
        Link("probit", NormalDist().inv_cdf, lambda m, x: m.erfc(-x / sqrt(2)) / 2, True),
        Link("cloglog", lambda p: log(-log(1 - p)), lambda m, x: -m.expm1(-m.exp(x)), True),
    )
}
