"""Additive models, with or without interactions."""

import copy
from dataclasses import KW_ONLY, dataclass, replace
from itertools import accumulate, combinations
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.design.base import Design
from shrinkpath.design.refill import NO_REFILL
from shrinkpath.design.routing import whole_design
from shrinkpath.design.standardizer import Models
from shrinkpath.design.stream import unsplit
from shrinkpath.design.structure import Structure
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.table import Table
from shrinkpath.encoding.terms.base import Term
from shrinkpath.encoding.terms.factor import Factor
from shrinkpath.encoding.terms.number import Number
from shrinkpath.encoding.terms.polyline import Polyline, interpolate
from shrinkpath.encoding.terms.product import Product
from shrinkpath.estimators import parameters
from shrinkpath.estimators.base import TunedEstimator
from shrinkpath.estimators.family import FamilyEstimator
from shrinkpath.estimators.path import Path
from shrinkpath.families.base import Family
from shrinkpath.fitting.run import FitResult, working_on
from shrinkpath.fitting.spec import FitSpec
from shrinkpath.linalg.arrays import EPSILON, Matrix, Stack, Vector
from shrinkpath.methods.additive import method
from shrinkpath.methods.additive.basis import Input
from shrinkpath.methods.additive.expansion import Block, Expansion
from shrinkpath.methods.additive.reweighted import ReweightedPath
from shrinkpath.methods.path import DesignPath
from shrinkpath.tuning.choice import Plan


@dataclass(eq=False, repr=False)
class Additive(FamilyEstimator, TunedEstimator):
    """A curve for each numeric input, an effect for each level, and the interactions that help.

    It is ridge regression on a basis (ESL 3.2, 3.4.1, 9.1) that minimises
    ``RSS + sum(penalty[t] * size of term t)``. Each term's penalty is set by marginal likelihood,
    as R's `mgcv` does with ``method="REML"``, and cross-validation then picks one multiplier of
    them all. Penalties and pairs are learnt again inside each fold. Beyond the training range an
    input's effect is a straight line, and a pair's is flat. y may have several columns.

    Parameters
    ----------
    pairs : bool, default False
        Whether to look for interactions of two inputs. One that is found may also differ between
        the two values of a third input, such as a yes or no.
    alpha : float, optional
        Multiplies the penalties of curves and pairs, and its fourth root those of the other
        terms. Tuned if not given. 1 suits independent rows, and needs no folds.
    cv : int, splitter or list of (train, test) pairs, default 5
        Fewer than for other estimators, since they only choose among seven far-apart alphas.

    The parameters of `TunedEstimator` and `FamilyEstimator` apply too. An input in `keep` has an
    unpenalised straight line, and a penalised curve besides.

    Attributes
    ----------
    alpha_ : float
    pairs_ : list of tuple of str
        The inputs of each interaction that was found: two, or three if one is two-valued.
    n_pairs_ : int
    term_df_ : ndarray
        The degrees of freedom of each term of `encoding_.term_names`.
    coef_ : ndarray
        Of the columns in `coef_names_`: the inputs, and then those of the curves and pairs.

    Examples
    --------
    >>> import shrinkpath as sp
    >>> from sklearn.datasets import make_friedman1
    >>> X, y = make_friedman1(500, noise=1, random_state=0)
    >>> sp.Additive(pairs=True).fit(X, y).pairs_
    [('x0', 'x1')]
    """

    pairs: bool = False
    _: KW_ONLY
    alpha: float | None = None
    cv: Any = 5

    title = "Additive model"
    saved_attributes = ("term_df_", "n_pairs_")
    _several_responses = True
    _needs = "moments"

    def spec(self) -> FitSpec:
        methods = [method.Additive(parameters.flag("pairs", self.pairs))]
        if self.alpha is None:
            spec = self._tuned_spec(methods, None, grid=method.ALPHAS)
        else:
            spec = self._tuned_spec(methods, parameters.number("alpha", self.alpha, above_low=True))
        return _Spec(**vars(spec))

    def _path_of(self, table: Table, spec: FitSpec) -> Path:
        with working_on(table, spec.n_jobs) as sample:
            plan = spec.plan(table)
            design = whole_design(unsplit(sample), plan.options)
            path = plan.methods[0].path(design)
            assert isinstance(path, method.AdditivePath)
            encoding, design, linear = _as_linear(path, design, table.encoding)
        return Path.of(linear, design, replace(table, encoding=encoding), self.parameter)

    def adopt(self, result: FitResult) -> None:
        table, plan, choice = result
        path = choice.path
        assert isinstance(path, method.AdditivePath)
        encoding, design, linear = _as_linear(path, choice.design, table.encoding)
        chosen = replace(choice, design=design, path=linear)
        super().adopt(FitResult(replace(table, encoding=encoding), plan, chosen))
        self.n_pairs_ = len(path.pairs)
        self.term_df_ = _term_df(path, choice.row, choice.design)
        if (used := len(path.expansion.rows.weights)) < self.n_samples_:
            self.notes_ = [*self.notes_, f"Fitted on an even sample of {used:,} of the rows."]

    def _record_rss_by_response(self, design: Design, fit: DesignPath) -> None:
        """The design does not hold the curves."""

    @property
    def pairs_(self) -> list[tuple[str, ...]]:
        terms = self.encoding_.terms
        return [term.inputs for term in terms[len(terms) - self.n_pairs_ :]]


