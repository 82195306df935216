"""One small simulated calibration that the tests of samplers and simulators share."""

import numpy as np
import pandas as pd

import bayesmod as bm

PRIORS = {"a": "between(0, 50)", "k": "between(0.01, 3)"}
TIMES = np.arange(12) / 2
TABLE = pd.DataFrame(
    {"t": TIMES, "y": 10 * np.exp(-0.4 * TIMES) + np.random.default_rng(0).normal(0, 0.3, 12)}
)


def model_of(process):
    return bm.Model(process, bm.observe("y", sd=0.3), priors=PRIORS)


def curve():
    return model_of(bm.Curve("a * exp(-k * t)"))


def assert_exact(fit, most_k=np.inf):
    """Compare with the posterior summed over a grid."""
    a, k = np.meshgrid(np.linspace(8, 12, 300), np.linspace(0.25, min(0.6, most_k), 600))
    misfit = TABLE["y"].to_numpy() - a[..., None] * np.exp(-k[..., None] * TIMES)
    weights = np.exp(-(misfit**2).sum(axis=-1) / (2 * 0.3**2))
    assert fit.converged, fit
    for name, grid in {"a": a, "k": k}.items():
        row, mean = fit.summary().loc[name], np.average(grid, weights=weights)
        sd = np.sqrt(np.average((grid - mean) ** 2, weights=weights))
        assert abs(row["mean"] - mean) < 4 * sd / np.sqrt(row["ess_bulk"])
        assert abs(row["sd"] / sd - 1) < 4 / np.sqrt(row["ess_tail"])
