"""The demo's study: litterbags simulated from parameters near Yasso20's published ones."""

import numpy as np
import pandas as pd

from bayesmod.inference.simulation import Simulation, simulate
from bayesmod.library.yasso import YASSO20, yasso20
from bayesmod.model.model import Model
from bayesmod.model.observation import observe

SITES = 30
YEARS = (0.25, 0.5, 1, 2, 3, 5, 8)
# Made-up chemistries of needles, leaves and roots: mg of A, W, E and N in a gram.
LITTERS = ((510, 130, 100, 260), (400, 330, 60, 210), (560, 60, 20, 360))
# Litterbags say nothing of humus or of wood, so these keep their published values.
KNOWN = ("aH", "pH", "bH1", "bH2", "gH", "th1", "th2", "r")
# The published values of these lie on a bound of their prior, where no interval could hold them.
MOVED_INSIDE = {"aN": 0.08, "gN": -1.7, "pEW": 0.9}


def simulated_litterbags(seed: int) -> tuple[Model, Simulation]:
    model = yasso20(
        observe=[observe(f"{pool}_obs", "lognormal", of=pool, sd="noise") for pool in "AWEN"],
        priors={name: YASSO20[name] for name in KNOWN} | {"noise": "HalfNormal(0.3)"},
    )
    true = YASSO20 | MOVED_INSIDE | {"noise": 0.1}
    values = {name: true[name] for name in model.parameters}
    return model, simulate(model, _design(np.random.default_rng(seed)), values, seed=seed)


def _design(rng: np.random.Generator) -> pd.DataFrame:
    season = -np.cos(2 * np.pi * (np.arange(12) + 0.5) / 12)
    rows = []
    for site, warmth in enumerate(np.linspace(-2, 22, SITES)):
        months = (warmth + (15 - warmth / 2) * season).round(1)
        climate = {f"T_{month:02}": value for month, value in enumerate(months, start=1)}
        climate |= {"site": site, "prec": round(rng.uniform(300, 1800)), "size": 0}
        for litter in LITTERS:
            start = {f"{pool}_init": mass for pool, mass in zip("AWENH", (*litter, 0), strict=True)}
            rows += [climate | start | {"time": years} for years in YEARS]
    return pd.DataFrame(rows).assign(**{f"{pool}_in": 0 for pool in "AWENH"}, simulated=True)
