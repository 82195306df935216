"""exp(M t) for many small sparse matrices, and its exact reverse derivative.

Scaling and squaring of a Taylor polynomial, which unlike an eigendecomposition or an inverse
is at ease with equal and zero rates. Pairs (M, t) go through in blocks of SIMD lanes, each
block squared as often as its fastest pair needs, so pairs are best sorted by time.
"""

import math

import numpy as np

from bayesmod.arrays import Floats, Indices
from bayesmod.kernels.jit import inner, kernel
from bayesmod.kernels.pattern import LANES
from bayesmod.kernels.routines import run

# With s squarings and degree m, a decaying system's error stays under 2^(-s m) of its start.
ACCURATE_BITS = 36
LOWEST_DEGREE, HIGHEST_DEGREE = 4, 6
FEWEST_SQUARINGS = 6
# Rounding grows as 2^s. A rate times a time above 2^40 gives NaN, not a wrong number.
MOST_SQUARINGS = 40

TAYLOR, SQUARE, SQUARE_PULLBACK, TAYLOR_BY_MATRIX, TAYLOR_BY_SUM = range(5)
# Slots of the work array. From TAPE on, every step of the forward pass is kept.
ZERO, SCALED, SCALED_BAR, BAR, NEXT_BAR, TAPE = range(6)


@inner
def _sweep(
    matrices: Floats,
    system: Indices,
    time: Floats,
    diagonal: Indices,
    flows: Indices,
    routines: Indices,
    blocks: Floats,
    matrices_bar: Floats,
    reverse: np.bool_,
) -> None:
    """Fill `blocks` with exponentials or, in reverse, pull them back into `matrices_bar`."""
    size = matrices.shape[1]
    fastest = np.zeros(len(matrices))
    for index in range(len(matrices)):
        for entry in range(len(diagonal)):
            fastest[index] = max(fastest[index], abs(matrices[index, diagonal[entry]]))

    # Wide loads are twice as fast from the start of a cache line.
    numbers = (TAPE + HIGHEST_DEGREE + MOST_SQUARINGS + 1) * size * LANES
    memory = np.zeros(numbers + 8)
    skip = -(np.int64(memory.ctypes.data) // 8) % 8
    work = memory[skip : skip + numbers].reshape((-1, size, LANES))
    zero, slot = np.int64(work.ctypes.data), 8 * size * LANES
    scaled, scaled_bar, identity = (
        zero + SCALED * slot,
        zero + SCALED_BAR * slot,
        zero + TAPE * slot,
    )
    for entry in range(len(diagonal)):
        for lane in range(LANES):
            work[TAPE, diagonal[entry], lane] = 1.0
    steps = np.empty(LANES)

    for block in range(len(blocks)):
        first = block * LANES
        lanes, widest = min(LANES, len(time) - first), 0.0
        for lane in range(lanes):
            reach = fastest[system[first + lane]] * time[first + lane]
            usable = reach < 2.0**MOST_SQUARINGS
            steps[lane] = time[first + lane] if usable else np.nan
            widest = max(widest, reach if usable else 0.0)
        squarings = max(math.frexp(widest)[1], FEWEST_SQUARINGS)
        degree = max(-(-ACCURATE_BITS // squarings), LOWEST_DEGREE)
        shrink = 1 / (1 << squarings)
        for lane in range(lanes):
            step, index = steps[lane] * shrink, system[first + lane]
            steps[lane] = step
            for flow in range(len(flows)):
                entry = flows[flow]
                work[SCALED, entry, lane] = matrices[index, entry] * step

        # Horner's rule, X <- I + A X / k, and then X <- X X.
        last, own = identity, np.int64(blocks.ctypes.data) + block * slot
        for k in range(degree, 0, -1):
            run(routines[TAYLOR], scaled, last, identity, last + slot, 1 / k, 0)
            last += slot
        for _ in range(squarings - 1):
            run(routines[SQUARE], last, last, zero, last + slot, 1.0, 0)
            last += slot
        if not reverse:
            run(routines[SQUARE], last, last, zero, own, 1.0, 0)
            continue

        bar, spare, other = own, zero + BAR * slot, zero + NEXT_BAR * slot
        for _ in range(squarings):
            run(routines[SQUARE_PULLBACK], bar, last, zero, spare, 1.0, 0)
            bar, spare, other, last = spare, other, spare, last - slot
        for k in range(1, degree + 1):
            so_far = scaled_bar if k > 1 else zero
            run(routines[TAYLOR_BY_MATRIX], bar, last, so_far, scaled_bar, 1 / k, 0)
            if k < degree:
                run(routines[TAYLOR_BY_SUM], bar, scaled, zero, spare, 1 / k, 0)
            bar, spare, other, last = spare, other, spare, last - slot
        for lane in range(lanes):
            step, index = steps[lane], system[first + lane]
            for flow in range(len(flows)):
                entry = flows[flow]
                matrices_bar[index, entry] += work[SCALED_BAR, entry, lane] * step


@kernel
def exponentiate(
    matrices: Floats,
    system: Indices,
    time: Floats,
    diagonal: Indices,
    flows: Indices,
    routines: Indices,
) -> Floats:
    """exp(matrices[system[p]] * time[p]) is at [p // LANES, :, p % LANES] of the result."""
    blocks = np.empty((-(-len(time) // LANES), matrices.shape[1], LANES))
    _sweep(matrices, system, time, diagonal, flows, routines, blocks, matrices, np.bool_(False))
    return blocks


@kernel
def exponentiate_pullback(
    matrices: Floats,
    system: Indices,
    time: Floats,
    diagonal: Indices,
    flows: Indices,
    routines: Indices,
    bar: Floats,
) -> Floats:
    matrices_bar = np.zeros(matrices.shape)
    _sweep(matrices, system, time, diagonal, flows, routines, bar, matrices_bar, np.bool_(True))
    return matrices_bar
