"""Check a saved fit against its data and its priors."""

import argparse
from pathlib import Path

from bayesmod.cli import saved_fits
from bayesmod.cli.options import add_seed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", type=Path, metavar="FIT", help="a saved fit")
    saved_fits.add_studies(parser)
    add_seed(parser, default=0)


def run(arguments: argparse.Namespace) -> None:
    (fit,) = saved_fits.load_fits([arguments.fit], arguments.study)

    from bayesmod.evaluation.checks import check

    print(check(fit, seed=arguments.seed))
