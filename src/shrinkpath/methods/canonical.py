"""Reduced-rank regression and curds and whey (ESL 3.7): shrinkage in canonical coordinates."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.methods.path import DesignPath, Method, require_room

# A combination of unit responses, or a correlation, that is smaller than this is rounding.
_NEGLIGIBLE = 1e-7
# Correlations this close to 1 are those of an exact fit.
_PERFECT = 1e-10


class Canonical(NamedTuple):
    correlations: Vector
    """Descending."""
    variates: Matrix
    """(pairs, rank): those of the columns, in the coordinates of the design's spectrum."""


def canonical(design: Design) -> Canonical:
    norms = np.sqrt(design.variance)
    varying = norms > design.standardizer.response_tol
    Y, fitted = (
        rows[varying] / norms[varying, None] for rows in (design.Y, design.spectrum.projection)
    )
    mixes, lengths, _ = np.linalg.svd(Y, full_matrices=False)
    real = lengths > _NEGLIGIBLE
    whitened = (mixes[:, real] / lengths[real]).T @ fitted
    _, correlations, variates = np.linalg.svd(whitened, full_matrices=False)
    # Wide data fits every combination exactly. Those that explain most of the responses go first.
    tied = correlations > 1 - _PERFECT
    if tied.sum() > 1:
        variates[tied] = (
            np.linalg.svd(fitted @ variates[tied].T, full_matrices=False).Vh @ variates[tied]
        )
    real = correlations > _NEGLIGIBLE
    return Canonical(np.where(tied, 1.0, correlations)[real], variates[real])


@dataclass(frozen=True)
class ReducedRank(Method):
    """Its df are the free parameters of a matrix of that rank, per response."""

    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        variates, r = canonical(design).variates, len(design.Y)
        ranks = (
            np.arange(len(variates) + 1.0) if values is None else np.minimum(values, len(variates))
        )
        df = ranks * (len(design.spectrum.singular) + r - ranks) / r
        return _shrunk(
            design,
            variates,
            np.tri(len(variates) + 1, len(variates), -1)[ranks.astype(int)],
            ranks,
            df,
        )


@dataclass(frozen=True)
class CurdsWhey(Method):
    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        (correlations, variates), rank = canonical(design), len(design.spectrum.singular)
        squares = correlations**2
        shares = squares / (squares + rank / design.n * (1 - squares))  # ESL equation 3.73
        df = np.array([rank * shares.sum() / len(design.Y)])
        return _shrunk(design, variates, shares[None], np.zeros(1), df)


def _shrunk(
    design: Design, variates: Matrix, shares: Matrix, values: Vector, df: Vector
) -> DesignPath:
    """A fit for each row of `shares`: how much of least squares it keeps along each variate."""
    spectrum = design.spectrum
    require_room(values, design.p * len(design.Y))
    loadings = spectrum.projection @ variates.T
    coef = (shares[:, None] * loadings) @ spectrum.expand(design, variates / spectrum.singular)
    outside = ((spectrum.projection - loadings @ variates) ** 2).sum()
    error = spectrum.leftover.sum() + outside + (1 - shares) ** 2 @ (loadings**2).sum(axis=0)
    return DesignPath(values, np.arange(design.p), coef, error, df)
