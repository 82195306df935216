import inspect
import pickle

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy import stats

import bayesmod as bm
from bayesmod.kernels.interpret import evaluate
from bayesmod.model.priors.distributions import SIGNATURES

ROWS = pd.DataFrame({"x": [1.0, 2, 3], "y": [2.0, 4, 7]})


def line(**changes):
    return bm.Model(bm.Curve("a * x"), "y", priors={"a": "Normal(0, 10)"}).replace(**changes)


def log_likelihood(model, data, **values):
    built = model.build(data)
    given = {built[name]: np.array([value]) for name, value in values.items()}
    terms = [pm.logp(item, built.rvs_to_values[item]) for item in built.observed_RVs]
    return np.concatenate([term[0] for term in evaluate(terms, given, 1)])


def test_the_built_model_is_an_ordinary_generative_one():
    built = line().build(ROWS)
    assert [item.name for item in built.basic_RVs] == ["a", "y_sigma", "y"]
    assert not built.potentials
    prior = pm.sample_prior_predictive(50, model=built, random_seed=1)
    assert prior["prior_predictive"]["y"].shape == (1, 50, 3)


@pytest.mark.parametrize("name", SIGNATURES)
def test_prior_arguments_are_in_pymcs_order(name):
    theirs = list(inspect.signature(getattr(pm, name).dist).parameters)
    ours = SIGNATURES[name].replace("+", "").split()
    assert ours == theirs[: len(ours)]


def test_shares_and_ordered_rates_hold_in_forward_draws():
    priors = {("p", "q"): bm.prior.shares(total="1 - h"), "h": bm.prior.between(0, 0.5)}
    priors |= {"slow": "between(0, fast)", "fast": bm.prior.LogNormal(0, 1)}
    built = bm.Model(bm.Curve("p + q + slow"), "y", priors=priors).build(ROWS)
    variables = [built[name] for name in ("p", "q", "h", "slow", "fast")]
    p, q, h, slow, fast = evaluate(variables, {}, 4000, np.random.default_rng(0))
    assert np.all((p > 0) & (q > 0) & (p + q + h <= 1) & (slow < fast))
    for share in (p, q, 1 - h - p - q):
        assert stats.kstest(share / (1 - h), stats.beta(1, 2).cdf).pvalue > 0.01


def test_a_blank_drops_its_cell_and_not_its_row():
    rows = pd.DataFrame({"x": [1, 2, 3], "u": [1, None, 3], "v": [None, 2, 4], "s": [1, None, 1]})
    observe = [bm.observe("u", sd="s"), bm.observe("v", of="2 * curve", sd=2)]
    expected = [*stats.norm([1, 3], 1).logpdf([1, 3]), *stats.norm([4, 6], 2).logpdf([2, 4])]
    np.testing.assert_allclose(log_likelihood(line(observe=observe), rows, a=1.0), expected)


def test_data_sets_share_parameters_and_may_override_them():
    datasets = {
        "plain": bm.DataSet(),
        "doubled": bm.DataSet(set={"a": "2 * a"}),
        "fixed": bm.DataSet(set={"a": 3}, columns={"x": "depth (cm)"}),
        "summed": bm.DataSet(sum_over=[{"x": "x"}, {"x": 10}]),
    }
    model = line(observe=bm.observe("y", sd=1), datasets=datasets)
    tables = dict.fromkeys(datasets, ROWS) | {"fixed": ROWS.rename(columns={"x": "depth (cm)"})}
    means = np.concatenate([0.5 * ROWS.x, ROWS.x, 3 * ROWS.x, 0.5 * (ROWS.x + 10)])
    expected = stats.norm(means, 1).logpdf(np.tile(ROWS.y, 4))
    np.testing.assert_allclose(log_likelihood(model, tables, a=0.5), expected)


def test_lognormal_is_about_the_median():
    model = line(observe=bm.observe("y", "lognormal"))
    expected = stats.lognorm(0.3, scale=2 * ROWS.x).logpdf(ROWS.y)
    np.testing.assert_allclose(log_likelihood(model, ROWS, a=2.0, y_sigma=0.3), expected)


def test_a_python_function_is_a_curve():
    model = line(process=bm.Curve(lambda a, x: np.exp(a) * x), observe=bm.observe("y", sd=1))
    np.testing.assert_allclose(
        log_likelihood(model, ROWS, a=0.0), stats.norm(ROWS.x).logpdf(ROWS.y)
    )


def test_case_is_folded_only_to_find_a_missing_column():
    model = line(observe=bm.observe("y", sd=1))
    expected = log_likelihood(model, ROWS, a=1.0)
    assert np.all(log_likelihood(model, ROWS.rename(columns=str.upper), a=1.0) == expected)
    assert np.all(log_likelihood(model, ROWS.assign(X=0, A=0), a=1.0) == expected)


def test_a_name_that_is_both_parameter_and_column_is_refused():
    with pytest.raises(bm.InputError, match="'a' .* both a parameter and a column"):
        line().build(ROWS.assign(a=1))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"priors": {"y_sgima": 1}}, "nothing in the model uses 'y_sgima'. Did you mean 'y_sigma'"),
        (
            {"priors": {"a": "Nromal(0, 1)"}},
            "priors.a: unknown prior 'Nromal'. Did you mean 'Normal'",
        ),
        ({"priors": {"a": "Normal(0, -1)"}}, "'sigma' of Normal is -1"),
        ({"priors": {"a": "Normal(0, sd=1)"}}, "unknown argument of Normal 'sd'"),
        ({"priors": {"a": "between(2, 1)"}}, "lower bound is not below"),
        ({"priors": {"a": "between(0, x)"}}, "'x' is not a parameter with a prior"),
        ({"priors": {"a": "between(0, b)", "b": "between(a, 1)"}}, "depend on each other"),
        ({"define": {"u": "v", "v": "u"}}, "form a circle"),
        ({"datasets": {"one": bm.DataSet(set={"aa": 1})}}, "uses 'aa'. Did you mean 'a'"),
    ],
)
def test_mistakes_are_named(changes, message):
    with pytest.raises(bm.InputError, match=message):
        line(**changes)


def test_a_model_prints_its_equation_and_every_prior():
    text = repr(line(define={"half": "a / 2"}).learn(ROWS))
    for part in ("a * x", "half = a / 2", "a ~ Normal(0, 10)", "y_sigma ~ HalfStudentT(4, 2.05)"):
        assert part in text


def test_the_specification_gives_the_same_model():
    model = bm.library.yasso20(observe=bm.observe("c", sd="unc"), priors={"w": "between(-1, 0)"})
    assert pickle.loads(pickle.dumps(model)).to_spec() == model.to_spec()
    assert repr(bm.Model.from_spec(model.to_spec())) == repr(model)
