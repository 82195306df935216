"""Yasso20: litter and soil carbon in five pools, with time in years."""

from itertools import permutations
from typing import Any

from bayesmod.library.registry import library_model
from bayesmod.model.model import Model
from bayesmod.model.processes.pools import Pools

__all__ = ["YASSO20", "yasso20"]

#: The published parameter values (Viskari et al. 2022, the authors' Yasso20 parameter file).
YASSO20 = {
    "aA": 0.51, "aW": 5.19, "aE": 0.13, "aN": 0.1, "aH": 0.0015,
    "pH": 0.0042, "pEW": 0.99, "pWA": 0.5, "pWN": 0.163,
    "b1": 0.158, "b2": -0.002, "bN1": 0.17, "bN2": -0.005, "bH1": 0.067, "bH2": 0.0,
    "g": -1.44, "gN": -2.0, "gH": -6.9,
    "th1": -2.55, "th2": 1.24, "r": 0.25,
}  # fmt: skip

_POOLS, _LITTER = "AWENH", "AWEN"
_ROUTES = [source + target for source, target in permutations(_LITTER, 2)]

_DEFINITIONS = {
    "climate": "mean(exp(b1 * T + b2 * T^2)) * (1 - exp(g * prec / 1000))",
    "climate_N": "mean(exp(bN1 * T + bN2 * T^2)) * (1 - exp(gN * prec / 1000))",
    "climate_H": "mean(exp(bH1 * T + bH2 * T^2)) * (1 - exp(gH * prec / 1000))",
    # Equal to the published min(1, base^-r), and also defined where that base is negative.
    "size_factor": "max(1, 1 + th1 * size + th2 * size^2)^-r",
    "leaching": "-w * prec / 1000",
    "pAW": "1 - pH",
    "pNA": "1 - pH",
    "pEA": "1 - pEW - pH",
}

_PRIORS = {
    "aA": "between(0, 2)",
    "aW": "between(0, 10)",
    "aE": "between(0, 2)",
    "aN": "between(0, 0.1)",
    "aH": "between(0.001, 0.01)",
    # Together these three are uniform wherever no pool sends on more than it loses. The room
    # left for the other shares is (1 - pH)^3 / 2, which makes the margin of pH a Beta(1, 4).
    "pH": "Beta(1, 4, lower=0.001, upper=0.01)",
    "pEW": "between(0, 1 - pH)",
    "pWA, pWN": "shares(total=1 - pH)",
    "b1": "between(0, 0.2)",
    "b2": "between(-0.05, 0)",
    "bN1": "between(0, 0.2)",
    "bN2": "between(-0.05, 0)",
    "bH1": "between(0, 0.2)",
    "bH2": "between(-0.05, 0)",
    "g": "between(-2, 0)",
    "gN": "between(-2, 0)",
    "gH": "between(-10, -5)",
    "th1": "between(-3, 0)",
    "th2": "between(0, 3)",
    "r": "between(0, 1)",
}


@library_model
def yasso20(**changes: Any) -> Model:
    """Yasso20 with its authors' priors. `changes` are those of `Model.replace`.

    The pools are A (acid-soluble), W (water-soluble), E (ethanol-soluble), N (insoluble) and
    H (humus). The columns are `time`, `T_01` to `T_12` (monthly means, deg C), `prec` (mm a
    year), `size` (diameter of woody litter, cm; else 0), `A_init` to `H_init` and `A_in` to
    `H_in` (a year). `w`, at most 0, is leaching from a litterbag, and is 0 unless changed.
    """
    process = Pools(
        {
            "A": "aA * climate * size_factor",
            "W": "aW * climate * size_factor",
            "E": "aE * climate * size_factor",
            "N": "aN * climate_N * size_factor",
            "H": "aH * climate_H",
        },
        transfers={" -> ".join(route): f"p{route}" for route in _ROUTES}
        | {f"{pool} -> H": "pH" for pool in _LITTER},
        losses=dict.fromkeys(_LITTER, "leaching"),
        inputs={pool: f"{pool}_in" for pool in _POOLS},
        initial={pool: f"{pool}_init" for pool in _POOLS},
        define=_DEFINITIONS,
        source="Yasso20 (Viskari et al. 2022, doi:10.5194/gmd-15-1735-2022)",
    )
    closed = [f"p{route}" for route in _ROUTES if f"p{route}" not in _DEFINITIONS | YASSO20]
    model = Model(
        process,
        priors={**_PRIORS, "w": 0, **dict.fromkeys(closed, 0)},
        columns={"T": [f"T_{month:02}" for month in range(1, 13)]},
    )
    return model.replace(**changes)
