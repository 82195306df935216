"""The hand-written Metropolis core as a sampler for any model.

Warm-up is a series of rounds. After each, the chains' draws give rounder coordinates, and then a
Student t in those coordinates is a good independent proposal. It takes a share of the steps that
depends on how often it was accepted; the method's own proposal takes the rest. After warm-up the
chains share nothing.
"""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bayesmod.arrays import Floats
from bayesmod.inference.density import Density
from bayesmod.inference.draws import Draws
from bayesmod.inference.geometry import Geometry
from bayesmod.inference.modes import Mode
from bayesmod.inference.setting import Setting
from bayesmod.inference.starts import Starts, near_peaks, spread_out
from bayesmod.inference.target import Tally
from bayesmod.inference.walkers import Plan, Rows, Walker, take_steps
from bayesmod.mcmc import Adaptive, DifferentialEvolution, Independent, Mixture, Proposal

# Lengths of the rounds of warm-up, in steps of each chain for each parameter.
SCOUTING, FIRST_ROUND, LONGEST_ROUND, LAST_TUNING = 60, 30, 1000, 15
GROWTH, MOST_KEPT_IN_A_ROUND = 1.6, 1000
# Draws are thinned until about this many make one effective draw.
DRAWS_PER_EFFECTIVE = 5
_MOST_CORRELATED = 150


@dataclass(frozen=True)
class Stage:
    """Replaced whole and never changed, so that an interruption finds it consistent."""

    name: str
    plan: Plan
    walkers: list[Walker]
    kept: list[Rows]
    #: The thinning that the final draws will have, once it is known.
    final_thin: int = 0

    def stacked(self, name: str) -> Floats:
        """(chain, draw, ...), as far as every chain has come."""
        count = min(len(rows["z"]) for rows in self.kept)
        return np.array([rows[name][:count] for rows in self.kept])


