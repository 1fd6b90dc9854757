"""The additive model as a method: a path over one multiplier of the penalties that it learns."""

import threading
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar
from weakref import WeakKeyDictionary

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.dataset import Dataset, RowSubset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import Sample
from shrinkpath.design.subsample import draw, subsample
from shrinkpath.linalg.arrays import Indices, Matrix, Stack, Vector
from shrinkpath.methods.additive.basis import Input, curve_width
from shrinkpath.methods.additive.expansion import Block, CrossProducts, Expansion
from shrinkpath.methods.additive.training import Learnt, Training
from shrinkpath.methods.expanded import ExpandedPath, StandIn
from shrinkpath.methods.path import DesignPath, Method, NotApplicable, Predictor
from shrinkpath.methods.ridge import Ridge
from shrinkpath.runtime.memory import require_memory

ALPHAS = np.array([1e14, 1e9, 1e5, 100.0, 8.0, 2.5, 1.0])
"""1 is right for independent rows. Rows that resemble each other call for more.

By 1e5 the curves are gone. The larger values shrink the lines, which feel only a root of alpha.
"""

# A fit takes time in proportion to the cube of its columns. This many are allowed in so many fits.
_MOST_COLUMNS, _USUAL_FITS = 2000, 11
_MOST_COLUMNS_PER_ROW, _NEVER_TOO_WIDE = 5, 100
# Taller data is sampled: to this many cells, but no fewer rows than this for each column.
_USUAL_CELLS, _ROWS_PER_COLUMN, _MOST_CELLS = 2**23, 200, 2**26
_LEAST_THREADED_WORK = 1e8


@dataclass(frozen=True, kw_only=True)
class AdditivePath(ExpandedPath):
    """`coef` has the columns of the expansion, as far as the ones."""

    expansion: Expansion
    pairs: tuple[Block, ...]

    def predictor(self, design: Design) -> Predictor:
        expansion, flat = self.expansion, self.coef.reshape(-1, self.coef.shape[2])

        def predict(sample: Sample, rows: Indices) -> Stack:
            fitted = expansion.combine(expansion.read(sample, rows), self.pairs, flat)
            offsets = expansion.centre[-expansion.n_responses :, None]
            return fitted.reshape(*self.coef.shape[:2], len(rows)) + offsets

        return predict


