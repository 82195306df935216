"""NUTS behind the preconditioner: peaks, a pilot run, and then draws in blocks."""

from collections.abc import Sequence

import numpy as np

from bayesmod.arrays import Floats
from bayesmod.inference.density import Density
from bayesmod.inference.draws import Draws
from bayesmod.inference.geometry import Geometry
from bayesmod.inference.modes import Mode
from bayesmod.inference.nuts import DensityRaised, run_nuts
from bayesmod.inference.progress import Progress
from bayesmod.inference.starts import Starts

PILOT_TUNE, PILOT_DRAWS = 30, 60
# The preconditioner leaves little to tune. Without it, nutpie has every scale to learn.
TUNE, TUNE_UNAIDED = 80, 700
TARGET_ACCEPT, CAREFUL_ACCEPT = 0.8, 0.95
# A posterior that NUTS crosses in fewer steps than this is as good as round.
_FEW_STEPS = 8


class PreconditionedNuts:
    """Without `modes`, as for a hierarchical model, nutpie's own adaptation does all the work."""

    def __init__(
        self,
        density: Density,
        starts: Starts,
        modes: Sequence[Mode],
        *,
        chains: int,
        cores: int,
        rng: np.random.Generator,
        progress: Progress,
    ) -> None:
        self.density = density
        self.cores = cores
        self.rng = rng
        self.progress = progress
        self.target_accept = TARGET_ACCEPT
        self.aided = bool(modes)
        self.first_block = 1000
        if not modes:
            self.geometry = starts.geometry
            self.points = starts.points[np.arange(chains) % len(starts.points)]
            return
        self.geometry = modes[0].on_natural_scale()
        # Chains that all began at one peak would agree, and R-hat would be blind to the rest.
        self.points = np.array([self._near(modes[chain % len(modes)]) for chain in range(chains)])
        pilot = self._run("Pilot run", PILOT_TUNE, max(PILOT_DRAWS, 2 * density.size))
        if pilot.statistics["n_steps"].mean() >= _FEW_STEPS:
            self.first_block = 500
        self._learn_from(pilot)

    def draw(self, count: int, earlier: Draws | None = None) -> Draws:
        """`count` more draws for each chain, going on from where it stands."""
        if earlier is not None:
            self._learn_from(earlier)
        return self._run("Sampling", TUNE if self.aided else TUNE_UNAIDED, count)

    def take_smaller_steps(self) -> bool:
        """False if it already does."""
        before, self.target_accept = self.target_accept, CAREFUL_ACCEPT
        return before != CAREFUL_ACCEPT

    def _near(self, mode: Mode) -> Floats:
        for spread in (1.0, 0.3, 0.1, 0.01):
            point = mode.geometry.to_model(self.rng.normal(0, spread, self.density.size))
            if self.density(point)[0] > self.density(mode.point)[0] - 10 - 2 * self.density.size:
                return point
        return mode.point

    def _learn_from(self, draws: Draws) -> None:
        is_round = draws.statistics["n_steps"].mean() < _FEW_STEPS and not draws.divergent_share
        moved = len(np.unique(draws.pooled, axis=0)) > 3 * self.density.size
        if self.aided and moved and not is_round:
            self.geometry = Geometry.of_draws(self.density.lower, self.density.upper, draws.pooled)

    def _run(self, stage: str, tune: int, count: int) -> Draws:
        geometry = self.geometry
        try:
            with self.progress.stage(stage) as report:
                chains = run_nuts(
                    geometry.density(self.density.native),
                    geometry.from_model(self.points),
                    self.rng.integers(2**31, size=len(self.points)).tolist(),
                    tune=tune,
                    draws=count,
                    target_accept=self.target_accept,
                    cores=self.cores,
                    report=report,
                )
        except DensityRaised as error:
            self.density.raise_error_at(geometry.to_model(error.point))
        draws = Draws(
            np.array([geometry.to_model(chain.positions) for chain in chains]),
            {name: np.array([c.statistics[name] for c in chains]) for name in chains[0].statistics},
            sum(chain.rejections for chain in chains),
        )
        self.points = draws.points[:, -1]
        return draws
