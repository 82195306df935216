"""Arguments and exit statuses that several commands share."""

import argparse
from pathlib import Path

from bayesmod.errors import InputError

BAD_INPUT, NOT_CONVERGED, INTERRUPTED = 2, 3, 130


def add_study(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, metavar="STUDY", help="a TOML study file")
    parser.add_argument(
        "--data-dir", type=Path, metavar="DIR", help="where the study's data paths start"
    )


def add_seed(parser: argparse.ArgumentParser, default: int | None = None) -> None:
    def seed(text: str) -> int:
        if int(text) < 0:
            raise ValueError
        return int(text)

    parser.add_argument("--seed", type=seed, default=default, metavar="N", help="to repeat a run")


def add_scheduler(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--scheduler", metavar="ADDRESS", help="a Dask scheduler, in place of this machine's cores"
    )


def protect_inputs(out: Path, *inputs: Path | str) -> None:
    if out.exists() and any(Path(path).exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out}: this is also an input, and would be lost. Choose another --out.")
