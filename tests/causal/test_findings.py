"""What the tests find with default settings, where the truth is known."""

import numpy as np
import pytest
from scipy.stats import binom
from simulated_series import FIVE_ARROWS, HARDER_KINDS, KINDS, five_series, logistic_maps, pair

from bayesmod.causal import ccm, diagram, granger, transfer_entropy
from bayesmod.data.tables import read_table

each_test = pytest.mark.parametrize("test", [granger, transfer_entropy, ccm])


def found(test, table, cause="x", effect="y", **options):
    options |= {} if test is granger else {"surrogates": 99}
    by = "site" if "site" in table else None
    return test(table, cause=cause, effect=effect, by=by, **options)


@each_test
@pytest.mark.parametrize("kind", KINDS + HARDER_KINDS)
def test_independent_pairs_are_seldom_found(test, kind):
    count = 100 if test is granger else 20
    false = sum(found(test, pair(kind, seed, n=144)).significant for seed in range(count))
    assert false <= binom.ppf(0.999, count, 0.05)


@pytest.mark.slow
@each_test
@pytest.mark.parametrize("kind", KINDS)
def test_at_most_eight_percent_false_positives(test, kind):
    false = 0
    for seed in range(500):
        options = {} if test is granger else {"seed": seed}
        false += test(pair(kind, seed, n=120), cause="x", effect="y", **options).significant
    assert false <= 40


@pytest.mark.parametrize("kind", ["shared season", "shared trend"])
def test_the_raw_test_is_fooled_and_says_so(kind):
    results = [found(granger, pair(kind, seed), raw=True) for seed in range(20)]
    assert sum(result.significant for result in results) > binom.ppf(0.999, 20, 0.05)
    assert "shared season or trend counts" in results[0].verdict


@each_test
def test_an_effect_three_steps_later_is_found_in_its_direction(test):
    table = pair("white noise", 0, coupling=2, n=400, delay=3)
    forward, backward = found(test, table), found(test, table, "y", "x")
    assert forward.verdict.startswith("Evidence that x drives y")
    assert backward.verdict.startswith("No evidence that y drives x")
    chosen = forward.settings["lags" if test is granger else "delay"]
    assert chosen == 3 or (test is ccm and 3 <= chosen < 3 + forward.settings["lags"])


@pytest.mark.parametrize("seed", range(5))
def test_cross_mapping_finds_the_direction_in_logistic_maps(seed):
    table = logistic_maps(seed)
    forward = found(ccm, table)
    assert forward.significant
    assert forward.curves["skill"][-1] > forward.curves["skill"][0] + 0.3
    assert not found(ccm, table, "y", "x").significant


@pytest.mark.parametrize("kind", ["white noise", "autocorrelated"])
def test_cross_mapping_seldom_reverses_a_strong_driver(kind):
    results = [found(ccm, pair(kind, seed, coupling=1), "y", "x") for seed in range(20)]
    assert sum(result.details["p_skill"] <= 0.05 for result in results) >= 15
    assert sum(result.significant for result in results) <= binom.ppf(0.999, 20, 0.05)


def test_predator_and_prey_cross_map_both_ways_with_no_clear_leader(data_dir):
    table = read_table(data_dir / "causal/paramecium_didinium.csv")
    both = diagram(table, ["paramecium", "didinium"], method="ccm")
    assert both.pairs.link.tolist() == ["<->"]
    assert all("cannot tell which series leads" in each.verdict for each in both.results.values())


def test_rain_drives_the_narraguagus_and_not_the_reverse(data_dir):
    table = read_table(data_dir / "causal/narraguagus_daily.csv")
    assert granger(table, cause="precip_mm", effect="flow_cfs", time="date").p_value < 0.01
    assert granger(table, cause="flow_cfs", effect="precip_mm", time="date").p_value > 0.1


def test_a_chain_and_a_common_driver_are_recovered():
    diagrams = [diagram(five_series(seed), list("abcde")) for seed in range(10)]
    assert all(set(each.arrows) >= FIVE_ARROWS for each in diagrams)
    # About one diagram in twenty is expected to have a false arrow.
    assert sum(len(each.arrows) - 4 for each in diagrams) <= 3
    assert set(diagrams[0].arrows) == FIVE_ARROWS
    assert granger(five_series(0), cause="d", effect="e").significant


@pytest.mark.parametrize("method", ["granger", "te", "ccm"])
def test_a_diagram_names_each_kind_of_link(method):
    table = pair("white noise", 1, coupling=2, n=200).assign(z=pair("white noise", 2).x)
    links = diagram(table, ["y", "x", "z"], method=method).pairs
    assert links.to_numpy().tolist() == [["y", "<-", "x"], ["y", "none", "z"], ["x", "none", "z"]]


def test_feedback_is_one_link_both_ways():
    table = pair("white noise", 0, coupling=1)
    table["x"] += 0.5 * table.y.shift(2, fill_value=0)
    assert diagram(table, ["x", "y"]).pairs.link.tolist() == ["<->"]


def test_transfer_entropy_of_noise_is_shown_unclipped_with_its_null():
    tables = [pair("white noise", seed) for seed in range(8)]
    results = [found(transfer_entropy, table, raw=True) for table in tables]
    lowest = min(results, key=lambda result: result.statistic)
    assert lowest.statistic < 0
    assert lowest.p_value > 0.5
    assert f"bits = {lowest.statistic:.4g}" in str(lowest)
    assert f"null_mean = {np.mean(lowest.curves['null']):.3g}" in str(lowest).replace("\n", " ")


def test_words_are_symbols():
    table = pair("white noise", 0, coupling=2)
    words = table.assign(
        x=np.where(table.x > 0, "wet", "dry"), y=np.where(table.y > 0, "up", "down")
    )
    result = found(transfer_entropy, words)
    assert result.significant
    codes = table.assign(x=table.x > 0, y=table.y > 0)
    assert result.statistic == pytest.approx(found(transfer_entropy, codes).statistic)


@each_test
def test_units_and_the_order_of_rows_do_not_matter(test):
    table = pair("with gaps", 3, coupling=0.5)
    other = table.assign(x=1e-6 * table.x, y=1e4 * table.y + 1e7).sample(frac=1, random_state=0)
    first, second = found(test, table), found(test, other)
    assert second.statistic == pytest.approx(first.statistic, rel=1e-6)
    assert second.p_value == pytest.approx(first.p_value, rel=1e-5)
