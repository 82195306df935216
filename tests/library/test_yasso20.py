"""Yasso20 against its authors' Fortran, and the global calibration against reference answers."""

import runpy

import numpy as np
import pandas as pd
import pytensor
import pytest
from scipy import stats

import bayesmod as bm
from bayesmod.inference.density import Density
from bayesmod.inference.pointwise import log_likelihoods
from bayesmod.kernels.interpret import evaluate


@pytest.fixture(scope="module")
def study_path(models_dir):
    return models_dir / "yasso20_global/study.toml"


@pytest.fixture(scope="module")
def tables(study_path, data_dir):
    return bm.read_study(study_path).tables()


@pytest.fixture(scope="module")
def built(study_path, tables):
    return bm.read_study(study_path).model.build(tables)


@pytest.fixture(scope="module")
def points(data_dir):
    return pd.read_csv(data_dir / "yasso/loglik_points.csv")


def free_values(built, points):
    left = 1 - points.pH
    points = points.assign(
        pWA_fraction=points.pWA / left, pWN_fraction=points.pWN / (left - points.pWA)
    )
    return {item: points[item.name].to_numpy() for item in built.free_RVs}


@pytest.mark.parametrize("steady_state", [False, True])
def test_forward_cases(data_dir, steady_state):
    cases = pd.read_csv(data_dir / "yasso/forward_cases.csv")
    cases = cases[(cases.parameter_set == "yasso20") & (cases.steady_state == steady_state)]
    # A soil table's pH must not be taken for the parameter of that name.
    cases = cases.rename(columns={"leaching": "bag"}).assign(pH=5.5)
    dataset = bm.DataSet(set={"w": "bag"}, steady_state=steady_state)
    fit = bm.Fit.from_values(bm.library.yasso20(datasets={"cases": dataset}), bm.library.YASSO20)
    stocks = np.transpose([fit.predict(cases, of=pool)["mean"] for pool in "AWENH"])
    expected = cases[list("AWENH")].to_numpy()
    assert len(cases) >= 10
    assert np.max(abs(stocks - expected) / expected.max(axis=1, keepdims=True)) < 1e-6


def test_the_printed_values_are_refused_for_creating_carbon():
    printed = bm.library.YASSO20 | {"pAW": 1.0, "pNA": 1.0, "pEA": 0.0}
    with pytest.raises(bm.InputError, match="pool A.*create carbon"):
        bm.Fit.from_values(bm.library.yasso20(), printed)


def test_log_likelihood_of_each_data_set(built, tables, points):
    pointwise = log_likelihoods(built, free_values(built, points))
    for name in tables:
        total = sum(terms.sum(axis=1) for key, terms in pointwise.items() if key.startswith(name))
        np.testing.assert_allclose(total, points[f"loglik_{name}"], rtol=0, atol=1e-4)


def test_the_prior_is_uniform_on_the_parameters_themselves(built, points):
    density = Density(built)
    posterior = [density(point)[0] for point in density.to_points(free_values(built, points))]
    left = 1 - points.pH
    to_fractions = np.log(left) + np.log(left) + np.log(left - points.pWA)
    assert np.ptp(posterior - points.loglik_total - to_fractions) < 1e-4


def test_prior_draws_obey_the_limits(built):
    names = ("pH", "pEW", "pWA", "pWN")
    humus, ew, wa, wn = evaluate([built[k] for k in names], {}, 2000, np.random.default_rng(0))
    assert np.all((ew + humus <= 1) & (wa + wn + humus <= 1) & (humus >= 0.001) & (humus <= 0.01))
    assert stats.kstest(wn / (1 - humus), stats.beta(1, 2).cdf).pvalue > 0.01


def test_gradient_is_that_of_plain_pymc(built, tables, points, models_dir):
    peer = runpy.run_path(str(models_dir.parent / "benchmarks/plain_yasso.py"))
    plain = peer["plain_model"](tables)
    point = points.iloc[[2]]
    density = Density(built)
    ours = density.to_points(free_values(built, point))[0]

    # The slope of the likelihood along a few directions, by each model's own gradient.
    total = sum(peer["pm"].logp(y, plain.rvs_to_values[y]).sum() for y in plain.observed_RVs)
    given = {item: point[item.name].to_numpy() for item in plain.free_RVs}
    theirs = np.ravel(evaluate(pytensor.grad(total, plain.free_RVs), given, 1))
    for item, expected in zip(plain.free_RVs, theirs, strict=True):
        step = 1e-6 * abs(point[item.name].item())
        moved = pd.concat(
            [point.assign(**{item.name: point[item.name] + s}) for s in (step, -step)]
        )
        direction = -np.diff(density.to_points(free_values(built, moved)), axis=0)[0] / (2 * step)
        left = 1 - moved.pH
        prior = -np.diff(2 * np.log(left) + np.log(left - moved.pWA))[0] / (2 * step)
        assert density(ours)[1] @ direction - prior == pytest.approx(expected, rel=1e-6, abs=1e-4)


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(s, marks=pytest.mark.slow) for s in range(2, 6))]
)
def test_global_calibration(command, study_path, data_dir, tmp_path, seed):
    upstream = data_dir / "upstream/yasso"
    status, out, _ = command(
        "run", study_path, "--data-dir", upstream, "--out", tmp_path, "--seed", seed
    )
    assert status == 0 and "Converged" in out

    reference = pd.read_csv(data_dir / "yasso/reference_posterior.csv", index_col=0)
    summary = pd.read_csv(tmp_path / "summary.csv", index_col=0).loc[reference.index]
    assert (abs(summary["mean"] - reference["mean"]) < 0.25 * reference["sd"]).all()
    assert (abs(summary["sd"] / reference["sd"] - 1) < 0.3).all()

    fit = bm.load(tmp_path)
    for name, scores in pd.read_csv(
        data_dir / "yasso/reference_test_scores.csv", index_col=0
    ).iterrows():
        rows = fit.predict(bm.read_table(upstream / name / f"test_data_{name}.csv"), dataset=name)
        pairs = (
            [(f"{pool}_obs_mean", f"{pool}_obs") for pool in "AWEN"]
            if "A_obs" in rows
            else [("mean", "c_obs")]
        )
        errors = np.concatenate([rows[predicted] - rows[observed] for predicted, observed in pairs])
        assert np.sqrt(np.mean(errors**2)) == pytest.approx(scores["rmse"], rel=0.01)
