"""One Dask worker against two, on a simulator that waits 50 ms a run. The data are simulated."""

import time

import numpy as np
import pandas as pd
from distributed import LocalCluster

import bayesmod as bm

TIMES = np.arange(12) / 2
TABLE = pd.DataFrame({"t": TIMES, "y": np.random.default_rng(0).normal(np.exp(-0.4 * TIMES), 0.03)})


def model(seconds):
    def decay(k, t):
        time.sleep(seconds)
        return np.exp(-k * t)

    return bm.Model(bm.Simulator(decay), bm.observe("y", sd=0.03), priors={"k": "between(0.1, 1)"})


def main():
    options = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    print("| Workers | Runs | Seconds | Mean of k |\n|--:|--:|--:|--:|")
    for workers in (1, 2):
        with LocalCluster(
            n_workers=workers, scheduler_kwargs={"dashboard": False}, **options
        ) as cluster:
            where = {"scheduler": cluster.scheduler_address, "seed": 1, "progress": False}
            bm.sample(model(0), TABLE, max_draws=10, **where)  # The workers import and compile.
            started = time.perf_counter()
            fit = bm.sample(model(0.05), TABLE, chains=2, max_draws=100, **where)
            seconds = time.perf_counter() - started
        runs, mean = fit.idata.attrs["evaluations"], fit.summary().loc["k", "mean"]
        print(f"| {workers} | {runs} | {seconds:.1f} | {mean:.10f} |", flush=True)


if __name__ == "__main__":
    main()
