"""A joint prior for parameters in rising order."""

from collections.abc import Mapping, Sequence
from typing import Any

from bayesmod.arrays import Tensor
from bayesmod.errors import InputError
from bayesmod.model.expression import reference
from bayesmod.model.priors.base import KINDS, Argument, Bounds, PriorKind
from bayesmod.model.priors.support import numbers_in


class Ordered(PriorKind):
    """`ordered(low, high)`: uniform draws between the bounds, sorted with the smallest first.

    `ordered_log` is uniform in the logarithm, which suits rates. Each parameter takes a fraction
    of the room above the one before, so forward draws obey the order too.
    """

    arguments = ("low", "high")
    joint = True

    def __init__(self, name: str, logarithmic: bool) -> None:
        self.name = name
        self.logarithmic = logarithmic

    def check(self, arguments: Mapping[str, Argument]) -> None:
        given = numbers_in(arguments, self.name)
        if len(given) != 2 or not -1e300 < given["low"] < given["high"] < 1e300:
            raise InputError(f"give two bounds, the smaller first: {self.name}(low, high).")
        if self.logarithmic and given["low"] <= 0:
            raise InputError("the lower bound of ordered_log has no logarithm. Make it above 0.")

    def bounds_in_turn(self, names: Sequence[str], arguments: Mapping[str, Any]) -> list[Bounds]:
        return [(low, arguments["high"]) for low in (arguments["low"], *map(reference, names[:-1]))]

    def create(self, names: Sequence[str], arguments: Mapping[str, Tensor]) -> list[Tensor]:
        import pymc as pm

        low, high, created = arguments["low"], arguments["high"], []
        for index, name in enumerate(names):
            # The least of the uniform draws that are still to come.
            fraction = pm.Beta(f"{name}_fraction", 1.0, float(len(names) - index))
            if self.logarithmic:
                low = low * pm.math.exp(fraction * pm.math.log(high / low))
            else:
                low = low + fraction * (high - low)
            created.append(low := pm.Deterministic(name, low))
        return created


KINDS.update(ordered=Ordered("ordered", False), ordered_log=Ordered("ordered_log", True))
