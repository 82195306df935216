"""Write a study's table again, with simulated values in its observed columns."""

import argparse
from pathlib import Path

from bayesmod.cli.options import add_seed, add_study, protect_inputs
from bayesmod.errors import require_known


def add_arguments(parser: argparse.ArgumentParser) -> None:
    def assignment(text: str) -> tuple[str, float]:
        name, _, value = text.rpartition("=")
        return name.strip(), float(value)

    add_study(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE.csv")
    parser.add_argument(
        "--set",
        type=assignment,
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help="a parameter's true value; the rest are drawn from their priors",
    )
    parser.add_argument("--dataset", metavar="NAME", help="write only this data set")
    add_seed(parser)


def run(arguments: argparse.Namespace) -> None:
    import pandas as pd

    from bayesmod.data.columns import source_of
    from bayesmod.data.tables import write_table
    from bayesmod.study.file import read_study

    study = read_study(arguments.study)
    tables = study.tables(arguments.data_dir)
    protect_inputs(arguments.out, arguments.study, *map(source_of, tables.values()))
    chosen = [arguments.dataset] if arguments.dataset else list(study.model.datasets)
    require_known(chosen, study.model.datasets, "data set")

    from bayesmod.inference.simulation import simulate

    with study.errors():
        simulation = simulate(study.model, tables, dict(arguments.set), seed=arguments.seed)
    table = simulation.data[chosen[0]]
    if len(chosen) > 1:
        table = pd.concat([simulation.data[name].assign(dataset=name) for name in chosen])
    write_table(table.assign(simulated=True), arguments.out)
    print(f"Wrote {len(table)} simulated rows to {arguments.out}. The true values are:")
    for name, value in simulation.values.items():
        print(f"{name} = {value}")
