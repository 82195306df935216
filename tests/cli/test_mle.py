import json

import pytest


def study(folder, rows, model):
    (folder / "rows.csv").write_text(rows)
    (folder / "study.toml").write_text(f'[data]\npath = "rows.csv"\n[model]\n{model}\n')
    return folder / "study.toml"


def test_json_holds_the_fit(command, tmp_path):
    path = study(tmp_path, "x,y\n0,1\n1,3\n2,2\n3,6\n4,\n", 'formula = "y ~ x"')
    status, output, _ = command("mle", path, "--json", "--profile")
    result = json.loads(output)
    assert (status, result["n"], result["k"]) == (0, 4, 3)
    assert result["estimates"]["x"] == pytest.approx(1.4)
    assert result["std_errors"]["x"] == pytest.approx((4.2 / 2 / 5) ** 0.5)
    assert result["aic"] == pytest.approx(6 - 2 * result["loglik"])
    assert result["profile_intervals"]["x"]["upper"] == pytest.approx(
        result["intervals"]["x"][1], 1e-5
    )


def test_an_exact_fit_has_null_for_its_likelihood(command, tmp_path):
    path = study(tmp_path, "x,y\n0,1\n1,3\n2,5\n", 'formula = "y ~ x"')
    result = json.loads(command("mle", path, "--json")[1])
    assert result["estimates"] == pytest.approx({"(Intercept)": 1, "x": 2, "y_sigma": 0})
    assert result["loglik"] is result["aic"] is None
    assert "Exact fit" in command("mle", path)[1]


def test_no_finite_maximum_is_bad_input(command, tmp_path):
    path = study(tmp_path, "x,y\n0,0\n1,0\n1,1\n2,1\n", 'formula = "y ~ x"\nfamily = "binomial"')
    status, output, errors = command("mle", path)
    assert (status, output) == (2, "")
    assert "study.toml: no finite maximum" in errors
