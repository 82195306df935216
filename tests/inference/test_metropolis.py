import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from decay_case import TABLE, assert_exact, curve, model_of

import bayesmod as bm
from bayesmod.model.processes.simulator import Simulator

METHODS = ["metropolis", "de"]


def sample(*arguments, **options):
    return bm.sample(*arguments, **{"seed": 1, "progress": False, **options})


@pytest.mark.parametrize("method", METHODS)
def test_a_curve_gets_its_exact_posterior(method):
    assert_exact(sample(curve(), TABLE, method=method))


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_repeats_however_the_work_is_divided(method, monkeypatch):
    alone = sample(curve(), TABLE, method=method, cores=1).posterior
    monkeypatch.setattr("bayesmod.workers.WORTH_THREADS", -1)
    monkeypatch.setattr("bayesmod.inference.walkers.LEG_SECONDS", 0.001)
    assert alone.equals(sample(curve(), TABLE, method=method, cores=2).posterior)
    assert len(np.unique(alone["k"][:, -1])) == 4


@pytest.mark.parametrize("cores", [1, 2])
def test_every_chain_of_de_recovers_ten_normals(cores, monkeypatch):
    monkeypatch.setattr("bayesmod.workers.WORTH_THREADS", -1)
    with pm.Model() as model:
        pm.Normal("x", 5, 2, shape=10)
    fit = sample(model, method="de", cores=cores, draws=2000)
    error = 2 / np.sqrt(fit.summary()["ess_bulk"].min() / 4)
    assert fit.converged
    np.testing.assert_allclose(fit.posterior["x"].mean("draw"), 5, atol=4 * error)
    np.testing.assert_allclose(fit.posterior["x"].std("draw"), 2, atol=4 * error)


@pytest.mark.parametrize("seed", range(3))
def test_two_far_modes_are_truly_mixed_or_not_converged(seed):
    """With no gradient, so that only the chains themselves can find the second mode."""
    model = model_of(Simulator(lambda a, k, t: abs(a) * np.exp(-k * t)))
    fit = sample(model.replace(priors={"a": "between(-30, 30)"}), TABLE, seed=seed, max_draws=750)
    positive = (fit.posterior["a"] > 0).mean("draw").to_numpy()
    assert not fit.converged or (abs(positive - 0.5) < 0.2).all()
    assert 0.1 < positive.mean() < 0.9


def test_a_narrow_posterior_is_found_within_vast_bounds():
    model = model_of(Simulator(lambda a, k, t: a * np.exp(-k * t)))
    assert_exact(sample(model.replace(priors={"a": "between(-10000, 10000)"}), TABLE))


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_centred_eight_schools_is_right_or_not_converged(method):
    y, sd = np.array([28, 8, -3, 7, -1, 1, 18, 12]), np.array([15, 10, 16, 11, 9, 11, 10, 18])
    with pm.Model() as model:
        theta = pm.Normal("theta", pm.Normal("mu", 0, 5), pm.HalfCauchy("tau", 5), shape=8)
        pm.Normal("y", theta, sd, observed=y)
    mu, tau = np.meshgrid(np.linspace(-20, 30, 200), np.arange(0.02, 60, 0.04))
    variance = tau[..., None] ** 2 + sd**2
    log_weights = -(np.log(variance) + (y - mu[..., None]) ** 2 / variance).sum(axis=-1) / 2
    weights = np.exp(log_weights - mu**2 / 50) / (25 + tau**2)
    fit = sample(model, method=method)
    below_one = float((fit.posterior["tau"] < 1).mean())
    assert not fit.converged or abs(below_one - np.average(tau < 1, weights=weights)) < 0.08


def test_a_hand_written_model_with_no_gradient_gets_de():
    @pytensor.wrap_py(itypes=[pt.dscalar], otypes=[pt.dscalar])
    def doubled(x):
        return np.asarray(2 * x)

    with pm.Model() as model:
        pm.Normal("y", doubled(pm.Normal("x")), 1, observed=5.0)
    fit = sample(model)
    assert fit.idata.attrs["method"] == "de" and fit.converged
    assert abs(fit.summary().loc["x", "mean"] - 2) < 4 * np.sqrt(0.2 / 400)
    with pytest.raises(bm.InputError, match="NUTS needs a gradient"):
        sample(model, method="nuts")
