"""Best-subset, forward and backward selection."""

import sys
from dataclasses import KW_ONLY, dataclass
from functools import partial
from typing import Any, ClassVar

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.estimators.family import FamilyEstimator
from shrinkpath.estimators.separation import report_separation_in_subset
from shrinkpath.fitting.run import FitResult
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.methods.best_subset.method import BestSubsets
from shrinkpath.methods.path import Method
from shrinkpath.methods.stepwise import Backward, Forward, Walk
from shrinkpath.tuning.choice import Choice

# Every task of the search carries its own copy of the leaders.
_MOST_RUNNERS_UP = 1000


def named_moves(choice: Choice, count: int, encoding: Encoding) -> list[str]:
    """The first `count` moves of a stepwise search, as "+bmi" and "-hdl"."""
    assert isinstance(choice.path, Walk)
    terms, names = encoding.structure.terms, encoding.term_names
    moves = choice.path.history[:count]
    return [f"{'+' if sign > 0 else '-'}{names[terms[column]]}" for sign, column in moves]


def _if_available(k: int, design: Design) -> float:
    terms = np.delete(design.sample.structure.terms, list(design.options.keep))
    if k > (available := len(np.unique(terms))):
        raise ValueError(f"k is {k}, but the number of terms to choose from is {available}.")
    return k


@dataclass(eq=False, repr=False)
class _SubsetSelector(TunedEstimator):
    """Least squares on `k` terms, besides the kept ones."""

    k: int | None = None

    saved_attributes: ClassVar[Any] = ("k_", "subsets_", "moves_")
    parameter = "k"
    _every_level = False

    def _sized_spec(self, method: Method, max_k: int | None = None) -> FitSpec:
        if self.k is None:
            return self._tuned_spec([method], None)
        k = parameters.count("k", self.k)
        if max_k is not None and k > max_k:
            raise ValueError(f"k is {k}, which is above max_k = {max_k}.")
        return self._tuned_spec([method], partial(_if_available, k))

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        choice = result.choice
        size = int(choice.path.values[choice.row])
        if self.k is not None and size < self.k:
            self.notes_.append(f"k = {self.k} was asked for, but no term adds to these {size}.")


@dataclass(eq=False, repr=False)
class BestSubset(_SubsetSelector):
    """The least-squares model of k terms with the lowest RSS (ESL 3.3.1).

    A term is a column, or a factor with all its levels. With neither `k` nor `max_k`, a fit does a
    fixed amount of work, a few seconds' worth. It proves the sizes that it can, and searches the
    larger ones by swapping terms; `path_.proven` tells them apart. With `k` or `max_k` it proves
    every size asked for, which can take very long beyond about 60 correlated columns. Of proven
    subsets that tie to rounding, the one whose terms come first wins.

    Parameters
    ----------
    k : int, optional
        The number of terms, besides those in `keep`. Tuned if not given.
    max_k : int, optional
        The largest size to consider.
    n_best : int, default 1
        How many subsets of each size to list in `subsets_`.
    prove : bool, default True
        False searches every size above 1 by swaps, within the fixed amount of work. The RSS is
        then no higher than that of forward selection, but may not be the lowest.

    The parameters of `TunedEstimator` apply too.

    Attributes
    ----------
    k_ : int
    subsets_ : list of dict
        The `n_best` leading subsets of each size considered, with keys "k", "rank" (from 1),
        "terms", "rss" and "proven". Unless proven, the rank is only among the subsets that the
        search met. A path has them as term numbers in `details["subsets"]`, padded with -1, and
        their RSS in `details["subset_rss"]`.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> frame = load_diabetes(as_frame=True).frame
    >>> model = sp.BestSubset(k=3, n_best=2).fit(frame, "target")
    >>> [subset["terms"] for subset in model.subsets_]
    [['bmi', 'bp', 's5'], ['bmi', 's1', 's5']]
    """

    _: KW_ONLY
    max_k: int | None = None
    n_best: int = 1
    prove: bool = True

    title = "Best subset"

    def spec(self) -> FitSpec:
        max_k = None if self.max_k is None else parameters.count("max_k", self.max_k)
        n_best = parameters.count("n_best", self.n_best, low=1)
        if n_best > _MOST_RUNNERS_UP:
            raise ValueError(f"n_best is {n_best:,}; the limit is {_MOST_RUNNERS_UP:,}.")
        prove = parameters.flag("prove", self.prove)
        return self._sized_spec(BestSubsets(max_k, n_best, prove), max_k)

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        table, _, choice = result
        path, encoding = choice.path, table.encoding
        label = encoding.term_names.__getitem__ if encoding.named or encoding.given_terms else int
        subsets, rss, proven = (path.per_fit[key] for key in ("subsets", "subset_rss", "proven"))
        self.subsets_: list[dict[str, Any]] = [
            {
                "k": (size := int(path.values[row])),
                "rank": place + 1,
                "terms": [label(term) for term in subsets[row, place, :size]],
                "rss": float(rss[row, place]),
                "proven": bool(proven[row]),
            }
            for row, place in np.argwhere(np.isfinite(rss)).tolist()
        ]
        if not proven[choice.row]:
            self.notes_.append(
                "This subset is not proven best: it has the lowest RSS that swapping terms found."
            )
        if proven.any() and not proven.all():
            last = path.values[proven][-1]
            self.notes_.append(
                f"Sizes up to {last:.0f} are proven best, and larger ones are not. "
                "Give k or max_k, with prove=True, to prove more."
            )
        if path.cut_short:
            self.notes_.append(
                f"Sizes above {path.values[-1]:.0f} were not considered. "
                "Give max_k, with prove=False, to search further."
            )


