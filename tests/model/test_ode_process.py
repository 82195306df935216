"""ODE models: rows, drivers, series, starts, refusals, and agreement with Pools."""

import numpy as np
import pandas as pd
import pytest
from ode_helpers import finite_differences, gradient, solved

import bayesmod as bm
from bayesmod.inference.density import Density
from bayesmod.kernels.interpret import evaluate
from bayesmod.kernels.pointers import FINITE, NOT_FINITE
from bayesmod.model.build import build

PULSE = pd.DataFrame({"time": [0, 50, 50.1, 60], "input": [0, 100, 0, 0]})
AFTER_PULSE = 1000 * (1 - np.exp(-0.01)) * np.exp(-0.99)


def fed(rate="input - k * y", start=0, observe=None, define=None, columns=None, **options):
    process = bm.ODE({"y": rate}, initial={"y": start}, **options)
    priors = {"k": "LogNormal(-2, 1)"}
    return bm.Model(process, observe, priors=priors, define=define, columns=columns)


def test_a_brief_pulse_is_not_stepped_over():
    assert round(AFTER_PULSE, 3) == 3.697
    assert solved(fed(), PULSE, "y", k=0.1)[0, -1] == pytest.approx(AFTER_PULSE, rel=1e-6)


def test_a_pulse_from_a_table_of_drivers():
    tables = {"data": pd.DataFrame({"time": [60]}), "feed": PULSE}
    found = solved(fed(drivers="feed"), tables, "y", k=0.1)
    assert found.item() == pytest.approx(AFTER_PULSE, rel=1e-6)


def test_a_pulse_written_as_comparisons_of_the_time():
    model = fed("100 * (time >= 50) * (end > time) - k * y")
    found = solved(model, pd.DataFrame({"time": [60], "end": 50.1}), "y", k=0.1)
    assert found.item() == pytest.approx(AFTER_PULSE, rel=1e-6)


def test_rows_that_observe_nothing_still_drive():
    built = build(fed(observe=bm.observe("seen", of="y")), PULSE.assign(seen=[None] * 3 + [3.7]))
    (found,) = evaluate([built.targets[0].expected], {built.parameters["k"]: np.array([0.1])}, 1)
    assert found.item() == pytest.approx(AFTER_PULSE, rel=1e-6)


def test_a_long_table_is_predicted_and_projected_with_all_of_its_drivers(monkeypatch):
    later = pd.DataFrame({"time": np.linspace(51, 60, 9000), "input": 0})
    table = pd.concat([PULSE, later], ignore_index=True)
    fit = bm.Fit.from_values(fed(), {"k": 0.1})
    assert fit.predict(table)["mean"].iloc[-1] == pytest.approx(AFTER_PULSE, rel=1e-6)
    monkeypatch.setattr("bayesmod.inference.scenarios._MOST_CELLS", 5000)
    projected = bm.project(fit, table).rows
    assert projected["mean"].iloc[-1] == pytest.approx(AFTER_PULSE, rel=1e-6)


def test_a_driver_is_held_in_steps():
    table = pd.DataFrame({"time": range(6), "modifier": [0, 0, 0, 1, 0, 0]})
    (found,) = solved(fed("-k * modifier * y", 1), table, "y", k=0.5)
    np.testing.assert_allclose(found, np.exp([0, 0, 0, 0, -0.5, -0.5]), rtol=1e-6)


def test_rows_are_answered_in_their_own_order_and_all_count():
    times = np.array([5.0, 0, 5, 2])
    model = fed("-k * y", 1)
    np.testing.assert_allclose(solved(model, times, "y", k=0.3)[0], np.exp(-0.3 * times), 1e-6)
    expected = -(times * np.exp(-0.3 * times)).sum()
    assert gradient(model, times, "y", k=0.3).item() == pytest.approx(expected, rel=1e-5)


def test_calendar_years_need_an_origin():
    with pytest.raises(bm.InputError, match="origin = 2000"):
        solved(fed("-k * y", 1), [2000, 2010], "y", k=0.1)
    (found,) = solved(fed("k * time", origin=2000), [2000, 2010], "y", k=0.1)
    np.testing.assert_allclose(found, [0, 0.05 * (2010**2 - 2000**2)])


def test_series_have_their_own_origins_starts_and_drivers():
    rng = np.random.default_rng(1)
    rows = []
    for site in range(12):
        times = site + np.append(0, np.cumsum(rng.uniform(0.1, 2, 5)))
        stock, inputs = rng.uniform(1, 5), rng.uniform(0, 3, 6)
        constants = {"site": f"s{site}", "begin": site, "first": stock}
        for time, gap, amount in zip(times, [*np.diff(times), 0], inputs, strict=True):
            rows.append({**constants, "time": time, "input": amount, "exact": stock})
            stock += (amount / 0.4 - stock) * -np.expm1(-0.4 * gap)
    table = pd.DataFrame(rows).sample(frac=1, random_state=1)
    model = fed(start="first", series="site", origin="begin")
    np.testing.assert_allclose(solved(model, table, "y", k=0.4)[0], table["exact"], rtol=2e-6)

    apart = {
        "data": table[["site", "time"]],
        "plots": table[["site", "begin", "first"]].drop_duplicates(),
        "feed": table[["site", "time", "input"]],
    }
    model = fed(start="first", series="site", origin="begin", sites="plots", drivers="feed")
    np.testing.assert_allclose(solved(model, apart, "y", k=0.4)[0], table["exact"], rtol=2e-6)


