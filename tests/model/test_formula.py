import json
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from scipy import interpolate, stats

import bayesmod as bm
from bayesmod.inference.density import Density
from bayesmod.kernels.interpret import evaluate
from bayesmod.model.build import build
from bayesmod.model.formula.design import design_of


@pytest.fixture
def table():
    """Simulated."""
    rng = np.random.default_rng(1)
    x, f, g = rng.uniform(1, 5, 60), np.tile(list("abc"), 20), np.repeat(list("uv"), 30)
    return pd.DataFrame({"x": x, "f": f, "g": g, "y": np.exp(0.3 * x + rng.normal(0, 0.2, 60))})


def design(formula, table, new=None):
    return design_of(bm.regression(formula).learn(table), table if new is None else new)


def test_designs_give_the_coefficients_of_r(data_dir):
    models = json.loads((data_dir / "regression/expected.json").read_text())["models"]
    linear = {name: item for name, item in models.items() if item["call"].startswith("lm(")}
    assert len(linear) > 5
    for name, expected in linear.items():
        data = bm.read_table(next(data_dir.glob(f"*/{expected['data'].rpartition('/')[2]}")))
        data = data[data.Island == "Raykoke"] if "raykoke" in name else data
        formula = expected["call"][3:-1]
        found = design(formula, data)
        sizes = np.linalg.norm(found.matrix, axis=0)
        estimates = np.linalg.lstsq(found.matrix / sizes, data[formula.split()[0]])[0] / sizes
        assert found.names == list(expected["coefficients"])
        np.testing.assert_allclose(estimates, list(expected["coefficients"].values()), rtol=1e-7)


@pytest.mark.parametrize(
    ("terms", "names"),
    [
        ("f * g", "(Intercept) fb fc gv fb:gv fc:gv"),
        ("f + g - 1", "fa fb fc gv"),
        ("g / x", "(Intercept) gv gu:x gv:x"),
        ("0 + g:f", "gu:fa gv:fa gu:fb gv:fb gu:fc gv:fc"),
        ("(x + g)^2 - x:g", "(Intercept) x gv"),
        ("C(g) + I(x**2) + log(x)", "(Intercept) C(g)v I(x^2) log(x)"),
        ("1", "(Intercept)"),
    ],
)
def test_terms_expand_and_are_named_as_in_r(table, terms, names):
    assert design(f"y ~ {terms}", table).names == names.split()


def test_the_baseline_can_be_chosen(table):
    assert [name[-1] for name in design("y ~ relevel(f, ref = 'b')", table).names[1:]] == ["a", "c"]
    ordered = table.assign(f=pd.Categorical(table.f, list("cba")))
    assert design("y ~ f", ordered).names[1:] == ["fb", "fa"]


def test_polynomials_are_those_of_r():
    # contr.poly(3): the linear and the quadratic contrast.
    found = design("y ~ 0 + poly(x, 2)", pd.DataFrame({"x": [1, 2, 3], "y": [1, 3, 2]}))
    assert found.names == ["poly(x, 2)1", "poly(x, 2)2"]
    np.testing.assert_allclose(found.matrix.T * [[2**0.5], [6**0.5]], [[-1, 0, 1], [1, -2, 1]])


def test_a_natural_spline_holds_the_natural_interpolant_and_goes_on_straight(table):
    knots = np.quantile(table.x, [0, 0.25, 0.5, 0.75, 1])
    truth = interpolate.CubicSpline(knots, [1, 3, 2, 5, 4], bc_type="natural")
    weights = np.linalg.lstsq(design("y ~ ns(x, 4)", table).matrix, truth(table.x))[0]
    new = design("y ~ ns(x, 4)", table, pd.DataFrame({"x": [2.2, knots[-1] + 3]}))
    np.testing.assert_allclose(new.matrix @ weights, [truth(2.2), 4 + 3 * truth(knots[-1], 1)])