class Metropolis:
    """An adaptive random walk."""

    first_block = 500
    #: The share by which a run that has not mixed is lengthened.
    growth = 0.5

    def __init__(
        self,
        density: Density,
        starts: Starts,
        modes: Sequence[Mode],
        chains: int,
        rng: np.random.Generator,
    ) -> None:
        size, streams = density.size, rng.spawn(chains)
        if modes:
            geometry, points = modes[0].on_natural_scale(), near_peaks(density, modes, chains, rng)
            proposals = [self._proposal(np.eye(size), 0.5, stream) for stream in streams]
            name, steps = "Warm-up", FIRST_ROUND * size
        else:
            # Short steps and no jumps, so that each chain climbs the peak that is nearest to it.
            geometry, points = starts.geometry, spread_out(starts, chains)
            proposals = [_with_jumps(Adaptive(0.01 * np.eye(size)), size, 0.0) for _ in streams]
            name, steps = "Climbing", SCOUTING * size
        walkers = list(map(Walker, geometry.from_model(points), proposals, streams))
        walkers[0].tally = starts.tally
        self.stage = _warm_up_round(name, geometry, walkers, steps)

    def local_proposal(self, covariance: Floats, rng: np.random.Generator) -> Proposal:
        return Adaptive(covariance)

    def warm_up(self, setting: Setting) -> None:
        while self.stage.plan.warming_up:
            self._finish_stage(setting)
            self.stage = self._next_stage(setting.density)

    def draw_until(self, count: int, setting: Setting) -> None:
        self.stage = replace(self.stage, plan=replace(self.stage.plan, draws=count))
        self._finish_stage(setting)

    def take_smaller_steps(self, setting: Setting) -> bool:
        return False

    @property
    def draws(self) -> Draws | None:
        stage = self.stage
        if stage.plan.warming_up or not all(stage.kept):
            return None
        tally = sum((walker.tally for walker in stage.walkers), Tally())
        z, outputs = stage.stacked("z"), stage.stacked("output")
        return Draws(
            stage.plan.geometry.to_model(z.reshape(-1, z.shape[-1])).reshape(z.shape),
            {name: stage.stacked(name) for name in ("lp", "acceptance_rate")},
            tally.rejections,
            outputs if outputs.size else None,
            {"thin": stage.plan.thin, "evaluations": tally.evaluations},
            tally.failures,
            tally.logs,
        )

    def _proposal(self, covariance: Floats, share: float, rng: np.random.Generator) -> Mixture:
        return _with_jumps(self.local_proposal(covariance, rng), len(covariance), share)

    def _finish_stage(self, setting: Setting) -> None:
        plan = self.stage.plan
        steps = plan.draws * plan.thin
        with setting.progress.stage(self.stage.name) as report:
            while going := [i for i, w in enumerate(self.stage.walkers) if w.steps < steps]:
                walkers, kept = list(self.stage.walkers), list(self.stage.kept)
                legs = setting.map(partial(take_steps, plan), [walkers[i] for i in going])
                for chain, (walker, rows, seconds) in zip(going, legs, strict=True):
                    walkers[chain], kept[chain] = walker, _joined(kept[chain], rows)
                    setting.seconds_per_evaluation = seconds
                self.stage = replace(self.stage, walkers=walkers, kept=kept)
                report(sum(walker.steps for walker in walkers) / (steps * len(walkers)))
                setting.offer_checkpoint()

    def _next_stage(self, density: Density) -> Stage:
        stage, size = self.stage, density.size
        plan, walkers = stage.plan, copy.deepcopy(stage.walkers)
        if stage.final_thin:
            final = Plan(plan.geometry, 0, stage.final_thin, warming_up=False)
            walkers = [replace(walker, steps=0) for walker in walkers]
            return Stage("Sampling", final, walkers, [{} for _ in walkers])

        steps, z = plan.draws * plan.thin, stage.stacked("z")
        climbing = stage.name == "Climbing"
        if climbing and steps < LONGEST_ROUND * size and _still_rising(stage.stacked("lp"), size):
            return _warm_up_round("Climbing", plan.geometry, walkers, steps * GROWTH)

        z = z[:, plan.draws // (2 if climbing else 5) :]
        x = plan.geometry.to_model(z.reshape(-1, size))
        geometry = _fitted(density, x, plan.geometry)
        z = geometry.from_model(x).reshape(z.shape)
        effective, agree = _effective_draws(z), bool(z.mean(axis=1).std(axis=0).max() < 0.5)
        share = _share_of_jumps([walker.proposal for walker in walkers])
        for chain, walker in enumerate(walkers):
            covariance = np.eye(size) if agree else _covariance(z[chain])
            proposal = self._proposal(covariance, share, walker.rng)
            walkers[chain] = Walker(z[chain, -1], proposal, walker.rng, walker.tally)

        if not climbing and (effective >= 60 + 15 * size or steps >= LONGEST_ROUND * size):
            steps_per_effective = len(x) * plan.thin / effective
            thin = int(np.clip(steps_per_effective / DRAWS_PER_EFFECTIVE, 1, 10 * size))
            tuning = _warm_up_round("Warm-up", geometry, walkers, LAST_TUNING * size)
            return replace(tuning, final_thin=thin)
        length = FIRST_ROUND * size if climbing else steps * GROWTH
        return _warm_up_round("Warm-up", geometry, walkers, length)


class Evolution(Metropolis):
    """Differential evolution. Each chain has its own archive, so that R-hat compares whole runs."""

    def local_proposal(self, covariance: Floats, rng: np.random.Generator) -> Proposal:
        size = len(covariance)
        first = rng.standard_normal((40 + 20 * size, size)) @ np.linalg.cholesky(covariance).T
        return DifferentialEvolution(first)


def _with_jumps(local: Proposal, size: int, share: float) -> Mixture:
    return Mixture(local, Independent(np.zeros(size), np.eye(size)), share)


def _warm_up_round(name: str, geometry: Geometry, walkers: list[Walker], steps: float) -> Stage:
    steps = max(int(steps), 60)
    thin = -(-steps // MOST_KEPT_IN_A_ROUND)
    plan = Plan(geometry, steps // thin, thin, warming_up=True)
    return Stage(name, plan, [replace(w, steps=0) for w in walkers], [{} for _ in walkers])


def _joined(earlier: Rows, later: Rows) -> Rows:
    if not (earlier and later):
        return earlier or later
    return {name: np.concatenate([earlier[name], later[name]]) for name in earlier}


def _still_rising(log_densities: Floats, size: int) -> bool:
    """Whether a chain gained more, late in the round, than the log density wanders at rest."""
    *_, third, fourth = (part.mean(axis=1) for part in np.array_split(log_densities, 4, axis=1))
    return bool((fourth - third).max() > 2 + 2 * np.sqrt(size))


def _fitted(density: Density, x: Floats, old: Geometry) -> Geometry:
    """Coordinates in which the draws `x` are round, if there are enough of them to tell."""
    y = old.warp(x)
    if len(np.unique(x[:, 0])) <= 5 * density.size or not np.isfinite(y).all():
        return old
    if density.size > _MOST_CORRELATED:
        return Geometry.independent(old.warp, y.mean(axis=0), y.std(axis=0))
    return Geometry.of_draws(density.lower, density.upper, x)


def _covariance(z: Floats) -> Floats:
    covariance = np.atleast_2d(np.cov(z.T))
    return covariance + np.diag(1e-3 * covariance.diagonal() + 1e-10)


def _effective_draws(z: Floats) -> float:
    """Of the slowest coordinate. Chains in rival modes would never agree, so each is centred."""
    from arviz_stats.base import array_stats

    centred = (z - z.mean(axis=1, keepdims=True)).transpose(2, 0, 1)
    if not centred.std(axis=-1).min() > 1e-12:
        return 1.0
    return float(array_stats.ess(centred, method="mean").min())


def _share_of_jumps(proposals: Sequence[Mixture]) -> float:
    tries = sum(proposal.tries[1] for proposal in proposals)
    if not tries:
        return 0.5
    return float(
        np.clip(4 * sum(proposal.successes[1] for proposal in proposals) / tries, 0.1, 0.8)
    )
