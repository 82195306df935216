"""The accept-or-reject step of Metropolis et al. (1953) and Hastings (1970)."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from bayesmod.arrays import Floats
from bayesmod.mcmc.proposals.base import Proposal

type LogDensity = Callable[[Floats], float]


class State(NamedTuple):
    point: Floats
    log_density: float


class Step(NamedTuple):
    """Where the chain now is, what was proposed, its chance of acceptance, and the decision."""

    state: State
    proposed: State
    probability: float
    accepted: bool


def metropolis_step(
    here: State, log_density: LogDensity, proposal: Proposal, rng: np.random.Generator
) -> Step:
    """One step of a chain whose draws, in the long run, follow the density p."""
    # 1. From the present point x, propose a point x' with density q(x' | x).
    point, log_hastings = proposal.propose(here.point, rng)
    there = State(point, float(log_density(point)))

    # 2. Weigh it:   r = p(x') / p(x)  *  q(x | x') / q(x' | x).
    #    Only a ratio of p appears, so its normalising constant is never needed. The second
    #    factor, Hastings's, undoes any preference of the proposal. Logs keep r from underflowing.
    log_ratio = there.log_density - here.log_density + log_hastings

    # 3. Accept with probability min(1, r). A point where p is not a number is never accepted.
    probability = math.exp(min(0.0, log_ratio)) if math.isfinite(there.log_density) else 0.0
    accepted = rng.random() < probability

    # 4. A rejection is a draw too: the chain stays, and x is counted again.
    return Step(there if accepted else here, there, probability, accepted)