def test_a_start_sees_a_driver_as_it_is_at_the_origin():
    table = pd.DataFrame({"time": [0, 1, 2], "input": [2, 0, 7]})
    model = fed(start="input / k")
    np.testing.assert_allclose(solved(model, table, "y", k=1)[0], [2, 2, 2 / np.e], rtol=1e-6)
    expected = finite_differences(model, table, "y", k=1)
    np.testing.assert_allclose(gradient(model, table, "y", k=1), expected, rtol=1e-4)


def test_definitions_may_hold_states_and_groups_of_columns():
    model = fed("-loss", 1, define={"loss": "k * mean(T) * y"}, columns={"T": ["a", "b"]})
    table = pd.DataFrame({"time": [2.0], "a": 1, "b": 3})
    np.testing.assert_allclose(solved(model, table, ["loss"], k=0.25), [[0.5 / np.e]], rtol=1e-6)


def test_data_sets_may_change_the_equations_and_sum_runs():
    datasets = {
        "plain": bm.DataSet(),
        "summed": bm.DataSet(sum_over=[{"k": "2 * k"}, {"k": "k * y"}]),
    }
    model = fed("-k * y", 1).replace(datasets=datasets)
    tables = {"plain": pd.DataFrame({"time": [1.0]}), "summed": pd.DataFrame({"time": [3.0]})}
    expected = [np.exp(-0.5), np.exp(-3) + 1 / 2.5]
    np.testing.assert_allclose(solved(model, tables, "y", k=0.5)[:, 0], expected, rtol=1e-6)


def test_a_failed_solve_is_a_counted_rejection():
    model = bm.Model(
        bm.ODE({"y": "k * y^2"}, initial={"y": 1}),
        bm.observe("seen", of="y", sd=3),
        priors={"k": "between(0, 2)"},
    )
    table = pd.DataFrame({"time": [2.0], "seen": [3.0]})
    native = Density(model.build(table)).native
    assert [native(np.array([k]))[0] for k in (0.4, 1.0)] == [FINITE, NOT_FINITE]
    fit = bm.sample(model, table, seed=1, draws=100, max_draws=100, progress=False)
    assert fit.summary().loc["k", "q95"] < 0.5
    assert any("were rejected" in note for note in fit.verdict.notes)


@pytest.mark.parametrize("seed", range(6))
def test_pools_agree_with_the_same_system_as_an_ode(seed):
    rng = np.random.default_rng(seed)
    pools = [f"c{index}" for index in range(rng.integers(1, 6))]
    values = {f"k_{pool}": 10 ** rng.uniform(-3, 3) for pool in pools}
    shares = rng.dirichlet(np.ones(len(pools)), len(pools))
    np.fill_diagonal(shares, 0)
    routes = {(a, b): shares[i, j] for i, a in enumerate(pools) for j, b in enumerate(pools)}
    routes = {route: share for route, share in routes.items() if share}
    inputs, initial = (dict(zip(pools, rng.uniform(0, 5, len(pools)), strict=True)) for _ in "ab")
    priors = dict.fromkeys(values, "LogNormal(0, 1)")
    linear = bm.Pools(
        {pool: f"k_{pool}" for pool in pools},
        transfers={" -> ".join(route): share for route, share in routes.items()},
        inputs=inputs,
        initial=initial,
    )
    rates = {
        pool: f"{inputs[pool]} - k_{pool} * {pool}"
        + "".join(f" + {share} * k_{a} * {a}" for (a, b), share in routes.items() if b == pool)
        for pool in pools
    }
    models = [bm.Model(item, priors=priors) for item in (linear, bm.ODE(rates, initial=initial))]
    times = rng.uniform(0, 200, 6)
    exact, found = (solved(model, times, pools, **values) for model in models)
    np.testing.assert_allclose(found, exact, rtol=1e-5)
    exact, found = (
        gradient(model, times, " + ".join(pools), **values) * [*values.values()] for model in models
    )
    np.testing.assert_allclose(found, exact, atol=1e-5 * abs(exact).max())


def test_the_specification_makes_the_same_model():
    model = fed(series="site", drivers={"feed": {"extend": "hold"}}, method="stiff", max_step=2)
    assert bm.Model.from_spec(model.to_spec()).to_spec() == model.to_spec()
    assert "d y / d time = input - k * y, starting at 0" in str(model)


@pytest.mark.parametrize(
    ("options", "data", "message"),
    [
        ({}, pd.DataFrame({"time": [0, 1, 1], "input": [1, 2, 3]}), "row 2: .*two values at one"),
        ({}, pd.DataFrame({"time": [1, 2], "input": [1, 2]}), "row 0: .*Add a row at the origin"),
        ({}, pd.DataFrame({"time": [0, 2], "input": [None, 2]}), "row 0, column 'input'"),
        ({}, [1.0], "no column 'input'"),
        ({"drivers": "feed"}, {"data": pd.DataFrame({"time": [99]}), "feed": PULSE}, "extend"),
        ({"rate": "where(y > k, 0, 1)"}, [1.0], "ode.y: .*jump"),
        ({"rate": "time > k"}, [1.0], "ode.y: .*jump"),
        ({"start": "k * y"}, PULSE, "initial.y: .*depends on a state"),
        ({"method": "rk4"}, PULSE, "unknown method"),
        ({"tolerance": 0}, PULSE, "tolerance: "),
        ({"max_step": -1}, PULSE, "max_step: "),
    ],
)
def test_refusals(options, data, message):
    with pytest.raises(bm.InputError, match=message):
        solved(fed(**options), data, "y", k=0.1)
