"""The raw statistics against statsmodels, lmtest, pyEDM and pyinform, and against brute force."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.special import digamma
from simulated_series import logistic_maps, pair

from bayesmod.causal import ccm, granger, simplex, transfer_entropy
from bayesmod.causal.information import neighbour_estimate
from bayesmod.causal.manifold import Manifold
from bayesmod.data.tables import read_table


@pytest.fixture(scope="module")
def cases(data_dir):
    expected = json.loads((data_dir / "causal/expected.json").read_text())

    def of(kind):
        assert expected[kind]
        return [(read_table(data_dir / "causal" / case["data"]), case) for case in expected[kind]]

    return of


def test_granger(cases):
    for table, case in cases("granger"):
        result = granger(table, raw=True, **{key: case[key] for key in ("cause", "effect", "lags")})
        assert result.statistic == pytest.approx(case["F_lmtest"], rel=1e-7)
        assert result.statistic == pytest.approx(case["F"], rel=1e-6)
        assert result.p_value == pytest.approx(case["p"], rel=1e-6, abs=0)
        assert result.details["df_den"] == case["df_den"]
        assert result.removed == ()


def test_transfer_entropy(cases):
    for table, case in cases("transfer_entropy"):
        roles = {"cause": case["source"], "effect": case["target"]}
        result = transfer_entropy(table, **roles, lags=case["target_history"], raw=True)
        assert result.statistic == pytest.approx(case["bits"], abs=1e-12)
        assert result.n == case["n_transitions"]


def test_simplex(cases):
    for table, case in cases("simplex"):
        skills = simplex(table, case["column"], max_dimension=6, raw=True)
        assert skills[case["E"]] == pytest.approx(case["rho"], abs=1e-9)


def cross_map(table, case, **options):
    roles = {"cause": case["estimated"], "effect": case["embedded"]}
    return ccm(table, **roles, lags=case["E"], raw=True, surrogates=19, **options)


def test_cross_map_with_the_full_library(cases):
    for table, case in cases("ccm_full_library"):
        result = cross_map(table, case)
        assert result.statistic == pytest.approx(case["rho"], abs=1e-9)
        assert result.n == case["library_size"]


def test_convergence(cases):
    for table, case in cases("ccm_convergence"):
        curves = cross_map(table, case, library_sizes=case["library_sizes"], samples=1000).curves
        error = np.array(curves["skill_sd"]) * np.sqrt(2 / 1000)
        assert (np.abs(np.subtract(curves["skill"], case["mean_rho"])) < 4 * error).all()


def test_conditional_granger_is_least_squares_with_monthly_means_and_a_trend():
    table = pair("shared season", 1, coupling=0.3, n=100)
    table["z"] = np.random.default_rng(0).normal(size=100)
    result = granger(table, cause="x", effect="y", given="z", lags=2)
    assert not result.settings["untested_lag"]
    assert result.removed == ("trend", "yearly season")

    def residual_sum(names):
        lags = [table[name].shift(lag) for name in names for lag in (1, 2)]
        trend = np.vander(np.linspace(-1, 1, 100), 4)[:, :3]
        design = np.column_stack([*lags, trend, pd.get_dummies(table.date.dt.month)])[2:]
        return np.linalg.lstsq(design, table.y[2:])[1][0], 98 - design.shape[1]

    (without, _), (full, spare) = residual_sum("yz"), residual_sum("yzx")
    assert result.statistic == pytest.approx((without - full) / 2 / (full / spare))


@pytest.mark.parametrize("seed", range(6))
def test_neighbour_estimate_equals_the_full_distance_table(seed):
    rng = np.random.default_rng(seed)
    points, k = rng.standard_t(3, size=(150, 3 + seed % 3)), 1 + 3 * seed
    apart = np.abs(points[:, None] - points)
    radius = np.sort(apart.max(axis=2), axis=1)[:, [k]]

    def term(*axes):
        distances = apart[:, :, [*axes, *range(2, points.shape[1])]].max(axis=2)
        return digamma((distances < radius).sum(axis=1)).mean()

    expected = (digamma(k) + term() - term(0) - term(1)) / np.log(2)
    estimate = neighbour_estimate(points[:, 0], points[:, 2:], k, 150)
    assert estimate(points[:, 1].copy()) == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize("raw", [True, False])
def test_transfer_entropy_of_a_gaussian_pair_has_its_closed_form(raw):
    table = pair("white noise", 0, coupling=1, n=4000).drop(columns="date")
    result = transfer_entropy(table, cause="x", effect="y", raw=raw, surrogates=19, max_delay=1)
    assert result.statistic == pytest.approx(0.5 * np.log2(2), abs=0.06)


@pytest.mark.parametrize("size", [12, 40, 150, 300])
def test_neighbours_in_a_library_equal_the_full_distance_table(size):
    rng, rows = np.random.default_rng(size), np.arange(300)
    states, library = logistic_maps(size, n=300).to_numpy(), rng.choice(300, size, replace=False)
    distances = np.linalg.norm(states[:, None] - states[library], axis=2)
    distances[np.abs(rows[:, None] - library) <= 3] = np.inf
    nearest, _ = Manifold(states, rows, rows, 3, 300, 20).map(library)
    assert (nearest == library[np.argsort(distances, axis=1)[:, :3]]).all()
