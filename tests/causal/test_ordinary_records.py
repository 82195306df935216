"""Shapes that real records have, none of which may pass for a cause."""

import numpy as np
import pandas as pd
import pytest

import bayesmod as bm
from bayesmod.causal import granger

DAYS, MONTHS, YEARS = np.arange(730), np.arange(240), np.tile(np.arange(10), 20)
SHARED = {
    "weekends": (1.5 * (DAYS % 7 > 4), {"date": pd.date_range("2000", periods=730)}),
    "a growing season": (
        (2 + MONTHS / 60) * np.sin(np.pi * MONTHS / 6),
        {"date": pd.date_range("2000", periods=240, freq="MS")},
    ),
    "a monsoon": (
        10.0 * (MONTHS[:36] % 12 == 6),
        {"date": pd.date_range("2000", periods=36, freq="MS")},
    ),
    "a curved trend": (8 * (MONTHS[:38] / 38) ** 2, {"year": 1980 + MONTHS[:38]}),
    "a trend at short sites": (
        0.15 * YEARS**2,
        {"year": 2000 + YEARS, "site": np.arange(200) // 10},
    ),
}


@pytest.mark.parametrize("kind", SHARED)
def test_what_two_series_share_is_no_cause(kind):
    signal, columns = SHARED[kind]
    rng, by = np.random.default_rng(0), "site" if "site" in columns else None
    found = 0
    for _ in range(200):
        x, y = signal + rng.normal(size=(2, len(signal)))
        found += granger(
            pd.DataFrame({"x": x, "y": y, **columns}), cause="x", effect="y", by=by
        ).significant
    assert found <= 19  # 10 are expected, with an sd of 3


@pytest.mark.parametrize(
    "columns",
    [{"year": 2000 + YEARS}, {"time": 2020 - np.arange(200) / 12}],
    ids=["sites", "reversed"],
)
def test_the_order_of_rows_is_not_assumed_against_a_column_of_times(columns):
    x, y = np.random.default_rng(0).normal(size=(2, 200))
    with pytest.raises(bm.InputError, match="looks like time"):
        granger(pd.DataFrame({"x": x, "y": y, **columns}), cause="x", effect="y")
