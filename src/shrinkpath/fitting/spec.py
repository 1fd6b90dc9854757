"""Everything that defines a fit, checked before any data is read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.options import DesignOptions
from shrinkpath.encoding.arguments import columns_of, per_column
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.numeric import require_one_response
from shrinkpath.encoding.table import Table
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.linalg.arrays import Vector
from shrinkpath.methods.generalised import for_family, streams
from shrinkpath.methods.path import Method, NotApplicable
from shrinkpath.streaming.prepare import prepare
from shrinkpath.tuning.choice import HELD_OUT, Plan, is_tuned
from shrinkpath.tuning.fold_assignment import Folding
from shrinkpath.tuning.metrics import metric_of


class Tuning(NamedTuple):
    """How one fit is chosen from a path. The fields are the parameters of `TunedEstimator`."""

    criterion: str = "cv"
    rule: str = "min"
    noise_variance: float | None = None
    cv: Any = 10
    random_state: Any = 0


_DEFAULT_TUNING = Tuning()


def only_fit(design: Design) -> float:
    """The `fixed` value of a method that has nothing to tune."""
    return 0.0


@dataclass(frozen=True)
class FitSpec:
    """It names columns as the user does, so it applies to any table that has them."""

    methods: Sequence[Method]
    """The candidates, such as elastic nets of different mixes."""
    options: DesignOptions
    fixed: Callable[[Design], float] | None = only_fit
    """Gives the value to fit at. None if that is to be tuned."""
    grid: Vector | None = None
    tuning: Tuning = _DEFAULT_TUNING
    formula: str | None = None
    keep: Any = None
    penalty_factor: Any = None
    missing: str = "error"
    several_responses: bool = False
    n_jobs: int | None = None
    family: Family = GAUSSIAN
    squared_error_only: str | None = None
    """The name of a parameter that was given, and that no other loss can honour."""

    def __post_init__(self) -> None:
        if self.family is not GAUSSIAN and self.family.name != "gaussian":
            self._for_family()  # refuses what the family cannot honour

    @property
    def is_tuned(self) -> bool:
        return is_tuned(self.methods, self.fixed)

    @property
    def folding(self) -> Folding | None:
        """The folds in which to read a stream, or None if the fit needs its rows."""
        criterion, _, _, cv, random_state = self.tuning
        if criterion not in HELD_OUT or not self.is_tuned:
            return Folding()
        return Folding.of(cv, criterion, random_state)

    def read(
        self, X: Any, y: Any, sample_weight: Any, groups: Any, folding: Folding | None, **how: Any
    ) -> Table:
        """The data as an estimator takes it: whatever needs a decision is refused."""
        return prepare(
            *(X, y, sample_weight, groups),
            formula=self.formula,
            missing=self.missing,
            several_responses=self.several_responses,
            family=self.family,
            rereads=self.rereads,
            folding=folding,
            n_jobs=self.n_jobs,
            **how,
        )

    def plan(self, table: Table, single_fit: bool = False) -> Plan:
        """The spec in this table's encoded columns."""
        if table.family is not self.family and table.family != self.family:
            raise ValueError(f"The data is for the {table.family} family, not the {self.family}.")
        if not self.several_responses:
            require_one_response(len(table.response_names))
        options = self._resolved(table.encoding)
        if single_fit:
            fields: dict[str, Any] = {**vars(options), "single_fit": True}
            options = type(options)(**fields)  # `replace` takes twice as long
        if table.is_least_squares:
            return self._plan(self.methods[0].pose(options))
        methods, metric = self._for_family(), metric_of(table.sample())
        return replace(self._plan(methods[0].pose(options)), methods=methods, metric=metric)

    def _plan(self, options: DesignOptions) -> Plan:
        return Plan(self.methods, options, self.fixed, self.grid, *self.tuning[:3])

    def rereads(self) -> bool:
        """Whether its methods can fit other losses by many passes over a stream."""
        needs_noise = self.tuning.criterion == "cp" and self.family.has_dispersion
        return not needs_noise and all(map(streams, self._for_family()))

    def _for_family(self) -> list[Method]:
        if self.squared_error_only is not None:
            raise NotApplicable(
                f"{self.squared_error_only} is for squared error without an offset. Give alpha, "
                "or let the model tune it."
            )
        return [for_family(method, self.family) for method in self.methods]

    def _resolved(self, encoding: Encoding) -> DesignOptions:
        """A penalty factor of infinity excludes a column, unless it is kept."""
        options = self.options if encoding.intercept else replace(self.options, fit_intercept=False)
        if self.keep is not None:
            options = replace(options, keep=tuple(columns_of(encoding, self.keep).tolist()))
        if self.penalty_factor is None:
            return options
        factors = per_column(encoding, self.penalty_factor)
        barred = set(np.flatnonzero(factors == np.inf).tolist())
        exclude = tuple(sorted((barred | set(options.exclude)) - set(options.keep)))
        return replace(options, penalty_factors=tuple(factors.tolist()), exclude=exclude)
