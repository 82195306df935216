"""The solver against exact solutions, SciPy and finite differences."""

import numpy as np
import pandas as pd
import pytest
from ode_helpers import finite_differences, gradient, solved
from scipy.integrate import solve_ivp

import bayesmod as bm
from bayesmod.kernels.ode_equations import COMPARISONS
from bayesmod.model.expression import FUNCTIONS

METHODS = ["auto", "explicit", "stiff"]


def model_of(rates, initial, parameters=(), **options):
    process = bm.ODE(rates, initial=initial, **options)
    return bm.Model(process, priors=dict.fromkeys(parameters, "Normal(0, 1)"))


def logistic(**options):
    return model_of({"y": "r * y * (1 - y)"}, {"y": "y0"}, ["r", "y0"], **options)


def robertson(**options):
    rates = {"a": "-k1 * a + k3 * b * c", "b": "k1 * a - k3 * b * c - k2 * b^2", "c": "k2 * b^2"}
    return model_of(rates, {"a": 1}, ["k1", "k2", "k3"], **options)


ROBERTSON = {"k1": 0.04, "k2": 3e7, "k3": 1e4}


@pytest.mark.parametrize(("method", "order"), [("explicit", 5), ("stiff", 4)])
@pytest.mark.parametrize(
    ("rate", "exact"),
    [("-y^2", lambda t: 1 / (1 + t)), ("y * cos(time)", lambda t: np.exp(np.sin(t)))],
)
def test_halving_the_step_shows_the_order(method, order, rate, exact):
    def error(step):
        model = model_of({"y": rate}, {"y": 1}, method=method, tolerance=1e-2, max_step=step)
        return abs(solved(model, [2.0], ["y"]).item() - exact(2))

    assert np.log2(error(1 / 32) / error(1 / 64)) == pytest.approx(order, abs=0.5)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("tolerance", [1e-4, 1e-6, 1e-10])
def test_the_error_follows_the_tolerance(method, tolerance):
    times = np.array([0.5, 3, 8, 20])
    exact = 1 / (1 + 99 * np.exp(-0.9 * times))
    (found,) = solved(logistic(method=method, tolerance=tolerance), times, ["y"], r=0.9, y0=0.01)
    np.testing.assert_allclose(found, exact, rtol=5 * tolerance)


@pytest.mark.parametrize("method", ["auto", "stiff"])
def test_robertson(method):
    def rates(_, y):
        slow, fast = 0.04 * y[0] - 1e4 * y[1] * y[2], 3e7 * y[1] ** 2
        return [-slow, slow - fast, fast]

    times = 0.4 * 10.0 ** np.arange(12)
    expected = solve_ivp(rates, (0, times[-1]), [1, 0, 0], "Radau", times, rtol=1e-9, atol=1e-22).y
    found = solved(robertson(method=method), times, "abc", **ROBERTSON)
    np.testing.assert_allclose(found, expected, rtol=1e-5)
    np.testing.assert_allclose(found.sum(axis=0), 1, rtol=1e-12)
    at_once = solved(robertson(method=method), times[-1:], "abc", **ROBERTSON)
    np.testing.assert_allclose(at_once, expected[:, -1:], rtol=1e-5)


def test_the_explicit_method_gives_up_on_robertson():
    assert np.isnan(solved(robertson(method="explicit"), [4e5], "a", **ROBERTSON)).all()


def test_robertsons_sensitivities():
    times = [0.4, 40, 4e3, 4e5]
    expected = finite_differences(robertson(tolerance=1e-10), times, "log(b)", **ROBERTSON)
    np.testing.assert_allclose(gradient(robertson(), times, "log(b)", **ROBERTSON), expected, 1e-4)


def test_van_der_pol_moves_between_stiff_and_not():
    model = model_of({"x": "v", "v": "1000 * (1 - x^2) * v - x"}, {"x": 2})
    times = np.array([500.0, 1000, 2000, 3000])

    def rates(_, y):
        return [y[1], 1000 * (1 - y[0] ** 2) * y[1] - y[0]]

    expected = solve_ivp(rates, (0, 3000), [2, 0], "LSODA", times, rtol=1e-11, atol=1e-13).y
    np.testing.assert_allclose(solved(model, times, "xv"), expected, rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
def test_sensitivities_are_right_at_an_equilibrium(method):
    slopes = gradient(logistic(method=method), [6.0], "y", r=1.0, y0=1.0)
    np.testing.assert_allclose(slopes, [0, np.exp(-6)], atol=1e-5)


@pytest.mark.parametrize("size", [1e-15, 1.0, 1e15])
def test_accuracy_does_not_depend_on_the_units(size):
    model = model_of({"y": "-k * y"}, {"y": "y0"}, ["k", "y0"])
    (found,) = solved(model, [1 / size, 15 / size], "y", k=size, y0=size)
    np.testing.assert_allclose(found, size * np.exp([-1, -15]), rtol=2e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_state_leaves_zero_at_a_kink(method):
    model = model_of({"y": "max(0, time - lag)"}, {}, ["lag"], method=method)
    np.testing.assert_allclose(solved(model, [1, 5], "y", lag=1.7), [[0, 3.3**2 / 2]], rtol=1e-5)
    np.testing.assert_allclose(gradient(model, [1, 5], "y", lag=1.7), [-3.3], rtol=1e-4)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rate", ["y^2", "-1 / (2 * y)", "min(1, sqrt(1 - time))"])
def test_a_solution_that_ends_is_never_a_number(method, rate):
    (found,) = solved(model_of({"y": rate}, {"y": 1}, method=method), [0.5, 2.0, 3.0], "y")
    assert np.isfinite(found[0])
    assert np.isnan(found[1:]).all()


@pytest.mark.parametrize("method", ["explicit", "stiff"])
def test_every_function_means_what_it_does_in_a_curve(method):
    """With x' = 1, the state that has the rate f(x) is the integral of the curve f."""
    terms = [f"{name}(p * x)" for name, count in FUNCTIONS.items() if count == 1]
    terms = [term for term in terms if not term.startswith(("mean", "sum"))]
    terms += ["min(x, p, 2)", "max(x, p)", "x^p", "p^x", "x^-2", "p / x", "-x * p", "abs(x - p)"]
    terms += [f"where(w {comparison} p, x * p, x)" for comparison in COMPARISONS]
    rates = {f"y{index}": term for index, term in enumerate(terms)}
    model = model_of({"x": 1, **rates}, {"x": "x0"}, ["p", "x0"], method=method, tolerance=1e-10)
    table, values = pd.DataFrame({"time": [1.0], "w": 0.3}), {"p": 0.7, "x0": 0.2}

    grid = pd.DataFrame({"x": 0.2 + (np.arange(4000) + 0.5) / 4000, "w": 0.3})
    curves = solved(bm.Model(bm.Curve("p"), priors={"p": "Normal(0, 1)"}), grid, terms, p=0.7)
    found = solved(model, table, rates, **values)[:, 0]
    np.testing.assert_allclose(found, curves.mean(axis=1), rtol=1e-6)

    mixed = " + ".join(f"{index + 1} * {state}" for index, state in enumerate(rates))
    expected = finite_differences(model, table, mixed, **values)
    np.testing.assert_allclose(gradient(model, table, mixed, **values), expected, rtol=1e-5)
