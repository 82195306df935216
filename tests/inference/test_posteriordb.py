"""Default settings against posteriordb's reference draws."""

import json

import numpy as np
import pytest

import bayesmod as bm

CASES = {
    "kidiq-kidscore_momiq": (
        bm.regression(
            "kid_score ~ mom_iq",
            priors={"(Intercept)": "Flat", "mom_iq": "Flat", "kid_score_sigma": "HalfCauchy(2.5)"},
        ),
        {"b0": "(Intercept)", "b1": "mom_iq", "sigma": "kid_score_sigma"},
    ),
    # The years are near 4000, so this also shows that the prior is on the reported intercept.
    "kilpisjarvi_mod-kilpisjarvi": (
        bm.regression(
            "y ~ x",
            priors={
                "(Intercept)": "Normal(9.31290322580645, 100)",
                "x": "Normal(0, 1 / 30)",
                "y_sigma": "HalfFlat",
            },
        ),
        {"alpha": "(Intercept)", "beta": "x", "sigma": "y_sigma"},
    ),
    "eight_schools-eight_schools_noncentered": (
        bm.Model(
            bm.Curve("theta"), bm.observe("y", sd="sigma"), priors={"theta": "Normal(0, 5)"}
        ).vary("theta", by="school", sd="HalfCauchy(5)"),
        {"mu": "theta", "tau": "theta_school_sd"},
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_posterior_agrees_within_monte_carlo_error(data_dir, name):
    reference = json.loads((data_dir / "posteriordb/reference.json").read_text())[name]
    model, names = CASES[name]
    fit = bm.sample(model, bm.read_table(data_dir / "posteriordb" / reference["data"]), seed=1)
    assert fit.converged
    summary = fit.summary()
    schools = iter(label for label in summary.index if label.startswith("theta_school["))
    for parameter, expected in reference["parameters"].items():
        found = summary.loc[names.get(parameter) or next(schools)]
        error = np.hypot(found["sd"] / np.sqrt(found["ess_bulk"]), expected["mcse_mean"])
        print(parameter, (found["mean"] - expected["mean"]) / error, found["sd"] / expected["sd"])
        assert found["mean"] == pytest.approx(expected["mean"], abs=4 * error)
        assert found["sd"] == pytest.approx(expected["sd"], rel=4 / np.sqrt(found["ess_tail"]))
