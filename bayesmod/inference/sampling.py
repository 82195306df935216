"""`sample`: calibrate a model, going on until the answer can be trusted."""

from collections.abc import Sequence
from numbers import Integral

import numpy as np
import pandas as pd
import pymc as pm
from pytensor.graph.traversal import ancestors
from threadpoolctl import threadpool_limits

from bayesmod.errors import InputError, require_known, require_type
from bayesmod.inference.density import Density
from bayesmod.inference.draws import Draws
from bayesmod.inference.fit import Fit
from bayesmod.inference.modes import Mode, find_modes
from bayesmod.inference.posterior import data_tree, posterior_of
from bayesmod.inference.preconditioned_nuts import PreconditionedNuts
from bayesmod.inference.progress import Progress
from bayesmod.inference.starts import find_starts
from bayesmod.inference.summary import flatten, summarise
from bayesmod.inference.verdict import MAX_DIVERGENT, RETRY_DIVERGENT, Rival, judge, unmixed
from bayesmod.model.build import Built, build
from bayesmod.model.model import Model
from bayesmod.model.priors.base import parameter_names
from bayesmod.model.training import Data, tables_for
from bayesmod.threads import available_cores

METHODS = {"nuts": PreconditionedNuts}
# The preconditioner's cost grows with the square of the number of parameters.
MOST_PRECONDITIONED = 150
_HOPELESS_RHAT, _PATIENCE = 1.2, 2000


def sample(
    model: Model | pm.Model,
    data: Data | None = None,
    *,
    method: str | None = None,
    seed: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    draws: int | None = None,
    max_draws: int = 8000,
    progress: bool = True,
) -> Fit:
    """Calibrate `model` on a table, or on a dict with a table for each data set.

    Each chain makes at least `draws` draws, and goes on until R-hat is at most 1.01 and there
    are 400 effective draws of every parameter, or to `max_draws`. `fit.verdict` says which.
    A hand-written `pm.Model` holds its own data.
    """
    require_known([method := method or "nuts"], METHODS, "method")
    cores = available_cores() if cores is None else cores
    _require_at_least(chains=(chains, 2), cores=(cores, 1), max_draws=(max_draws, 10))
    _require_at_least(draws=(draws, 10), seed=(seed, 0))
    shown, rng = Progress(progress), np.random.default_rng(seed)
    model, tables, built = _prepare(model, data)

    # The chains use the cores. Threads inside them would only fight, and round differently.
    with threadpool_limits(1):
        with shown.stage("Compiling"):
            density = Density(built.pymc)
            starts = find_starts(built, density, rng)
        modes: list[Mode] = []
        if density.size <= MOST_PRECONDITIONED and not _is_hierarchical(built.pymc):
            with shown.stage("Finding the peaks"):
                modes = find_modes(density, starts, cores)
        sampler = METHODS[method](
            density, starts, modes, chains=chains, cores=cores, rng=rng, progress=shown
        )
        run = _Run(built, density, sampler.draw(draws or min(sampler.first_block, max_draws)))
        first_block = len(run.draws)
        while True:
            if run.draws.divergent_share > RETRY_DIVERGENT and sampler.take_smaller_steps():
                shown.say("Some draws diverged. Trying again with smaller steps.")
                run = _Run(built, density, sampler.draw(first_block, run.draws))
            elif more := run.draws_to_add(max_draws):
                run = _Run(built, density, run.draws + sampler.draw(more, run.draws))
            else:
                break

    verdict = judge(run.summary, run.columns, run.draws, run.rivals(modes))
    if not verdict.converged:
        shown.say(verdict.headline)
    rebuildable = isinstance(model, Model) and not model.process.holds_user_code
    tree = data_tree(built.pymc, run.posterior, run.draws, keep_likelihood=not rebuildable)
    return Fit(model, tables, tree, verdict, [*built.parameters, *built.derived])


def _require_at_least(**options: tuple[object, int]) -> None:
    for name, (value, least) in options.items():
        if value is not None and not (isinstance(value, Integral) and int(value) >= least):
            raise InputError(f"{name} is {value!r}. Give a whole number of at least {least}.")


def _prepare(
    model: Model | pm.Model, data: Data | None
) -> tuple[Model | pm.Model, dict[str, pd.DataFrame], Built]:
    if isinstance(model, pm.Model):
        if data is not None:
            raise InputError("a hand-written pm.Model holds its own data. Pass no table.")
        return model, {}, Built.of_pymc(model)
    require_type(model, Model, "a bayesmod Model or a pm.Model")
    tables = tables_for(model, data)
    model = model.learn(tables)
    with_prior = {name for key in model.all_priors for name in parameter_names(key)}
    if without := [name for name in model.parameters if name not in with_prior]:
        raise InputError(f"'{without[0]}' has a start but no prior. Sampling needs one: add it.")
    return model, tables, build(model, tables)


def _is_hierarchical(model: pm.Model) -> bool:
    """Whether a vector's prior depends on another parameter. Its peak is then no guide."""
    free = set(model.free_RVs)
    return any(item.ndim and free & set(ancestors(item.owner.inputs)) for item in free)


class _Run:
    """The draws so far, and how well they have mixed."""

    def __init__(self, built: Built, density: Density, draws: Draws) -> None:
        self.built = built
        self.density = density
        self.draws = draws
        self.named = [*built.parameters.values(), *built.derived.values()]
        self.posterior = posterior_of(density, draws.points, self.named)
        self.columns = flatten(self.posterior, map(str, self.posterior.data_vars))
        # A definition may be a constant or a yes-or-no, for which the diagnostics mean nothing.
        for label in flatten(self.posterior, built.derived):
            values = self.columns[label]
            if not np.isfinite(values).all() or len(np.unique(values.round(12))) < values.size / 20:
                del self.columns[label]
        self.summary = summarise(self.columns)

    def draws_to_add(self, max_draws: int) -> int:
        """Zero when the chains have mixed, or more draws would not help."""
        short, count = unmixed(self.summary), len(self.draws)
        hopeless = (
            self.draws.divergent_share > MAX_DIVERGENT or short["rhat"].max() > _HOPELESS_RHAT
        )
        if short.empty or (hopeless and count >= _PATIENCE):
            return 0
        return max(0, min(count, max_draws - count))

    def rivals(self, modes: Sequence[Mode]) -> list[Rival]:
        if len(modes) < 2:
            return []
        points = np.array([[mode.point for mode in modes]])
        peaks = flatten(posterior_of(self.density, points, self.named), self.built.parameters)
        return [
            Rival(
                {name: float(values[0, index]) for name, values in peaks.items()},
                all(mode.contains(chain).any() for chain in self.draws.points),
            )
            for index, mode in enumerate(modes)
        ]
