"""Cross-validate the model of a study file."""

import argparse

from bayesmod.cli import saved_fits
from bayesmod.cli.options import NOT_CONVERGED, add_scheduler, add_seed, add_study


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser)
    parser.add_argument("--folds", type=int, metavar="N", help="by default 10, of random rows")
    scheme = parser.add_mutually_exclusive_group()
    scheme.add_argument("--leave-out", metavar="COLUMN", help="leave out each of its values")
    scheme.add_argument("--future", metavar="COLUMN", help="predict later times from earlier")
    parser.add_argument(
        "--against",
        nargs="+",
        default=[],
        metavar="NAME",
        help="also score random_forest, boosted_trees, svm or neural_network",
    )
    parser.add_argument("--features", nargs="+", metavar="COLUMN", help="what those may see")
    saved_fits.add_outputs(parser)
    add_scheduler(parser)
    add_seed(parser, default=0)


def run(arguments: argparse.Namespace) -> int:
    from bayesmod.study.file import read_study

    saved_fits.check_report_path(arguments.report)
    study = read_study(arguments.study)
    tables = study.tables(arguments.data_dir)

    from bayesmod.evaluation.cross_validation import cross_validate

    names = ("folds", "leave_out", "future", "against", "features", "seed", "scheduler")
    with study.errors():
        scores = cross_validate(study.model, tables, **{k: getattr(arguments, k) for k in names})
    table = scores.table.assign(scheme=scores.scheme, converged=scores.converged)
    saved_fits.show(arguments, scores, saved_fits.records(table))
    return 0 if scores.converged else NOT_CONVERGED
