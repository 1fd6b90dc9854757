"""A spec with bounds or groups, which it finds among the columns of a table."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np

from shrinkpath.design.penalty_options import PenaltyOptions
from shrinkpath.encoding.arguments import by_name
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.messages import counted
from shrinkpath.encoding.table import Table
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.tuning.choice import Plan

Pair = tuple[float, float]


@dataclass(frozen=True)
class PenaltySpec(FitSpec):
    bounds: Pair | dict[Any, Pair] | None = None
    feature_groups: list[Any] | dict[Any, Any] | None = None

    def plan(self, table: Table, single_fit: bool = False) -> Plan:
        plan = super().plan(table, single_fit)
        options = PenaltyOptions(**vars(plan.options))
        if self.bounds is not None:
            options = _with_bounds(options, self.bounds, table.encoding)
        if self.feature_groups is not None:
            options = replace(options, groups=_groups(self.feature_groups, table.encoding))
        return replace(plan, options=options)


def with_bounds(spec: FitSpec, bounds: Any) -> FitSpec:
    if bounds is None:
        return spec
    if hasattr(bounds, "keys"):
        bounds = {key: _pair(pair, f"bounds[{key!r}]") for key, pair in bounds.items()}
    else:
        bounds = _pair(bounds, "bounds")
    return PenaltySpec(**vars(spec) | {"bounds": bounds})


def with_groups(spec: FitSpec, labels: Any) -> FitSpec:
    if labels is None:
        return spec
    named = hasattr(labels, "keys") and (
        isinstance(labels, Mapping) or any(isinstance(key, str) for key in [*labels.keys()])
    )
    given = [label for _, label in labels.items()] if named else labels
    if hasattr(given, "__len__") and not isinstance(given, str):
        given = given.tolist() if isinstance(given, np.ndarray) else list(given)
    kinds = set(map(type, given)) if isinstance(given, list) else {object}
    if not all(issubclass(kind, str | Real) for kind in kinds) or any(x != x for x in given):
        raise ValueError(
            "feature_groups must have a number or a string for each input, such as [0, 0, 1], "
            "or map names to such labels."
        )
    labels = dict(labels.items()) if named else given
    return PenaltySpec(**vars(spec) | {"feature_groups": labels})


def _pair(given: Any, name: str) -> Pair:
    ends = list(given) if isinstance(given, tuple | list | np.ndarray) else []
    if len(ends) == 2 and all(end is None or isinstance(end, Real) for end in ends):
        low = -math.inf if ends[0] is None else float(ends[0])
        high = math.inf if ends[1] is None else float(ends[1])
        if low <= high and low < math.inf and high > -math.inf:
            return low, high
    raise ValueError(
        f"{name} must be a pair (low, high) with low <= high, where None is no limit, "
        f"not {given!r}."
    )


def _with_bounds(
    options: PenaltyOptions, bounds: Pair | dict[Any, Pair], encoding: Encoding
) -> PenaltyOptions:
    limits = np.full((len(encoding.structure.terms), 2), (-np.inf, np.inf))
    if isinstance(bounds, dict):
        for columns, pair in by_name(encoding, bounds, "bounds"):
            limits[columns] = pair
    else:
        limits[:] = bounds
    for column in options.exclude:
        if not limits[column, 0] <= 0 <= limits[column, 1]:
            name = encoding.term_names[encoding.structure.terms[column]]
            raise ValueError(
                f"An infinite penalty_factor holds {name!r} at 0, which its bounds do not allow."
            )
    # A kept column would be projected out, beyond the reach of its bounds. It goes unpenalised.
    limited = [column for column in options.keep if np.isfinite(limits[column]).any()]
    factors = np.array(options.penalty_factors or np.ones(len(limits)))
    factors[limited] = 0.0
    return replace(
        options,
        keep=tuple(sorted(set(options.keep) - set(limited))),
        penalty_factors=tuple(factors.tolist()),
        low=tuple(limits[:, 0].tolist()),
        high=tuple(limits[:, 1].tolist()),
    )


def _groups(labels: list[Any] | dict[Any, Any], encoding: Encoding) -> tuple[int, ...]:
    """Terms that a mapping leaves out are groups of their own."""
    terms, n_terms = encoding.structure.terms, len(encoding.term_names)
    codes: dict[Any, int] = {}
    if isinstance(labels, dict):
        groups = terms.copy()
        for columns, label in by_name(encoding, labels, "feature_groups"):
            groups[columns] = n_terms + codes.setdefault(label, len(codes))
        return tuple(groups.tolist())
    if len(labels) not in (n_terms, len(terms)):
        noun = "term" if encoding.given_terms else "input"
        raise ValueError(
            f"feature_groups needs one label for each of {counted(n_terms, noun)}, "
            f"but has {len(labels):,}."
        )
    groups = np.array([codes.setdefault(label, len(codes)) for label in labels])
    return tuple((groups[terms] if len(labels) == n_terms else groups).tolist())
