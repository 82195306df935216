"""Numeric variables whose columns depend on the training data: scaled, polynomial and spline.

Each takes the values, the options and a state. An empty state is filled from the values, and a
filled one is replayed.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from bayesmod.arrays import Floats
from bayesmod.errors import InputError

type Options = Mapping[str, Any]
type State = dict[str, Any]


def _require_distinct(x: Floats, least: int) -> None:
    if (count := len(np.unique(x))) < least:
        raise InputError(
            f"it needs {least} different values, and the data have {count}. Use a simpler term."
        )


def _scale(x: Floats, options: Options, state: State) -> Floats:
    if not state:
        _require_distinct(x, 2)
        state["centre"] = float(x.mean()) if options.get("center", True) else 0.0
        size = np.sqrt(((x - state["centre"]) ** 2).sum() / (len(x) - 1))
        state["scale"] = float(size) if options.get("scale", True) else 1.0
    return ((x - state["centre"]) / state["scale"])[:, None]


def _poly(x: Floats, options: Options, state: State) -> Floats:
    from formulaic.transforms import poly

    degree = options.get("degree", 1)
    if options.get("raw"):
        return np.asarray(poly(x, degree, raw=True))
    if not state:
        _require_distinct(x, degree + 1)
    inner = {key: dict(enumerate(values)) for key, values in state.items()}
    columns = np.asarray(poly(x, degree, _state=inner))
    if not state:
        state |= {key: [float(row[k]) for k in sorted(row)] for key, row in inner.items()}
    return columns


def _splines(x: Floats, options: Options, state: State, degree: int, base: int) -> Any:
    """All B-splines on the knots. `base` is the number of columns without an inner knot."""
    from scipy.interpolate import BSpline

    if not state:
        shares = np.linspace(0, 1, options.get("df", base) - base + 2)[1:-1]
        inner = options.get("knots", np.quantile(x, shares).tolist())
        _require_distinct(x, len(inner) + base + 1)
        if inner and not x.min() < inner[0] <= inner[-1] < x.max():
            raise InputError("a knot is not inside the data. Lower df, or give other knots.")
        state["knots"] = [float(x.min()), *inner, float(x.max())]
    knots = np.pad(state["knots"], degree, mode="edge")
    return BSpline(knots, np.eye(len(knots) - degree - 1), degree)


def _b_spline(x: Floats, options: Options, state: State) -> Floats:
    degree = options.get("degree", 3)
    return _splines(x, options, state, degree, degree)(x)[:, 1:]


def _natural_spline(x: Floats, options: Options, state: State) -> Floats:
    """The cubic splines that have no curvature at the ends, and are straight beyond them."""
    splines = _splines(x, options, state, 3, 1)
    ends = state["knots"][0], state["knots"][-1]
    inside = np.clip(x, *ends)
    columns = splines(inside) + (x - inside)[:, None] * splines(inside, nu=1)
    straight = np.linalg.qr(splines(ends, nu=2)[:, 1:].T, mode="complete").Q[:, 2:]
    return columns[:, 1:] @ straight


BASES: dict[str, Callable[[Floats, Options, State], Floats]] = {
    "scale": _scale,
    "poly": _poly,
    "bs": _b_spline,
    "ns": _natural_spline,
}
