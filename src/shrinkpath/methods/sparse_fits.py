"""Gather fits that each use a few columns into a path."""

from typing import Any, NamedTuple

import numpy as np

from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.methods.path import DesignPath


class SparseFit(NamedTuple):
    columns: Indices
    coef: Vector
    error: float


def path_of(fits: list[SparseFit], first: int = 0, **per_fit: Any) -> DesignPath:
    """The path of these fits, counted from `first`. Each column is one degree of freedom."""
    sizes = np.array([len(fit.columns) for fit in fits])
    entries = np.concatenate([fit.columns for fit in fits])
    used = np.bincount(entries) > 0
    coef = np.zeros((len(fits), 1, np.count_nonzero(used)))
    rows, places = np.repeat(np.arange(len(fits)), sizes), (used.cumsum() - 1)[entries]
    coef[rows, 0, places] = np.concatenate([fit.coef for fit in fits])
    counts = np.arange(first, first + len(fits), dtype=float)
    errors = np.array([fit.error for fit in fits])
    return DesignPath(counts, np.flatnonzero(used), coef, errors, sizes.astype(float), per_fit)


def term_starts(terms: Indices) -> Indices:
    """The first column of each term, and then the number of columns."""
    return np.flatnonzero(np.diff(terms, prepend=-1, append=-2)) if len(terms) else np.zeros(1, int)
