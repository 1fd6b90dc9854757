"""How each input was distributed in training: enough to average over it, with no row kept."""

from typing import NamedTuple

import numpy as np

from shrinkpath.design.sample import Sample
from shrinkpath.encoding.table import Table
from shrinkpath.encoding.terms.base import Rows
from shrinkpath.encoding.terms.number import Curve
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.runtime.records import record

_MOST_BINS = 64
# Bins narrow towards both ends, where a few rows can hold much of the variance.
_EDGES = (1 - np.cos(np.linspace(0, np.pi, _MOST_BINS + 1)[1:-1])) / 2
# A straight line needs the distribution only for its rug, so it is not worth much time or room.
_ROWS_FOR_LINES, _MOST_LINES = 1000, 100
_ROWS_FOR_CURVES = 20_000
_GOLDEN = (5**0.5 - 1) / 2


@record("marginals")
class Marginals(NamedTuple):
    means: Vector
    """Of the model's columns."""
    bins: dict[str, Matrix]
    """For numeric inputs, (2, bins): the mean of each bin, and its share. NaN is missing."""


def learn_marginals(table: Table, means: Vector, coef: Matrix) -> Marginals:
    """For the numeric inputs that `coef` uses."""
    encoding = table.encoding
    if encoding.ranges is None and not encoding.given_terms:
        return Marginals(means, {})
    sample = table.stream.excerpt if table.stream else table.sample()
    used = encoding.inputs_of(coef.T) - {encoding.inputs[j] for j in encoding.factors}
    if sample is None or (len(used) > _MOST_LINES and not encoding.given_terms):
        return Marginals(means, {})
    rows, most = sample.rows, _ROWS_FOR_CURVES if encoding.given_terms else _ROWS_FOR_LINES
    if len(rows) > most:  # evenly, whatever period the data has
        rows = rows[np.sort((np.arange(most) * _GOLDEN % 1 * len(rows)).astype(np.int64))]
    weights = sample.weights_of(rows)
    columns = _read(table, sample, rows, [name for name in encoding.inputs if name in used])
    return Marginals(means, {name: _binned(x, weights) for name, x in columns.items()})


def _read(table: Table, sample: Sample, rows: Indices, names: list[str]) -> dict[str, Vector]:
    """The inputs as they were given: from the model's columns, if they are among them."""
    encoding, found = table.encoding, {}
    starts = dict(zip(encoding.term_names, encoding.layout.starts.tolist(), strict=False))
    flags = dict(encoding.structure.missing.tolist())
    plain = [name for name in names if name in starts]
    at = np.array([starts[name] for name in plain], dtype=np.int64)
    for name, x in zip(plain, sample.submatrix(rows, at).T, strict=True):
        found[name] = x
        if starts[name] in flags:
            missing = sample.submatrix(rows, np.array([flags[starts[name]]]))[:, 0]
            found[name] = np.where(missing == 1, np.nan, x)
    for name in (name for name in names if name not in starts):
        if (source := table.source) is None:
            found |= _inverted(table, sample, rows, name)
        elif source.frame is None:
            position = np.array([encoding.inputs.index(name)])
            given = Sample(source.array, table.Y, None, sample.structure)
            found[name] = given.submatrix(rows, position)[:, 0]
        else:
            found[name] = source.frame.numbers([source.frame.names.index(name)])[rows, 0]
    return found


def _inverted(table: Table, sample: Sample, rows: Indices, name: str) -> dict[str, Vector]:
    """A stream keeps only encoded rows, so find the values that give a curve's columns."""
    from scipy.spatial import KDTree

    encoding = table.encoding
    curves = [
        k for k, t in enumerate(encoding.terms) if isinstance(t, Curve) and t.inputs == (name,)
    ]
    if not curves or encoding.ranges is None:
        return {}
    numeric = [each for j, each in enumerate(encoding.inputs) if j not in encoding.factors]
    low, high = encoding.ranges[:, numeric.index(name)]
    grid = np.linspace(low, high, 2001)
    grid = np.union1d(grid, np.geomspace(low, high, 2001)) if low > 0 else grid
    term, start = encoding.terms[curves[0]], encoding.layout.starts[curves[0]]
    try:
        known = term.transform(Rows(grid[:, None], {}, {name: 0}))
    except ValueError:  # it has a pole within the range
        return {}
    return {name: grid[KDTree(known).query(sample.submatrix(rows, start + np.r_[: term.width]))[1]]}


def _binned(x: Vector, weights: Vector) -> Matrix:
    """Each distinct value is a bin of its own, if there are few."""
    values, members = np.unique(x, return_inverse=True)
    shares = np.bincount(members, weights) / weights.sum()
    known = int(np.count_nonzero(~np.isnan(values)))
    if known <= _MOST_BINS:
        return np.array([values, shares])
    own = shares[:known]
    totals, begins = own.cumsum(), np.zeros(known + 1, dtype=bool)
    begins[totals.searchsorted(_EDGES * totals[-1])] = begins[0] = begins[known] = True
    common = own > 2 / _MOST_BINS  # such a value is a bin by itself
    begins[:-1] |= common
    begins[1:] |= common
    starts = begins[: len(values)].nonzero()[0]
    totals = np.add.reduceat(shares, starts)
    return np.array([np.add.reduceat(shares * values, starts) / totals, totals])
