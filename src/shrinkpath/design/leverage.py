"""Each row's place among a design's singular directions, a block of rows at a time."""

from collections.abc import Callable
from typing import NamedTuple, TypeVar

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.sample import dense
from shrinkpath.linalg.arrays import Matrix, Vector
from shrinkpath.runtime.threads import parallel_map

Result = TypeVar("Result")

_BLOCK_CELLS = 2**17


class RowScores(NamedTuple):
    """Rows of the uncompressed design, each times the root of its share of the weight."""

    scores: Matrix
    """(rows, rank): their rows of U."""
    responses: Matrix
    """(rows, responses): what the intercept and the kept columns leave."""
    fixed_leverage: Vector
    """The leverage that the intercept and the kept columns give them."""
    shares: Vector


def map_row_scores(design: Design, function: Callable[[RowScores], Result]) -> list[Result]:
    """`function` of each block of the sample's rows, for a design of all of them."""
    sample, standardizer, spectrum = design.sample, design.standardizer, design.spectrum
    shares = sample.weights_of(sample.rows) / design.weight
    centring = shares * design.options.fit_intercept
    if design.sample_rows is not None and spectrum.left is not None:
        leverage = centring + (design.kept_directions**2).sum(axis=0)
        return [function(RowScores(spectrum.left, design.Y.T, leverage, shares))]

    rank, kept, responses = len(spectrum.singular), len(standardizer.kept), len(design.Y)
    cells = (rank + kept + responses) * sample.X.shape[1]
    design.budget.require(6 * cells, f"The leverages on {design.p:,} columns")
    directions = np.zeros((rank + kept + responses, design.p))
    directions[:rank] = spectrum.expand(design, np.diag(1 / spectrum.singular))
    kept_coef = None
    if standardizer.kept_fit is not None and standardizer.kept_scores is not None:
        kept_coef = np.vstack(
            (np.zeros((rank, kept)), standardizer.kept_scores, standardizer.kept_fit[design.p :])
        )
    used, coef = standardizer.to_user(np.arange(design.p), directions, kept_coef)
    p = sample.X.shape[1]
    mapping = np.zeros((p, len(coef)))
    mapping[used] = coef.T

    def block(at: slice) -> Result:
        rows, roots = sample.rows[at], np.sqrt(shares[at, None])
        centred = dense(sample.block(rows))
        centred -= standardizer.centre[:p]
        centred *= roots
        scores = centred @ mapping
        left = (sample.Y[rows] - standardizer.centre[p:]) * roots - scores[:, rank + kept :]
        leverage = centring[at] + (scores[:, rank : rank + kept] ** 2).sum(axis=1)
        return function(RowScores(scores[:, :rank], left, leverage, shares[at]))

    # Callers make a hundred or so numbers of their own from each row.
    height = max(_BLOCK_CELLS // (p + 100), 256)
    blocks = [slice(start, start + height) for start in range(0, design.n, height)]
    return parallel_map(block, blocks, design.n * p * (rank + 100))
