"""Time the causal tests beside statsmodels and pyEDM, and as the series grows.

Usage: python benchmarks/time_causal.py [peers] [sizes]
"""

import subprocess
import sys
from pathlib import Path

import numpy as np
from measure import print_table, seconds_per_call

from bayesmod.causal import ccm, granger

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_series import logistic_maps, pair

# A fresh process for each test and size, so that the peak memory is its own.
ONE_SIZE = """
import resource, sys, time
import numpy as np, pandas as pd
from bayesmod.causal.diagrams import TESTS
test, n = TESTS[sys.argv[1]], int(sys.argv[2])
x, noise = np.random.default_rng(0).normal(size=(2, n))
days = pd.date_range("1750-01-01", periods=n)
table = pd.DataFrame({"date": days, "x": x, "y": noise + np.roll(x, 1)})
test(table[:100], cause="x", effect="y")
started = time.perf_counter()
assert test(table, cause="x", effect="y").significant
print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024)
"""


def granger_row(n, lags):
    from statsmodels.tsa.stattools import grangercausalitytests

    table = pair("autocorrelated", 0, 0.1, n=n).drop(columns="date")

    def ours():
        return granger(table, cause="x", effect="y", lags=lags, raw=True).statistic

    def theirs():
        return grangercausalitytests(table[["y", "x"]], [lags])[lags][0]["ssr_ftest"][0]

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-8)
    return row(f"Granger, {n:,} points, {lags} lags", "statsmodels", ours, theirs, rounds=5)


def ccm_row(n, samples=100):
    """One call of pyEDM maps both ways, so both of our directions are timed."""
    from pyEDM import CCM

    table = logistic_maps(0, n)
    sizes = np.linspace(n // 20, n - n // 20, 10).astype(int).tolist()
    timed = table.assign(time=range(n))[["time", "x", "y"]]
    skills = {}

    def ours():
        options = {"lags": 3, "library_sizes": sizes, "samples": samples, "surrogates": 19}
        skills["ours"] = [
            ccm(table, cause=cause, effect=effect, raw=True, **options).curves["skill"]
            for effect, cause in ["xy", "yx"]
        ]

    def theirs():
        curves = CCM(timed, columns="x", target="y", libSizes=sizes, sample=samples, E=3, seed=1)
        skills["theirs"] = curves[["x:y", "y:x"]].to_numpy().T

    cells = row(f"CCM, {n:,} points, 10 sizes, {samples} samples", "pyEDM", ours, theirs, rounds=1)
    np.testing.assert_allclose(skills["ours"], skills["theirs"], atol=0.03)
    return cells


def row(job, peer, ours, theirs, rounds):
    mine, other = seconds_per_call([ours, theirs], rounds=rounds)
    return [job, f"{1e3 * mine:,.2f} ms", f"{peer}, {1e3 * other:,.2f} ms", f"{other / mine:.1f}"]


def time_and_memory(method, n):
    output = subprocess.check_output([sys.executable, "-c", ONE_SIZE, method, str(n)])
    seconds, megabytes = map(float, output.split())
    return f"{seconds:.2g} s, {megabytes:.0f} MB"


if __name__ == "__main__":
    parts = sys.argv[1:] or ["sizes", "peers"]
    if "sizes" in parts:
        sizes = 1000, 10_000, 100_000
        rows = [
            [name, *(time_and_memory(name, n) for n in sizes)] for name in ("granger", "te", "ccm")
        ]
        print_table(["Test", *(f"{n:,} points" for n in sizes)], rows)
    if "peers" in parts:
        rows = [granger_row(n, 4) for n in (1000, 10_000, 100_000)]
        print_table(["Job", "bayesmod", "Peer", "Ratio"], [*rows, ccm_row(1000)])
