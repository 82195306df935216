"""Two proposals in one chain. Each keeps the posterior, so a random choice between them does."""

import numpy as np

from bayesmod.arrays import Floats
from bayesmod.mcmc.proposals.base import Proposal


class Mixture(Proposal):
    """Uses `other` for a `share` of the steps, and `usual` for the rest."""

    def __init__(self, usual: Proposal, other: Proposal, share: float) -> None:
        self.proposals = [usual, other]
        self.share = share
        self.chosen = 0
        self.tries, self.successes = [0, 0], [0.0, 0.0]

    def propose(self, point: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
        self.chosen = int(rng.random() < self.share)
        return self.proposals[self.chosen].propose(point, rng)

    def learn(self, point: Floats, probability: float, warming_up: bool) -> None:
        self.proposals[self.chosen].learn(point, probability, warming_up)
        self.tries[self.chosen] += 1
        self.successes[self.chosen] += probability
