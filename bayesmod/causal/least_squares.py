"""Nested regressions from one QR factorisation, and the choice of how many lags to use."""

import numpy as np
from scipy.special import fdtrc

from bayesmod.arrays import Array, Floats, Indices
from bayesmod.causal.timeline import Timeline, complete

# A column that keeps less than this share of its length beside earlier ones repeats them.
_REDUNDANT = 1e-9


def nested_fits(matrix: Floats) -> tuple[Floats, Indices]:
    """Regress the last column on the first 0, 1, 2... others: each residual sum and rank."""
    triangle = np.linalg.qr(matrix, mode="r")
    useful = (np.abs(np.diag(triangle)) > _REDUNDANT * np.linalg.norm(triangle, axis=0))[:-1]
    if not useful.all():
        triangle = np.linalg.qr(triangle[:, np.r_[useful, True]], mode="r")
    ranks = np.r_[0, np.cumsum(useful)]
    sums = np.cumsum(triangle[::-1, -1] ** 2)[::-1]
    return np.maximum(sums[ranks], 1e-28 * sums[0] + 1e-300), ranks


def f_test(without: float, full: float, added: int, spare: int) -> tuple[float, float]:
    """F and its p-value, from two residual sums of squares and their degrees of freedom."""
    if added < 1 or spare < 1:
        return 0.0, 1.0
    statistic = float((without - full) / added / (full / spare))
    return statistic, float(fdtrc(added, spare, statistic))


def best_order(sums: Floats, rows: int, penalty: float) -> int:
    """The position of the best of some nested fits, when each step costs `penalty`."""
    return int(np.argmin(rows * np.log(sums) + penalty * np.arange(len(sums))))


def longest_lag(history: Indices, columns_per_lag: int) -> int:
    """The most lags worth trying: Schwert's rule, unless gaps would leave too few rows."""
    rows = np.count_nonzero(history)
    most = min(int(12 * (rows / 100) ** 0.25), 24)
    for lag in range(most, 1, -1):
        if np.count_nonzero(history >= lag) >= max(rows / 2, 5 * lag * columns_per_lag):
            return lag
    return 1


def own_past(timeline: Timeline, values: Floats, order: int) -> tuple[Floats, Array]:
    """Lags 1 to `order` and then the value itself, on the rows that have them all."""
    matrix = timeline.lagged(values, [*range(1, order + 1), 0])
    rows = complete(matrix)
    return matrix[rows], rows


def autoregressive_order(timeline: Timeline, values: Floats, penalty: float = 2.0) -> int:
    most = longest_lag(timeline.history(values) * ~np.isnan(values), 2)
    matrix, _ = own_past(timeline, values, most)
    return 1 + best_order(nested_fits(matrix)[0][1:], len(matrix), penalty)


def autocorrelation(timeline: Timeline, values: Floats, lag: int = 1) -> float:
    """Of a series whose mean is zero."""
    pairs = timeline.lagged(values, [0, lag])
    now, before = pairs[complete(pairs)].T
    return float(now @ before / (np.sqrt((now @ now) * (before @ before)) + 1e-300))
