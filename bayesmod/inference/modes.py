"""Find the posterior's peaks from several starts, and their shapes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import minimize
from scipy.stats import chi2

from bayesmod.arrays import Array, Floats
from bayesmod.inference.density import Density
from bayesmod.inference.geometry import Geometry, Warp
from bayesmod.inference.starts import Starts
from bayesmod.kernels.pointers import FINITE, RAISED
from bayesmod.threads import thread_map

STARTS_AT_A_TIME, ENOUGH_STARTS, MOST_STARTS = 8, 32, 128
_CONFIRMING_SHARE = 0.25
# Cheap searches get more starts. Counting evaluations, not seconds, keeps a seed repeatable.
EVALUATION_BUDGET = 1500
# A peak that holds less than this share of the best one's mass is not a rival.
RIVAL_SHARE = 0.01
_WORTH_POLISHING, _SHALLOW = 15.0, 1.0


@dataclass(frozen=True)
class Mode:
    """A peak on the unbounded scale, and the normal approximation around it."""

    point: Floats
    log_density: float
    geometry: Geometry

    @property
    def log_mass(self) -> float:
        return self.log_density + float(np.log(self.geometry.sd).sum())

    def contains(self, points: Floats) -> Array:
        distance = (self.geometry.from_model(points) ** 2).sum(axis=-1)
        return distance < chi2.ppf(0.99, len(self.point))

    def on_natural_scale(self) -> Geometry:
        """The same normal approximation, carried over by the delta method.

        At a bound that the posterior presses on, this gives an exponential's mean and sd.
        """
        old, root = self.geometry.warp, self.geometry.root
        root = old.slope(self.point)[:, None] * root
        one_sided = np.isinf(old.upper - old.lower)
        warp = Warp.natural(old.lower, old.upper, one_sided)
        return Geometry.correlated(warp, warp(self.point), root / warp.slope(self.point)[:, None])


class _Surface:
    """The log density in the coordinates of one geometry, where z = 0 is its centre."""

    def __init__(self, density: Density, geometry: Geometry) -> None:
        self.density = density
        self.geometry = geometry
        self.native = geometry.density(density.native)
        self.evaluations = 0

    def __call__(self, z: Floats) -> tuple[float, Floats]:
        self.evaluations += 1
        status, value, gradient = self.native(z)
        if status == RAISED:
            self.density.raise_error_at(self.geometry.to_model(z))
        return (value, gradient) if status == FINITE else (-np.inf, np.zeros(len(z)))

    def climb(self, z: Floats, tolerance: float) -> tuple[Floats, float]:
        """Go uphill until ten steps together gain less than `tolerance`."""
        best: list[Any] = [z, self(z)[0]]
        history: list[float] = []

        def cost(z: Floats) -> tuple[float, Floats]:
            value, gradient = self(z)
            if value > best[1]:
                best[:] = z.copy(), value
            # The line search can back away from a finite wall, but not from an infinite one.
            return (-value if value > -np.inf else abs(best[1]) - best[1] + 1e3), -gradient

        def stop_when_flat(_: Floats) -> None:
            history.append(best[1])
            if len(history) > 10 and history[-1] - history[-11] < tolerance:
                raise StopIteration

        options = {"maxcor": 30, "maxiter": 2000, "ftol": 0, "gtol": 1e-4, "maxls": 40}
        minimize(cost, z, jac=True, method="L-BFGS-B", callback=stop_when_flat, options=options)
        return self.geometry.to_model(best[0]), best[1]

    def curvature(self, step: float) -> Floats:
        """Minus the Hessian at the centre, from differences of the gradient."""
        steps = step * np.eye(self.density.size)
        rows = np.array([self(-shift)[1] - self(shift)[1] for shift in steps]) / (2 * step)
        return (rows + rows.T) / 2


def find_modes(density: Density, starts: Starts, cores: int) -> list[Mode]:
    """The peak with the most mass, and then any rivals."""
    evaluations, ends = 0, []
    origins = starts.geometry.from_model(starts.points[:MOST_STARTS])
    for first in range(0, len(origins), STARTS_AT_A_TIME):
        batch = origins[first : first + STARTS_AT_A_TIME]
        found = thread_map(lambda z: _climb(density, starts.geometry, z), batch, cores)
        ends += [end for end, _ in found]
        evaluations += sum(count for _, count in found)
        heights = np.sort([value for _, value in ends])[::-1]
        # A best peak that few starts reach suggests that a better one is still to be found.
        confirmed = (heights > heights[0] - 2 - density.size / 4).mean() >= _CONFIRMING_SHARE
        if evaluations > 20 * EVALUATION_BUDGET:
            break
        if confirmed and (evaluations > EVALUATION_BUDGET or len(ends) >= ENOUGH_STARTS):
            break

    modes: list[Mode] = []
    ends.sort(key=lambda end: -end[1])
    for point, value in ends:
        promising = value > ends[0][1] - _WORTH_POLISHING - density.size / 2
        if promising and not any(_leads_to(density, point, mode) for mode in modes):
            mode = _polish(density, starts.geometry, point)
            if not any(other.contains(mode.point) for other in modes):
                modes.append(mode)
    modes.sort(key=lambda mode: -mode.log_mass)
    return [mode for mode in modes if mode.log_mass > modes[0].log_mass + np.log(RIVAL_SHARE)]


def _climb(density: Density, geometry: Geometry, z: Floats) -> tuple[tuple[Floats, float], int]:
    surface = _Surface(density, geometry)
    return surface.climb(z, tolerance=0.1), surface.evaluations


def _leads_to(density: Density, point: Floats, mode: Mode) -> bool:
    """Whether `point` is on the slope of a known peak, with no valley between the two."""
    if mode.contains(point):
        return True
    surface = _Surface(density, mode.geometry)
    path = mode.geometry.from_model(np.linspace(point, mode.point, 12))
    heights = [surface(z)[0] for z in path]
    return min(heights) > min(heights[0], heights[-1]) - _SHALLOW or bool(
        mode.contains(surface.climb(path[0], tolerance=0.1)[0])
    )


def _polish(density: Density, geometry: Geometry, point: Floats) -> Mode:
    """Whiten by the curvature and climb again, until the peak looks like a standard normal."""
    value, step = -np.inf, 1e-5
    for attempt in range(8):
        geometry = geometry.recentred(point)
        precisions, axes = np.linalg.eigh(_Surface(density, geometry).curvature(step))
        precisions = np.maximum(abs(precisions), max(1e-2, 1e-14 * abs(precisions).max()))
        root = geometry.root @ (axes / np.sqrt(precisions))
        geometry = Geometry.correlated(geometry.warp, geometry.warp(point), root)
        before, step = value, 1e-2
        point, value = _Surface(density, geometry).climb(np.zeros(density.size), tolerance=0.01)
        # At a kink, as in max(1, x), the curvature never settles.
        if value - before < 0.05 and np.all(abs(np.log(precisions)) < 1 + attempt):
            break
    return Mode(point, value, geometry.recentred(point))
