import tomllib

import pytest

import bayesmod as bm


@pytest.mark.parametrize("name", ["three_pools", "twelve_pools"])
def test_a_study_alone_recovers_the_parameters_of_simulated_data(
    command, models_dir, tmp_path, name
):
    assert (
        command(
            "run", models_dir / name / "study.toml", "--out", tmp_path, "--seed", 1, "--no-report"
        )[0]
        == 0
    )
    summary = bm.load(tmp_path).summary()
    for parameter, true in tomllib.loads(
        (models_dir / name / "true_values.toml").read_text()
    ).items():
        row = summary.loc[parameter]
        assert abs(row["mean"] - true) < 3.5 * row["sd"]
        assert row["sd"] < 0.5 * true
