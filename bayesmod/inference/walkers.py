"""One Metropolis chain as plain state, which any worker can take a few steps further."""

import copy
import time
from dataclasses import dataclass, field

import numpy as np

from bayesmod.arrays import Array, Floats
from bayesmod.inference.density import Density
from bayesmod.inference.geometry import Geometry
from bayesmod.inference.target import Tally, Target
from bayesmod.mcmc import Mixture, State, metropolis_step

#: A worker reports back this often, which bounds what a crash can lose. No draw depends on it.
LEG_SECONDS = 1.0


@dataclass(frozen=True)
class Plan:
    """Walk in `geometry` until `draws` are kept, one in every `thin` steps."""

    geometry: Geometry
    draws: int
    thin: int
    warming_up: bool


@dataclass
class Walker:
    """`point` is in the plan's coordinates. `log_density` is None until it is evaluated there."""

    point: Floats
    proposal: Mixture
    rng: np.random.Generator
    tally: Tally = field(default_factory=Tally)
    log_density: float | None = None
    output: Floats = field(default_factory=lambda: np.empty(0))
    steps: int = 0
    acceptance: float = 0.0


type Rows = dict[str, Array]


def take_steps(plan: Plan, density: Density, walker: Walker) -> tuple[Walker, Rows, float]:
    """The walker after one leg, the draws that it kept, and the seconds that a step took."""
    walker, rows = copy.deepcopy(walker), []
    target, proposal = Target(density, plan.geometry, walker.tally), walker.proposal
    if walker.log_density is None:
        walker.log_density, walker.output = target(walker.point), target.output
    state, times = State(walker.point, walker.log_density), [time.perf_counter()]
    while walker.steps < plan.draws * plan.thin:
        state, _, probability, accepted = metropolis_step(state, target, proposal, walker.rng)
        proposal.learn(state.point, probability, plan.warming_up)
        if accepted:
            walker.output = target.output
        walker.steps += 1
        walker.acceptance += probability / plan.thin
        if walker.steps % plan.thin == 0:
            rows.append((*state, walker.acceptance, () if plan.warming_up else walker.output))
            walker.acceptance = 0.0
        times.append(time.perf_counter())
        if times[-1] - times[0] > LEG_SECONDS:
            break
    walker.point, walker.log_density = state
    columns = map(np.array, zip(*rows, strict=True))
    kept = dict(zip(("z", "lp", "acceptance_rate", "output"), columns, strict=False))
    # On a busy machine the mean would make a quick model seem slow.
    return walker, kept, float(np.median(np.diff(times[:100])))
