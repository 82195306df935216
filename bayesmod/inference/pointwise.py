"""The log-likelihood of each observation under each draw."""

from collections.abc import Mapping

import pymc as pm

from bayesmod.arrays import Array, Tensor
from bayesmod.kernels.interpret import evaluate


def log_likelihoods(model: pm.Model, given: Mapping[Tensor, Array]) -> dict[str, Array]:
    """By observed variable, with a leading axis of draws. `given` holds the parameters' draws."""
    terms = [pm.logp(variable, model.rvs_to_values[variable]) for variable in model.observed_RVs]
    values = evaluate(terms, given, len(next(iter(given.values()))))
    return {
        variable.name: value for variable, value in zip(model.observed_RVs, values, strict=True)
    }
