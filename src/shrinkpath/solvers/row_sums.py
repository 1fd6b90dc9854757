"""A loss's sums over dense rows. Each block of rows is used up while it is in the cache."""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.families.derivatives import (
    CURVATURE,
    DEVIANCE,
    PARTS,
    RESIDUAL,
    RESPONSE,
    Form,
    differentiate,
)
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.linalg.routines import add_gram
from shrinkpath.linalg.simd.lanes import aligned_empty
from shrinkpath.linalg.simd.thin import combine_rows, correlate_rows
from shrinkpath.linalg.vectors import add_multiple, copy, dot, fill
from shrinkpath.runtime.kernel import kernel, subroutine

# A block has about this many cells. The products of a Hessian need more rows than the fewest.
_BLOCK_CELLS, _FEWEST_ROWS, _MOST_ROWS, _FEWEST_SCALED_ROWS = 2**14, 64, 256, 128


class Rows(NamedTuple):
    """A `Loss` as kernels take it."""

    form: Form
    matrix: Matrix
    Y: Matrix
    shares: Vector
    offset: Vector
    """Empty if there is none."""
    entries: Indices


class Space(NamedTuple):
    """Room for the work of one thread. An *output* is one response of one fit."""

    block: Stack
    etas: Matrix
    """A row for each output, as in the next two."""
    coef: Matrix
    gradients: Stack
    """Their sums so far, and those of the block."""
    scaled: Stack

    @classmethod
    def empty(cls, rows: Rows, fits: int, for_hessians: bool) -> "Space":
        (n, width), responses = rows.matrix.shape, len(rows.Y)
        height = min(max(_BLOCK_CELLS // (width + 1), _FEWEST_ROWS), _MOST_ROWS, n + 31) // 32 * 32
        outputs, depth = fits * responses, -(-_FEWEST_SCALED_ROWS // (height or 1)) * height
        scaled = np.empty((min(responses, 2), depth * for_hessians, len(rows.entries)))
        block, etas = np.empty((PARTS, responses, height)), aligned_empty(outputs, height)
        by_column, etas[:] = np.empty((3, outputs, width)), 0.0
        return cls(block, etas, by_column[0], by_column[1:], scaled)


@subroutine
def fill_sums(
    rows: Rows, first: int, stop: int, coef: Matrix, sums: Matrix, hessian: Stack, space: Space
) -> None:
    """Fill each row of `sums` with the gradient at that row of `coef`, and then the value.

    Or, if `sums` has no rows, fill the upper triangle of `hessian[0]`, at the one row of `coef`.
    Several responses need `hessian[1]` for work.
    """
    responses, width, entries = len(rows.Y), rows.matrix.shape[1], rows.entries
    outputs, block, height = len(coef) * responses, space.block, space.block.shape[2]
    etas, by_output = space.etas[:outputs], space.coef[:outputs]
    gradients, more = space.gradients[0, :outputs], space.gradients[1, :outputs]
    fill(by_output.reshape(-1), 0.0)
    fill(gradients.reshape(-1), 0.0)
    fill(sums.reshape(-1), 0.0)
    fill(hessian.reshape(-1)[: 0 if len(sums) else hessian.size], 0.0)
    for e in range(len(entries)):
        column, response = divmod(entries[e], responses) if responses > 1 else (e, 0)
        for fit in range(len(coef)):
            by_output[fit * responses + response, column] = coef[fit, e]

    for top in range(first, stop, height):
        count = min(height, stop - top)
        X, shares = rows.matrix[top : top + count], rows.shares[top : top + count]
        correlate_rows(etas, by_output, X, width)
        for c in range(responses):
            copy(block[RESPONSE, c, :count], rows.Y[c, top:])
        for fit in range(len(coef)):
            eta = etas[fit * responses : (fit + 1) * responses]
            for c in range(responses if len(rows.offset) else 0):
                add_multiple(eta[c, :count], 1.0, rows.offset[top:])
            differentiate(rows.form, eta, block, fit == 0)
            for c in range(responses if len(sums) else 0):
                sums[fit, -1] += dot(shares, block[DEVIANCE, c]) / 2
                weighted, residual = eta[c], block[RESIDUAL, c]
                for i in range(count):
                    weighted[i] = shares[i] * residual[i]
        if len(sums):
            combine_rows(more, etas, X, width)
            add_multiple(gradients.reshape(-1), 1.0, more.reshape(-1))
            continue
        filled = (top - first) % space.scaled.shape[1]
        _scale(X, shares, entries, block, space.scaled, filled)
        if filled + count == space.scaled.shape[1] or top + count == stop:
            for part in range(len(space.scaled)):
                add_gram(space.scaled[part], filled + count, 1.0, hessian[part])

    for e in range(len(entries)):
        column, response = divmod(entries[e], responses) if responses > 1 else (e, 0)
        for fit in range(len(sums)):
            sums[fit, e] = gradients[fit * responses + response, column]
    if responses > 1 and not len(sums):
        classes = gradients.reshape(-1)[: len(entries)]
        for e in range(len(entries)):
            classes[e] = entries[e] % responses
        for e in range(len(entries)):
            within, between, others = hessian[0, e, e:], hessian[1, e, e:], classes[e:]
            for j in range(len(within)):
                within[j] = within[j] if others[j] == others[0] else -between[j]


@subroutine
def _scale(
    X: Matrix, shares: Vector, entries: Indices, block: Stack, scaled: Stack, filled: int
) -> None:
    """Rows whose products give the Hessian within a class and, less the sign, between classes."""
    responses = block.shape[1]
    for c in range(responses):
        roots, means = block[CURVATURE, c], block[RESIDUAL, c]
        for i in range(len(shares)):
            roots[i] = math.sqrt(roots[i] * shares[i])
        for i in range(len(shares) if responses > 1 else 0):
            means[i] = (block[RESPONSE, c, i] - means[i]) * math.sqrt(shares[i])
    for i in range(len(X) if responses == 1 else 0):
        row, source, root = scaled[0, filled + i], X[i], block[CURVATURE, 0, i]
        for j in range(len(row)):
            row[j] = root * source[j]
    for e in range(len(entries) if responses > 1 else 0):
        column, c = divmod(entries[e], responses)
        for i in range(len(X)):
            scaled[0, filled + i, e] = X[i, column] * block[CURVATURE, c, i]
            scaled[1, filled + i, e] = X[i, column] * block[RESIDUAL, c, i]


@kernel
def sum_rows(
    rows: Rows, first: int, stop: int, coef: Matrix, sums: Matrix, hessian: Stack, space: Space
) -> None:
    fill_sums(rows, first, stop, coef, sums, hessian, space)
