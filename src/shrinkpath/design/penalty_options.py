"""What some penalties need to know of each column, besides its penalty factor."""

from dataclasses import dataclass

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions
from shrinkpath.linalg.arrays import Indices, Matrix, Vector


@dataclass(frozen=True)
class PenaltyOptions(DesignOptions):
    """Each field is empty, or has an entry for each of the user's encoded columns."""

    low: tuple[float, ...] = ()
    high: tuple[float, ...] = ()
    """The bounds on the coefficients, in the user's units."""
    groups: tuple[int, ...] = ()


def factors_of(design: Design) -> Vector:
    given = design.options.penalty_factors
    return (
        np.fromiter(given, float, len(given))[design.standardizer.columns]
        if given
        else np.ones(design.p)
    )


def bounds_of(design: Design) -> Matrix | None:
    """(2, p): the limits of the design's coefficients, if it has any."""
    options, scale = design.options, design.standardizer.scale
    if not isinstance(options, PenaltyOptions) or not options.low:
        return None
    given = np.array((options.low, options.high))[:, design.standardizer.columns]
    low, high = given * scale
    # Dividing by the scale again must not round a coefficient past its bound.
    low = np.where(low / scale < given[0], np.nextafter(low, np.inf), low)
    high = np.where(high / scale > given[1], np.nextafter(high, -np.inf), high)
    return np.array((low, np.maximum(low, high)))


def groups_of(design: Design) -> Indices:
    """A label for each of the design's columns. By default each term is a group."""
    options = design.options
    if not isinstance(options, PenaltyOptions) or not options.groups:
        return design.terms
    return np.array(options.groups)[design.standardizer.columns]
