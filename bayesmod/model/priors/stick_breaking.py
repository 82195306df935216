"""A joint prior for shares that sum to at most a total."""

from collections.abc import Mapping, Sequence

from bayesmod.arrays import Tensor
from bayesmod.errors import InputError
from bayesmod.model.expression import Expression, expression, reference
from bayesmod.model.priors.base import KINDS, Argument, Bounds, PriorKind


class Shares(PriorKind):
    """`shares(total=1)`: uniform over all shares, none negative, that sum to at most `total`.

    Each takes a fraction of what the earlier ones left, so forward draws obey the limit too.
    """

    arguments = keywords = ("total",)
    joint = True

    def check(self, arguments: Mapping[str, Argument]) -> None:
        for total in arguments.values():
            if not isinstance(total, Expression) or (
                total.number is not None and total.number <= 0
            ):
                raise InputError("the total of shares is not a positive number. Correct it.")

    def bounds(self, arguments: Mapping[str, Argument], others: Sequence[str]) -> Bounds:
        room = " - ".join([f"({arguments.get('total', 1)})", *(str(reference(x)) for x in others)])
        return expression(0), expression(room)

    def create(self, names: Sequence[str], arguments: Mapping[str, Tensor]) -> list[Tensor]:
        import pymc as pm

        left, shares = arguments.get("total", 1.0), []
        for index, name in enumerate(names):
            # The marginal of a flat Dirichlet over the shares still to come and the remainder.
            fraction = pm.Beta(f"{name}_fraction", 1.0, float(len(names) - index))
            shares.append(pm.Deterministic(name, left * fraction))
            left = left * (1 - fraction)
        return shares


KINDS["shares"] = Shares()
