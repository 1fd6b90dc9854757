"""How much a selection depends on which rows happened to be observed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from shrinkpath.analysis.result import Result
from shrinkpath.analysis.selection import Selector, Units, generators, read_for
from shrinkpath.encoding.messages import counted
from shrinkpath.encoding.table import Table
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import Estimator
from shrinkpath.fitting.run import working_on
from shrinkpath.linalg.arrays import Mask, Vector
from shrinkpath.runtime.progress import tracked_map

# More than this resolves frequencies far below their own sampling error.
MOST_RESAMPLES = 100_000


@dataclass(frozen=True, repr=False)
class Stability(Result):
    """The terms that an estimator selected in each subsample.

    Attributes
    ----------
    terms : list of str
        The inputs. A factor is one term, selected if any of its levels is.
    selections : ndarray of bool, of shape (resamples, terms)
    selected : ndarray of bool, of shape (terms,)
        What the estimator selects from all rows.
    frequency : ndarray of shape (terms,)
    n_models : int
    notes : list of str
        What was done to the data.
    """

    terms: list[str]
    selections: NDArray[np.bool_]
    selected: Mask
    title: str
    notes: list[str]
    library: str

    @property
    def frequency(self) -> Vector:
        """The share of subsamples in which each term was selected."""
        return self.selections.mean(axis=0)

    @property
    def n_models(self) -> int:
        """How many different sets of terms were selected."""
        return len({selection.tobytes() for selection in self.selections})

    def columns(self) -> dict[str, list[Any]]:
        """`term`, its `frequency`, and whether it is `selected` from all rows; commonest first."""
        frequency = self.frequency
        order = np.lexsort((~self.selected, -frequency))
        return {
            "term": [self.terms[term] for term in order],
            "frequency": frequency[order].tolist(),
            "selected": self.selected[order].tolist(),
        }

    def plot(self, ax: Any = None) -> Any:
        """Draw the frequencies of the commonest terms, and return the matplotlib axes."""
        from shrinkpath.report.results import plot_stability

        return plot_stability(self, ax)


def stability(
    estimator: Estimator,
    X: Any,
    y: Any = None,
    *,
    n_resamples: int = 100,
    subsample: float = 0.5,
    sample_weight: Any = None,
    groups: Any = None,
    offset: Any = None,
    exposure: Any = None,
    categorical: Any = None,
    random_state: Any = 0,
) -> Stability:
    """Tune and fit `estimator` on random subsamples, and count how often each term is selected.

    The data is read as by `compare`: missing values are filled inside each subsample, and rows
    without a response and columns of no use are left out, as the result's `notes` record.

    Parameters
    ----------
    estimator : Estimator
        It is left as it is. Its `n_jobs` sets the number of threads.
    X, y, sample_weight, groups
        As in `Estimator.fit`. With `groups`, whole groups are drawn.
    n_resamples : int, default 100
    subsample : float, default 0.5
        The share of the rows in each subsample. They are drawn without replacement, as a repeated
        row would end up on both sides of a fold.
    offset, exposure
        As in `FamilyEstimator.fit`.
    categorical : list of str, optional
        Columns to take as categories whatever they hold.
    random_state : int, default 0

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import load_diabetes
    >>> result = sp.stability(sp.Lasso(), load_diabetes(as_frame=True).frame, "target")
    >>> float(result.frequency[result.terms.index("bmi")]), result.n_models > 20
    (1.0, True)
    """
    table = read_for(
        estimator,
        X,
        y,
        sample_weight,
        groups,
        categorical,
        offset,
        exposure,
        several_responses=True,
    )
    return stability_of_table(estimator, table, n_resamples, subsample, random_state)


def stability_of_table(
    estimator: Estimator, table: Table, n_resamples: int, subsample: float, random_state: Any
) -> Stability:
    """`stability`, for data that is already encoded."""
    n_resamples = parameters.count("n_resamples", n_resamples, 1, MOST_RESAMPLES)
    subsample = parameters.number("subsample", subsample, high=1.0)
    selector = Selector.of(estimator, table)
    table = selector.table
    with working_on(table, selector.spec.n_jobs) as sample:
        units = Units(sample, table.groups)
        size = int(subsample * units.count)
        if not 2 <= size < units.count:
            raise ValueError(
                f"subsample={subsample:g} draws {size:,} of {counted(units.count, units.noun)}, "
                "but a subsample needs two or more, and fewer than all."
            )
        selected = selector.strengths(sample, selector.spec.tuning.random_state) > 0
        selections = tracked_map(
            "Subsamples",
            lambda rng: selector.strengths_on(sample, units.draw(size, rng)[0], rng) > 0,
            generators(random_state, n_resamples),
            n_resamples * selector.work(sample),
        )
    title = (
        f"Selection stability for {', '.join(table.response_names)}: {estimator.title} on "
        f"{size:,} of {counted(units.count, units.noun)}"
    )
    encoding = table.encoding
    return Stability(
        encoding.term_names, np.array(selections), selected, title, table.notes, encoding.library
    )
