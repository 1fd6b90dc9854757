"""What a model learns, for its tests and intervals, of the values that rows may lack."""

from dataclasses import dataclass

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.routing import whole_design
from shrinkpath.design.stream import unsplit
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.methods.complete_rows import Completeness, completeness
from shrinkpath.runtime.records import record

_NONE = np.empty(0, dtype=np.int64)


@record("missingness")
@dataclass(frozen=True)
class Missingness:
    """The first fields are those of `Completeness`, for the training rows."""

    flags: Indices
    n_complete: int
    noise_share: Vector
    columns: Indices
    """The columns that are filled where a number is missing."""
    root: Matrix
    """(m, columns): rows whose Gram matrix is the covariance of the error in filling them."""

    @classmethod
    def of(cls, encoding: Encoding, design: Design, estimates: Matrix) -> "Missingness | None":
        """None if no training row lacked a value and no new row may lack a number."""
        if encoding.fills is None and not encoding.factors:
            return None
        indicators, levels = design.sample.structure.indicators, missing_levels(encoding)
        found = Completeness(_NONE, design.n, np.ones(len(estimates)))
        if len(indicators) or len(levels):
            found = completeness(design.sample, estimates, indicators, levels)
        if encoding.fills is None:
            return cls(*found, _NONE, np.empty((0, 0)))
        return cls(*found, *_filling_errors(design))


def _filling_errors(design: Design) -> tuple[Indices, Matrix]:
    structure, options = design.sample.structure, design.options
    if options.keep or not options.fit_intercept:
        design = whole_design(unsplit(design.sample), DesignOptions(needs=options.needs))
    standardizer = design.standardizer
    flags = np.concatenate((structure.indicators, *structure.factors))
    numeric = np.flatnonzero(~np.isin(standardizer.columns, flags))
    root = design.take(numeric) * standardizer.scale[numeric]
    # Filled cells hid some of a column's spread, and its indicator's effect rests on those alone.
    shares = np.zeros(len(structure.terms))
    shares[structure.missing[:, 0]] = standardizer.frequencies[structure.missing[:, 1]]
    shares = shares[standardizer.columns[numeric]]
    root *= np.sqrt((1 + (shares > 0) / np.maximum(design.n * shares, 1)) / (1 - shares))
    if len(root) > 2 * len(numeric):
        root = np.asarray(np.linalg.qr(root, mode="r"))
    return standardizer.columns[numeric], root


def level_columns(encoding: Encoding) -> dict[int, Indices]:
    """The columns of each categorical input that is a term by itself, by its position."""
    positions = {(encoding.inputs[position],): position for position in encoding.factors}
    structure = encoding.structure
    found = {encoding.terms[structure.terms[at[0]]].inputs: at for at in structure.factors}
    return {positions[inputs]: at for inputs, at in found.items() if inputs in positions}


def missing_levels(encoding: Encoding) -> Indices:
    """The columns that mark a missing category."""
    found = [
        columns[encoding.factors[position].levels.index(None)]
        for position, columns in level_columns(encoding).items()
        if None in encoding.factors[position].levels
    ]
    return np.array(found, dtype=np.int64)


def columns_using(encoding: Encoding, inputs: list[str]) -> Matrix:
    """(inputs, columns): 1 where a column is made from an input."""
    places = {name: place for place, name in enumerate(inputs)}
    uses = np.zeros((len(inputs), len(encoding.terms)))
    for k, term in enumerate(encoding.terms):
        uses[[places[name] for name in term.inputs if name in places], k] = 1
    return uses[:, encoding.structure.terms]
