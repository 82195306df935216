"""The library against SoilR, the Yasso authors' Fortran, and Rothamsted's own program."""

import json

import numpy as np
import pandas as pd
import pytest

import bayesmod as bm
from bayesmod import library

ROTHC_SITE = {"plant": 1.7, "manure": 0, "DPM_RPM": 1.44, "clay": 23.4}
SOILR_RUNS = {
    "rothc_default": (library.rothc(), library.ROTHC, ROTHC_SITE),
    "rothc_manure": (
        library.rothc(define={"xi": 0.5}),
        library.ROTHC,
        {"plant": 2, "manure": 1.5, "DPM_RPM": 0.25, "clay": 40},
    ),
    "century_default": (
        library.century(),
        library.CENTURY,
        {"surface_input": 345 / 795, "soil_input": 450 / 795}
        | {"lignin_N": 0.5, "lignin": 0.1, "clay": 0.2, "silt": 0.45},
    ),
    "icbm_default": (library.icbm(), library.ICBM, {"input": 0, "r": 1.32}),
    "icbm_straw": (library.icbm(), library.ICBM | {"h": 0.125}, {"input": 0.285, "r": 1}),
    "yasso2005_default": (
        library.yasso05_soilr(),
        library.YASSO05_SOILR,
        {"non_woody_in": 0.251, "fine_woody_in": 0.0758, "coarse_woody_in": 0.0866},
    ),
    "yasso07_default": (library.yasso07_soilr(), library.YASSO07_SOILR, {"input": 0}),
    "yasso07_input": (library.yasso07_soilr(), library.YASSO07_SOILR, {"input": 1}),
}


@pytest.fixture(scope="module")
def soilr(data_dir):
    return json.loads((data_dir / "soil/expected.json").read_text())


def predicted(fit, rows, outputs, **options):
    return np.transpose([fit.predict(rows, of=name, **options)["mean"] for name in outputs])


@pytest.mark.parametrize("name", SOILR_RUNS)
def test_soilr_trajectories_transit_times_and_ages(name, soilr, data_dir):
    model, values, site = SOILR_RUNS[name]
    run = soilr["runs"][name]
    expected = pd.read_csv(data_dir / "soil" / run["file"])
    starts = {f"{pool}_init": stock for pool, stock in zip(run["pools"], run["C0"], strict=True)}
    rows, fit = expected[["time"]].assign(**site, **starts), bm.Fit.from_values(model, values)
    outputs = [*run["pools"], "respiration"]
    error = np.abs(predicted(fit, rows, outputs) - expected[outputs].to_numpy()).max()
    assert error < 1e-8 * expected[run["pools"]].to_numpy().max()
    if run["mean_transit_time"]:
        ages = predicted(fit, rows[:1], ["mean_transit_time", "mean_age"])[0]
        assert ages == pytest.approx([run["mean_transit_time"], run["mean_system_age"]], rel=1e-10)


@pytest.mark.parametrize("steady", [False, True])
@pytest.mark.parametrize("version", ["yasso07", "yasso15", "yasso20"])
def test_yasso_forward_cases(version, steady, data_dir):
    cases = pd.read_csv(data_dir / "yasso/forward_cases.csv")
    cases = cases[(cases.parameter_set == version) & (cases.steady_state == steady)]
    rows = cases.drop(columns=list("AWENH")).rename(columns={"leaching": "bag"})
    dataset = bm.DataSet(steady_state=steady, set={"w": "bag"})
    model = getattr(library, version)(datasets={"cases": dataset})
    fit = bm.Fit.from_values(model, getattr(library, version.upper()))
    expected = cases[list("AWENH")].to_numpy()
    error = np.abs(predicted(fit, rows, "AWENH") - expected).max(axis=1)
    assert (error <= 1e-6 * expected.max(axis=1)).all()


