"""Least squares (ESL 3.2), revealing the rank."""

from dataclasses import dataclass, replace

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions
from shrinkpath.linalg import systems
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.linalg.conditioning import LARGEST_SAFE_CONDITION
from shrinkpath.linalg.qr_update import back_substitute
from shrinkpath.methods.path import DesignPath, LeftOut, Method
from shrinkpath.methods.ridge import SMALLEST_FACTORED, Ridge
from shrinkpath.runtime.kernel import kernel

_NO_PENALTY = np.zeros(1)
# Up to this condition number, each correction gains four digits or more.
_LARGEST_CORRECTED = 1e11
_CORRECTIONS = 2


@dataclass(frozen=True)
class LeastSquares(Method):
    """A column that depends on earlier ones is left out.

    If that would be an arbitrary pick among exact fits, the smallest exact fit is used instead.
    """

    def pose(self, options: DesignOptions) -> DesignOptions:
        """Every column is in the model and unpenalised already."""
        return replace(options, keep=()) if options.keep else options

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        if design.interpolates:
            return _smallest_exact_fit(design) or Ridge().path(design, _NO_PENALTY)
        columns, _, rotated = design.ordered_factor
        rank, responses = len(columns), rotated[:, design.p :]
        coef = responses[:rank].T.copy()
        _back_substitute(rotated, coef)
        error = np.array([(responses[rank:] ** 2).sum()])
        return DesignPath(_NO_PENALTY, columns, coef[None], error, np.array([float(rank)]))

    def leave_one_out(self, design: Design, values: Vector) -> LeftOut:
        return Ridge().leave_one_out(design, _NO_PENALTY)


@kernel
def _back_substitute(triangle: Matrix, rows: Matrix) -> None:
    for i in range(len(rows)):
        back_substitute(triangle, rows.shape[1], rows[i])


def _smallest_exact_fit(design: Design) -> DesignPath | None:
    """Z' inverse(ZZ') y, which needs no decomposition if the rows are clearly independent."""
    rows, rank = design.sample_rows, design.rank_bound
    if rows is None or not SMALLEST_FACTORED <= rank < design.p or design.has_spectrum:
        return None
    root = design.short_gram.copy()
    typical = root.trace() / len(root)
    if design.n_fixed:
        # Centring and kept columns leave directions that neither Z nor y has. Fill them in.
        centring = np.sqrt(design.sample.weights_of(rows) / design.weight)
        empty = np.vstack((design.options.fit_intercept * centring, design.kept_directions))
        root += (typical * empty.T) @ empty
    condition = systems.cholesky_factor(root)
    if condition > min(_LARGEST_CORRECTED, typical / design.rank_tol.max() ** 2):
        return None
    coef = design.correlate(systems.solve(root, design.Y))
    for _ in range(_CORRECTIONS if condition > LARGEST_SAFE_CONDITION else 0):
        coef += design.correlate(systems.solve(root, design.Y - design.combine(coef)))
    return DesignPath(
        _NO_PENALTY, np.arange(design.p), coef[None], np.zeros(1), np.array([float(rank)])
    )


@dataclass(frozen=True)
class Empty(Method):
    """The model with no free column."""

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        coef, error = np.zeros((1, len(design.Y), 0)), design.variance.sum(keepdims=True)
        return DesignPath(np.zeros(1), np.arange(0), coef, error, np.zeros(1))
