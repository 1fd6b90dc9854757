"""Minimise a quadratic model of a loss plus a separable penalty, in a kernel.

The fixed coefficients are eliminated, and the solver of squared error finds the others. Each fit
of a batch has a *slot*, which keeps its factor from step to step.
"""

import math
from typing import NamedTuple

import numpy as np

from shrinkpath.linalg.arrays import IndexMatrix, Indices, Matrix, Stack, Vector
from shrinkpath.linalg.cholesky import cholesky
from shrinkpath.linalg.qr_update import back_substitute, forward_substitute
from shrinkpath.linalg.simd.transpose import mirror_upper
from shrinkpath.linalg.vectors import add_multiple, copy, dot, fill
from shrinkpath.penalties.base import Parameters
from shrinkpath.runtime.kernel import inlined, subroutine
from shrinkpath.solvers.columns import GRAM, Columns
from shrinkpath.solvers.hessian import Hessian
from shrinkpath.solvers.newton import take_rounds

_NO_ENTRIES, _NO_FACTOR = np.empty(0, np.int32), -1
# A step that is cut short still lowers the model.
_MOST_ROUNDS = 300
# The rows of `Model.vectors`, after those that `take_rounds` uses.
_SQUARES, _NORMS, _ORIGIN, _RESIDUAL, _FOUND, _SPARE = range(9, 15)


class Model(NamedTuple):
    head: Matrix
    """The rows of the Hessian's Cholesky factor that belong to the fixed coefficients."""
    gram: Matrix
    """The Hessian of the others, once those are eliminated."""
    vectors: Matrix
    factors: Stack
    """By slot, as are the next three."""
    active: IndexMatrix
    curvatures: Matrix
    ridges: Matrix
    sizes: Indices
    """The columns in each slot's factor, and then the slot that was used last."""
    every: Indices
    progress: Indices

    @classmethod
    def empty(cls, n_fixed: int, width: int, slots: int) -> "Model":
        return cls(
            head=np.empty((n_fixed, n_fixed + width)),
            gram=np.empty((width, width)),
            vectors=np.empty((_SPARE + 1, width)),
            factors=np.empty((slots, width, width)),
            active=np.empty((slots, width), np.int64),
            curvatures=np.empty((slots, width)),
            ridges=np.empty((slots, width)),
            sizes=np.empty(slots + 1, np.int64),
            every=np.arange(width),
            progress=np.empty(5, np.int64),
        )


@inlined
def pose(model: Model, hessian: Matrix, squares: Vector) -> None:
    """Take up the upper triangle of a new Hessian. `squares` gets the diagonal of what is left."""
    head, gram, f = model.head, model.gram, len(model.head)
    for i in range(f):
        copy(head[i], hessian[i])
    cholesky(head, 0, f, len(hessian))
    for i in range(len(gram)):
        copy(gram[i, i:], hessian[f + i, f + i :])
        for fixed in head:
            add_multiple(gram[i, i:], -fixed[f + i], fixed[f + i :])
        squares[i] = model.vectors[_SQUARES, i] = max(gram[i, i], 1e-16 * hessian[f + i, f + i])
        model.vectors[_NORMS, i] = math.sqrt(hessian[f + i, f + i])
    mirror_upper(gram)
    for slot in range(len(model.sizes)):
        model.sizes[slot] = _NO_FACTOR


@inlined
def minimise(
    model: Model, slot: int, penalty: Parameters, alphas: Vector, y_norm: float, anchor: Vector,
    coef: Vector, foreseen: Vector,
) -> None:  # fmt: skip
    """Move `coef` to the minimum at `alphas[0]`, and fill in the gradient that is `foreseen` there.

    `anchor` has some coefficients, and then the model's gradient at those.
    """
    head, vectors, f, k = model.head, model.vectors, len(model.head), len(coef)
    fixed, origin, residual = coef[:f], vectors[_ORIGIN], vectors[_RESIDUAL]
    copy(fixed, anchor[k:])
    forward_substitute(head, f, fixed)
    copy(origin, anchor[k + f :])
    for i in range(f):
        add_multiple(origin, -fixed[i], head[i, f:])

    if model.sizes[slot] == _NO_FACTOR:
        _take_over_factor(model, slot)
    none, nothing, spare = model.gram[:0], origin[:0], vectors[_SPARE]
    squares, base, progress = vectors[_SQUARES], anchor[f:k], model.progress
    columns = Columns(GRAM, model.gram, origin, squares, base, _NO_ENTRIES, _NO_ENTRIES, nothing)
    hessian = Hessian(
        model.factors[slot], model.gram, none, vectors[:1], vectors[_SPARE:], model.active[slot],
        model.curvatures[slot], model.ridges[slot], nothing,
    )  # fmt: skip
    copy(vectors[0], coef[f:])
    progress[0], progress[1], progress[2], progress[3], progress[4] = 0, 0, 0, model.sizes[slot], 1
    if k > f:
        take_rounds(
            columns, penalty, hessian, vectors, residual, vectors[_NORMS], model.every, y_norm,
            alphas, none, vectors[_FOUND:], spare, progress, False, False, k, _MOST_ROUNDS + k,
        )  # fmt: skip
    model.sizes[slot], model.sizes[-1] = progress[3], slot

    copy(coef[f:], vectors[0])
    fill(foreseen[:f], 0.0)
    copy(foreseen[f:], residual)
    add_multiple(vectors[0], -1.0, base)
    for i in range(f):
        fixed[i] -= dot(vectors[0], head[i, f:])
    back_substitute(head, f, fixed)
    add_multiple(fixed, 1.0, anchor)


@subroutine
def _take_over_factor(model: Model, slot: int) -> None:
    """From the slot that was used last, whose columns are nearly the same."""
    source = model.sizes[-1]
    if source == _NO_FACTOR or model.sizes[source] == _NO_FACTOR:
        model.sizes[slot] = 0
        fill(model.curvatures[slot], np.inf)
        return
    size = model.sizes[slot] = model.sizes[source]
    copy(model.curvatures[slot], model.curvatures[source])
    copy(model.ridges[slot], model.ridges[source])
    for i in range(size):
        model.active[slot, i] = model.active[source, i]
        copy(model.factors[slot, i, i:size], model.factors[source, i, i:])