@pytest.mark.parametrize("term", ["scale(x)", "poly(x, 3)", "bs(x, df = 5)", "ns(x, 3):g"])
def test_a_row_is_the_same_alone_in_a_batch_and_after_saving(table, term, tmp_path):
    model = bm.regression(f"y ~ {term}").learn(table)
    values = {name: 1.0 + index for index, name in enumerate(model.parameters)}
    fit = bm.Fit.from_values(model, values)
    fit.save(tmp_path / "fit")
    expected = design_of(model, table).matrix[7] @ [values[name] for name in model.coefficients]
    assert fit.predict(table)["mean"].iloc[7] == pytest.approx(expected)
    assert bm.load(tmp_path / "fit").predict(table[7:8])["mean"].item() == pytest.approx(expected)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ open('made', 'w')", "unknown function 'open'"),
        ("y ~ I(__import__('os'))", "unknown function '__import__'"),
        ("y ~ {x + 1}", "cannot stand among the terms"),
        ("y ~ x +", "cannot read the terms"),
        ("y ~ 2 * x", "cannot read the terms"),
        ("y + x", "response ~ terms"),
        ("y ~ y + x", "on both sides"),
        ("y ~ x + 1 | g", "in brackets"),
        ("y ~ x:(1 | g)", "in an interaction"),
        ("y ~ xx", "no column 'xx'. Did you mean 'x'"),
        ("y ~ log(x - 3)", "rows .* log\\(x - 3\\) is not a number"),
        ("y ~ " + "*".join(f"v{k}" for k in range(40)), "fewer interactions"),
    ],
)
def test_bad_formulas_are_refused(table, formula, message):
    with pytest.raises(bm.InputError, match=message):
        bm.regression(formula).learn(table)


def test_a_level_that_was_not_fitted_is_refused(table):
    with pytest.raises(bm.InputError, match="row 0, column 'f': the level 'z'"):
        design("y ~ f", table, pd.DataFrame({"f": ["z"]}))


def test_a_typing_error_does_not_turn_numbers_into_a_factor(table):
    table = table.assign(x=table.x.astype(str).mask(table.index == 4, "1.2o"))
    with pytest.raises(bm.InputError, match="row 4, column 'x'"):
        bm.regression("y ~ x").learn(table)


def test_rows_without_a_response_are_counted_and_a_missing_predictor_is_an_error(table):
    table.loc[[3, 4], "y"] = np.nan
    table.loc[3, "x"] = np.nan
    model = bm.regression("y ~ x + f").learn(table)
    assert "2 rows without a value of y left out" in str(model)
    assert len(build(model, table).targets[0].rows) == 58
    for column in "xf":
        with pytest.raises(bm.InputError, match=f"rows 8, 9, column '{column}'.*dropna"):
            model.learn(table.assign(**{column: table[column].mask(table.index.isin([8, 9]))}))


def test_a_prior_is_used_however_it_is_spaced_and_covers_a_whole_term(table):
    priors = {"I( x ** 2 )": "Normal(7, 1)", "f": "Normal(0, 2)", "fc": 3}
    model = bm.regression("y ~ I(x^2) + f", priors=priors).learn(table)
    for copy in (model, pickle.loads(pickle.dumps(model))):
        found = {name: str(copy.all_priors[name]) for name in model.coefficients[1:]}
        assert found == {"I(x^2)": "Normal(7, 1)", "fb": "Normal(0, 2)", "fc": "3.0"}
    for name in ("I(x^3)", "x"):
        with pytest.raises(bm.InputError, match=re.escape(f"'{name}'")):
            bm.regression("y ~ I(x^2)", priors={name: "Normal(0, 1)"}).learn(table)


def test_the_printed_default_priors_are_the_real_ones(table):
    model = bm.regression("y ~ I(x + 2000) * g", priors={"gv": "Normal(0, 1)"}).learn(table)
    built = build(model, table)
    tensors = [built.parameters[name] for name in model.coefficients]
    draws = evaluate(tensors, {}, 4000, np.random.default_rng(0))
    for name, values in zip(model.coefficients, draws, strict=True):
        mean, sd = (item.number for item in model.all_priors[name].arguments.values())
        assert stats.kstest(values, stats.norm(mean, sd).cdf).pvalue > 0.001


