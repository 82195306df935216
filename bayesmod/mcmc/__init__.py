"""Metropolis-Hastings by hand, in NumPy. It needs a log density and a random generator.

Read `step.py` first, then `walk.py`, and then any one file in `proposals/`.
"""

from bayesmod.mcmc.proposals.adaptive import Adaptive
from bayesmod.mcmc.proposals.base import Proposal
from bayesmod.mcmc.proposals.differential_evolution import DifferentialEvolution
from bayesmod.mcmc.proposals.independent import Independent
from bayesmod.mcmc.proposals.mixture import Mixture
from bayesmod.mcmc.proposals.multiplicative import Multiplicative
from bayesmod.mcmc.proposals.random_walk import RandomWalk
from bayesmod.mcmc.step import State, Step, metropolis_step
from bayesmod.mcmc.walk import Walk, walk

__all__ = [
    "Adaptive",
    "DifferentialEvolution",
    "Independent",
    "Mixture",
    "Multiplicative",
    "Proposal",
    "RandomWalk",
    "State",
    "Step",
    "Walk",
    "metropolis_step",
    "walk",
]
