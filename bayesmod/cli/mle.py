"""Fit the model of a study file by maximum likelihood."""

import argparse
import json

from bayesmod.cli.options import NOT_CONVERGED, add_seed, add_study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    parser.add_argument("--profile", action="store_true", help="add profile intervals")
    parser.add_argument("--starts", type=int, metavar="N", help="how many climbs to make")
    add_seed(parser, default=0)


def run(arguments: argparse.Namespace) -> int:
    from bayesmod.study.file import read_study

    study = read_study(arguments.study)
    tables = study.tables(arguments.data_dir)

    from bayesmod.evaluation.reading.residuals import residuals
    from bayesmod.inference.likelihood.maximum import mle

    with study.errors():
        result = mle(study.model, tables, starts=arguments.starts, seed=arguments.seed)
        # First, because a profile may come upon a higher maximum.
        profiles = result.intervals(method="profile") if arguments.profile else None
        left = residuals(result)
    if arguments.json:
        record = result.to_dict() | {"pattern": left.has_pattern, "residuals": left.verdict}
        if profiles is not None:
            record["profile_intervals"] = json.loads(
                profiles.to_json(orient="index", double_precision=15)
            )
        print(json.dumps(record, indent=2, allow_nan=False))
    else:
        print(f"{result}\n{left.verdict}")
        if profiles is not None:
            print(f"\n95% profile intervals\n{profiles.to_string(index_names=False)}")
    return 0 if result.converged else NOT_CONVERGED
