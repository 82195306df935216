"""The map from a sampler's round coordinates z to a model's bounded coordinates x.

One coordinate at a time, y is its conditional mean given the earlier y, plus its conditional
sd times z, softly clipped to its bounds. Then x is y, or exp(y), or a logistic of y, shifted
and scaled. The Jacobian is triangular, so the posterior is exact however poor the fit.
"""

import math
from functools import cache
from typing import Any

import numba
import numpy as np

from bayesmod.arrays import Floats
from bayesmod.kernels.jit import inner, kernel
from bayesmod.kernels.pointers import DENSITY_SIGNATURE, address_of, call_density, pointer

LINEAR, LOG, LOGIT = 0.0, 1.0, 2.0
#: The width of the soft clip, in conditional sds.
SOFTNESS = 0.6

# Columns of the table of coordinates, which has a row for each in the order of conditioning.
POSITION, WARP, ANCHOR, SPAN, MEAN, SD, LOWER, UPPER = range(8)
COLUMNS = 8
# Rows of the work array.
_INNOVATION, _CLIP_SLOPE, _CLIP_CURVE, _WARP_SLOPE, _WARP_CURVE, _BAR, _X, _X_BAR = range(8)


@inner
def _softplus(value: float) -> tuple[float, float]:
    """log(1 + e^value), and its derivative."""
    if value < -40:
        return 0.0, 0.0
    small = math.exp(-abs(value))
    return max(value, 0.0) + math.log1p(small), (1.0 if value > 0 else small) / (1 + small)


@inner
def _forward(z: Floats, table: Floats, coupling: Floats, work: Floats) -> float:
    """Fill in x and what the gradient needs. Returns the log Jacobian, up to a constant."""
    log_jacobian = 0.0
    for i in range(len(z)):
        mean, sd, lower, upper = table[i, MEAN], table[i, SD], table[i, LOWER], table[i, UPPER]
        for j in range(i if i < len(coupling) else 0):
            mean += coupling[i, j] * work[_INNOVATION, j]
        free, width = mean + sd * z[i], SOFTNESS * sd
        below, below_slope = _softplus((lower - free) / width)
        above, above_slope = _softplus((free - upper) / width)
        if free < lower:
            y = lower + width * (_softplus((free - lower) / width)[0] - above)
        elif free > upper:
            y = upper - width * (_softplus((upper - free) / width)[0] - below)
        else:
            y = free + width * (below - above)
        work[_INNOVATION, i] = (y - mean) / sd
        work[_CLIP_SLOPE, i] = 1 - below_slope - above_slope
        work[_CLIP_CURVE, i] = (below_slope - above_slope) / width
        log_jacobian -= below + above

        warped, slope, curve = y, 1.0, 0.0
        if table[i, WARP] == LOG:
            warped = slope = math.exp(y)
            curve = 1.0
            log_jacobian += y
        elif table[i, WARP] == LOGIT:
            warped = 1 / (1 + math.exp(-y))
            slope, curve = warped / (1 + math.exp(y)), 1 - 2 * warped
            log_jacobian += y - 2 * _softplus(y)[0]
        work[_X, int(table[i, POSITION])] = table[i, ANCHOR] + table[i, SPAN] * warped
        work[_WARP_SLOPE, i], work[_WARP_CURVE, i] = table[i, SPAN] * slope, curve
    return log_jacobian


@inner
def _backward(z_bar: Floats, table: Floats, coupling: Floats, work: Floats) -> None:
    for i in range(len(z_bar) - 1, -1, -1):
        sd = table[i, SD]
        y_bar = work[_X_BAR, int(table[i, POSITION])] * work[_WARP_SLOPE, i] + work[_WARP_CURVE, i]
        free_bar = (y_bar + work[_BAR, i] / sd) * work[_CLIP_SLOPE, i] + work[_CLIP_CURVE, i]
        z_bar[i] = sd * free_bar
        mean_bar = free_bar - work[_BAR, i] / sd
        for j in range(i if i < len(coupling) else 0):
            work[_BAR, j] += coupling[i, j] * mean_bar


@kernel
def to_model(z: Floats, table: Floats, coupling: Floats) -> Floats:
    """x for each row of z."""
    x, work = np.empty(z.shape), np.zeros((8, z.shape[1]))
    for row in range(len(z)):
        _forward(z[row], table, coupling, work)
        for i in range(z.shape[1]):
            x[row, i] = work[_X, i]
    return x


def _density(size: Any, z: Any, gradient: Any, value: Any, addresses_pointer: Any) -> Any:
    """`addresses`: the model's density, its table, our table, the coupling, and its size."""
    addresses, count = numba.carray(addresses_pointer, 5, np.int64), np.int64(size)
    table = numba.carray(pointer(addresses[2]), (count, COLUMNS), np.float64)
    coupling = numba.carray(pointer(addresses[3]), (addresses[4], addresses[4]), np.float64)
    work = np.zeros((8, count))
    log_jacobian = _forward(numba.carray(z, count), table, coupling, work)
    x = np.int64(work.ctypes.data) + 8 * _X * count
    status = call_density(addresses[0], count, x, x + 8 * count, address_of(value), addresses[1])
    value[0] += log_jacobian
    _backward(numba.carray(gradient, count), table, coupling, work)
    return status


@cache
def preconditioned_density() -> Any:
    """A density of z that calls any density of x, so new matrices compile nothing."""
    return numba.cfunc(DENSITY_SIGNATURE, cache=True, error_model="numpy")(_density)
