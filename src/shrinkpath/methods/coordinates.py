"""Where new rows lie in the coordinates of a design, which need not be kept for that."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.runtime.records import record


@record("coordinates")
@dataclass(frozen=True)
class Coordinates:
    """A row's coordinates are the design's p columns, then orthonormal kept ones."""

    centre: Vector
    """Of all the user's columns."""
    columns: Indices
    scale: Vector
    others: Indices
    """The user's columns that bear on many coordinates: kept ones, and levels without rows."""
    loadings: Matrix
    """(others, coordinates)"""

    @classmethod
    def of(cls, design: Design) -> "Coordinates":
        standardizer, p = design.standardizer, design.p
        centre = standardizer.centre[: len(standardizer.frequencies)]
        loadings = np.empty((0, p))
        if standardizer.kept_fit is not None and standardizer.kept_scores is not None:
            loadings = np.vstack((-standardizer.kept_fit[:p], standardizer.kept_scores)).T
        found = cls(centre, standardizer.columns, standardizer.scale, standardizer.kept, loadings)
        for absent, others, shares in standardizer.stand_ins():
            average = np.zeros((1, len(centre)))
            average[0, others] = shares
            stay = ~np.isin(found.others, absent)
            rows = found.loadings[stay], found.of_changes(average).repeat(len(absent), axis=0)
            found = replace(
                found, others=np.append(found.others[stay], absent), loadings=np.vstack(rows)
            )
        return found

    def of_rows(self, X: NDArray[Any]) -> Matrix:
        return self.of_changes(X - self.centre)

    def of_changes(self, changes: Matrix) -> Matrix:
        """How far these changes to the user's columns move a row."""
        moves = np.zeros((len(changes), self.loadings.shape[1]))
        np.divide(changes.take(self.columns, axis=1), self.scale, out=moves[:, : len(self.columns)])
        if len(self.others):
            moves += changes[:, self.others] @ self.loadings
        return moves

    def in_user_order(self, by_column: Matrix) -> Matrix:
        """A row for each of the user's columns, zero where the design has none."""
        result = np.zeros((len(self.centre), *by_column.shape[1:]))
        result[self.columns] = by_column
        return result
