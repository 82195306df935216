import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def data_dir():
    """The folder of reference data, which is not part of the repository."""
    if not os.environ.get("BAYESMOD_DATA"):
        pytest.skip("set BAYESMOD_DATA to the folder of reference data")
    return Path(os.environ["BAYESMOD_DATA"])


@pytest.fixture(scope="session")
def models_dir():
    return Path(__file__).parents[1] / "models"


@pytest.fixture
def command(capsys):
    """Run the command line in this process. Gives the status, the output and the errors."""
    from bayesmod.cli.main import main

    def run(*arguments):
        status = main([str(argument) for argument in arguments])
        return status, *capsys.readouterr()

    return run


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("BAYESMOD_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"no test may skip here: {report.longrepr}"
    return report
