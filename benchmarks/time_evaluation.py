"""Time cross-validation against a loop of pm.sample, and the Yasso report against its fit.

`python time_evaluation.py cv` or `... yasso [FOLDER]` runs one part; the fit is saved in FOLDER.
Run it twice, to see a cold and then a warm compile cache.
"""

import resource
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm
from scipy import stats
from scipy.special import logsumexp

import bayesmod as bm


def timed(function, *arguments, **options):
    started = time.perf_counter()
    return function(*arguments, **options), time.perf_counter() - started


def loop_of_pm_sample(litter, folds):
    """The mean log score on the same folds, from the plain model with PyMC's defaults."""
    scores = []
    for seed, rows in enumerate(folds):
        train, test = litter.drop(rows), litter.loc[rows]
        with pm.Model():
            k, sigma = pm.Uniform("k", 0.05, 2), pm.HalfNormal("sigma", 0.2)
            log_mass = pm.math.log(pm.Uniform("mass0", 50, 150)) - k * train["t"].to_numpy()
            pm.LogNormal("mass", log_mass, sigma, observed=train["mass"].to_numpy())
            draws = pm.sample(chains=4, random_seed=seed, progressbar=False)["posterior"]
        k, mass0, sigma = (draws[x].to_numpy().reshape(-1, 1) for x in ("k", "mass0", "sigma"))
        median = mass0 * np.exp(-k * test["t"].to_numpy())
        densities = stats.lognorm.logpdf(test["mass"], sigma, scale=median)
        scores += list(logsumexp(densities, axis=0) - np.log(len(k)))
    return np.mean(scores)


def cross_validation():
    priors = {"k": "between(0.05, 2)", "mass0": "between(50, 150)", "mass_sigma": "HalfNormal(0.2)"}
    model = bm.Model(
        bm.Curve("mass0 * exp(-k * t)"), bm.observe("mass", "lognormal"), priors=priors
    )
    truth = {"k": 0.4, "mass0": 100, "mass_sigma": 0.1}
    litter = bm.simulate(model, pd.DataFrame({"t": np.linspace(0, 5, 100)}), truth, seed=1).data
    scores, ours = timed(bm.cross_validate, model, litter, progress=False)
    print("| Ten folds | Seconds | Mean log score |\n|---|---|---|")
    print(
        f"| `bm.cross_validate` | {ours:.1f} | {scores.table['log_score'].item():.3f} |", flush=True
    )
    folds = [list(part["row"]) for _, part in scores.cells.groupby("fold")]
    score, theirs = timed(loop_of_pm_sample, litter, folds)
    print(f"| A loop of `pm.sample` | {theirs:.1f} | {score:.3f} |\n\nRatio: {theirs / ours:.1f}")


def yasso(folder=None):
    folder = Path(folder or tempfile.mkdtemp())
    study = bm.read_study(Path(__file__).parents[1] / "models" / "yasso20_global" / "study.toml")
    fit, fitting = timed(bm.sample, study.model, study.tables(), seed=1, progress=False)
    fit.save(folder)
    _, reporting = timed(lambda: bm.write_report(fit, folder / "report.html"))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    print(f"| Global Yasso | |\n|---|---|\n| Fitting | {fitting:.1f} s |")
    print(f"| Checking and reporting | {reporting:.1f} s |\n| Peak memory | {peak:.2f} GB |")


if __name__ == "__main__":
    if sys.argv[1:2] != ["yasso"]:
        cross_validation()
    if sys.argv[1:2] != ["cv"]:
        yasso(*sys.argv[2:])
