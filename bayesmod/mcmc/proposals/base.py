"""What every proposal provides."""

from abc import ABC, abstractmethod

import numpy as np

from bayesmod.arrays import Floats


class Proposal(ABC):
    @abstractmethod
    def propose(self, point: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
        """A new point x', and log q(x | x') - log q(x' | x), which is 0 if q is symmetric."""

    def learn(self, point: Floats, probability: float, warming_up: bool) -> None:  # noqa: B027
        """Told after each step where the chain is, and how likely the move was to be accepted."""