@dataclass(frozen=True)
class Additive(Method):
    pairs: bool = False
    inputs: tuple[Input, ...] = ()
    """The terms that may get a curve or enter a pair."""
    barred: frozenset[frozenset[int]] = frozenset()
    """The pairs of terms that are not on offer."""
    n_fits: float = field(default=1, compare=False)
    penalised = True

    def among(self, n_fits: float) -> "Additive":
        return replace(self, n_fits=self.n_fits * n_fits)

    def work(self, dataset: Dataset) -> float:
        """A small fit is mostly Python, which threads would only slow."""
        work = self._width(dataset.sample) ** 2.0 * dataset.sample.count
        return work if work > _LEAST_THREADED_WORK else 0.0

    def path(self, design: Design, values: Vector | None = None) -> AdditivePath:
        return self._path(design, ALPHAS if values is None else values, with_df=True)

    def fold_paths(self, design: Design, values: Vector) -> list[DesignPath]:
        return [self._path(design, values, with_df=False)]

    def _path(self, design: Design, alphas: Vector, with_df: bool) -> AdditivePath:
        dataset, subset = design.dataset, design.subset
        self._require_suitable(dataset)
        shared = Shared.of(dataset, self.inputs, design.options)
        key = self, subset.key, alphas.tobytes()
        if key in shared.paths:
            return shared.paths[key]
        path = self._fit(shared, design, alphas, with_df)
        shared.expansion.fill_in(path.coef, design.standardizer)
        if with_df:  # nested cross-validation asks for these training sets twice
            shared.paths[key] = path
        return path

    def _fit(self, shared: "Shared", design: Design, alphas: Vector, with_df: bool) -> AdditivePath:
        dataset, subset = design.dataset, design.subset
        training = shared.training(dataset, subset)
        learnt = shared.additive.get(subset.key) or training.additive()
        if not len(subset.loose):
            shared.additive[subset.key] = learnt
        if self.pairs:
            learnt = training.with_pairs(learnt, self.barred)
        coef, error, df = training.fits(training.pruned(learnt), alphas, with_df)
        return AdditivePath(
            *(alphas, np.arange(coef.shape[2]), coef, error, df.sum(axis=1), {"term_df": df}),
            expansion=shared.expansion,
            pairs=learnt.pairs,
            stand_in=shared.stand_in(design),
        )

    def _width(self, sample: Sample) -> int:
        """Of the columns with the curves, at most."""
        n_numbers = sum(len(item.columns) == 1 for item in self.inputs)
        return sample.X.shape[1] + n_numbers * curve_width(n_numbers, sample) + sample.Y.shape[1]

    def _require_suitable(self, dataset: Dataset) -> None:
        sample = dataset.sample
        n, p = sample.count, sample.X.shape[1]
        if p > max(_MOST_COLUMNS_PER_ROW * n, _NEVER_TOO_WIDE):
            raise NotApplicable(f"{n:,} rows are too few to show the curves of {p:,} columns.")
        width = self._width(sample)
        most = int(_MOST_COLUMNS * min(1, _USUAL_FITS / self.n_fits) ** (1 / 3))
        if width > most:
            raise NotApplicable(
                f"With its curves the model would have {width:,} columns, and the limit for "
                f"{self.n_fits:,.0f} fit{'s' * (self.n_fits > 1)} is {most:,}."
            )
        if (held := min(n, most_rows(sample))) * p > _MOST_CELLS:
            raise NotApplicable(
                f"Curves would need a dense copy of {held:,} rows of {p:,} "
                f"columns, and the limit is {_MOST_CELLS:,} cells."
            )
        require_memory((len(dataset.folds) + 8) * width**2, "The cross-products of the curves")


def most_rows(sample: Sample) -> int:
    """How many rows a fit uses at most, give or take a few."""
    n_columns = sample.X.shape[1]
    return max(_USUAL_CELLS // max(n_columns, 16), _ROWS_PER_COLUMN * n_columns)


class Shared:
    """What all fits on one dataset have in common. It lives as long as the dataset."""

    _known: ClassVar[WeakKeyDictionary[Dataset, dict[Any, Any]]] = WeakKeyDictionary()
    _lock = threading.Lock()

    @classmethod
    def of(cls, dataset: Dataset, inputs: tuple[Input, ...], options: DesignOptions) -> "Shared":
        with cls._lock:
            known = cls._known.setdefault(dataset, {"lock": threading.Lock()})
        with known["lock"]:
            if (inputs, options) not in known:
                known[inputs, options] = cls(dataset, inputs, options)
            return known[inputs, options]

    def __init__(self, dataset: Dataset, inputs: tuple[Input, ...], options: DesignOptions) -> None:
        share = most_rows(dataset.sample) / dataset.sample.count
        held = subsample(dataset, share)
        self.expansion, self._options = Expansion(inputs, held.sample, options), options
        self._held = None if dataset.holds_rows and share >= 1 else held
        lengths = [len(fold) for fold in held.folds]
        self._products = CrossProducts(self.expansion, self.expansion.rows, lengths)
        self.additive: dict[object, Learnt] = {}
        self.pilots: dict[object, Matrix] = {}
        """Under a family, the fits whose weights the penalties are learnt with."""
        self.paths: dict[object, AdditivePath] = {}

    def stand_in(self, design: Design) -> StandIn | None:
        if self._held is None:
            return None
        return StandIn(self._held, Ridge(per_weight=True).path(design, np.array([1e-6])))

    def training(self, dataset: Dataset, subset: RowSubset) -> Training:
        if not len(subset.loose):
            return Training(self._products, subset.folds, self._options)
        sample = dataset.sample
        rows = draw(sample, dataset.rows(subset), most_rows(sample) / dataset.count(subset))
        products = CrossProducts(self.expansion, self.expansion.read(sample, rows), [len(rows)])
        return Training(products, [0], self._options)
