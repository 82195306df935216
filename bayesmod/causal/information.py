"""Estimates of I(future; source | past) in bits, each made ready for many sources."""

from collections.abc import Callable

import numpy as np
from scipy.special import digamma, xlogy

from bayesmod.arrays import Array, Floats, Indices
from bayesmod.kernels.jit import kernel

type Estimate = Callable[[Floats], float]


def states_of(symbols: Floats) -> Indices:
    """Number the distinct rows of a matrix of codes."""
    states = np.zeros(len(symbols), np.int64)
    for column in symbols.T.astype(np.int64):
        states = np.unique(states * (column.max() + 1) + column, return_inverse=True)[1]
    return states


def entropy(states: Array) -> float:
    shares = np.bincount(states) / len(states)
    return float(-xlogy(shares, shares).sum() / np.log(2))


def counting_estimate(future: Floats, past: Floats) -> Estimate:
    """Schreiber's (2000) sum over the observed frequencies."""
    before, both = states_of(past), states_of(np.column_stack([past, future]))
    unknown = entropy(both) - entropy(before)

    def estimate(source: Floats) -> float:
        codes = source.astype(np.int64)
        size = codes.max() + 1
        return unknown - entropy(both * size + codes) + entropy(before * size + codes)

    return estimate


def neighbour_estimate(future: Floats, past: Floats, neighbours: int, block: int) -> Estimate:
    """Frenzel and Pompe's (2007) estimate, averaged over stretches of at most `block` rows."""
    stretches = np.array_split(np.arange(len(future)), -(-len(future) // block))
    orders = [rows[np.argsort(past[rows, 0])] for rows in stretches]
    parts = [(rows, future[rows], np.ascontiguousarray(past[rows].T)) for rows in orders]
    psi = digamma(np.arange(1, len(orders[0]) + 2))

    def estimate(source: Floats) -> float:
        total = sum(_sum_terms(y, z, source[rows], neighbours, psi) for rows, y, z in parts)
        return float(total / len(future) / np.log(2))

    return estimate


@kernel
def _sum_terms(future: Floats, past: Floats, source: Floats, k: int, psi: Floats) -> float:
    """Rows are sorted by `past[0]`, so each point's neighbours lie in a window around it.

    The passes over a window have no branches, so that they run in SIMD lanes.
    """
    size, lead = len(future), past[0]
    in_past, joint, close = np.empty(size), np.empty(size), np.empty(size)
    total, reach = 0.0, 1.0
    for i in range(size):
        while True:
            low = min(np.searchsorted(lead, lead[i] - 1.000001 * reach), i)
            high = np.searchsorted(lead, lead[i] + 1.000001 * reach, side="right")
            ys, xs, width = future[low:high], source[low:high], high - low
            y, x = future[i], source[i]
            for j in range(width):
                in_past[j] = 0.0
            for row in range(len(past)):
                zs, z = past[row, low:high], past[row, i]
                for j in range(width):
                    in_past[j] = max(in_past[j], abs(zs[j] - z))
            inside = 0
            for j in range(width):
                joint[j] = max(in_past[j], max(abs(ys[j] - y), abs(xs[j] - x)))
                inside += joint[j] <= reach
            if inside > k:
                break
            reach *= 1.5
        radius = _smallest(joint, width, reach, k, close)
        with_past, with_future, with_source = 0, 0, 0
        for j in range(width):
            near = in_past[j] < radius
            with_past += near
            with_future += near & (abs(ys[j] - y) < radius)
            with_source += near & (abs(xs[j] - x) < radius)
        # Each count includes the point itself, and psi[m] is digamma(m + 1).
        total += psi[k - 1] + psi[with_past - 1] - psi[with_future - 1] - psi[with_source - 1]
        reach = 0.7 * reach + 0.35 * radius + 1e-12
    return total


@kernel
def _smallest(values: Floats, size: int, bound: float, rank: int, work: Floats) -> float:
    """The value with `rank` others below it, which is known to be at most `bound`."""
    count = 0
    for j in range(size):
        work[count] = values[j]
        count += values[j] <= bound
    while True:
        pivot, below, equal = work[count // 2], 0, 0
        for j in range(count):
            below += work[j] < pivot
            equal += work[j] == pivot
        if below <= rank < below + equal:
            return float(pivot)
        side, kept = 1.0 if rank >= below else -1.0, 0
        for j in range(count):
            work[kept] = value = work[j]
            kept += side * (value - pivot) > 0
        count, rank = kept, rank - (below + equal) * (rank >= below)
