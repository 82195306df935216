"""Simulated data, and a few model forms that the tests share so that little is compiled."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmod as bm

PRIOR_SD, NOISE = 3.0, 0.5


@pytest.fixture(scope="session")
def line():
    """A straight line with a known sd, for which every answer has a closed form."""
    priors = {"a": f"Normal(0, {PRIOR_SD})", "b": f"Normal(0, {PRIOR_SD})"}
    return bm.Model(bm.Curve("a + b * x"), bm.observe("y", sd="y_sd"), priors=priors)


@pytest.fixture(scope="session")
def points():
    rng = np.random.default_rng(3)
    x = np.linspace(-2, 2, 30)
    y = 1 + 0.8 * x + rng.normal(0, NOISE, 30)
    return pd.DataFrame({"x": x, "y": y, "y_sd": NOISE, "site": np.tile(list("ABC"), 10)})


@pytest.fixture(scope="session")
def fit_of():
    return lambda model, data=None, **more: bm.sample(model, data, seed=1, progress=False, **more)


@pytest.fixture(scope="session")
def line_fit(line, points, fit_of):
    return fit_of(line, points)


@pytest.fixture(scope="session")
def exact_forecast():
    """The line's joint distribution of new rows, given training rows."""

    def forecast(train, new, weight=1.0):
        old, design = (np.column_stack([np.ones(len(t)), t["x"]]) for t in (train, new))
        scaled = weight * old.T / train["y_sd"].to_numpy() ** 2
        covariance = np.linalg.inv(scaled @ old + np.eye(2) / PRIOR_SD**2)
        mean = design @ covariance @ scaled @ train["y"]
        spread = design @ covariance @ design.T + np.diag(new["y_sd"] ** 2)
        return stats.multivariate_normal(mean, spread)

    return forecast
