"""Newton steps for the group penalty, by conjugate gradients on the coefficients that may move.

With their columns at unit length, the second derivative is Z'Z + diag(ridge) - sum of v v', with a
vector v for each group. A step need only be rough, so products with Z may be in single precision.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.linalg.arrays import Indices, Matrix, SingleVector, Vector
from shrinkpath.linalg.simd.thin import combine_rows, correlate_rows
from shrinkpath.linalg.vectors import add_multiple, copy, dot, fill
from shrinkpath.penalties.base import Expansion, Parameters
from shrinkpath.runtime.kernel import subroutine
from shrinkpath.solvers.columns import GRAM, SPARSE, Columns, gradient_of, subtract

# With fewer entries than this, the columns are in the fastest caches in either precision.
_SMALLEST_IN_SINGLE = 2**11


class Steps(NamedTuple):
    """Work space. The vectors follow `free`, which is ordered by response and then by group."""

    rows: SingleVector
    """The columns of the last step, or their Gram matrix. Empty if they are not copied."""
    source: SingleVector
    target: SingleVector
    images: Matrix
    free: Indices
    packed: Indices
    """The column behind each of `rows`."""
    ends: Indices
    ridge: Vector
    radial: Vector
    """Each group's v."""
    scale: Vector
    lift: Vector
    """With `scale`, the inverse that orthogonal columns would give: diag(scale) + lift lift'."""
    shrink: Vector
    """One over the column's length."""
    left: Vector
    direction: Vector
    product: Vector
    found: Vector
    along: Vector

    @classmethod
    def empty(cls, columns: Columns, origins: Matrix) -> "Steps":
        width, size = len(origins) * len(columns.squares), columns.dense.size
        copied = columns.form != SPARSE and len(origins) * size >= _SMALLEST_IN_SINGLE
        singles = [np.empty(n, np.float32) for n in (size * copied, width, origins.size)]
        parts: list[Any] = [*singles, np.empty(origins.shape), *np.full((3, width + 1), -1)]
        return cls(*parts, *np.empty((10, width)))


@subroutine
def find_step(
    steps: Steps, columns: Columns, penalty: Parameters, expansion: Expansion, unit: Vector,
    gradient: Vector, noise: float, forcing: float, most: int, rough: bool, step: Vector,
) -> bool:  # fmt: skip
    """Fill `step`. False if that takes more than `most` products, or the columns are dependent."""
    n, groups = _gather(steps, columns, penalty, expansion, unit, gradient)
    left, direction, product = steps.left[:n], steps.direction[:n], steps.product[:n]
    found, scale, ridge = steps.found[:n], steps.scale, steps.ridge
    largest = noise
    for i in range(n):
        largest, direction[i], found[i] = max(largest, abs(left[i])), 0.0, 0.0
    for i in range(n):
        left[i] /= largest
    goal, size = max(noise / largest / 2, forcing), np.inf
    for _ in range(most):
        above = 0
        for i in range(n):
            above += abs(left[i]) > goal
            product[i] = scale[i] * left[i]
        if above == 0:
            fill(step, 0.0)
            for i in range(n):
                step[steps.free[i]] = found[i] * steps.shrink[i] * largest
            return True
        _add_projections(steps, groups, 1.0, steps.lift, left)
        before, size = size, dot(left, product)
        for i in range(n):
            direction[i] = product[i] + size / before * direction[i]
        _multiply(steps, columns, n, rough and len(steps.rows) > 0)
        for i in range(n):
            product[i] += ridge[i] * direction[i]
        _add_projections(steps, groups, -1.0, steps.radial, direction)
        bend = dot(direction, product)
        if not bend > (1e-6 if rough else 1e-11) * size:
            break
        add_multiple(found, size / bend, direction)
        add_multiple(left, -size / bend, product)
    return False


