"""The global Yasso20 calibration, beside the same model in plain PyMC."""

import numpy as np
import pandas as pd
from measure import ROOT, empty_caches, gradient_call, print_table, run_study, seconds_per_call
from plain_yasso import BOX, CLIMATE, plain_model

import bayesmod as bm

STUDY = ROOT / "models/yasso20_global/study.toml"
# Rounded posterior means: the gradient's cost depends on how fast the pools decay.
POINT = {
    "aA": 0.45, "aW": 4.5, "aE": 0.11, "aN": 0.098, "aH": 0.0012, "pH": 0.0088,
    "pWA": 0.51, "pEW": 0.92, "pWN": 0.16, "w1": -0.19, "w2": -0.024, "w5": -0.0003,
    "b1": 0.175, "b2": -0.0026, "bN1": 0.188, "bN2": -0.0057, "bH1": 0.096, "bH2": -0.00025,
    "g": -1.64, "gN": -1.97, "gH": -7.7, "th1": -2.5, "th2": 1.18, "r": 0.257,
}  # fmt: skip
FRACTIONS = {
    "pWA_fraction": POINT["pWA"] / (1 - POINT["pH"]),
    "pWN_fraction": POINT["pWN"] / (1 - POINT["pH"] - POINT["pWA"]),
}


def ten_times(table):
    """Ten copies, each at sites a little warmer than the last."""
    months = CLIMATE[:12]
    return pd.concat(table.assign(**(table[months] + 0.01 * copy)) for copy in range(10))


def main():
    study = bm.read_study(STUDY)
    tables = study.tables()
    large = {name: ten_times(table) for name, table in tables.items()}
    function = plain_model(tables).logp_dlogp_function(ravel_inputs=True)
    function.set_extra_values({})
    logits = np.array(
        [np.log((POINT[k] - low) / (high - POINT[k])) for k, (low, high) in BOX.items()]
    )
    calls = [gradient_call(study.model, data, POINT | FRACTIONS) for data in (tables, large)]
    plain, ours, tenfold = seconds_per_call([lambda: function(logits), *calls])

    with empty_caches() as environment:
        cold, cold_memory = run_study(STUDY, environment=environment)
        runs = [run_study(STUDY, seed=seed, environment=environment) for seed in range(1, 6)]
    warm = sorted(seconds for seconds, _ in runs)
    print_table(
        ["", "Measured", "Against plain PyMC"],
        [
            ["Gradient, plain PyMC", f"{plain * 1e3:.1f} ms", ""],
            ["Gradient, bayesmod", f"{ours * 1e3:.3f} ms", f"{plain / ours:.0f} times as fast"],
            ["Gradient, ten times the rows and sites", f"{tenfold / ours:.1f} times the cost", ""],
            [
                "Whole command, warm, five seeds",
                f"{warm[2]:.1f} s ({warm[0]:.1f} to {warm[-1]:.1f})",
                f"{warm[2] / plain:.0f} gradients",
            ],
            ["Whole command, cold", f"{cold:.1f} s", f"{cold / plain:.0f} gradients"],
            [
                "Peak memory",
                f"{max(m for _, m in runs):.0f} MB warm, {cold_memory:.0f} MB cold",
                "",
            ],
        ],
    )


if __name__ == "__main__":
    main()
