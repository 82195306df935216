import json

import numpy as np
import pandas as pd
import pytest

import bayesmod as bm

CURVES = [
    ("logistic_growth", (1950, 2020), {"K": 4e4, "r": 0.15, "midpoint": 1990}),
    ("saturating", (0, 1e4), {"asymptote": 0.002, "k": 4e-4}),
    ("power", (1, 50), {"a": 30, "b": -0.75}),
    ("exponential_decay", (0, 0.1), {"y0": 100, "k": 25}),
    ("q10", (-5, 30), {"R10": 2, "Q10": 2.4}),
    ("michaelis_menten", (0, 900), {"Vmax": 7, "Km": 60}),
    ("lapse_rate", (1500, 3000), {"T0": 5, "lapse": 6.5}),
]


@pytest.mark.parametrize(("name", "span", "truth"), CURVES)
def test_starts_come_from_the_data_in_any_units(name, span, truth):
    model = getattr(bm.library, name)(x="driver", y="response")
    design = pd.DataFrame({"driver": np.linspace(*span, 30)})
    table = bm.simulate(model, design, {**truth, "response_sigma": 1e-9}, seed=1).data
    assert model.learn(table).all_starts == pytest.approx(truth, rel=0.15)


def test_a_study_names_a_curve_and_its_default_priors_leave_the_certified_answer(
    data_dir, tmp_path
):
    (tmp_path / "study.toml").write_text(
        '[data]\npath = "Rat42.csv"\n[model]\nlibrary = "logistic_growth"\nx = "x"\ny = "y"\n'
    )
    study = bm.read_study(tmp_path / "study.toml")
    bm.sample(study.model, study.tables(data_dir / "nist"), seed=1).save(tmp_path / "fit")
    fit = bm.load(tmp_path / "fit")
    certified = json.loads((data_dir / "nist/certified.json").read_text())["Rat42"]
    assert fit.converged
    for ours, theirs in [("K", "b1"), ("r", "b3")]:
        expected, error = certified["estimates"][theirs], certified["std_errors"][theirs]
        assert fit.summary()["q50"][ours] == pytest.approx(expected, abs=0.3 * error)
