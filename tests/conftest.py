"""Fixtures for the real data sets and R's answers, which live beside the checkout."""

import os
from pathlib import Path

import pytest
from references import References

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(scope="session")
def shared():
    """The folder ../shared. Without it a test skips, or fails if SHRINKPATH_NO_SKIPS is set."""
    if not (SHARED / "reference").is_dir():
        stop = pytest.fail if os.environ.get("SHRINKPATH_NO_SKIPS") else pytest.skip
        stop("needs the data sets and R's answers in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def references(shared):
    return References(shared)


def pytest_addoption(parser):
    parser.addoption("--problems", type=int, default=300, help="random problems per property test")


@pytest.fixture(scope="session")
def seeds(request):
    return range(request.config.getoption("--problems"))
