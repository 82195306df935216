"""What time alone explains: each site's level, trend and seasons."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander

from bayesmod.arrays import Array, Floats
from bayesmod.causal.least_squares import f_test, nested_fits, own_past
from bayesmod.causal.timeline import DAYS_IN_YEAR, Timeline, site_slices

_MOST_HARMONICS = 12
_CALENDAR_PERIODS = (7, 12, 24, 48, 52, DAYS_IN_YEAR / 7, 365, DAYS_IN_YEAR)


class Background:
    """A projection that removes the level, trend and seasons from the chosen rows.

    `periods` of None removes the level alone. `weights` multiply the rows first.
    """

    def __init__(
        self,
        timeline: Timeline,
        rows: Array,
        periods: Iterable[float] | None,
        *,
        weights: Floats | None = None,
        smooth: bool = False,
    ) -> None:
        clock = timeline.clock[rows]
        self._weights = (np.ones(len(clock)) if weights is None else weights)[:, None]
        self._bases: list[tuple[Any, Floats]] = []
        self.degree = 0
        sites = site_slices(timeline.sites[rows])
        for site in sites:
            times = clock[site]
            basis = np.ones((len(times), 1))
            if periods is not None and len(times) >= 5:
                basis = self._trend_and_seasons(times, periods, smooth)
            self._bases.append((site, _orthonormal(basis * self._weights[site])))
        if periods is not None and len(sites) > 1:
            # Short sites can each afford few terms, but together they show the rest.
            shared = self.remove(self._trend_and_seasons(clock, periods, smooth))
            self._bases.append((slice(None), _orthonormal(shared)))

    def _trend_and_seasons(self, times: Floats, periods: Iterable[float], smooth: bool) -> Floats:
        degree = min(1 + max(len(times) // 40, len(times) >= 20), 2 if smooth else 6)
        self.degree = max(self.degree, degree)
        trend = legvander(2 * (times - times.min()) / (np.ptp(times) or 1) - 1, degree)
        terms = [trend, *(_season(times, each, smooth) for each in periods)]
        for period in periods if len(times) >= 100 and not smooth else ():
            if np.ptp(times) >= 3 * period:  # A season may grow or shrink with time.
                terms.append(trend[:, [1]] * _waves(times, period, 2))
        return np.hstack(terms)

    @property
    def rank(self) -> int:
        return sum(basis.shape[1] for _, basis in self._bases)

    def remove(self, values: Floats) -> Floats:
        left = values.reshape(len(values), -1) * self._weights
        for rows, basis in self._bases:
            left[rows] -= basis @ (basis.T @ left[rows])
        return left.reshape(values.shape)


def _waves(clock: Floats, period: float, harmonics: int) -> Floats:
    angles = np.outer(clock, 2 * np.pi / period * np.arange(1, harmonics + 1))
    return np.hstack([np.cos(angles), np.sin(angles)])


def _season(clock: Floats, period: float, smooth: bool) -> Floats:
    """As many harmonics as the record can afford. Twelve months get a mean each."""
    affordable = len(clock) // (4 if period < 13 else 8 if period < 25 else 16)
    return _waves(
        clock, period, min(round(period) // 2, affordable, 2 if smooth else _MOST_HARMONICS)
    )


def _orthonormal(basis: Floats) -> Floats:
    vectors, sizes, _ = np.linalg.svd(basis, full_matrices=False)
    return np.ascontiguousarray(vectors[:, sizes > 1e-7 * np.sqrt(len(basis))])


def changing_spread(
    timeline: Timeline, rows: Array, periods: Iterable[float], anomalies: Floats
) -> Floats | None:
    """The relative size of the anomalies, if it clearly changes with site, season or time."""
    sizes = np.abs(anomalies) / np.abs(anomalies).mean()
    background = Background(timeline, rows, periods, smooth=True)
    left = background.remove(sizes)
    total, spare = np.sum((sizes - 1) ** 2), len(sizes) - background.rank
    rest = float(left @ left)
    if rest < 1e-12 or f_test(total, rest, background.rank - 1, spare)[1] > 0.01:
        return None
    # A fit to the logarithm stays positive, however quiet the quiet season is.
    logs = np.log(sizes + 0.1 * np.maximum(sizes - left, 0.01))
    spread = np.exp(logs - background.remove(logs))
    return np.asarray(spread / spread.mean())


def shared_calendar_cycles(timeline: Timeline, series: list[Floats]) -> list[float]:
    """For times that are not dates: the usual calendar periods that two of the series follow."""
    trend_free = []
    for values in series:
        matrix, rows = own_past(timeline, values, 2)
        if len(matrix) >= 20:
            trend = Background(timeline, rows, ())
            trend_free.append((trend, timeline.clock[rows], trend.remove(matrix)))
    evidence = {}
    for period in _CALENDAR_PERIODS:
        p_values = []
        for trend, clock, matrix in trend_free:
            if np.ptp(clock) >= 1.5 * period:
                waves = trend.remove(_waves(clock, period, 1))
                sums, _ = nested_fits(np.column_stack([matrix[:, :2], waves, matrix[:, 2]]))
                p_values.append(f_test(sums[2], sums[4], 2, len(clock) - trend.rank - 4)[1])
        if len(p_values) > 1 and sorted(p_values)[1] < 0.005:
            evidence[period] = sorted(p_values)[1]
    found: list[float] = []
    for period in sorted(evidence, key=evidence.__getitem__):
        if not any(same_period(period, other) for other in found):
            found.append(period)
    return found


def same_period(first: float, second: float) -> bool:
    return abs(first / second - 1) < 0.02
