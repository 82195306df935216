"""Curves that ecologists know by name. Each finds its own starts and weak priors from the data.

`x` and `y` name the columns. Other arguments are those of `Model.replace`.
"""

from typing import Any

from bayesmod.library.registry import library_model
from bayesmod.model.model import Model
from bayesmod.model.observation import observe
from bayesmod.model.processes.named_curve import NamedCurve

__all__ = [
    "exponential_decay",
    "lapse_rate",
    "logistic_growth",
    "michaelis_menten",
    "power",
    "q10",
    "saturating",
]


def _model(name: str, x: str, y: str | None, family: str, changes: dict[str, Any]) -> Model:
    observed = None if y is None else observe(y, family)
    return Model(NamedCurve(name, x), observed).replace(**changes)


@library_model
def logistic_growth(
    x: str = "x", y: str | None = None, family: str = "normal", **changes: Any
) -> Model:
    """K / (1 + exp(-r * (x - midpoint)))."""
    return _model("logistic_growth", x, y, family, changes)


@library_model
def saturating(x: str = "x", y: str | None = None, family: str = "normal", **changes: Any) -> Model:
    """asymptote * (1 - exp(-k * x))."""
    return _model("saturating", x, y, family, changes)


@library_model
def power(x: str = "x", y: str | None = None, family: str = "normal", **changes: Any) -> Model:
    """a * x^b."""
    return _model("power", x, y, family, changes)


@library_model
def exponential_decay(
    x: str = "x", y: str | None = None, family: str = "normal", **changes: Any
) -> Model:
    """y0 * exp(-k * x)."""
    return _model("exponential_decay", x, y, family, changes)


@library_model
def q10(x: str = "x", y: str | None = None, family: str = "normal", **changes: Any) -> Model:
    """R10 * Q10^((x - 10) / 10), with x in deg C."""
    return _model("q10", x, y, family, changes)


@library_model
def michaelis_menten(
    x: str = "x", y: str | None = None, family: str = "normal", **changes: Any
) -> Model:
    """Vmax * x / (Km + x)."""
    return _model("michaelis_menten", x, y, family, changes)


@library_model
def lapse_rate(x: str = "x", y: str | None = None, family: str = "normal", **changes: Any) -> Model:
    """T0 - lapse * x / 1000, with x in m and lapse per km."""
    return _model("lapse_rate", x, y, family, changes)