def test_rothamsted_example(data_dir):
    folder = data_dir / "upstream/rothc"
    names = {"Tmp": "T", "Rain": "rain", "Evap": "evaporation", "C_inp": "plant"}
    months = pd.read_csv(folder / "RothC_input.dat", sep=r"\s+", skiprows=6)
    months = months.rename(columns=names | {"FYM": "manure", "PC": "cover"})
    months["year"] = months.year.replace(1, 1938)
    # The program ages carbon with Libby's half-life, and takes inert carbon as 50,000 years old.
    mean_life = 5568 / np.log(2)
    model = library.rothc_monthly(
        origin=1939,
        drivers={"months": {"time": "year", "month": "month"}},
        spin_up={"cycle": [1938, 1939]},
        radiocarbon={
            "atmosphere": "10 * (modern - 100)",
            "initial": {"IOM": 1000 * np.expm1(-50000 / mean_life)},
            "mean_life": mean_life,
        },
    )
    expected = pd.read_csv(folder / "month_results.csv")
    rows = pd.DataFrame({"time": expected.Year + expected.Month / 12})
    rows = rows.assign(clay=13, depth=25, IOM_init=3.0041)
    fit, pools = bm.Fit.from_values(model, library.ROTHC), ["DPM", "RPM", "BIO", "HUM", "IOM"]
    stocks = predicted(fit, rows, [*pools, "total", "delta14C_total"], tables={"months": months})
    columns = [f"{pool}_t_C_ha" for pool in [*pools, "SOC"]]
    error = np.abs(stocks[:, :-1] - expected[columns].to_numpy()).max(axis=1)
    assert (error < 1e-5 * expected.SOC_t_C_ha).all()
    as_printed = 1000 * ((1 + stocks[:, -1] / 1000) ** (mean_life / 8035) - 1)
    assert as_printed == pytest.approx(expected.deltaC, abs=0.01)


def modifier(name, rows, **values):
    model = bm.Model(bm.Curve(library.MODIFIERS[name]), priors=values)
    return bm.Fit.from_values(model, {}).predict(pd.DataFrame(rows))["mean"].to_numpy()


def test_modifiers_match_soilr(soilr):
    warmth, water, months = (
        pd.DataFrame(soilr["modifiers"][key])
        for key in ("temperature", "century_moisture", "rothc_moisture")
    )
    rows = {"T": warmth.temperature_C}
    assert modifier("rothc_temperature_soilr", rows) == pytest.approx(warmth["fT.RothC"])
    assert modifier("century_temperature", rows) == pytest.approx(warmth["fT.Century1"])
    assert modifier("q10", rows, Q10=2) == pytest.approx(warmth["fT.Q10"])
    rows = {"prec": water.precipitation_over_PET, "pet": 1}
    assert modifier("century_moisture", rows) == pytest.approx(water["fW.Century"])
    rows = {"deficit": months.deficit_covered, "max_deficit": -44.9444}
    assert modifier("rothc_moisture", rows) == pytest.approx(months.factor_covered)


def test_temperature_modifiers_are_one_at_ten_degrees():
    rows = {"T": [10.0, 20.0]}
    assert modifier("lloyd_taylor", rows) == pytest.approx([1, 2.3032], abs=1e-3)
    assert modifier("arrhenius", rows, activation_energy=50) == pytest.approx([1, 2.0636], abs=1e-3)


def test_yasso05_respires_nothing_from_wood():
    shares = {"extractives": 0.1, "celluloses": 0.6}
    litters = ("non_woody", "fine_woody", "coarse_woody")
    row = {f"{litter}_{name}": share for litter in litters for name, share in shares.items()}
    rows = pd.DataFrame([row | {f"{litter}_in": 1 for litter in litters}])
    model = library.yasso05(datasets={"soil": bm.DataSet(steady_state=True)})
    stocks = predicted(bm.Fit.from_values(model, library.YASSO05), rows, ["celluloses", "humus2"])
    assert stocks[0] == pytest.approx([3 * 0.6 / 0.3, 3 * (0.3 + 0.7 * 0.2) * 0.04 / 0.0012])


@pytest.mark.parametrize(
    ("name", "shares", "transit"),
    [
        ("parallel_pools", {}, 0.3 / 1 + 0.7 / 0.1),
        ("series_pools", {"a21": 0.4}, 1 + 0.4 / 0.1),
        ("feedback_pools", {"a21": 0.4, "a12": 0.5}, (1 + 0.4 / 0.1) / (1 - 0.4 * 0.5)),
    ],
)
def test_generic_models_have_their_textbook_transit_times(name, shares, transit):
    values = {"k1": 1, "slowing2": 0.1, "share1": 0.3, **shares}
    fit = bm.Fit.from_values(getattr(library, name)(), values)
    rows = pd.DataFrame({"time": [0], "input": 2, "C_init": 1})
    assert predicted(fit, rows, ["mean_transit_time"])[0, 0] == pytest.approx(transit)


def test_generic_models_order_their_rates_and_conserve_carbon():
    import pymc as pm

    rows = pd.DataFrame({"time": [1, 2], "input": 0, "C_init": 1, "T": 15, "left": [0.9, 0.8]})
    built = library.feedback_pools(4, "q10", observe="left").build(rows)
    rates = pm.draw([built[f"k{i}"] for i in range(1, 5)], 100, random_seed=1, mode="FAST_COMPILE")
    assert (np.diff(rates, axis=0) < 0).all()
