"""What a benchmark job is. Each `jobs_*.py` module lists its own in `JOBS`.

The peers' environment imports these modules too, so contestants import what they need themselves.
"""

import importlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np


class Job(NamedTuple):
    """A contestant is a function of (X, y) that returns the call to time, or R code.

    Only the call is timed. R code sees `X`, `y` and, if the job has one, `grid`.
    """

    name: str
    data: str
    goal: float
    ours: Callable
    peers: dict[str, Callable | str]
    accuracy: Callable[[Any, Any, Any], float] | None = None
    """From X, y and the result of our call."""
    accuracy_name: str = ""
    grid: Callable | None = None
    """From X and y, the penalties for R."""
    seconds: float = 60.0
    """The time limit of each contestant's process."""

    @property
    def key(self):
        return f"{self.name}: {self.data}"


def all_jobs():
    modules = sorted(path.stem for path in Path(__file__).parent.glob("jobs_*.py"))
    return {job.key: job for name in modules for job in importlib.import_module(name).JOBS}


def standardise(X):
    """What a peer that does not standardise has to do first."""
    Z = X - X.mean(axis=0)
    Z /= np.sqrt(np.einsum("ij,ij->j", Z, Z) / len(Z))
    return Z
