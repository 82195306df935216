"""The global Yasso20 calibration in plain PyMC, with `pt.linalg.expm`.

It shares no code with bayesmod. It is the benchmark's peer, and the tests' independent
gradient. Like bayesmod it exponentiates each distinct (matrix, time) pair only once.
"""

from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt

BOX = {
    "aA": (0, 2), "aW": (0, 10), "aE": (0, 2), "aN": (0, 0.1), "aH": (0.001, 0.01),
    "pWA": (0, 1), "pEW": (0, 1), "pWN": (0, 1), "pH": (0.001, 0.01),
    "w1": (-1, 0), "w2": (-1, 0), "w5": (-1, 0),
    "b1": (0, 0.2), "bN1": (0, 0.2), "bH1": (0, 0.2),
    "b2": (-0.05, 0), "bN2": (-0.05, 0), "bH2": (-0.05, 0),
    "g": (-2, 0), "gN": (-2, 0), "gH": (-10, -5),
    "th1": (-3, 0), "th2": (0, 3), "r": (0, 1),
}  # fmt: skip
LEACHING = {"ed1": 0, "ed2": 0, "cidet": 1, "lidet": 2, "makinen": 3}
CLIMATE = [f"T_{month:02}" for month in range(1, 13)] + ["prec"]


def read_tables(folder):
    return {
        name: pd.read_csv(Path(folder, name, f"train_data_{name}.csv"))
        for name in [*LEACHING, "gss"]
    }


def distinct(values):
    return np.unique(np.asarray(values, dtype=float), axis=0, return_inverse=True)


def rates(p, table, size):
    climates, which = distinct(table[CLIMATE])
    temperature, rain = climates[:, :12], climates[:, 12] / 1000

    def climate(x):
        warmth = pt.exp(p[f"b{x}1"] * temperature + p[f"b{x}2"] * temperature**2).mean(axis=1)
        return (warmth * (1 - pt.exp(p[f"g{x}"] * rain)))[which]

    woody = pt.maximum(1, 1 + p["th1"] * size + p["th2"] * size**2) ** -p["r"]
    litter = climate("") * woody
    columns = [p["aA"] * litter, p["aW"] * litter, p["aE"] * litter]
    return pt.stack([*columns, p["aN"] * climate("N") * woody, p["aH"] * climate("H")], axis=1)


def flows(p, humus):
    return pt.stacklists(
        [
            [-1, p["pWA"], 1 - p["pEW"] - humus, 1 - humus, 0],
            [1 - humus, -1, p["pEW"], 0, 0],
            [0, 0, -1, 0, 0],
            [0, p["pWN"], 0, -1, 0],
            [humus, humus, humus, humus, -1],
        ]
    )


def litter_stocks(p, bags):
    keys = [*CLIMATE, "size", "leaching", "time"]
    values, which = distinct(bags[keys])
    pairs = pd.DataFrame(values, columns=keys)
    chosen = np.eye(4)[pairs["leaching"].astype(int)][:, :3]
    leaching = chosen @ pt.stack([p["w1"], p["w2"], p["w5"]]) * pairs["prec"].to_numpy() / 1000
    matrices = flows(p, 0.0) * rates(p, pairs, pairs["size"].to_numpy())[:, None, :]
    matrices += leaching[:, None, None] * np.diag([1.0, 1, 1, 1, 0])
    exponentials = pt.linalg.expm(matrices * pairs["time"].to_numpy()[:, None, None])
    start = bags[[f"{pool}_init" for pool in "AWENH"]].to_numpy()
    return (exponentials[which] * start[:, None, :]).sum(axis=2)


def soil_stocks(p, soil):
    inverse = pt.linalg.inv(-flows(p, p["pH"]))
    total = 0
    for litter in ("nonw", "smallw", "largew"):
        inputs = soil[[f"{pool}_in_{litter}" for pool in "AWENH"]].to_numpy()
        total += (inputs @ inverse.T / rates(p, soil, soil[f"size_{litter}"].to_numpy())).sum(1)
    return total


def plain_model(tables):
    bags = pd.concat(tables[name].assign(leaching=code) for name, code in LEACHING.items())
    fractions, soil = bags["A_obs"].notna().to_numpy(), tables["gss"]
    with pm.Model() as model:
        p = {name: pm.Uniform(name, *bounds) for name, bounds in BOX.items()}
        stocks = litter_stocks(p, bags)
        observed = bags[fractions][[f"{pool}_obs" for pool in "AWEN"]].to_numpy()
        errors = bags[fractions][[f"{pool}_unc" for pool in "AWEN"]].to_numpy()
        pm.Normal("fractions", stocks[: fractions.sum(), :4], errors, observed=observed)
        masses = bags[~fractions]
        totals = stocks[fractions.sum() :].sum(axis=1)
        pm.Normal("masses", totals, masses["c_unc"].to_numpy(), observed=masses["c_obs"])
        pm.Normal("soil", soil_stocks(p, soil), soil["c_unc"].to_numpy(), observed=soil["c_obs"])
    return model