class _Spec(FitSpec):
    def plan(self, table: Table, single_fit: bool = False) -> Plan:
        """Tell the method which terms are inputs as they are, and which pairs a formula has."""
        plan, encoding = super().plan(table, single_fit), table.encoding
        starts, indicators = encoding.layout.starts.tolist(), dict(encoding.structure.missing)
        inputs = {
            term.inputs[0]: Input(
                k, tuple(range(starts[k], starts[k] + term.width)), indicators.get(starts[k], -1)
            )
            for k, term in enumerate(encoding.terms)
            if isinstance(term, Factor)
            or (isinstance(term, Number) and isinstance(term.variable, str))
        }
        barred = frozenset(
            frozenset(inputs[name].term for name in pair)
            for term in encoding.given_terms or ()
            for pair in combinations(inputs.keys() & term.inputs, 2)
        )
        (own,) = plan.methods
        assert isinstance(own, method.Additive)
        return replace(plan, methods=[replace(own, inputs=tuple(inputs.values()), barred=barred)])


class _Part(NamedTuple):
    """An input's leading functions as a term."""

    term: Term
    to_term: Matrix
    """(the term's columns, functions): a factor has a column per level instead."""
    at_knots: Matrix
    """The term's columns at each knot or level."""


class _Added(NamedTuple):
    """A curve or a pair, with the moments of its columns."""

    term: Term
    coef: Stack
    means: Vector
    deviations: Vector


@dataclass(frozen=True, kw_only=True)
class _OfFamily(DesignPath):
    """Its intercepts do not follow from the means, so it holds them."""

    family: Family

    def models(self, design: Design) -> Models:
        return Models(self.columns, self.coef, self.per_fit["fixed"])


