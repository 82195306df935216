"""A fit saved in each released format, on simulated data, opens whole. Never save these again."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayesmod as bm


def test_format_1():
    folder = Path(__file__).parent / "saved_fits/format_1"
    fit, written = bm.load(folder), pd.read_csv(folder / "summary.csv", index_col=0)
    np.testing.assert_allclose(fit.summary()["mean"], written["mean"])
    assert len(fit.data["data"]) == 10 and fit.verdict.converged is False
    draws = fit.draws()
    expected = np.mean(100 * np.exp(-2 * draws["k"] + draws["mass_sigma"] ** 2 / 2))
    np.testing.assert_allclose(fit.predict(pd.DataFrame({"t": [2]}))["mean"], expected)
