"""The original proposal: a blind step from where the chain is."""

import numpy as np
from numpy.typing import ArrayLike

from bayesmod.arrays import Floats
from bayesmod.mcmc.proposals.base import Proposal


class RandomWalk(Proposal):
    """A normal step. `sd` is one number, or one for each coordinate."""

    def __init__(self, sd: ArrayLike = 1.0) -> None:
        self.sd = np.asarray(sd, dtype=float)

    def propose(self, point: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
        return point + self.sd * rng.standard_normal(len(point)), 0.0
