"""A random walk that learns the posterior's shape (after Haario, Saksman and Tamminen 2001)."""

import numpy as np
from numpy.typing import ArrayLike

from bayesmod.arrays import Floats
from bayesmod.errors import InputError
from bayesmod.mcmc.proposals.base import Proposal
from bayesmod.mcmc.tuning import Archive, StepSize


class Adaptive(Proposal):
    """Steps shaped like `covariance`, a first guess at the posterior's, which warm-up improves.

    After warm-up nothing changes, so the draws come from an ordinary Markov chain.
    """

    def __init__(self, covariance: ArrayLike) -> None:
        self.root = np.linalg.cholesky(np.array(covariance, dtype=float, ndmin=2))
        self.dimensions = len(self.root)
        self.size = StepSize(self.dimensions)
        self.history = Archive(np.empty((0, self.dimensions)), stride=self.dimensions)

    def propose(self, point: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
        if len(point) != self.dimensions:
            raise InputError(
                f"the point has {len(point)} coordinates. Give a covariance of that size."
            )
        # 2.38 / sqrt(d) is the best step for a normal posterior (Gelman, Roberts and Gilks 1996).
        length = self.size.factor * 2.38 / self.dimensions**0.5
        return point + length * (self.root @ rng.standard_normal(self.dimensions)), 0.0

    def learn(self, point: Floats, probability: float, warming_up: bool) -> None:
        if warming_up:
            self.size.tune(probability)
            self.history.offer(point)
            if self.history.offered % (10 * self.history.stride) == 0:
                self._reshape(self.history.recent)

    def _reshape(self, points: Floats) -> None:
        """Blend in the covariance of `points`. A few of them cannot outvote the present one."""
        present = self.size.factor**2 * self.root @ self.root.T
        weight = len(points) / (len(points) + 10 * self.dimensions)
        covariance = weight * np.cov(points.T) + (1 - weight) * present
        root = np.linalg.cholesky(covariance + 1e-12 * np.diag(covariance.diagonal()))
        # The shape changes, and a step's volume stays what tuning has made it.
        self.size.factor *= float(np.exp(np.log(self.root.diagonal() / root.diagonal()).mean()))
        self.root = root
