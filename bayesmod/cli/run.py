"""Calibrate the model of a study file, and save the fit."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from bayesmod.cli.options import NOT_CONVERGED, add_seed, add_study

if TYPE_CHECKING:
    from bayesmod.inference.fit import Fit


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_study(parser)
    parser.add_argument(
        "--out",
        type=Path,
        metavar="FIT",
        help="the fit's folder (default: the study's name + _fit)",
    )
    parser.add_argument("--method", choices=["nuts"], help="the sampler")
    add_seed(parser)
    parser.add_argument("--max-draws", type=int, metavar="N", help="for each chain, at most")
    parser.add_argument("--no-report", action="store_true", help="do not write report.html")


def run(arguments: argparse.Namespace) -> int:
    from bayesmod.study.file import read_study

    study = read_study(arguments.study)
    tables = study.tables(arguments.data_dir)
    folder = arguments.out or Path(f"{study.name}_fit")

    from bayesmod.inference.store import check_destination

    check_destination(folder)

    from bayesmod.inference.sampling import sample

    limit = {} if arguments.max_draws is None else {"max_draws": arguments.max_draws}
    with study.errors():
        fit = sample(study.model, tables, method=arguments.method, seed=arguments.seed, **limit)
    fit.save(folder)
    print(fit)
    return finish(fit, folder, None if arguments.no_report else f"Calibration of {study.name}")


def finish(fit: Fit, folder: Path, report_title: str | None) -> int:
    """Add the report to a saved fit, say where it all is, and give the exit status."""
    print(f"Saved in {folder}")
    if report_title:
        from bayesmod.inference.store import REPORT
        from bayesmod.report.fit_report import write_report

        write_report(fit, folder / REPORT, report_title)
        print(f"Report: {folder / REPORT}")
    return 0 if fit.converged else NOT_CONVERGED
