"""Points at which the posterior is a number, to start optimisers and chains from."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from bayesmod.arrays import Floats, Tensor
from bayesmod.data.columns import place
from bayesmod.errors import InputError
from bayesmod.inference.density import Density
from bayesmod.inference.geometry import Geometry, Warp
from bayesmod.inference.pointwise import log_likelihoods
from bayesmod.kernels.interpret import evaluate
from bayesmod.model.build import Built

CANDIDATES = 128


@dataclass(frozen=True)
class Starts:
    """Any start of the user's is first. `geometry` is unbounded, on the priors' scale."""

    points: Floats
    geometry: Geometry


def find_starts(built: Built, density: Density, rng: np.random.Generator) -> Starts:
    warp = Warp.unbounded(density.lower, density.upper)
    candidates = _prior_points(density, warp, rng)
    low, middle, high = np.quantile(np.clip(warp(candidates), -1e300, 1e300), [0.2, 0.5, 0.8], 0)
    spread = (high - low) / 1.7
    geometry = Geometry.independent(warp, middle, np.where(spread > 0, spread, 1.0))

    def log_density(points: Floats) -> Floats:
        inside = np.isfinite(warp(points)).all(axis=1)
        return np.array(
            [density(x)[0] if ok else -np.inf for x, ok in zip(points, inside, strict=True)]
        )

    chosen = np.vstack([*_given_start(built, density), density.central_point])
    values = log_density(candidates)
    # The better half keeps the priors' variety, without their wildest corners.
    usable = np.isfinite(values)
    usable &= values >= np.median(values[usable]) if usable.sum() > CANDIDATES // 2 else True
    points = np.vstack([chosen[np.isfinite(log_density(chosen))], candidates[usable]])
    if not len(points):
        raise _no_start(built, density, candidates)
    return Starts(points, geometry)


def _prior_points(density: Density, warp: Warp, rng: np.random.Generator) -> Floats:
    variables = density.model.free_RVs
    try:
        draws = evaluate(variables, {}, CANDIDATES, rng)
    except NotImplementedError:  # A flat prior has no draws.
        around = Geometry.independent(warp, warp(density.central_point), np.ones(density.size))
        return around.to_model(rng.uniform(-2, 2, (CANDIDATES, density.size)))
    return density.to_points(dict(zip(variables, draws, strict=True)))


def _given_start(built: Built, density: Density) -> list[Floats]:
    if not built.start:
        return []
    given: Mapping[Tensor, Floats] = {
        built.parameters[name]: np.array([value]) for name, value in built.start.items()
    }
    central = density.to_variables(density.central_point[None])
    return [density.to_points({name: given.get(name, central[name]) for name in central})[0]]


def _no_start(built: Built, density: Density, points: Floats) -> InputError:
    variables = density.to_variables(points[:16])
    pointwise = log_likelihoods(built.pymc, variables)
    for target in built.targets:
        assert target.variable is not None
        never = ~np.isfinite(pointwise[target.variable.name]).any(axis=0)
        if never.any():
            expected = evaluate([target.expected], variables, 1)[0][0, never][0]
            return InputError(
                f"{place(target.table, np.flatnonzero(never), target.column)}: no draw from the "
                f"priors makes this value possible; the model gives {expected:g}. Look for a log "
                "or a root of a negative number, a division by 0, a lognormal observation where "
                "the model is not above 0, or a steady state with no way out for the carbon."
            )
    return InputError(
        f"the model or its gradient is not a number at any of {CANDIDATES} draws from the priors. "
        "Narrow the priors, or give values that work under `start`."
    )
