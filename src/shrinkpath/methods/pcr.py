"""Principal components regression (ESL 3.5.1)."""

from dataclasses import dataclass

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.methods import row_space
from shrinkpath.methods.components import (
    ComponentMethod,
    Directions,
    accumulate,
    counts_reached,
    share_explained,
    sign_of_largest,
)
from shrinkpath.methods.path import DesignPath

# The coefficients of more fits than this are too many for a product each.
_MOST_MULTIPLIED = 64


@dataclass(frozen=True)
class PrincipalComponents(ComponentMethod):
    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        count = self._wanted(design, values)
        spectrum = design.spectrum if self.decomposes(design, count) else design.leading(count)
        count = min(count, len(spectrum.singular))
        counts = counts_reached(count, values)
        slopes = (spectrum.projection / spectrum.singular)[:, :count]
        if spectrum.right is not None and len(counts) > _MOST_MULTIPLIED:
            coef = accumulate(slopes.T, spectrum.right[:count])[counts]
        else:
            coordinates = _first_coordinates(slopes, counts).reshape(
                len(counts) * len(slopes), count
            )
            coef = spectrum.expand(design, coordinates)
        explained = (spectrum.projection**2).sum(axis=0)
        error = np.append(explained, spectrum.leftover.sum())[::-1].cumsum()[::-1]
        return DesignPath(
            counts.astype(float),
            np.arange(design.p),
            coef.reshape(len(counts), len(slopes), design.p),
            error[counts],
            counts.astype(float),
            {"x_explained": share_explained(design, spectrum.singular**2)[counts]},
        )

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        if len(values) <= _MOST_MULTIPLIED or not row_space.applies(design):
            return self.paths(design, values)
        spectrum = design.spectrum
        counts = counts_reached(len(spectrum.singular), values)
        coordinates = _first_coordinates(spectrum.projection / spectrum.singular, counts)
        return [row_space.path_of(design, counts.astype(float), coordinates)]

    def directions(self, design: Design, count: int) -> Directions:
        if not self.decomposes(design, count):
            part = design.leading(count)
            weights = part.expand(design, np.eye(count))
            mixing = np.diag(1 / part.singular[:count])
            scores = mixing @ design.combine(weights)
            return Directions(weights, scores, mixing, part.projection[:, :count].T)
        singular = design.spectrum.singular
        axes = np.eye(count, len(singular))
        gains = design.spectrum.projection[:, :count].T
        return Directions(axes, axes, np.diag(1 / singular[:count]), gains)

    def signs(self, weights: Matrix, gains: Matrix) -> Vector:
        return sign_of_largest(weights)


def _first_coordinates(coordinates: Matrix, counts: Indices) -> Stack:
    """For each count, so many of each row's entries, and then zeros."""
    return (np.arange(coordinates.shape[1]) < counts[:, None, None]) * coordinates
