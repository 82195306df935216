"""The soil studies in models/ run, and show what their notes say."""

import numpy as np
import pandas as pd
import pytest
from scipy.linalg import expm

import bayesmod as bm


def calibrated(models_dir, name):
    study = bm.read_study(models_dir / name / "study.toml")
    fit = bm.sample(study.model, study.tables(), seed=1)
    assert fit.converged
    return fit


@pytest.mark.slow
def test_one_pool_identifies_only_a_ratio(models_dir):
    fit = calibrated(models_dir, "one_pool_npp")
    spread = np.log(fit.draws()).std()
    assert spread["stock_per_NPP"] < 0.05 * spread["k"]
    findings = " ".join(bm.check(fit).findings["parameters"])
    assert "known only in combination" in findings
    assert "alpha and k" in findings


@pytest.mark.slow
def test_harvard_forest_follows_the_fall_of_bomb_carbon(models_dir, data_dir):
    fit = calibrated(models_dir, "harvard_forest_14c")
    rows = fit.predict(fit.data["data"])
    assert rows["mean"].corr(rows.D14C) > 0.6
    assert rows.D14C.between(rows.obs_q05, rows.obs_q95).mean() == pytest.approx(0.9, abs=0.07)


@pytest.mark.slow
def test_rothc_finds_the_inputs_and_projects_manure(models_dir, tmp_path, command):
    fit, folder = calibrated(models_dir, "rothc_manure"), models_dir / "rothc_manure"
    for name, truth in {"past_input": 3.0, "plant_input": 1.8}.items():
        assert abs(fit.draws()[name].mean() - truth) < 3 * fit.draws()[name].std()
    fit.save(tmp_path / "fit")
    given = tmp_path / "fit", folder / "future.csv", "--scenarios", folder / "scenarios.toml"
    assert command("project", *given, "--totals", tmp_path / "totals.csv")[0] == 0
    manure = pd.read_csv(tmp_path / "totals.csv").query("scenario == 'manure'")
    assert manure.difference_mean.iloc[0] == pytest.approx(0, abs=1e-9)
    assert manure.difference_mean.is_monotonic_increasing
    last = manure.iloc[-1]
    assert 0 < last.difference_q95 - last.difference_q05 < last.q95 - last.q05


def yasso20_matrix(weather, size):
    p, months = bm.library.YASSO20, weather.filter(like="T_").to_numpy()
    c, n, h = (
        np.exp(p[f"b{pool}1"] * months + p[f"b{pool}2"] * months**2).mean()
        * -np.expm1(p[f"g{pool}"] * weather.prec / 1000)
        for pool in ("", "N", "H")
    )
    s, kept = max(1, 1 + p["th1"] * size + p["th2"] * size**2) ** -p["r"], 1 - p["pH"]
    flows = [
        [-1, p["pWA"], kept - p["pEW"], kept, 0],
        [kept, -1, p["pEW"], 0, 0],
        [0, 0, -1, 0, 0],
        [0, p["pWN"], 0, -1, 0],
        [*[p["pH"]] * 4, -1],
    ]
    return np.array(flows) * [p[f"a{pool}"] for pool in "AWENH"] * [*[c * s] * 3, n * s, h]


def test_the_forest_inventory_matches_a_plain_loop(models_dir, tmp_path, command):
    path = models_dir / "forest_inventory/study.toml"
    study = bm.read_study(path)
    tables = study.tables()
    climate = tables["climate"].set_index("year")
    climate[climate.filter(like="T_").columns] += tables["plots"].warmth.iloc[0]
    litter = tables["litter"].query("plot == 1").set_index("year").reindex(climate.index).ffill()
    wood, totals = np.array([0.68, 0.02, 0.01, 0.29, 0]), np.zeros(len(climate))
    kinds = ("foliage", 0, np.array([0.51, 0.13, 0.1, 0.26, 0])), ("branches", 2, wood)
    for name, size, shares in (*kinds, ("stems", 15, wood)):
        reference = yasso20_matrix(climate.loc[:1989].mean(), size)
        stocks = np.linalg.solve(-reference, shares * litter.loc[:1989, name].mean())
        for index, (year, weather) in enumerate(climate.iterrows()):
            matrix = yasso20_matrix(weather, size)
            settled = np.linalg.solve(-matrix, shares * litter.loc[year, name])
            stocks = settled + expm(matrix) @ (stocks - settled)
            totals[index] += stocks.sum()
    rows = tables.pop("data")[:3]
    fit = bm.Fit.from_values(study.model, dict.fromkeys(study.model.parameters, 1))
    change = fit.predict(rows, of="yearly_change", tables=tables)["mean"]
    assert list(change) == pytest.approx(np.diff(totals[-16::5]) / 5, abs=1e-8)

    options = "--of", "yearly_change", "--weight", "area", "--totals", tmp_path / "totals.csv"
    assert command("project", path, *options, "--draws", 50)[0] == 0
    assert pd.read_csv(tmp_path / "totals.csv").eval("q05 < mean < q95").all()
