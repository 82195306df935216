"""Correlated normal priors."""

from collections.abc import Mapping, Sequence
from operator import mul
from typing import Any

import numpy as np

from bayesmod.arrays import Tensor
from bayesmod.errors import InputError
from bayesmod.model.expression import expression
from bayesmod.model.priors.base import KINDS, Argument, Bounds, PriorKind
from bayesmod.model.priors.support import array_in, numbers_of


class MvNormal(PriorKind):
    """`MvNormal(mu, cov)`, or `MvNormal(mu, sd=[...], corr=[[...], ...])`.

    In `MvLogNormal` these describe the logarithms. For two parameters `corr` may be one number.
    """

    arguments = ("mu", "cov")
    keywords = ("sd", "corr")
    joint = True

    def __init__(self, name: str, logarithmic: bool) -> None:
        self.name = name
        self.logarithmic = logarithmic

    def check(self, arguments: Mapping[str, Argument]) -> None:
        if set(arguments) not in ({"mu", "cov"}, {"mu", "sd", "corr"}):
            raise InputError(f"write {self.name}(mu, cov), or {self.name}(mu, sd=..., corr=...).")
        given: dict[str, Any] = {}
        for name, value in arguments.items():
            number = getattr(value, "number", None) if name == "corr" else None
            given[name] = array_in(value, name, self.name) if number is None else number
        self._factor(given)

    def _factor(self, given: Mapping[str, Any]) -> np.ndarray:
        """The Cholesky factor of the covariance."""
        size, matrix = len(given["mu"]), given.get("cov", given.get("corr"))
        matrix = np.array([[1, matrix], [matrix, 1]]) if np.ndim(matrix) == 0 else matrix
        sd = given.get("sd", np.ones(size))
        if (given["mu"].shape, sd.shape, matrix.shape) != ((size,), (size,), (size, size)):
            raise InputError(
                f"the lists of {self.name} differ in length. With {size} means, give {size} sds "
                f"and a matrix of {size} rows of {size}."
            )
        unit_diagonal = "cov" in given or np.allclose(np.diag(matrix), 1)
        if unit_diagonal and (sd > 0).all() and np.allclose(matrix, matrix.T, atol=0):
            try:
                return np.asarray(sd[:, None] * np.linalg.cholesky(matrix))
            except np.linalg.LinAlgError:
                pass
        raise InputError(
            f"no distribution has the spread given to {self.name}. The matrix must be symmetric "
            "and positive definite, correlations have 1 on the diagonal, and sds are above 0."
        )

    def bounds(self, arguments: Mapping[str, Any], others: Sequence[str]) -> Bounds:
        return expression(0) if self.logarithmic else None, None

    def create(self, names: Sequence[str], arguments: Mapping[str, Tensor]) -> list[Tensor]:
        import pymc as pm

        given = numbers_of(arguments)
        mean, factor = given["mu"], self._factor(given)
        if len(names) != len(mean):
            raise InputError(f"{len(names)} parameters have {len(mean)} means. Give each one.")
        # Each is normal given the earlier ones, and so stays a variable of its own name.
        slopes = np.eye(len(mean)) - np.diag(factor)[:, None] * np.linalg.inv(factor)
        distribution = pm.LogNormal if self.logarithmic else pm.Normal
        created, deviations = [], list[Tensor]()
        for index, name in enumerate(names):
            centre = mean[index] + sum(map(mul, deviations, slopes[index]))
            created.append(value := distribution(name, centre, factor[index, index]))
            deviations.append((pm.math.log(value) if self.logarithmic else value) - mean[index])
        return created


KINDS.update(MvNormal=MvNormal("MvNormal", False), MvLogNormal=MvNormal("MvLogNormal", True))
