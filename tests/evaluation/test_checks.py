import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bayesmod as bm


def test_a_sound_fit_passes_and_its_pit_is_the_closed_form(points, line_fit, exact_forecast):
    checks = bm.check(line_fit)
    forecasts = [exact_forecast(points.drop(row), points.loc[[row]]) for row in points.index]
    exact = [
        stats.norm.cdf(y, f.mean[0], f.cov[0, 0] ** 0.5)
        for y, f in zip(points["y"], forecasts, strict=True)
    ]
    assert list(checks.cells["pit"]) == pytest.approx(exact, abs=0.04)
    assert checks.sentences == [] and "nothing amiss" in repr(checks)
    assert checks.prior.loc["y", "prior_q95"] > 5


@pytest.mark.parametrize(("sd", "words"), [(0.15, "errors are larger"), (2, "wider than")])
def test_a_wrong_sd_is_found(line, points, fit_of, sd, words):
    table = pd.concat([points] * 4, ignore_index=True).assign(y_sd=sd)
    assert words in bm.check(fit_of(line, table)).findings["fit"][0]


def test_a_missing_term_is_found(line, fit_of):
    x = np.linspace(-2, 2, 80)
    y = x**2 + np.random.default_rng(0).normal(0, 0.3, 80) + x
    fit = fit_of(line, pd.DataFrame({"x": x, "y": y, "y_sd": 1.25}))
    assert "too high for 'y' in one part" in " ".join(bm.check(fit).findings["fit"])


def test_an_influential_row_is_named(line, points, fit_of):
    table = points.copy()
    table.loc[12, ["x", "y"]] = 25, 5
    checks = bm.check(fit_of(line, table))
    assert checks.influential["row"].iloc[0] == 12 and "row 12" in checks.findings["influence"][0]


def test_power_scaling_finds_a_prior_that_conflicts_with_the_data(line, points, fit_of):
    checks = bm.check(fit_of(line.replace(priors={"a": "Normal(0, 0.1)"}), points))
    assert list(checks.parameters["prior_sensitivity"] > 0.05) == [True, False]
    assert "estimates of a depend on the priors" in " ".join(checks.sentences)


def test_priors_in_the_wrong_units_are_found(line, points, fit_of):
    checks = bm.check(fit_of(line, points.assign(y=points["y"] + 100)))
    assert "beyond anything that the priors expect" in checks.findings["prior"][0]


def test_identifiability_is_put_in_words(fit_of):
    priors = {
        **dict.fromkeys("ab", "between(0.5, 4)"),
        "capped": "between(0, 1)",
        "idle": "between(0, 1)",
        "known": "between(-5, 5)",
    }
    curve = bm.Curve("a * b * u + capped * v + idle * w + known")
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 4)), columns=[*"uvwe"])
    table = table.assign(w=table["w"] / 1000, y=table.eval("3 * u + 1.05 * v + 2 + 0.2 * e"))
    checks = bm.check(fit_of(bm.Model(curve, bm.observe("y", sd=0.2), priors=priors), table))
    assert checks.combinations == [["a", "b"]]
    assert checks.at_bound == ["capped"]
    assert "idle" in checks.uninformed and not {"capped", "known"} & {*checks.uninformed}
    assert "capped (upper bound, 1)" in repr(checks)


def test_counts_have_a_uniform_pit(fit_of):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": (x := rng.normal(size=400)), "n": rng.poisson(np.exp(x / 2 - 1))})
    checks = bm.check(fit_of(bm.regression("n ~ x", "poisson"), table))
    assert checks.findings["fit"] == []
    assert checks.fit.loc["n", "coverage50"] == pytest.approx(0.5, abs=0.07)


def test_a_fit_without_its_python_is_checked_as_far_as_it_can_be(line, points, fit_of, tmp_path):
    model = line.replace(process=bm.Curve(lambda a, b, x: a + b * x))
    fit_of(model, points).save(tmp_path / "fit")
    fit = bm.load(tmp_path / "fit")
    assert "not stored" in bm.check(fit).notes[0]
    assert bm.check(fit, model=model).notes == []
    assert bm.compare([fit, fit], progress=False).table["elpd_loo"].notna().all()
