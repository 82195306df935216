"""An asymmetric proposal, which needs the Hastings correction."""

import numpy as np
from numpy.typing import ArrayLike

from bayesmod.arrays import Floats
from bayesmod.mcmc.proposals.base import Proposal


class Multiplicative(Proposal):
    """Multiply by a lognormal factor, so that a positive rate stays positive.

    q(x' | x) is proportional to 1 / x' times something symmetric, so the correction is x' / x.
    Without it the chain would follow p(x) / x.
    """

    def __init__(self, sd: ArrayLike = 0.5) -> None:
        self.sd = np.asarray(sd, dtype=float)

    def propose(self, point: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
        log_factors = self.sd * rng.standard_normal(len(point))
        return point * np.exp(log_factors), float(log_factors.sum())
