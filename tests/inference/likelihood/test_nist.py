"""NIST's certified least squares problems."""

import json

import numpy as np
import pandas as pd
import pytest

import bayesmod as bm
from bayesmod.inference.likelihood.maximum import mle

CURVES = ["DanWood", "BoxBOD", "Misra1a", "Thurber", "MGH09", "Rat42", "Eckerle4"]
LINEAR = ["Pontius", "Longley", "Filip"]


def problem(data_dir, name):
    certified = json.loads((data_dir / "nist/certified.json").read_text())[name]
    return certified, pd.read_csv(data_dir / f"nist/{name}.csv")


def assert_certified(result, certified):
    count = len(certified["estimates"])
    assert result.converged
    np.testing.assert_allclose(result.estimates[:count], [*certified["estimates"].values()], 5e-7)
    np.testing.assert_allclose(result.std_errors[:count], [*certified["std_errors"].values()], 1e-5)
    assert result.residual_sd == pytest.approx(certified["residual_sd"], rel=1e-6)
    assert result.df_residual == certified["df_residual"]


@pytest.mark.parametrize("start", ["start1", "start2"])
@pytest.mark.parametrize("name", CURVES)
def test_a_curve_from_either_start(data_dir, name, start):
    certified, table = problem(data_dir, name)
    model = bm.Model(bm.Curve(certified["model"]), "y", start=certified[start])
    assert_certified(mle(model, table), certified)


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_problem_as_a_curve(data_dir, name):
    certified, table = problem(data_dir, name)
    start = dict.fromkeys(certified["estimates"], 0)
    assert_certified(
        mle(bm.Model(bm.Curve(certified["model"]), "y", start=start), table), certified
    )


def test_an_exact_fit_has_estimates_and_no_likelihood(data_dir):
    certified, table = problem(data_dir, "Wampler1")
    model = bm.Model(
        bm.Curve(certified["model"]), "y", start=dict.fromkeys(certified["estimates"], 0)
    )
    result = mle(model, table, starts=1)
    np.testing.assert_allclose(result.estimates, [1] * 6 + [0], atol=1e-7)
    assert (result.std_errors[:6] == 0).all()
    assert result.loglik is result.aic is result.bic is None
    assert "Exact fit" in repr(result)


def test_the_power_of_a_filament_with_an_intercept(data_dir):
    model = bm.Model(bm.Curve("a + b * x^p"), "y", start={"a": 0, "b": 1, "p": 1})
    result = mle(model, problem(data_dir, "DanWood")[1])
    assert result.estimates["p"] == pytest.approx(3.37287, abs=2e-5)


@pytest.mark.parametrize("name", LINEAR)
def test_a_linear_problem_as_a_formula(data_dir, name):
    certified, table = problem(data_dir, name)
    terms = [f"I({term.partition('*')[2]})" for term in certified["model"].split(" + ")[1:]]
    result = mle(bm.regression("y ~ " + " + ".join(terms)), table)
    assert_certified(result, certified)
    assert result.r2 == pytest.approx(certified["r_squared"])
