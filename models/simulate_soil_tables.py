"""Write the simulated tables of one_pool_npp, rothc_manure and forest_inventory."""

from pathlib import Path

import numpy as np
import pandas as pd

import bayesmod as bm

MODELS = Path(__file__).parent
MONTHS = np.arange(1, 13)
SEASON = -np.cos(2 * np.pi * (MONTHS - 1) / 12)


def write(study, name, table):
    table.round(3).to_csv(MODELS / study / f"{name}.csv", index=False)


def observed(study, tables, values):
    model = bm.read_study(MODELS / study / "study.toml").model
    return bm.simulate(model, tables, values, seed=1).data["data"]


def one_pool(rng):
    npp = 0.6 * np.linspace(1, 1.1, 30) * rng.lognormal(0, 0.05, 30)
    productivity = pd.DataFrame({"year": range(1990, 2020), "NPP": npp})
    tables = {"data": pd.DataFrame({"year": range(1990, 2021)}), "productivity": productivity}
    write("one_pool_npp", "npp", productivity)
    write("one_pool_npp", "stocks", observed("one_pool_npp", tables, {"alpha": 0.3, "k": 0.02}))


def rothc(rng):
    weather = pd.DataFrame({"year": np.repeat(range(1990, 2025), 12), "month": np.tile(MONTHS, 35)})
    season = SEASON[weather.month - 1]
    weather["T"] = (9.5 + 6.5 * season + rng.normal(0, 1.2, len(season))).round(1)
    weather["rain"] = rng.gamma(4, 14, len(season)).round()
    weather["evaporation"] = (58 + 52 * season).round()
    calendar = pd.DataFrame({"year": 1990, "month": MONTHS})
    calendar["cover"] = (~np.isin(MONTHS, [9, 10])).astype(int)
    calendar["residue_share"] = [0, 0, 0, 0.1, 0.1, 0.1, 0.2, 0.5, 0, 0, 0, 0]
    calendar["manure_share"] = (MONTHS == 2).astype(int)
    rows = pd.DataFrame({"year": range(1990, 2025, 2)})
    tables = {"data": rows, "weather": weather, "calendar": calendar}
    values = {"past_input": 3.0, "plant_input": 1.8, "kHUM": 0.02, "soc_sigma": 1.0}
    write("rothc_manure", "weather", weather)
    write("rothc_manure", "calendar", calendar)
    write("rothc_manure", "stocks", observed("rothc_manure", tables, values))


def inventory(rng, count=40):
    plots = pd.DataFrame({"plot": range(1, count + 1), "area": rng.integers(200, 400, count)})
    plots["warmth"] = rng.normal(0, 1, count).round(1)
    years = np.arange(1970, 2025)
    warming = 0.025 * (years - 1970)[:, None]
    months = 3 + 12 * SEASON + warming + rng.normal(0, 1.2, (len(years), 12))
    climate = pd.DataFrame(months.round(1), columns=[f"T_{month:02}" for month in MONTHS])
    climate.insert(0, "year", years)
    climate["prec"] = rng.normal(620, 70, len(years)).round()
    litter = plots[["plot"]].merge(pd.DataFrame({"year": years[::5]}), how="cross")
    growth = rng.lognormal(0, 0.25, count)[litter["plot"] - 1] * (1 + 0.007 * (litter.year - 1970))
    for name, amount, scatter in (
        ("foliage", 1.5, 0.1),
        ("branches", 0.5, 0.2),
        ("stems", 0.2, 0.6),
    ):
        litter[name] = amount * growth * rng.lognormal(0, scatter, len(litter))
    report = plots[["plot"]].merge(pd.DataFrame({"year": [2015, 2020, 2025]}), how="cross")
    tables = {"plots": plots, "climate": climate, "litter": litter, "report_years": report}
    for name, table in tables.items():
        write("forest_inventory", name, table)


if __name__ == "__main__":
    for simulate in (one_pool, rothc, inventory):
        simulate(np.random.default_rng(1))
