"""The expected information of an observation, for the distributions where it is known.

Each function takes the observed values, the distribution's arguments, and their derivatives
with a leading axis of parameters. It returns arrays of that shape whose cross-products add up
to the information. The first is for the mean, and any second for the spread.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy.special import polygamma

from bayesmod.arrays import Floats

type Arrays = Sequence[Floats]
type Information = Callable[[Floats, Arrays, Arrays], list[Floats]]


def _normal(_: Floats, values: Arrays, slopes: Arrays) -> list[Floats]:
    return [slopes[0] / values[1], np.sqrt(2) * slopes[1] / values[1]]


def _laplace(_: Floats, values: Arrays, slopes: Arrays) -> list[Floats]:
    return [slopes[0] / values[1], slopes[1] / values[1]]


def _poisson(_: Floats, values: Arrays, slopes: Arrays) -> list[Floats]:
    return [slopes[0] / np.sqrt(values[0])]


def _bernoulli(_: Floats, values: Arrays, slopes: Arrays) -> list[Floats]:
    return [slopes[0] / np.sqrt(values[0] * (1 - values[0]))]


def _binomial(observed: Floats, values: Arrays, slopes: Arrays) -> list[Floats]:
    return [np.sqrt(values[0]) * _bernoulli(observed, values[1:], slopes[1:])[0]]


def _negative_binomial(observed: Floats, values: Arrays, slopes: Arrays) -> list[Floats]:
    """The shape's has no closed form. As in R, the observed information stands in for it."""
    shape, p = values
    mean = shape * (1 - p) / p
    mean_slope = _difference(slopes[0] * (1 - p) / p, slopes[1] * shape / p**2)
    curvature = polygamma(1, shape) - polygamma(1, shape + observed) - 1 / shape
    curvature += 2 / (shape + mean) - (observed + shape) / (shape + mean) ** 2
    return [mean_slope / np.sqrt(mean / p), slopes[0] * np.sqrt(abs(curvature.mean()))]


def _gamma(_: Floats, values: Arrays, slopes: Arrays) -> list[Floats]:
    shape, scale = values
    mean = np.sqrt(shape) * _difference(slopes[0] / shape, -slopes[1] / scale)
    return [mean, slopes[0] * np.sqrt(polygamma(1, shape) - 1 / shape)]


def _beta(_: Floats, values: Arrays, slopes: Arrays) -> list[Floats]:
    """The mean and the precision are not orthogonal, so this is a Cholesky factor."""
    a, b = values
    total = a + b
    mean = _difference(slopes[0] * b, slopes[1] * a) / total**2
    precision = _difference(slopes[0], -slopes[1])
    in_a, in_b = polygamma(1, a), polygamma(1, b)
    first = total * np.sqrt(in_a + in_b)
    shared = (a * in_a - b * in_b) / first
    own = (a**2 * in_a + b**2 * in_b) / total**2 - polygamma(1, total) - shared**2
    return [first * mean + shared * precision, np.sqrt(abs(own)) * precision]


def _student_t(_: Floats, values: Arrays, slopes: Arrays) -> list[Floats]:
    nu, scale = values[0], values[2]
    first = np.sqrt(2 * nu / (nu + 3))
    shared = -2 / ((nu + 1) * (nu + 3)) / first
    own = (polygamma(1, nu / 2) - polygamma(1, (nu + 1) / 2)) / 4
    own -= (nu + 5) / (2 * nu * (nu + 1) * (nu + 3)) + shared**2
    return [
        np.sqrt((nu + 1) / (nu + 3)) * slopes[1] / scale,
        first * slopes[2] / scale + shared * slopes[0],
        np.sqrt(abs(own)) * slopes[0],
    ]


def _difference(left: Floats, right: Floats) -> Floats:
    """Exactly 0 where the two cancel, so that a parameter is seen not to move a quantity."""
    return np.where(abs(left - right) <= 1e-9 * abs(left), 0.0, left - right)


#: By the name of PyTensor's random variable.
INFORMATION: dict[str, Information] = {
    "normal": _normal,
    "lognormal": _normal,
    "laplace": _laplace,
    "poisson": _poisson,
    "bernoulli": _bernoulli,
    "binomial": _binomial,
    "negative_binomial": _negative_binomial,
    "gamma": _gamma,
    "beta": _beta,
    "t": _student_t,
}
