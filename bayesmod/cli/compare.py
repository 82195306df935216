"""Compare fits of the same rows by LOO, WAIC and AIC."""

import argparse
from contextlib import suppress
from pathlib import Path
from typing import Any

from bayesmod.cli import saved_fits
from bayesmod.cli.options import add_seed
from bayesmod.errors import InputError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fits", type=Path, nargs="+", metavar="FIT", help="two or more saved fits")
    parser.add_argument("--leave-out", metavar="COLUMN", help="leave out its values, not rows")
    parser.add_argument(
        "--refit", type=int, default=10, metavar="N", help="refit a model at most N times (10)"
    )
    parser.add_argument("--no-aic", action="store_true", help="skip the maximum likelihood")
    saved_fits.add_studies(parser)
    saved_fits.add_outputs(parser)
    add_seed(parser, default=0)


def run(arguments: argparse.Namespace) -> None:
    if len(arguments.fits) < 2:
        raise InputError("there is one fit, and nothing to compare it with. Give two or more.")
    saved_fits.check_report_path(arguments.report)
    names = saved_fits.names_of(arguments.fits)
    fits = dict(zip(names, saved_fits.load_fits(arguments.fits, arguments.study), strict=True))

    from bayesmod.evaluation.comparison import compare
    from bayesmod.evaluation.posteriors import compare_posteriors

    options = {"leave_out": arguments.leave_out, "refit": arguments.refit, "seed": arguments.seed}
    result = compare(fits, aic=not arguments.no_aic, **options)
    reported: list[Any] = [result]
    if arguments.report:
        with suppress(InputError):  # Models need share no parameter.
            reported.append(compare_posteriors({name: fits[name] for name in result.table.index}))
    saved_fits.show(arguments, result, saved_fits.records(result.table), reported)
