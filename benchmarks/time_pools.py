"""A three-pool and a twelve-pool study, beside the same equations on `pt.linalg.expm`."""

import tomllib

import numpy as np
import pandas as pd
import pymc as pm
import pytensor.tensor as pt
from measure import ROOT, empty_caches, gradient_call, print_table, run_study, seconds_per_call

import bayesmod as bm


def stocks(matrix, warmth, start, times):
    return pt.linalg.expm(matrix * (warmth * times)[:, None, None]) @ start


def plain_three_pools(p, rows):
    k = pt.stack([p["k_fast"], p["k_slow"], p["k_passive"]])
    flows = pt.stacklists([[-1, p["back"], 0], [p["to_slow"], -1, 0], [p["to_passive"], 0, -1]])
    warmth = p["q10"] ** ((rows["temperature"].to_numpy() - 15) / 10)
    x = stocks(flows * k, warmth, np.array([20.0, 50, 30]), rows["days"].to_numpy())
    pm.LogNormal("co2", pt.log(100 - x.sum(axis=1)), p["co2_sigma"], observed=rows["co2"])
    pm.LogNormal("soluble", pt.log(x[:, 0]), p["soluble_sigma"], observed=rows["soluble"])
    pm.Normal("mineral", x[:, 2], 0.5, observed=rows["mineral"])


def plain_twelve_pools(p, rows):
    pools, e = ["litter", "microbes", "slow", "passive"], p["efficiency"]
    layer = pt.stacklists(
        [[-1, 0, 0, 0], [e, -1, e, e], [0, p["to_slow"], -1, 0], [0, p["to_passive"], 0, -1]]
    )
    mixing = p["mixing"] * np.kron(np.eye(3, k=-1), np.diag([0, 0, 1.0, 0]))
    k = pt.outer(p["depth"] ** np.arange(3), pt.stack([p[f"k_{pool}"] for pool in pools])).ravel()
    # A thirteenth state that stays constant feeds the litter pools.
    matrix = pt.zeros((13, 13))[:12, :12].set((pt.linalg.kron(np.eye(3), layer) + mixing) * k)
    matrix = matrix[:12, 12].set(np.kron([0.7, 0.2, 0.1], [1, 0, 0, 0]))
    warmth = p["q10"] ** ((rows["temperature"].to_numpy() - 10) / 10)
    x = stocks(matrix, warmth, np.eye(13)[12], rows["years"].to_numpy())[:, :12]
    x = x * (rows["npp"].to_numpy() / warmth)[:, None]
    outputs = pt.concatenate([x.reshape((-1, 3, 4)).sum(axis=2), x[:, :4]], axis=1)
    observed = rows[["carbon_top", "carbon_mid", "carbon_deep", *pools]].to_numpy()
    pm.LogNormal("carbon", pt.log(outputs), p["noise"], observed=observed)


def measure(name, plain):
    folder = ROOT / "models" / name
    true = tomllib.loads((folder / "true_values.toml").read_text())
    study = bm.read_study(folder / "study.toml")
    with pm.Model() as model:
        plain({key: pm.Flat(key) for key in true}, pd.read_csv(folder / "simulated.csv"))
    function = model.logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})

    values, point = dict(true), np.array(list(true.values()), dtype=float)
    for first, second in (key.split(", ") for key in study.model.priors if "," in key):
        values[f"{first}_fraction"] = true[first]
        values[f"{second}_fraction"] = true[second] / (1 - true[first])
    ours = gradient_call(study.model, study.tables(), values)
    theirs, ours = seconds_per_call([lambda: function(point), ours], rounds=7)
    with empty_caches() as environment:
        cold, warm = (run_study(study.path, environment=environment)[0] for _ in range(2))
    gradients = [f"{theirs * 1e6:.0f} µs", f"{ours * 1e6:.1f} µs", f"{theirs / ours:.0f}"]
    return [name, *gradients, f"{warm:.1f} s", f"{cold:.1f} s"]


if __name__ == "__main__":
    print_table(
        ["Study", "Plain gradient", "Our gradient", "Ratio", "Command, warm", "Command, cold"],
        [measure("three_pools", plain_three_pools), measure("twelve_pools", plain_twelve_pools)],
    )
