import numpy as np
import pandas as pd
import pymc as pm
import pytest

import bayesmod as bm

FEW = {"chains": 2, "draws": 400, "progress": False}
SIZES = [25, pytest.param(200, marks=pytest.mark.slow)]


@pytest.mark.parametrize("simulations", SIZES)
def test_a_regression_passes(points, simulations):
    result = bm.sbc(bm.regression("y ~ x"), points, simulations=simulations, **FEW)
    assert result.passed, result
    assert {"x", "y_sigma", "log-likelihood"} < {*result.ranks}


@pytest.mark.parametrize("simulations", [12, SIZES[1]])
def test_a_grouped_model_passes(simulations):
    priors = {"(Intercept)": "Normal(0, 1)", "Intercept_site_sd": "HalfNormal(1)"}
    model = bm.regression("y ~ 1 + (1 | site)", priors={**priors, "y_sigma": "LogNormal(0, 0.3)"})
    design = pd.DataFrame({"site": np.repeat(list("ABCDEF"), 4)})
    result = bm.sbc(model, design, simulations=simulations, progress=False)
    assert result.passed, result
    assert "Intercept_site[A]" in result.ranks


@pytest.mark.parametrize("simulations", SIZES)
def test_a_pools_model_passes(simulations):
    pools = bm.Pools(
        {"fast": "k_fast", "slow": "k_slow"},
        transfers={"fast -> slow": "share"},
        initial={"fast": 100},
    )
    priors = {"k_fast": "LogNormal(0, 0.3)", "k_slow": "LogNormal(-3, 0.4)", "share": "Beta(4, 6)"}
    model = bm.Model(pools, bm.observe("carbon", sd=2), priors=priors)
    result = bm.sbc(model, pd.DataFrame({"time": np.arange(1, 16)}), simulations=simulations, **FEW)
    assert result.passed, result


def test_a_model_that_understates_its_noise_fails(line, points):
    truth = line.replace(observe=bm.observe("y", sd="2 * y_sd"))
    result = bm.sbc(line, points, truth=truth, simulations=40, **FEW)
    assert not result.passed and {"a", "b"} <= {*result.failures}
    assert result.verdict.startswith("Failed")


def test_a_hand_written_model_passes():
    with pm.Model() as model:
        pm.Normal("y", pm.Normal("mu"), 1, observed=np.zeros(5))
    result = bm.sbc(model, simulations=20, **FEW)
    assert result.passed and list(result.ranks) == ["mu", "log-likelihood"]
