"""Write report.html for a saved fit."""

import argparse
from pathlib import Path

from bayesmod.cli import saved_fits


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("fit", type=Path, metavar="FIT", help="a saved fit")
    saved_fits.add_studies(parser)


def run(arguments: argparse.Namespace) -> None:
    (fit,) = saved_fits.load_fits([arguments.fit], arguments.study)

    from bayesmod.inference.store import REPORT
    from bayesmod.report.fit_report import write_report

    write_report(fit, arguments.fit / REPORT, f"Calibration of {arguments.fit.resolve().name}")
    print(f"Report: {arguments.fit / REPORT}")
