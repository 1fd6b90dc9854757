"""What every method returns, and what tuning may ask of a method."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample
from shrinkpath.design.standardizer import Models
from shrinkpath.linalg.arrays import Indices, Mask, Stack, Vector
from shrinkpath.runtime.memory import require_memory

Predictor = Callable[[Sample, Indices], Stack]
"""Gives the predictions of m fits for these rows of a sample: (m, responses, rows)."""


class NotApplicable(ValueError):
    """The method cannot run on data of this shape. `compare` skips it and gives the reason."""


@dataclass(frozen=True)
class DesignPath:
    """A sequence of m fits in the coordinates of a design, simplest first."""

    values: Vector
    """(m,) the penalty, or the count of steps, terms or components."""
    columns: Indices
    """(k,) the design's columns that any fit uses."""
    coef: Stack
    """(m, responses, k)"""
    error: Vector
    """(m,) the weighted mean squared residual, summed over responses."""
    df: Vector
    """(m,) degrees of freedom, without the intercept and kept columns."""
    per_fit: dict[str, Any] = field(default_factory=dict)
    """Further arrays with a row per fit, such as the knots of LAR."""
    settings: dict[str, float] = field(default_factory=dict)
    """Secondary parameters that this path holds fixed, such as `l1_ratio`."""
    cut_short: bool = False
    """Whether further fits exist, but a work budget ran out before them."""
    solvers: tuple[str, ...] = ()
    """The algorithms that found the fits, in order, if the method has several."""

    def models(self, design: Design) -> Models:
        """The fits in the user's units."""
        return design.standardizer.restore(self.columns, self.coef)

    def predictor(self, design: Design) -> Predictor:
        return self.models(design).predict

    def take(self, rows: Indices) -> "DesignPath":
        return replace(
            self,
            values=self.values[rows],
            coef=self.coef[rows],
            error=self.error[rows],
            df=self.df[rows],
            per_fit={name: array[rows] for name, array in self.per_fit.items()},
        )

    def shortened(self, length: int) -> "DesignPath":
        return replace(self.take(np.arange(length)), cut_short=True)

    def at_counts(self, counts: Vector | None) -> "DesignPath":
        """The fits at these counts. A path that has ended repeats its last fit.

        A path that was cut short returns only the counts that it reached.
        """
        if counts is None:
            return self
        if self.cut_short:
            counts = counts[counts <= self.values[-1]]
        return self.take(np.searchsorted(self.values, counts, side="right") - 1)


class LeftOut(NamedTuple):
    """Sums over rows, each times its share of the weight, for m fits."""

    errors: Vector
    """(m,) of squared errors."""
    squares: Vector
    """(m,) of their squares."""
    unsure: Mask
    """(n,) the rows that the sums lack, which have to be refitted after all."""


class Method(ABC):
    """A way to get from a design to a path."""

    penalised: ClassVar[bool] = False
    """Whether values are penalties, which fall along the path, or counts, which rise."""

    @abstractmethod
    def path(self, design: Design, values: Vector | None = None) -> DesignPath:
        """One fit for each of `values` (simplest first), or the method's own sequence."""

    def pose(self, options: DesignOptions) -> DesignOptions:
        """The options of its design. A penalty factor of 0 keeps a column."""
        free = [column for column, factor in enumerate(options.penalty_factors) if factor == 0]
        return replace(options, keep=tuple(sorted({*options.keep, *free}))) if free else options

    def paths(self, design: Design, values: Vector | None = None) -> list[DesignPath]:
        """The candidate paths that one computation yields. They differ in their `settings`."""
        return [self.path(design, values)]

    def first_values(self, design: Design, count: int) -> Vector | None:
        """The first `count` values of its own sequence, if they are known without fitting.

        The path may end before the last of them.
        """
        return None

    def among(self, n_fits: float) -> "Method":
        """The method for one of `n_fits` fits that share its work budget, if it has one."""
        return self

    def work(self, dataset: Dataset) -> float:
        """Roughly the multiplications in one path."""
        return dataset.fit_work

    def has_candidates(self) -> bool:
        """Whether `paths` gives more than one."""
        return False

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        """`paths` that only predict held-out rows, so their `df` may be left uncomputed."""
        return self.paths(design, values)

    def leave_one_out(self, design: Design, values: Vector) -> LeftOut | None:
        """The errors of rows left out one at a time, if that needs no refitting."""
        return None


def require_room(values: Vector, width: int) -> None:
    """Refuse a grid whose fits, and the working copies of them, cannot be held."""
    what = f"A path of {len(values):,} fits of {width:,} coefficients"
    require_memory(5 * len(values) * width, what, "Use fewer alphas.")


_GRID_FRACTIONS = np.linspace(0.0, 1.0, 100)


def grid_decades(design: Design) -> int:
    """How far a default grid falls. On wide data, small penalties only fit the noise."""
    return 2 if design.interpolates else 4


def penalty_grid(largest: float, decades: float) -> Vector:
    """100 penalties, evenly spaced in logarithm. Just 0 if no penalty changes the fit."""
    return largest * 10.0 ** (-decades * _GRID_FRACTIONS) if largest > 0 else np.zeros(1)