def _as_linear(
    path: method.AdditivePath, design: Design, encoding: Encoding
) -> tuple[Encoding, Design, DesignPath]:
    """The same fits as an ordinary path, with the curves and pairs appended to the terms."""
    expansion, own = path.expansion, design.standardizer
    p, blocks = len(own.deviations), [*path.pairs, *expansion.curves]
    *parts, slopes, _ = np.split(
        path.coef, [*accumulate(block.size for block in blocks), path.coef.shape[2] - 1], axis=2
    )
    added = [_add(expansion, encoding, *item) for item in zip(blocks, parts, strict=True)]
    added = added[len(path.pairs) :] + added[: len(path.pairs)]
    coef = np.zeros((*slopes.shape[:2], p))
    coef[..., expansion.columns] = slopes / expansion.scale
    own.fill_in(coef)
    coef = np.concatenate([coef, *(term.coef for term in added)], axis=2)
    columns = np.arange(coef.shape[2])
    means = np.concatenate([expansion.means[:p], *(t.means for t in added), expansion.means[p:]])

    design = copy.copy(design)
    design.standardizer = replace(
        own,
        structure=Structure(columns),
        centre=means * design.options.fit_intercept,
        columns=columns,
        scale=np.ones(len(columns)),
        frequencies=means[: len(columns)],
        deviations=np.concatenate([own.deviations, *(term.deviations for term in added)]),
        refill=NO_REFILL,
        kept_fit=None,
    )
    encoding = encoding.with_terms([*encoding.terms, *(term.term for term in added)])
    fits = path.values, columns, coef, path.error, path.df
    if not isinstance(path, ReweightedPath):
        return encoding, design, DesignPath(*fits)
    intercept = path.coef[..., -1] + expansion.centre[p:] - coef[..., :p] @ expansion.centre[:p]
    return encoding, design, _OfFamily(*fits, {"fixed": intercept}, family=path.family)


def _add(expansion: Expansion, encoding: Encoding, block: Block, coef: Stack) -> _Added:
    a, b, height, width, by = block
    if a == len(expansion.bases):
        curve = _part(expansion, encoding, b, width).term
        return _Added(curve, coef, np.zeros(width), np.ones(width))
    counts = {a: height, b: width} | ({} if by < 0 else {by: 1})
    inputs, fits = sorted(counts), coef.shape[:2]
    parts = [_part(expansion, encoding, j, counts[j]) for j in inputs]
    coef = coef.reshape(*fits, *counts.values())
    coef = coef.transpose(0, 1, *(2 + list(counts).index(j) for j in inputs))
    for part in parts:  # each turns the first of the inputs' axes into the last
        coef = np.moveaxis(coef, 2, -1) @ part.to_term.T
    rows = expansion.rows
    left, *middle, right = (
        interpolate(part.at_knots, rows.positions[j]) for part, j in zip(parts, inputs, strict=True)
    )
    for columns in middle:
        left = (left[:, :, None] * columns[:, None]).reshape(len(left), -1)
    weighted = left.T * (rows.weights / rows.weights.sum())
    means = (weighted @ right).ravel()
    # Two levels that never meet are no cause for a note about a constant column.
    variances = np.maximum((weighted * left.T @ right**2).ravel() - means**2, EPSILON**2)
    product = Product(tuple(part.term for part in parts))
    return _Added(product, coef.reshape(*fits, -1), means, np.sqrt(variances))


def _part(expansion: Expansion, encoding: Encoding, index: int, count: int) -> _Part:
    basis = expansion.bases[index]
    term, values = encoding.terms[basis.input.term], basis.values[:, :count]
    if basis.knots is None:
        return _Part(term, values, np.eye(len(values)))
    fill = None if encoding.fills is None else np.zeros(count)
    curve = Polyline(term.inputs[0], basis.knots, np.ascontiguousarray(values), fill=fill)
    return _Part(curve, np.eye(count), np.vstack((values, np.zeros(count))))


def _term_df(path: method.AdditivePath, row: int, design: Design) -> Vector:
    """Of the sample's own terms, the curves and then the pairs."""
    expansion, terms = path.expansion, design.sample.structure.terms
    ends = len(path.pairs), len(path.pairs) + len(expansion.curves)
    pairs, curves, linear = np.split(path.per_fit["term_df"][row], ends)
    own = np.bincount(terms[design.standardizer.kept], minlength=terms[-1] + 1).astype(float)
    own[np.unique(expansion.terms)] += linear
    return np.concatenate((own, curves, pairs))
