import pytest

import bayesmod as bm


def fitted(models_dir, name):
    study = bm.read_study(models_dir / name / "study.toml")
    return bm.mle(study.model, study.tables())


@pytest.mark.parametrize(
    ("name", "parameter", "expected", "tolerance"),
    [
        ("filament", "power", 3.8604055871, 1e-5),  # NIST's certified value
        ("oxygen_demand", "ultimate", 213.80940889, 1e-3),  # NIST's certified value
        ("load_cell", "load", 7.32059e-4, 6e-7),  # simulated; four standard errors
        ("insect_counts", "temperature", 0.15, 0.07),  # simulated; four standard errors
    ],
)
def test_studies_with_their_own_tables(models_dir, name, parameter, expected, tolerance):
    assert fitted(models_dir, name).estimates[parameter] == pytest.approx(expected, abs=tolerance)


def test_the_published_pups_give_the_reference_studys_fit(models_dir, data_dir):
    reference = bm.read_study(data_dir.parent / "studies/pups.toml")
    expected = bm.mle(reference.model, reference.tables()).estimates["Length"]
    assert fitted(models_dir, "sea_lion_pups").estimates["Length"] == pytest.approx(expected)


def test_frogs_under_strong_warming_are_flagged_as_outside_the_data(models_dir, data_dir):
    warmer = bm.read_table(models_dir / "frog_presence/warmer.csv")
    rows = fitted(models_dir, "frog_presence").predict(warmer)
    assert rows["mean"].between(0, 1).all()
    assert rows["outside"].iloc[[0, -1]].tolist() == [False, True]
