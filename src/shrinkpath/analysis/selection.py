"""Which terms an estimator picks when it is tuned afresh on some of the rows."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.dataset import Dataset
from shrinkpath.design.options import DesignOptions
from shrinkpath.design.sample import OutOfRange, Sample
from shrinkpath.encoding.table import Table
from shrinkpath.estimators.additive import Additive
from shrinkpath.estimators.base import Estimator
from shrinkpath.fitting.run import run
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.linalg.arrays import Indices, Vector
from shrinkpath.runtime.lazy import lazy
from shrinkpath.streaming.prepare import prepare
from shrinkpath.tuning.folds import seeded


def read_for(
    estimator: Estimator,
    X: Any,
    y: Any,
    sample_weight: Any,
    groups: Any,
    categorical: Any,
    offset: Any,
    exposure: Any,
    several_responses: bool = False,
) -> Table:
    """The data as `compare` reads it, in the estimator's terms."""
    spec = spec_of(estimator)
    return prepare(
        *(X, y, sample_weight, groups),
        lenient=True,
        formula=spec.formula,
        keep=spec.keep,
        categorical=categorical,
        several_responses=several_responses,
        family=spec.family,
        offset=offset,
        exposure=exposure,
    )


def spec_of(estimator: Any) -> FitSpec:
    if not isinstance(estimator, Estimator):
        raise ValueError(
            f"estimator must be a shrinkpath estimator such as Lasso(), not {estimator!r}."
        )
    if isinstance(estimator, Additive):
        raise ValueError("Additive selects no inputs. Use a method that does, such as Lasso().")
    return estimator.spec()


@dataclass(frozen=True)
class Selector:
    """An estimator's whole procedure, tuning included, ready to run on any sample of a table."""

    spec: FitSpec
    table: Table

    @classmethod
    def of(cls, estimator: Any, table: Table) -> Self:
        spec = spec_of(estimator)
        if hasattr(cv := spec.tuning.cv, "__next__"):  # a generator would serve only one run
            spec = replace(spec, tuning=spec.tuning._replace(cv=list(cv)))
        table = table.with_family(spec.family)
        spec.plan(table)  # refuses what does not suit the table, before any resample does
        return cls(spec, table)

    @property
    def options(self) -> DesignOptions:
        return self.spec.plan(self.table).options

    def without(self, columns: list[int]) -> Self:
        """The same procedure, with these columns not on offer."""
        options = replace(self.spec.options, exclude=tuple(sorted(map(int, columns))))
        return replace(self, spec=replace(self.spec, options=options))

    def work(self, sample: Sample) -> float:
        """Roughly the multiplications in one run."""
        return 10 * Dataset(sample).fit_work + float(sample.X.size) * min(sample.X.shape)

    def strengths(self, sample: Sample, seed: Any) -> Vector:
        """The size of each term's standardised coefficients: 0 unless it is selected."""
        spec = replace(self.spec, tuning=self.spec.tuning._replace(random_state=seed))
        choice = run(spec, self.table, sample, intervals=False).choice
        standardizer, fit, terms = choice.design.standardizer, choice.fit, sample.structure.terms
        columns, coef, _ = fit.models(choice.design)
        effects = np.abs(coef[0]).sum(axis=0) * standardizer.deviations[columns]
        return np.bincount(terms[columns], effects, minlength=terms[-1] + 1).astype(float)

    def strengths_on(self, sample: Sample, rows: Indices, seed: Any) -> Vector:
        try:
            return self.strengths(sample.restricted(rows), seed)
        except OutOfRange:
            raise
        except ValueError as error:
            error.args = (f"On a subsample of {len(rows):,} rows: {error}",)
            raise


@dataclass(frozen=True)
class Units:
    """What is drawn, and taken to be independent: the rows of a sample, or its groups."""

    sample: Sample
    groups: NDArray[Any] | None

    @lazy
    def labels(self) -> Indices:
        """The unit of each of `sample.rows`, counting from 0."""
        rows = self.sample.rows
        if self.groups is None:
            return np.arange(len(rows))
        return np.unique(self.groups[rows], return_inverse=True)[1]

    @lazy
    def count(self) -> int:
        return int(self.labels.max()) + 1

    @property
    def noun(self) -> str:
        return "row" if self.groups is None else "group"

    def draw(self, size: int, rng: np.random.Generator) -> tuple[Indices, Indices]:
        """The rows of `size` units drawn without replacement, and the other rows."""
        drawn = (rng.permutation(self.count) < size)[self.labels]
        return self.sample.rows[drawn], self.sample.rows[~drawn]


def generators(random_state: Any, count: int) -> list[np.random.Generator]:
    """One for each resample, so that the order in which threads run them does not matter."""
    seeds = seeded(random_state).integers(2**63, size=count)
    return [np.random.default_rng(seed) for seed in seeds]
