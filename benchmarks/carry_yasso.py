"""Fit Yasso to half the rows, then to the rest with that posterior as the prior.

Prints how far the result is from the reference posterior of all rows, in its sds.
"""

import os
from pathlib import Path

import pandas as pd

import bayesmod as bm

study = bm.read_study(Path(__file__).parents[1] / "models" / "yasso20_global" / "study.toml")
tables = study.tables()
first = bm.sample(study.model, {name: table[::2] for name, table in tables.items()}, seed=1)
carried = study.model.replace(priors=bm.prior.from_fit(first))
second = bm.sample(carried, {name: table[1::2] for name, table in tables.items()}, seed=1)

path = Path(os.environ["BAYESMOD_DATA"], "yasso", "reference_posterior.csv")
joint = pd.read_csv(path, index_col=0)
found, half = (fit.summary().loc[joint.index] for fit in (second, first))
gaps = (found["mean"] - joint["mean"]) / joint["sd"]
print(second.verdict, "\n")
print("| Parameter | Shift of the mean | Ratio of sds | First half's distance, in its sds |")
print("|---|---|---|---|")
for name in gaps.abs().sort_values(ascending=False).index:
    ratio = found.loc[name, "sd"] / joint.loc[name, "sd"]
    distance = (half.loc[name, "mean"] - joint.loc[name, "mean"]) / half.loc[name, "sd"]
    print(f"| {name} | {gaps[name]:+.2f} | {ratio:.2f} | {distance:+.1f} |")
