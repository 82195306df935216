from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bayesmod.evaluation.criteria import pointwise_criteria, standard_error

FIGURES = pd.read_csv(Path(__file__).parent / "r_loo" / "figures.csv", index_col="draws")


def log_likelihood(draws, stretch):
    """The matrix of r_loo/recipe.R."""
    s = np.arange(1, draws + 1)[:, None]
    mu = 0.1 + 0.25 * stretch * stats.norm.ppf(s * 2**0.5 % 1)
    sigma = np.exp(0.2 * stats.norm.ppf(s * 3**0.5 % 1))
    y = np.append(stats.norm.ppf(np.arange(1, 19) * 5**0.5 % 1), [3.5, -6])
    return stats.norm.logpdf(y, mu, sigma)


@pytest.mark.parametrize("draws", FIGURES.index)
def test_loo_and_waic_agree_with_r(draws):
    one, other = (pointwise_criteria(log_likelihood(draws, stretch)) for stretch in (1, 2))
    gaps = one["elpd_loo"] - other["elpd_loo"]
    ours = one.sum().to_dict() | {
        "se_loo": standard_error(one["elpd_loo"]),
        "se_waic": standard_error(one["elpd_waic"]),
        "least_k": one["pareto_k"].min(),
        "max_k": one["pareto_k"].max(),
        "loo_diff": -abs(gaps.sum()),
        "loo_diff_se": standard_error(gaps),
    }
    expected = FIGURES.loc[draws].drop("made_with").to_dict()
    assert {name: ours[name] for name in expected} == pytest.approx(expected, abs=1e-9)


def test_a_row_that_no_parameter_affects_is_its_own_loo():
    matrix = np.column_stack([np.full(1000, -1.5), log_likelihood(1000, 1)[:, 0]])
    row = pointwise_criteria(matrix).iloc[0]
    assert [row["elpd_loo"], row["elpd_waic"], row["p_loo"]] == pytest.approx([-1.5, -1.5, 0])


def test_weights_that_fall_on_one_draw_are_unreliable():
    matrix = -1e4 * np.random.default_rng(0).normal(size=(1000, 1)) ** 2
    assert pointwise_criteria(matrix)["pareto_k"].iloc[0] > 0.7
