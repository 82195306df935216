"""Differential evolution with an archive and snooker moves: DEzs (ter Braak and Vrugt 2008)."""

import math

import numpy as np
from numpy.typing import ArrayLike

from bayesmod.arrays import Floats
from bayesmod.errors import InputError
from bayesmod.mcmc.proposals.base import Proposal
from bayesmod.mcmc.tuning import Archive, StepSize

SNOOKER_SHARE, FULL_JUMP_SHARE, JITTER = 0.1, 0.1, 1e-4


class DifferentialEvolution(Proposal):
    """Step by the difference of two past points, which has the posterior's scale and direction.

    `archive` has a row for each first point, such as twenty draws of the prior for each parameter.
    It goes on growing after warm-up. That changes the proposal ever less, which is allowed.
    """

    def __init__(self, archive: ArrayLike) -> None:
        first = np.array(archive, dtype=float)
        first = first.reshape(len(first), -1)
        if len(first) < (fewest := 2 * first.shape[1] + 4):
            raise InputError(f"the archive has {len(first)} points. Give at least {fewest}.")
        self.archive = Archive(first, stride=10)
        self.size = StepSize(first.shape[1])
        self.jitter = JITTER * first.std(axis=0)

    def propose(self, point: Floats, rng: np.random.Generator) -> tuple[Floats, float]:
        past = self.archive.recent
        kind, *picks = rng.random(4).tolist()
        one, other, pivot = (past[int(pick * len(past))] for pick in picks)
        if kind < SNOOKER_SHARE:
            return _snooker(point, one - other, pivot, rng)
        # The whole of a difference between two modes carries the chain from one to the other.
        whole = kind > 1 - FULL_JUMP_SHARE
        gamma = 1.0 if whole else self.size.factor * 2.38 / math.sqrt(2 * len(point))
        return point + gamma * (one - other) + self.jitter * rng.standard_normal(len(point)), 0.0

    def learn(self, point: Floats, probability: float, warming_up: bool) -> None:
        self.archive.offer(point)
        if warming_up:
            self.size.tune(probability)


def _snooker(
    point: Floats, difference: Floats, pivot: Floats, rng: np.random.Generator
) -> tuple[Floats, float]:
    """Move along the line through `pivot`, by the part of `difference` that lies along it."""
    line = point - pivot
    if not line.any():
        return point, 0.0
    stretch = 1 + rng.uniform(1.2, 2.2) * (difference @ line) / (line @ line)
    # Lines fan out from the pivot, so there is more room further from it.
    log_hastings = (len(point) - 1) * math.log(abs(stretch)) if stretch else -math.inf
    return pivot + stretch * line, log_hastings