@dataclass(eq=False, repr=False)
class ForwardStepwise(FamilyEstimator, _SubsetSelector):
    """Add the term that lowers the RSS most, one at a time (ESL 3.3.2).

    A term is a column, or a factor with all its levels. Ties go to the earliest term. There may be
    more columns than rows: the path ends when no term adds anything.

    Parameters
    ----------
    k : int, optional
        The number of terms, besides those in `keep`. Tuned if not given.
    max_k : int, optional
        The largest size to consider.

    The parameters of `TunedEstimator` and `FamilyEstimator` apply too.

    Attributes
    ----------
    k_ : int
    moves_ : list of str
        The terms of the model as they entered.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> sp.ForwardStepwise(k=4).fit(load_diabetes(as_frame=True).frame, "target").moves_
    ['+bmi', '+s5', '+bp', '+s1']
    """

    _: KW_ONLY
    max_k: int | None = None

    title = "Forward stepwise selection"

    def spec(self) -> FitSpec:
        max_k = sys.maxsize if self.max_k is None else parameters.count("max_k", self.max_k)
        return self._sized_spec(Forward(max_k), max_k)

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        table, _, choice = result
        report_separation_in_subset(self, choice)
        self.moves_ = named_moves(choice, int(choice.path.values[choice.row]), table.encoding)


@dataclass(eq=False, repr=False)
class BackwardStepwise(FamilyEstimator, _SubsetSelector):
    """From all terms, drop the one that raises the RSS least, one at a time (ESL 3.3.2).

    A term is a column, or a factor with all its levels. Of terms that tie, the latest leaves, and
    a term that adds nothing to earlier ones is out from the start. It needs more rows than columns.

    Parameters
    ----------
    k : int, optional
        The number of terms, besides those in `keep`. Tuned if not given.

    The parameters of `TunedEstimator` and `FamilyEstimator` apply too.

    Attributes
    ----------
    k_ : int
    moves_ : list of str
        The terms that left, in order.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> sp.BackwardStepwise(k=7).fit(load_diabetes(as_frame=True).frame, "target").moves_
    ['-age', '-s3', '-s6']
    """

    title = "Backward stepwise selection"

    def spec(self) -> FitSpec:
        return self._sized_spec(Backward())

    def adopt(self, result: FitResult) -> None:
        super().adopt(result)
        table, _, choice = result
        report_separation_in_subset(self, choice)
        moves = named_moves(choice, sys.maxsize, table.encoding)
        self.moves_ = moves[: len(moves) - int(choice.path.values[choice.row])]