@subroutine
def _add_projections(steps: Steps, groups: int, sign: float, v: Vector, source: Vector) -> None:
    """Add `sign` v v' source to `product`, for each group's piece of v."""
    target, first = steps.product, np.uint64(0)
    if len(source) and len(steps.images) > 1:  # a group is one column, for every response
        sums = steps.along[:groups]
        fill(sums, 0.0)
        for at in range(0, len(source), groups):
            _add_products(sums, sign, v[at:], source[at:])
        for at in range(0, len(source), groups):
            _add_products(target[at : at + groups], 1.0, v[at:], sums)
        return
    for end in steps.ends[:groups]:
        along, i, stop = 0.0, first, np.uint64(end)
        while i < stop:
            along, i = along + v[i] * source[i], i + np.uint64(1)
        while first < stop:
            target[first] += sign * along * v[first]
            first += np.uint64(1)


@subroutine
def _add_products(target: Vector, sign: float, a: Vector, b: Vector) -> None:
    for i in range(len(target)):
        target[i] += sign * a[i] * b[i]


@subroutine
def _gather(
    steps: Steps, columns: Columns, penalty: Parameters, expansion: Expansion, unit: Vector,
    gradient: Vector,
) -> tuple[int, int]:  # fmt: skip
    """Set the problem up, and return the numbers of its coefficients and groups."""
    size, r = 0, len(steps.images)
    for c in expansion.curvature:
        size += c < np.inf
    n, k, groups, changed = 0, size // r, 0, steps.free[size] != -1
    for block in range(len(penalty.starts) - 1):
        first, rest = n, 0.0
        for j in penalty.members[penalty.starts[block] : penalty.starts[block + 1]]:
            if expansion.curvature[j] < np.inf:
                i = n % r * k + n // r
                changed |= steps.free[i] != j
                steps.free[i], steps.packed[n // r] = j, j // r
                steps.shrink[i] = 1 / math.sqrt(columns.squares[j // r])
                steps.left[i] = (gradient[j] - expansion.slope[j]) * steps.shrink[i]
                steps.ridge[i] = expansion.curvature[j] * steps.shrink[i] ** 2
                steps.radial[i] = math.sqrt(steps.ridge[i]) * unit[j]
                steps.scale[i] = 1 / (1 + steps.ridge[i])
                rest, n = rest + unit[j] ** 2 * steps.scale[i], n + 1
        for member in range(first, n):
            i = member % r * k + member // r
            steps.lift[i] = steps.scale[i] * steps.radial[i] / math.sqrt(rest)
        steps.ends[groups], groups = n, groups + (n > first)
    steps.free[n], m = -1, k if columns.form == GRAM else columns.dense.shape[1]
    for i in range(k if changed and len(steps.rows) else 0):
        row, source = steps.rows[i * m : (i + 1) * m], columns.dense[steps.packed[i]]
        shrink = steps.shrink[i]
        if columns.form == GRAM:
            for at in range(k):
                row[at] = source[np.uint64(steps.packed[at])] * shrink * steps.shrink[at]
        else:
            for at in range(m):
                row[at] = source[at] * shrink
    return n, groups


@subroutine
def _multiply(steps: Steps, columns: Columns, n: int, in_single: bool) -> None:
    """Fill `product` with Z'Z times `direction`."""
    r, direction, product = len(steps.images), steps.direction, steps.product
    if not in_single:
        fill(steps.images.reshape(-1), 0.0)
        for i in range(n):
            j = steps.free[i]
            subtract(columns, j // r, -direction[i] * steps.shrink[i], steps.images[j % r])
        for i in range(n):
            j = steps.free[i]
            product[i] = gradient_of(columns, j // r, steps.images[j % r]) * steps.shrink[i]
        return
    k, m = n // r, n // r if columns.form == GRAM else columns.dense.shape[1]
    rows, images = steps.rows[: k * m].reshape(k, m), steps.target[: r * m].reshape(r, m)
    vectors = steps.source[:n].reshape(r, k)
    copy(steps.source[:n], direction)
    if columns.form == GRAM:
        vectors, images = images, vectors
    else:
        combine_rows(images, vectors, rows, m)
    correlate_rows(vectors, images, rows, m)
    copy(product[:n], vectors.reshape(-1))
