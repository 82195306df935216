"""False positives and power of the causal tests at the 5% level, with default settings.

Usage: python benchmarks/causal_error_rates.py [--pairs N] [--coupled N] [--kinds KIND...]
"""

import argparse
import sys
from pathlib import Path

from bayesmod.causal.diagrams import TESTS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from simulated_series import HARDER_KINDS, KINDS, pair


def share_found(test, kind, count, coupling, length, surrogates):
    options = {"cause": "x", "effect": "y", "by": "site" if kind == "ten sites" else None}
    options |= {"samples": 1} if test is TESTS["ccm"] else {}  # only the plot uses the samples
    found = 0
    for seed in range(count):
        if test is not TESTS["granger"]:
            options |= {"seed": seed, "surrogates": surrogates}
        found += test(pair(kind, seed, coupling, n=length), **options).significant
    return f"{found / count:.1%}" if count else "-"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pairs", type=int, default=500)
    parser.add_argument("--coupled", type=int, default=50)
    parser.add_argument("--length", type=int, default=120)
    parser.add_argument("--surrogates", type=int, help="19 make a quick, valid test at 5%%")
    parser.add_argument("--kinds", nargs="+", choices=KINDS + HARDER_KINDS, default=KINDS)
    parser.add_argument("--methods", nargs="+", default=list(TESTS))
    arguments = parser.parse_args()
    print("| Pairs |", *(f"{name}: false | power |" for name in arguments.methods))
    print("|---" * (1 + 2 * len(arguments.methods)) + "|")
    for kind in arguments.kinds:
        cells = [
            share_found(TESTS[name], kind, count, coupling, arguments.length, arguments.surrogates)
            for name in arguments.methods
            for count, coupling in [(arguments.pairs, 0.0), (arguments.coupled, 0.5)]
        ]
        print(f"| {kind} | {' | '.join(cells)} |", flush=True)
