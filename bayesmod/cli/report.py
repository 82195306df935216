"""Write report.html for a saved fit."""

import argparse
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", type=Path, metavar="FIT", help="a saved fit")
    parser.add_argument("--study", type=Path, help="supplies the model's own Python again")


def run(arguments: argparse.Namespace) -> None:
    from bayesmod.inference.fit import load
    from bayesmod.inference.store import REPORT
    from bayesmod.study.file import read_study

    fit = load(arguments.fit)
    if arguments.study:
        fit.model = fit.runnable_model(read_study(arguments.study).model)

    from bayesmod.report.fit_report import write_report

    write_report(fit, arguments.fit / REPORT, f"Calibration of {arguments.fit.resolve().name}")
    print(f"Report: {arguments.fit / REPORT}")
