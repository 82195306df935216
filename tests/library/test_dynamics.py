"""The library's differential equations against what is known of their solutions."""

import json

import numpy as np
import pandas as pd
import pytest
from ode_helpers import solved
from scipy.special import lambertw

import bayesmod as bm

TIMES = np.array([0.0, 1, 4, 9])


def test_logistic_growth():
    (found,) = solved(bm.library.logistic_ode(), TIMES, "N", r=0.8, K=50, N0=2)
    np.testing.assert_allclose(found, 50 / (1 + 24 * np.exp(-0.8 * TIMES)), rtol=1e-5)


def test_a_study_names_a_model_with_its_settings(tmp_path):
    study = tmp_path / "study.toml"
    study.write_text(
        'data.path = "a.csv"\ndefine.N0 = "inoculum"\n'
        'model = {library = "logistic_ode", time = "year", origin = 2000, method = "stiff"}'
    )
    table = pd.DataFrame({"year": 2000, "inoculum": [3, 4]})
    np.testing.assert_allclose(solved(bm.read_study(study).model, table, "N", r=1, K=9), [[3, 4]])


def test_cooling():
    table = pd.DataFrame({"minute": TIMES, "ambient": 20})
    (found,) = solved(bm.library.cooling(time="minute"), table, "T", k=0.2, T0=90)
    np.testing.assert_allclose(found, 20 + 70 * np.exp(-0.2 * TIMES), rtol=1e-6)


def test_an_epidemic_reaches_its_final_size():
    table = pd.DataFrame({"time": [10, 500], "population": 1000})
    found = solved(bm.library.sir(), table, "SIR", beta=0.6, gamma=0.2, I0=1)
    np.testing.assert_allclose(found.sum(axis=0), 1000)
    spared = -lambertw(-3 * 0.999 * np.exp(-3)).real / 3
    assert found[0, -1] == pytest.approx(1000 * spared, rel=1e-5)


def test_predator_and_prey_keep_their_invariant():
    values = {"alpha": 0.55, "beta": 0.028, "gamma": 0.8, "delta": 0.024}
    invariant = "delta * prey - gamma * log(prey) + beta * predator - alpha * log(predator)"
    model = bm.library.lotka_volterra()
    prey, kept = solved(model, 3 * TIMES, ["prey", invariant], **values, prey0=34, predator0=6)
    assert np.ptp(prey) > 20
    assert np.ptp(kept) < 1e-5


def test_microbes_keep_the_carbon_balance_and_settle():
    values = {"Vmax": 0.05, "Km": 900, "mortality": 0.007, "efficiency": 0.4}
    table = pd.DataFrame({"time": [100, 1e5], "litter": 3.2})
    outputs = ["substrate", "microbes", "total + respired"]
    found = solved(
        bm.library.microbial_soil(), table, outputs, **values, substrate0=99, microbes0=9
    )
    np.testing.assert_allclose(found[2], 108 + 3.2 * table["time"], rtol=1e-9)
    steady = [900 * 0.007 / (0.4 * 0.05 - 0.007), 3.2 * 0.4 / (0.6 * 0.007)]
    np.testing.assert_allclose(found[:2, -1], steady, rtol=1e-5)


@pytest.mark.parametrize("seed", range(1, 6))
def test_lynx_and_hare_give_posteriordbs_posterior(seed, data_dir, models_dir):
    folder = data_dir / "posteriordb"
    model = bm.read_study(models_dir / "lynx_hare" / "study.toml").model
    fit = bm.sample(model, pd.read_csv(folder / "hudson_lynx_hare.csv"), seed=seed, progress=False)
    assert fit.verdict.converged
    posteriors = json.loads((folder / "reference.json").read_text())
    reference = pd.DataFrame(posteriors["hudson_lynx_hare-lotka_volterra"]["parameters"]).T
    reference = reference.rename({"sigma_hare": "hare_sigma", "sigma_lynx": "lynx_sigma"})
    found = fit.summary().loc[reference.index]
    error = reference["sd"] * np.sqrt(
        1 / found["ess_tail"] + 1 / reference["ess_bulk"].astype(float)
    )
    # In these skewed posteriors, a 5% quantile has up to 3.5 times a mean's Monte Carlo error.
    for statistic, factor in {"mean": 1, "sd": 1, "q05": 3.5, "q95": 3.5}.items():
        assert (abs(found[statistic] - reference[statistic]) < 4 * factor * error).all(), statistic
