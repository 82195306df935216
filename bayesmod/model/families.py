"""Noise families: how an observed value scatters around the model's output."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayesmod.arrays import Array, Floats, Tensor
from bayesmod.model.priors.base import Prior, make_prior


@dataclass(frozen=True)
class FamilyArgument:
    """Left out of `observe`, an argument becomes the parameter `<column>_<suffix>`."""

    suffix: str
    positive: bool = True


class Family(ABC):
    """An instance in `FAMILIES` is usable everywhere by name. Methods import PyMC themselves."""

    arguments: Mapping[str, FamilyArgument]
    #: The values that can be observed, in words.
    support = "any number"

    def allows(self, values: Floats) -> Array:
        return np.ones(len(values), dtype=bool)

    @abstractmethod
    def distribution(self, output: Tensor, **arguments: Tensor) -> tuple[Any, dict[str, Tensor]]:
        """A PyMC distribution class and its arguments."""

    def mean(self, output: Tensor, arguments: Mapping[str, Tensor]) -> Tensor:
        """The expected value. Raises KeyError if it needs an argument that is not given."""
        return output

    @abstractmethod
    def default_prior(self, argument: str, values: Floats) -> Prior:
        """A weak prior on the scale of the observed values."""


def weak_scale_prior(values: Floats) -> Prior:
    scale = float(np.std(values)) or float(np.abs(values).max()) or 1.0
    return make_prior("HalfStudentT", 4, float(f"{scale:.3g}"))


class Normal(Family):
    arguments = {"sd": FamilyArgument("sigma")}  # noqa: RUF012

    def distribution(self, output: Tensor, **arguments: Tensor) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        return pm.Normal, {"mu": output, "sigma": arguments["sd"]}

    def default_prior(self, argument: str, values: Floats) -> Prior:
        return weak_scale_prior(values)


class LogNormal(Normal):
    """The output is the median, and `sd` is on the log scale."""

    support = "above 0"

    def allows(self, values: Floats) -> Array:
        return values > 0

    def distribution(self, output: Tensor, **arguments: Tensor) -> tuple[Any, dict[str, Tensor]]:
        import pymc as pm

        return pm.LogNormal, {"mu": pm.math.log(output), "sigma": arguments["sd"]}

    def mean(self, output: Tensor, arguments: Mapping[str, Tensor]) -> Tensor:
        return output * np.exp(arguments["sd"] ** 2 / 2)

    def default_prior(self, argument: str, values: Floats) -> Prior:
        return weak_scale_prior(np.log(values))


FAMILIES: dict[str, Family] = {"normal": Normal(), "lognormal": LogNormal()}
