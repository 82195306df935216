"""Calibrate Yasso20 on simulated litterbags. It needs no network and no files."""

import argparse
from pathlib import Path

from bayesmod.cli.options import add_seed
from bayesmod.cli.run import finish


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default=Path("demo_fit"), metavar="DIR", help="default: demo_fit"
    )
    add_seed(parser, default=1)


def run(arguments: argparse.Namespace) -> int:
    from bayesmod.inference.sampling import sample
    from bayesmod.inference.store import check_destination
    from bayesmod.inference.summary import format_table
    from bayesmod.study.demo import simulated_litterbags

    check_destination(arguments.out)
    model, simulation = simulated_litterbags(arguments.seed)
    print(f"Calibrating Yasso20 on {len(simulation.data)} SIMULATED litterbags, not field data.\n")
    fit = sample(model, simulation.data, seed=arguments.seed)
    fit.save(arguments.out)

    table = fit.summary().loc[list(simulation.values)]
    table.insert(0, "true", list(simulation.values.values()))
    inside = table["true"].between(table["q05"], table["q95"]).sum()
    print(format_table(table).to_string())
    print(f"\nThe true value is inside the 90% interval for {inside} of {len(table)} parameters.")
    print(fit.verdict)
    return finish(fit, arguments.out, "Yasso20 on simulated litterbags")
