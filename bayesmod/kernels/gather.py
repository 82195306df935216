"""Spread values over the rows that share them, and collect their gradients again."""

import numpy as np

from bayesmod.arrays import Floats, Indices
from bayesmod.kernels.jit import kernel


@kernel
def take(values: Floats, positions: Indices) -> Floats:
    taken = np.empty(len(positions))
    for row in range(len(positions)):
        taken[row] = values[positions[row]]
    return taken


@kernel
def take_pullback(values: Floats, positions: Indices, bar: Floats) -> Floats:
    """A run of rows with one position is summed in a register, which is the common case."""
    values_bar = np.zeros(len(values))
    current, total = positions[0], 0.0
    for row in range(len(positions)):
        if positions[row] != current:
            values_bar[current] += total
            current, total = positions[row], 0.0
        total += bar[row]
    values_bar[current] += total
    return values_bar


@kernel
def take_sums(values: Floats, positions: Indices) -> Floats:
    """For each row of `positions`, the sum of the values there."""
    sums = np.zeros(len(positions))
    for row in range(len(positions)):
        for column in range(positions.shape[1]):
            sums[row] += values[positions[row, column]]
    return sums


@kernel
def take_sums_pullback(values: Floats, positions: Indices, bar: Floats) -> Floats:
    values_bar = np.zeros(len(values))
    for row in range(len(positions)):
        for column in range(positions.shape[1]):
            values_bar[positions[row, column]] += bar[row]
    return values_bar
