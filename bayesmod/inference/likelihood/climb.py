"""Climb a log-likelihood within bounds: Fisher scoring with Levenberg and Marquardt's damping.

The information is only ever held as a triangular root from a QR factorisation. Forming it
would square the condition number, and lose every digit of a high polynomial.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.linalg import solve_triangular
from scipy.optimize import lsq_linear

from bayesmod.arrays import Array, Floats

MOST_STEPS = 600
# The gain left at a maximum. It puts the point within 1e-7 standard errors of the top.
TIGHT = 1e-15
# A climb that can find no higher point has converged if no more than this was in prospect.
_ROUNDING = 1e-4
_LEAST_DAMPING = 1e-24
# A step goes only this far to a bound: the likelihood may be 0 there, or flat by symmetry.
_TOWARDS_BOUND = 0.95


@dataclass(frozen=True)
class Slope:
    """The gradient, and a matrix whose cross-product is the information."""

    gradient: Floats
    root: Floats
    is_smooth: bool = True


class Surface(Protocol):
    lower: Floats
    upper: Floats

    def settle(self, point: Floats, free: Array) -> tuple[Floats, float]:
        """The point with any `free` coordinate at its best that has a formula, and its value."""

    def slope(self, point: Floats) -> Slope: ...


@dataclass(frozen=True)
class Peak:
    point: Floats
    value: float
    converged: bool


def climb(
    surface: Surface,
    start: Floats,
    free: Array,
    tolerance: float = TIGHT,
    most_steps: int = MOST_STEPS,
) -> Peak:
    """Move the `free` coordinates until no more than `tolerance` is left to gain."""
    point, value = surface.settle(start, free)
    if value == -np.inf or not free.any():
        return Peak(point, value, value > -np.inf)
    damping, scale, prospect = _LEAST_DAMPING, np.zeros(free.sum()), np.inf
    secant: tuple[Floats, Floats, Floats] | None = None
    gained, idle = np.inf, 0
    for _ in range(most_steps):
        slope = surface.slope(point)
        gradient, root = slope.gradient[free], slope.root[:, free]
        if not (np.isfinite(gradient).all() and np.isfinite(root).all()):
            return Peak(point, value, False)
        scale = np.maximum(np.linalg.norm(root, axis=0), 0.7 * scale)
        room = _TOWARDS_BOUND * (np.stack([surface.lower, surface.upper]) - point)[:, free]
        before, prospect = prospect, _step(gradient, root, scale, room, _LEAST_DAMPING)[1]
        idle = idle + (prospect > before / 2 and gained < 1e-9) if prospect < _ROUNDING else 0
        if prospect <= tolerance or idle >= 5:
            return Peak(point, value, True)
        # Near the top, slow progress means that the expected curvature is not the real one.
        if secant and slope.is_smooth and max(before / 30, 1e-11) < prospect < 1:
            root = _updated(secant[0], secant[1], secant[2] - gradient, root)
        while True:
            step, promised = _step(gradient, root, scale, room, damping)
            trial = point.copy()
            trial[free] += step
            trial, height = surface.settle(trial, free)
            gained = height - value
            # Gains below the rounding of the value cannot be seen, so the gradient is trusted.
            unseen = prospect < _ROUNDING and gained > -_ROUNDING
            if gained > 1e-4 * promised or unseen:
                break
            if promised < 1e-3 * min(prospect, _ROUNDING) or damping > 1e12:
                return Peak(point, value, prospect < _ROUNDING)
            least = 1e-2 * np.sum((root @ step) ** 2) / np.sum((scale * step) ** 2)
            damping = max(4 * damping, least) if np.isfinite(least) else 4 * damping
        if gained > 0.7 * promised or unseen:
            damping = max(damping / 8, _LEAST_DAMPING)
        elif gained < 0.25 * promised:
            damping *= 2
        secant = root, (trial - point)[free], gradient
        point, value = trial, height
    return Peak(point, value, prospect < _ROUNDING)


def _step(
    gradient: Floats, root: Floats, scale: Floats, room: Floats, damping: float
) -> tuple[Floats, float]:
    """The best step within `room`, and the gain that it promises."""
    usable = (scale > 0) & np.isfinite(scale) & (room[0] < room[1])
    usable &= np.where(gradient > 0, room[1], -room[0]) > 0
    step, size = np.zeros(len(gradient)), scale[usable]
    if not usable.any():
        return step, 0.0
    damped = np.vstack([root[:, usable] / size, np.sqrt(damping) * np.eye(len(size))])
    triangle = np.linalg.qr(damped, mode="r")
    with np.errstate(all="ignore"):
        pull = gradient[usable] / size
        if abs(triangle.diagonal()).min() < 1e-11:
            # Along a level ridge the gradient is only rounding, which would be followed far.
            _, sizes, turns = np.linalg.svd(triangle)
            pull -= (level := turns[sizes < 3e-12]).T @ (level @ pull)
        target = solve_triangular(triangle, pull, trans="T", check_finite=False)
        scaled = solve_triangular(triangle, target, check_finite=False)
        low, high = room[:, usable] * size
        if np.isfinite(target).all() and np.any((scaled < low) | (scaled > high)):
            bounds = low, np.maximum(high, np.nextafter(low, np.inf))
            scaled = lsq_linear(triangle, target, bounds, "bvls", tol=1e-14).x
        step[usable] = np.nan_to_num(scaled / size)
        return step, float(gradient @ step - np.sum((root @ step) ** 2) / 2)


def _updated(root: Floats, step: Floats, fall: Floats, otherwise: Floats) -> Floats:
    """The BFGS update of a root, from the `fall` of the gradient over a step."""
    image = root @ step
    if fall @ step <= 1e-8 * (image @ image) or not image.any():
        return otherwise
    unit = image / np.linalg.norm(image)
    return root + np.outer(unit, fall / np.sqrt(fall @ step) - root.T @ unit)