def test_a_transformed_response_has_its_jacobian(table):
    values = {"(Intercept)": 0.1, "x": 0.3, "y_sigma": 0.2}
    model = bm.regression("log(y) ~ x")
    (target,) = build(model, table).targets
    np.testing.assert_allclose(
        stats.norm(0.1, 0.2).logpdf(target.values) + target.log_jacobian,
        stats.lognorm(0.2, scale=np.exp(0.1)).logpdf(table.y),
    )
    simulated = bm.simulate(model, table[["x"]], values, seed=1).data
    assert stats.kstest((np.log(simulated.y) - 0.1 - 0.3 * table.x) / 0.2, "norm").pvalue > 0.01


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ x * f + offset(x / 2)", {}),
        ("y ~ x + f", {"priors": {"x": "Normal(0, 1)", "fb": 2}}),
        ("y ~ x + f", {"family": "gamma"}),
    ],
)
def test_the_cheaper_likelihood_equals_the_plain_one(table, formula, options):
    built = build(bm.regression(formula, **options), table)
    assert built.likelihoods
    cheap, plain = Density.of(built), Density(built.pymc)
    points = np.random.default_rng(0).uniform(0.1, 0.5, (3, plain.size))
    found, expected = (
        evaluate([item._graph], item._split(points), 3)[0] for item in (cheap, plain)
    )
    np.testing.assert_allclose(found, expected, rtol=1e-12)


@pytest.mark.parametrize("formula", ["y ~ year * f", "y ~ 0 + f + year + I(year^2)"])
def test_default_priors_leave_the_least_squares_answer(table, formula):
    table = table.assign(year=2000 + table.x, y=5000 + table.y + 3 * table.x * (table.f == "b"))
    found = design(formula, table)
    sizes = np.linalg.norm(found.matrix, axis=0)
    inverse = np.linalg.pinv(found.matrix / sizes) / sizes[:, None]
    estimates = inverse @ table.y
    sd = (table.y - found.matrix @ estimates).std(ddof=len(sizes))
    errors = sd * np.linalg.norm(inverse, axis=1)
    fit = bm.sample(bm.regression(formula), table, seed=1)
    summary = fit.summary().loc[found.names]
    assert fit.converged
    assert (abs(summary["mean"] - estimates) < 0.1 * errors).all()
    np.testing.assert_allclose(summary["sd"], errors, rtol=0.08)


def test_odd_column_names_survive_saving(table, tmp_path):
    table = table.rename(columns={"y": "CO2 g/m2/d", "x": "C/N", "f": "land.use"})
    bm.sample(bm.regression("`CO2 g/m2/d` ~ `C/N` + land.use"), table, seed=1).save(tmp_path / "f")
    fit = bm.load(tmp_path / "f")
    names = ["(Intercept)", "C/N", "land.useb", "land.usec", "CO2 g/m2/d_sigma"]
    assert list(fit.summary().index) == names
    assert np.corrcoef(fit.predict(table)["mean"], table["CO2 g/m2/d"])[0, 1] > 0.8


def test_the_pups_study_runs(data_dir, command, tmp_path):
    study = tmp_path / "pups.toml"
    study.write_text(
        '[data]\npath = "sea_lion_pups.csv"\n'
        '[model]\nformula = "Weight ~ Length * Sex + Island"\nfamily = "normal"\n'
    )
    options = ["--data-dir", data_dir / "regression", "--out", tmp_path / "fit", "--no-report"]
    assert command("run", study, *options, "--seed", 1)[0] == 0
    expected = json.loads((data_dir / "regression/expected.json").read_text())["models"][
        "pups_best"
    ]
    summary = bm.load(tmp_path / "fit").summary()
    for name, value in expected["coefficients"].items():
        assert summary["mean"][name] == pytest.approx(value, abs=0.1 * expected["std_errors"][name])
