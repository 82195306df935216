"""Families for counts and for yes-or-no outcomes."""

import numpy as np

from bayesmod.arrays import Array, Floats, Tensor
from bayesmod.model.families.base import FAMILIES, Arguments, Distribution, Family, FamilyArgument


class _Counts(Family):
    support = "a whole number, 0 or more"
    discrete = True
    link = "log"

    def allows(self, values: Floats) -> Array:
        return (values >= 0) & (values == np.round(values)) & (values < 2**53)


class Bernoulli(_Counts):
    support = "0 or 1"
    link = "logit"

    def allows(self, values: Floats) -> Array:
        return (values == 0) | (values == 1)

    def distribution(self, output: Tensor, **arguments: Tensor) -> Distribution:
        import pymc as pm

        return pm.Bernoulli, {"p": output}

    def variance(self, output: Tensor, arguments: Arguments) -> Tensor:
        return output * (1 - output)


class Binomial(_Counts):
    """The output is the chance of success in one of the `trials`."""

    arguments = {"trials": FamilyArgument("trials", positive=False, known=1)}  # noqa: RUF012
    support = "a whole number of successes, not a proportion"
    link = "logit"

    def distribution(self, output: Tensor, **arguments: Tensor) -> Distribution:
        import pymc as pm

        return pm.Binomial, {"n": arguments["trials"].astype("int64"), "p": output}

    def mean(self, output: Tensor, arguments: Arguments) -> Tensor:
        return arguments["trials"] * output

    def variance(self, output: Tensor, arguments: Arguments) -> Tensor:
        return arguments["trials"] * output * (1 - output)


class Poisson(_Counts):
    def distribution(self, output: Tensor, **arguments: Tensor) -> Distribution:
        import pymc as pm

        return pm.Poisson, {"mu": output}

    def variance(self, output: Tensor, arguments: Arguments) -> Tensor:
        return output


class NegativeBinomial(_Counts):
    arguments = {"theta": FamilyArgument("theta", prior="LogNormal(1, 2.5)")}  # noqa: RUF012

    def distribution(self, output: Tensor, **arguments: Tensor) -> Distribution:
        import pymc as pm

        return pm.NegativeBinomial, {"mu": output, "alpha": arguments["theta"]}

    def variance(self, output: Tensor, arguments: Arguments) -> Tensor:
        return output + output**2 / arguments["theta"]


class ZeroInflated(_Counts):
    """A share `zero` of the rows is 0 regardless. The output is the mean of the others."""

    def __init__(self, counts: Poisson | NegativeBinomial) -> None:
        self.counts = counts
        zero = FamilyArgument("zero", positive=False, prior="between(0, 1)")
        self.arguments = {**counts.arguments, "zero": zero}

    def distribution(self, output: Tensor, **arguments: Tensor) -> Distribution:
        import pymc as pm

        counts, parameters = self.counts.distribution(output, **arguments)
        inflated = getattr(pm, f"ZeroInflated{counts.__name__}")
        return inflated, {**parameters, "psi": 1 - arguments["zero"]}

    def mean(self, output: Tensor, arguments: Arguments) -> Tensor:
        return (1 - arguments["zero"]) * output

    def variance(self, output: Tensor, arguments: Arguments) -> Tensor:
        zero = arguments["zero"]
        return (1 - zero) * (self.counts.variance(output, arguments) + zero * output**2)


FAMILIES.update(
    bernoulli=Bernoulli(),
    binomial=Binomial(),
    poisson=Poisson(),
    negative_binomial=NegativeBinomial(),
    zero_inflated_poisson=ZeroInflated(Poisson()),
    zero_inflated_negative_binomial=ZeroInflated(NegativeBinomial()),
)
