"""Look for the highest peak from several starts."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from bayesmod.arrays import Array, Floats, Tensor
from bayesmod.data.columns import place
from bayesmod.errors import InputError
from bayesmod.inference.likelihood.climb import Peak, climb
from bayesmod.inference.likelihood.graph import LikelihoodGraph
from bayesmod.inference.likelihood.surface import Likelihood, inverse_root
from bayesmod.kernels.interpret import evaluate

# Log-likelihoods that differ by less than this belong to the same maximum.
SAME_HEIGHT = 1e-3
_CANDIDATES_A_START, _SCOUTING_STEPS = 8, 80


@dataclass(frozen=True)
class Search:
    """The best peak, and the log-likelihood at which each start ended."""

    peak: Peak
    ends: list[float]


def search(
    surface: Likelihood, given: Mapping[Tensor, Array], count: int, rng: np.random.Generator
) -> Search:
    """Where the starts disagree and only one finds the best peak, as many again are tried."""
    free = np.ones(surface.size, dtype=bool)
    starts = _starts(surface, given, count, rng)
    if count == 1:
        peak = finish(surface, starts[0])
        return Search(peak, [peak.value])
    peaks: list[Peak] = []
    for batch in (starts[:count], starts[count : 2 * count]):
        peaks += [climb(surface, start, free, 1e-7, _SCOUTING_STEPS) for start in batch]
        best = max(peak.value for peak in peaks)
        tied = [peak for peak in peaks if peak.value >= best - SAME_HEIGHT]
        if len(tied) > 1 or surface.exactly_fitted(tied[0].point):
            break
    # Of mirror images, such as a width of either sign, the one like the start is meant.
    chosen = max(tied, key=lambda peak: np.sum(np.sign(peak.point) == np.sign(starts[0])))
    return Search(finish(surface, chosen.point), [peak.value for peak in peaks])


def finish(surface: Likelihood, point: Floats) -> Peak:
    free = np.ones(surface.size, dtype=bool)
    return climb_to_top(surface, point, free, surface.tolerance)


def climb_to_top(surface: Likelihood, point: Floats, free: Array, tolerance: float) -> Peak:
    """A climb stalls at a kink, which Laplace errors or a threshold make. A simplex goes on."""
    peak = climb(surface, point, free, tolerance)
    if peak.converged or peak.value == -np.inf or free.sum() > 12:
        return peak
    root = np.nan_to_num(surface.slope(peak.point).root[:, free])
    axes = np.zeros((free.sum(), surface.size))
    axes[:, free] = inverse_root(root).T

    def settled(z: Floats, origin: Floats) -> tuple[Floats, float]:
        return surface.settle(np.clip(origin + z @ axes, surface.lower, surface.upper), free)

    for reach in (0.3, 0.1, 0.03, 0.1):
        simplex = reach * np.vstack([np.zeros(len(axes)), np.eye(len(axes))])
        options = {"initial_simplex": simplex, "xatol": 1e-6, "fatol": 1e-8, "adaptive": True}
        found = minimize(
            lambda z, origin: min(-settled(z, origin)[1], 1e300),
            simplex[0],
            (peak.point,),
            "Nelder-Mead",
            options=options,
        )
        point, value = settled(found.x, peak.point)
        peak = Peak(point, value, value - peak.value < 1e-5)
        if peak.converged:
            break
    return peak


def _starts(
    surface: Likelihood, given: Mapping[Tensor, Array], count: int, rng: np.random.Generator
) -> list[Floats]:
    """The given start, and then the best of many random points."""
    graph = surface.graph
    if not surface.size:
        return [np.empty(0)]
    first = _first_point(graph, given)
    candidates = _random_points(graph, first, max(count * _CANDIDATES_A_START, 32), rng)
    points = np.vstack([first, candidates])[:, surface.estimated]
    values = np.array([graph.value(point @ surface.directions) for point in points[:3]])
    if count > 1 or values[0] == -np.inf:
        rest = [graph.value(point @ surface.directions) for point in points[len(values) :]]
        values = np.append(values, rest)
    if not np.isfinite(values).any():
        raise _no_start(graph, first)
    usable = points[: len(values)][np.isfinite(values)]
    # A start often has zeros, at which some derivatives vanish; a point beside it has none.
    beside = usable[0] + 1e-3 * (usable[-1] - usable[0])
    surface.learn_roles(
        [p for p in (usable[0], beside) if graph.value(p @ surface.directions) > -np.inf]
    )
    points = np.minimum(points, surface.upper)
    if count == 1:
        return [np.minimum(usable[0], surface.upper)]
    if surface.pure_scales:
        free = np.ones(surface.size, dtype=bool)
        values = np.array([surface.settle(point, free)[1] for point in points])
    order = 1 + np.argsort(-values[1:], kind="stable")
    return [points[index] for index in (0, *order) if values[index] > -np.inf] or [usable[0]]


def _first_point(graph: LikelihoodGraph, given: Mapping[Tensor, Array]) -> Floats:
    density = graph.density
    assert density is not None
    if not given:
        return graph.central
    central = density.to_variables(density.central_point[None])
    values = {
        name: np.broadcast_to(given.get(name, old), old.shape) for name, old in central.items()
    }
    point = density.to_points(values)[0]
    for variable, positions in graph.positions.items():
        own = point[positions]
        if not np.all((own >= graph.lower[positions]) & (own <= graph.upper[positions])):
            raise InputError(
                f"the start of '{variable.name}' lies outside the bounds of its prior. Move it."
            )
    return point


def _random_points(
    graph: LikelihoodGraph, first: Floats, count: int, rng: np.random.Generator
) -> Floats:
    """Multiples of the first point, near and far; and every second one a draw of the priors."""
    width = rng.choice([0.1, 0.5, 1.5, 3.0], (count, 1))
    noise = width * rng.standard_normal((count, graph.size))
    shared = (width > 1) * rng.normal(0, 2, (count, 1))
    points = np.where(first == 0, noise, first * np.exp(noise + shared))
    assert graph.density is not None
    values = graph.density.to_variables(np.tile(graph.density.central_point, (count, 1)))
    with_draws = []
    for variable in values:
        with suppress(NotImplementedError):  # A flat prior has no draws.
            earlier = {name: item for name, item in values.items() if name is not variable}
            values[variable] = evaluate([variable], earlier, count, rng)[0]
            with_draws.append(graph.positions[variable].ravel())
    drawn = graph.density.to_points(values)
    use = (points <= graph.lower) | (points >= graph.upper)
    if with_draws:
        use[::2, np.concatenate(with_draws)] = True
    return np.where(use, drawn, points)


def _no_start(graph: LikelihoodGraph, point: Floats) -> InputError:
    remedy = (
        "Look for a log or a root of a negative number, a division by 0, or a value that the "
        "family does not allow; or give values that work under `start`."
    )
    pointwise = graph.at([term.pointwise for term in graph.terms], point)
    for target, values in zip(graph.built.targets, pointwise, strict=False):
        if len(values) == len(target.table) and not np.isfinite(values).all():
            where = place(target.table, np.flatnonzero(~np.isfinite(values)), target.column)
            return InputError(f"{where}: no start makes this value possible. {remedy}")
    return InputError(f"the likelihood is 0 or not a number at every start. {remedy}")
