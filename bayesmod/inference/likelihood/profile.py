"""The profile likelihood: the best that can be done with one quantity held at each value."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from bayesmod.arrays import Array, Floats
from bayesmod.inference.likelihood.climb import Peak, Slope, climb
from bayesmod.inference.likelihood.quantities import Quantities
from bayesmod.inference.likelihood.search import SAME_HEIGHT, climb_to_top
from bayesmod.inference.likelihood.summit import Summit

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# A profile that has not fallen far enough within this many standard errors stays open.
_FURTHEST = 1e4


@dataclass(frozen=True)
class Profile:
    """The interval holds the values whose log-likelihood is above `cutoff`.

    An end that is open was not reached: it is then the parameter's bound, or infinite.
    """

    name: str
    estimate: float
    level: float
    lower: float
    upper: float
    lower_is_open: bool
    upper_is_open: bool
    cutoff: float
    table: pd.DataFrame

    @property
    def interval(self) -> tuple[float, float]:
        return self.lower, self.upper

    def plot(self) -> Figure:
        from bayesmod.plots.reading import profile_curve

        ends = [(self.lower, self.lower_is_open), (self.upper, self.upper_is_open)]
        closed = [end for end, is_open in ends if not is_open]
        values, logliks = self.table.to_numpy().T
        return profile_curve(self.name, values, logliks, self.cutoff, closed, self.level)

    def __repr__(self) -> str:
        sides = [("below", self.lower_is_open), ("above", self.upper_is_open)]
        unreached = " and ".join(side for side, is_open in sides if is_open)
        return (
            f"{self.name} = {self.estimate:.6g}, {100 * self.level:g}% profile interval "
            f"{self.lower:.6g} to {self.upper:.6g}"
        ) + (f" (open {unreached}: the data set no limit there)" if unreached else "")


class HigherPeak(Exception):
    def __init__(self, point: Floats) -> None:
        self.point = point


class Tracer:
    """Walks out from the summit on each side, until the log-likelihood has fallen by `fall`."""

    def __init__(
        self, quantities: Quantities, index: int, summit: Summit, free: Array, fall: float
    ) -> None:
        self.quantities, self.index, self.peak = quantities, index, summit.peak
        self.surface = surface = quantities.surface
        self.coordinate = quantities.coordinates[index]
        self.estimate = float(quantities(self.peak.point)[index])
        self.goal = np.sqrt(2 * fall)
        slopes = quantities.along(self.peak.point, summit.axes)[index]
        self.error = float(np.linalg.norm(slopes))
        self.ridge = summit.axes @ slopes / (self.error**2 or 1.0)
        self.error = self.error or 0.05 * max(abs(self.estimate), 1e-3)
        self.free = free & (np.arange(surface.size) != self.coordinate)
        self.bounds = (-np.inf, np.inf)
        if self.coordinate >= 0:
            self.bounds = surface.lower[self.coordinate], surface.upper[self.coordinate]
        self.visited: dict[float, Peak] = {self.estimate: self.peak}

    def end(self, side: int) -> tuple[float, bool]:
        """One end of the interval, and whether it is open."""
        bound = self.bounds[side > 0]
        inner, outer, reach = (self.estimate, 0.0), None, self.error * self.goal / 2
        for _ in range(60):
            room = abs(bound - inner[0])
            if room <= 1e-7 * self.error or abs(inner[0] - self.estimate) > _FURTHEST * self.error:
                break
            here = self.visit(inner[0] + side * min(reach, 0.9 * room))
            if here[1] >= self.goal:
                outer = here
                break
            if side * (here[0] - inner[0]) < 1e-3 * min(reach, room):  # A bound stops it.
                return here[0], True
            inner, reach = here, reach * (1.1 if here[1] > inner[1] + 0.3 else 3)
        if outer is None:
            return float(bound), True
        return self._crossing(inner, outer), False

    def span(self, lower: float, upper: float) -> tuple[float, float]:
        """The values worth drawing: a little more than the interval."""
        nearest = 20 * min(self.error, max(abs(self.estimate), 1e-3 * self.error))
        ends = [
            self.estimate
            + 1.3 * (end - self.estimate if np.isfinite(end) else np.sign(end) * nearest)
            for end in (lower, upper)
        ]
        low, high = (bound * 0.9999 + self.estimate * 1e-4 for bound in self.bounds)
        return max(ends[0], low), min(ends[1], high)

    def _crossing(self, inner: tuple[float, float], outer: tuple[float, float]) -> float:
        """The depth is nearly straight in the value, so secants close in fast."""
        last, before = outer, inner
        for _ in range(40):
            with np.errstate(all="ignore"):
                slope = np.float64(last[0] - before[0]) / (last[1] - before[1])
            value = last[0] + (self.goal - last[1]) * slope
            if not min(inner[0], outer[0]) <= value <= max(inner[0], outer[0]) or not slope:
                value = (inner[0] + outer[0]) / 2
            if abs(last[1] - self.goal) < 1e-5 or abs(outer[0] - inner[0]) < 1e-8 * self.error:
                break
            last, before = self.visit(value), last
            inner, outer = (last, outer) if last[1] < self.goal else (inner, last)
        return float(value)

    def visit(self, value: float) -> tuple[float, float]:
        """The value that was reached, and its depth: the root of twice the fall."""
        peak = self._held_at(value)
        if peak.value > self.peak.value + SAME_HEIGHT:
            raise HigherPeak(peak.point)
        if peak.value > -np.inf:
            value = float(self.quantities(peak.point)[self.index])
            self.visited[value] = peak
        return value, float(np.sqrt(2 * max(self.peak.value - peak.value, 0)))

    def _held_at(self, value: float) -> Peak:
        surface, near = self.surface, sorted(self.visited, key=lambda old: abs(old - value))[:2]
        origin, ridge = self.visited[near[0]].point, self.ridge
        if len(near) > 1:
            ridge = (self.visited[near[1]].point - origin) / (near[1] - near[0])
        ahead = origin + ridge * (value - near[0]) * self.free
        starts = [
            np.clip(ahead, (origin + 9 * surface.lower) / 10, (origin + 9 * surface.upper) / 10),
            origin.copy(),
        ]
        if self.coordinate < 0:
            tethered = _Tethered(self.quantities, self.index, value, 0.01 * self.error)
            start = max(starts, key=lambda point: tethered.settle(point, self.free)[1])
            point = climb(tethered, start, self.free, 1e-9).point
            return Peak(*surface.settle(point, np.zeros_like(self.free)), True)
        for start in starts:
            start[self.coordinate] = value
        start = max(starts, key=lambda point: surface.settle(point, self.free)[1])
        return climb_to_top(surface, start, self.free, 1e-8)


class _Tethered:
    """A surface with a stiff spring on a quantity that is no coordinate.

    Its top lies exactly on the profile, at the value which the quantity has there.
    """

    def __init__(self, quantities: Quantities, index: int, target: float, slack: float) -> None:
        self.quantities, self.index, self.target, self.slack = quantities, index, target, slack
        self.surface = quantities.surface
        self.lower, self.upper = self.surface.lower, self.surface.upper

    def _stretch(self, point: Floats) -> float:
        return float(self.quantities(point)[self.index] - self.target) / self.slack

    def settle(self, point: Floats, free: Array) -> tuple[Floats, float]:
        value = self.surface.settle(point, np.zeros_like(free))[1] - self._stretch(point) ** 2 / 2
        return point, value if np.isfinite(value) else -np.inf

    def slope(self, point: Floats) -> Slope:
        slope = self.surface.slope(point)
        with np.errstate(all="ignore"):
            spread = np.fmin(1 / np.linalg.norm(slope.root, axis=0), 1e3 * abs(point) + 1)
            pull = self.quantities.along(point, np.diag(spread))[self.index] / spread / self.slack
        pull = np.nan_to_num(pull)
        return Slope(slope.gradient - self._stretch(point) * pull, np.vstack([slope.root, pull]))
