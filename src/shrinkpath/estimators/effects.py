"""Each input's part of a model's prediction: how large it is, and what shape it has.

Where inputs interact, the others are averaged over, each by its own distribution in training.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils.validation import check_is_fitted

from shrinkpath.design.sample import dense
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.formula.expansion import parse_formula
from shrinkpath.encoding.messages import RowError
from shrinkpath.encoding.names import locate
from shrinkpath.encoding.result_frames import make_frame, unique_name
from shrinkpath.encoding.terms.base import Rows
from shrinkpath.encoding.terms.factor import Factor
from shrinkpath.encoding.terms.product import Product
from shrinkpath.estimators.marginals import Marginals
from shrinkpath.families.base import Family
from shrinkpath.linalg.arrays import Matrix, Stack, Vector
from shrinkpath.runtime.lazy import lazy
from shrinkpath.runtime.memory import require_memory

_CURVE_POINTS, _PAIR_POINTS = 101, 41
_MOST_BACKGROUND = 128
_BLOCK_ROWS = 2**14


class Points(NamedTuple):
    """Values of one input, with the share of the training rows that is nearest to each."""

    name: str
    values: Vector
    """Numbers, with NaN last if some were missing; or the positions of a factor's levels."""
    shares: Vector
    labels: list[str] | None = None
    """Of a factor's levels."""
    observed: bool = True
    """False if the shares are only assumed."""


class Effect(NamedTuple):
    """What one input, or two together, add to the linear predictor."""

    axes: tuple[Points, ...]
    values: NDArray[np.float64]
    """An axis for each input, and then one for the outputs."""
    base: int | None
    """The level that a factor is measured from. Anything else is measured from its mean."""


class Effects:
    """The effects in one fitted model."""

    def __init__(self, model: Any, log_target: bool = False) -> None:
        check_is_fitted(model)
        self.encoding: Encoding = model.encoding_
        self.coef: Matrix = np.atleast_2d(model.coef_).T
        self.deviations: Vector = model.deviations_
        # Models of the first saved format have none.
        self.marginals: Marginals | None = getattr(model, "marginals_", None)
        self.family: Family = model.family_
        self.classes = [*map(str, model.classes_)] if self.family.has_classes else []
        several = self.coef.shape[1] > 1
        self.outputs: list[str] = (several and self.classes) or model.response_names_
        """The responses, or the classes of a multinomial model."""
        left = self.encoding.formula and parse_formula(self.encoding.formula).response
        self.is_log = log_target or (isinstance(left, tuple) and left[0] == "log")
        """Whether the response is a natural logarithm."""
        self.is_ratio = self.is_log or self.family.link_name != "identity"
        """Whether effects multiply: the response, its mean, or the odds of a class."""

    def plain(self, output: str) -> str:
        """Its name without the logarithm."""
        wrapped = self.is_log and output.startswith("log(") and output.endswith(")")
        return output[len("log(") : -1] if wrapped else output

    def target(self, output: int) -> str:
        """The response, or the class, that these coefficients speak for."""
        if not self.classes:
            return self.plain(self.outputs[output])
        return self.classes[-1 if len(self.outputs) == 1 else output]

    def linear_name(self, output: int) -> str:
        """What the linear predictor stands for."""
        if self.family.link_name == "identity":
            return self.outputs[output]
        return f"log{' odds' * bool(self.classes)}({self.target(output)})"

    @lazy
    def variances(self) -> Matrix:
        """(inputs, outputs): of each input's part of the prediction."""
        encoding, squares = self.encoding, (self.coef * self.deviations[:, None]) ** 2
        # Exact for a line: one filled with its mean is uncorrelated with its indicator.
        by_term = np.add.reduceat(squares, encoding.layout.starts[:-1])
        if encoding.given_terms is None:
            for j in encoding.factors:
                by_term[j] = self._variance(encoding.inputs[j])
            return by_term
        found = np.zeros((encoding.n_inputs, self.coef.shape[1]))
        for name, terms in self._terms.items():
            j, first = self._positions[name], encoding.terms[terms[0]]
            found[j] = by_term[terms].sum(axis=0)
            if len(terms) > 1 or first.width > 1 or max(len(first.parts), len(first.inputs)) > 1:
                try:
                    found[j] = self._variance(name)
                except RowError:  # such as log(a - b), when a and b vary apart
                    continue
        return found

    @lazy
    def pairs(self) -> list[tuple[str, ...]]:
        """The inputs of each two-way interaction that the model uses."""
        used = sorted({k for terms in self._terms.values() for k in terms})
        every = (self.encoding.terms[k].inputs for k in used if self.encoding.given_terms)
        return list({frozenset(names): names for names in every if len(names) == 2}.values())

    def importance(self) -> Any:
        total = np.sqrt(self.variances.sum(axis=1))
        order = np.argsort(-total, kind="stable")
        table = {"input": [self.encoding.inputs[j] for j in order], "importance": total[order]}
        if len(self.outputs) > 1:
            for name, variances in zip(self.outputs, self.variances.T, strict=True):
                table[unique_name(name, [*table])] = np.sqrt(variances[order])
        return make_frame(table, self.encoding.library)

    def frame(self, name: Any) -> Any:
        axes, values, _ = self.effect(name)
        at = np.indices(values.shape[:-1]).reshape(len(axes), -1)
        table: dict[str, Any] = {
            axis.name: axis.values[k] if axis.labels is None else [axis.labels[i] for i in k]
            for axis, k in zip(axes, at, strict=True)
        }
        several = len(self.outputs) > 1
        for output, column in zip(self.outputs, values.reshape(at.shape[1], -1).T, strict=True):
            table[unique_name(output if several else "effect", [*table])] = column
            if self.is_ratio:
                label = f"{output} percent" if several else "percent"
                table[unique_name(label, [*table])] = 100 * np.expm1(column)
        if len(axes) == 1 and axes[0].labels is not None:
            table[unique_name("share", [*table])] = axes[0].shares
        return make_frame(table, self.encoding.library)

    def effect(self, name: Any) -> Effect:
        names = self._named(name)
        count = _CURVE_POINTS if len(names) == 1 else _PAIR_POINTS
        axes = tuple(self._grid(each, count) for each in names)
        try:
            values = self._averaged(axes)
            if len(axes) == 1 and axes[0].labels is not None:
                base = self._base(axes[0])
                return Effect(axes, values - values[base], base)
            return Effect(axes, values - self._mean(names), None)
        except RowError as error:
            raise ValueError(
                f"{':'.join(names)} has no effect of its own: one of its terms is undefined unless "
                "other inputs vary with it."
            ) from error

    def _mean(self, names: Sequence[str]) -> Vector:
        if self.encoding.given_terms is None and self.marginals is not None:
            own = np.isin(self.encoding.structure.terms, [self._positions[name] for name in names])
            return self.marginals.means[own] @ self.coef[own]
        points = [self.points(name) for name in names]
        mean = self._averaged(points)
        for each in points:
            mean = np.tensordot(each.shares, mean, 1)
        return mean

    def points(self, name: str) -> Points:
        """The input's distribution in training."""
        if (factor := self.encoding.factors.get(self._positions[name])) is not None:
            return Points(name, np.arange(float(len(factor.levels))), factor.shares, factor.labels)
        if self.marginals is not None and name in self.marginals.bins:
            values, shares = self.marginals.bins[name]
            # The bins may come from a sample, which can lack the extremes and the missing values.
            lacking = [np.nan] * (self._positions[name] in self.encoding.indicators)
            values, at = np.unique(np.r_[values, self._range(name), lacking], return_inverse=True)
            totals = np.bincount(at[: len(shares)], shares, len(values))
            return Points(name, values, totals.astype(np.float64))
        low, high = self._range(name)
        if name in self.encoding.term_names and self.marginals is not None:
            mean = self.marginals.means[self._start(name)]
            upper = (mean - low) / (high - low or 1.0)
            return Points(name, np.array([low, high]), np.array([1 - upper, upper]), None, False)
        return Points(name, np.linspace(low, high, 50), np.full(50, 1 / 50), None, False)

    def _named(self, name: Any) -> tuple[str, ...]:
        inputs = self.encoding.inputs
        if isinstance(name, str) and name not in self._positions:
            terms = dict(zip(self.encoding.term_names, self.encoding.terms, strict=True))
            halves = [(name[:k], name[k + 1 :]) for k, mark in enumerate(name) if mark == ":"]
            known = [pair for pair in halves if self._positions.keys() >= set(pair)]
            name = terms[name].inputs if name in terms else known[0] if known else name
        names = []
        for item in name if isinstance(name, tuple | list) else [name]:
            if not isinstance(item, str | int | np.integer) or isinstance(item, bool):
                raise ValueError(f"An effect is that of an input or a pair, not of {item!r}.")
            if item in self.encoding.left_out:
                raise ValueError(
                    f"{item!r} is no input, as it {self.encoding.left_out[str(item)]}."
                )
            by_position = not isinstance(item, str) and str(item) not in self._positions
            if by_position and 0 <= int(item) < len(inputs):
                item = inputs[int(item)]
            names.append(inputs[locate([str(item)], inputs, "effect")[0]])
        if not 1 <= len(names) == len(set(names)) <= 2:
            raise ValueError("An effect is that of one input, or of two different ones.")
        return tuple(names)

    @lazy
    def _positions(self) -> dict[str, int]:
        return {name: j for j, name in enumerate(self.encoding.inputs)}

    @lazy
    def _terms(self) -> dict[str, list[int]]:
        """The terms in use of each input that has any."""
        encoding, found = self.encoding, defaultdict(list)
        for k in np.unique(encoding.structure.terms[self.coef.any(axis=1)]).tolist():
            for name in encoding.terms[k].inputs:
                found[name].append(k)
        return dict(found)

    def _start(self, term: str) -> int:
        return int(self.encoding.layout.starts[self.encoding.term_names.index(term)])

    def _range(self, name: str) -> tuple[float, float]:
        encoding, j = self.encoding, self._positions[name]
        column = j - sum(position < j for position in encoding.factors)
        if encoding.ranges is not None and not np.isnan(encoding.ranges[0, column]):
            return encoding.ranges[0, column], encoding.ranges[1, column]
        if self.marginals is not None and name in self.marginals.bins:
            values = self.marginals.bins[name][0]
            return np.nanmin(values), np.nanmax(values)
        if name not in encoding.term_names:
            return 0.0, 1.0
        # A fit to an array does not look for the extremes.
        mean = 0.0 if encoding.fills is None else encoding.fills[column]
        mean = mean if self.marginals is None else self.marginals.means[self._start(name)]
        reach = 2 * self.deviations[self._start(name)]
        return mean - reach, mean + reach

    def _grid(self, name: str, count: int) -> Points:
        """Where to draw the effect: at each value if there are few, or else evenly."""
        points = self.points(name)
        known = ~np.isnan(points.values)
        whole = (points.values[known] % 1 == 0).all()
        if points.labels is not None or (points.observed and (whole or known.sum() < count / 4)):
            return points
        values = np.linspace(*self._range(name), count)
        nearest = np.abs(points.values[known, None] - values).argmin(axis=1)
        shares = np.bincount(nearest, points.shares[known], count)
        return points._replace(
            values=np.append(values, points.values[~known]),
            shares=np.append(shares, points.shares[~known]),
        )

    def _base(self, points: Points) -> int:
        """The level that a formula names, or else the commonest."""
        for k in self._terms.get(points.name, ()):
            for part in self.encoding.terms[k].parts:
                is_own = part.inputs == (points.name,)
                if is_own and isinstance(part, Factor) and part.reference is not None:
                    return part.reference
        return int(points.shares.argmax())

    def _averaged(self, axes: Sequence[Points]) -> NDArray[np.float64]:
        """On the grid of these inputs, with each term averaged over its other inputs."""
        sizes = [len(axis.values) for axis in axes]
        require_memory(8 * math.prod(sizes) * self.coef.shape[1], "The grid of this effect")
        grid = _crossed(axes)[0]
        total = self._for_missing(grid)
        for k in sorted({k for axis in axes for k in self._terms.get(axis.name, ())}):
            values, weights = self._evaluate([k], grid)
            total += weights @ values
        return total.reshape(*sizes, -1)

    def _variance(self, name: str) -> Vector:
        """Over this input with the others held still, on average over them."""
        points = self.points(name)
        grid = {name: points.values}
        values, weights = self._evaluate(self._terms.get(name, []), grid)
        values += self._for_missing(grid)[:, None]
        values -= np.tensordot(points.shares, values, 1)
        return weights @ np.tensordot(points.shares, values**2, 1)

    def _for_missing(self, grid: dict[str, Vector]) -> Matrix:
        total = np.zeros((len(next(iter(grid.values()))), self.coef.shape[1]))
        for name, values in grid.items():
            for column in self.encoding.structure.indicators if np.isnan(values).any() else ():
                if self.encoding.names[column] == f"{name}[missing]":
                    total[np.isnan(values)] += self.coef[column]
        return total

    def _evaluate(self, terms: list[int], grid: dict[str, Vector]) -> tuple[Stack, Vector]:
        """(grid, background, outputs): the sum of these terms. And the background's weights."""
        encoding, size = self.encoding, len(next(iter(grid.values())))
        others = {name for k in terms for name in encoding.terms[k].inputs} - grid.keys()
        background, weights = _background([self.points(name) for name in sorted(others)])
        total = np.zeros((size, len(weights), self.coef.shape[1]))
        for k in terms:
            term, start = encoding.terms[k], encoding.layout.starts[k]
            coef = self.coef[start : start + term.width]
            sides = [{name in grid for name in part.inputs} for part in term.parts]
            if sides == [{True}]:
                total += term.combine(self._rows(grid), coef)[:, None]
            elif isinstance(term, Product) and len(sides) == 2 and {True, False} not in sides:
                # Each part's columns are worked out for its own side alone.
                first, second = (
                    dense(part.transform(self._rows(grid if True in side else background)))
                    for part, side in zip(term.parts, sides, strict=True)
                )
                weave = np.zeros((first.shape[1], second.shape[1], coef.shape[1]))
                weave[tuple(term.picks)] = coef
                half = np.tensordot(first, weave, 1)
                if sides[0] == sides[1]:
                    total += second[:, None] @ half
                else:
                    total += second @ half if True in sides[0] else (second @ half).swapaxes(0, 1)
            else:
                for block in np.array_split(np.arange(size), 1 + total[..., 0].size // _BLOCK_ROWS):
                    both = {name: x[block].repeat(len(weights)) for name, x in grid.items()}
                    both |= {name: np.tile(x, len(block)) for name, x in background.items()}
                    total[block] += term.combine(self._rows(both), coef).reshape(total[block].shape)
        return total, weights

    def _rows(self, columns: dict[str, Vector]) -> Rows:
        codes = {
            place: values.astype(np.int64)
            for place, (name, values) in enumerate(columns.items())
            if self._positions[name] in self.encoding.factors
        }
        places = {name: place for place, name in enumerate(columns)}
        return Rows(np.column_stack([*columns.values()]), codes, places)


def _crossed(axes: Sequence[Points]) -> tuple[dict[str, Vector], Vector]:
    """Every combination of their values, and the product of its shares."""
    sizes = [len(axis.values) for axis in axes]
    at = np.indices(sizes).reshape(len(axes), math.prod(sizes))
    weights = np.ones(at.shape[1])
    for axis, k in zip(axes, at, strict=True):
        weights *= axis.shares[k]
    return {axis.name: axis.values[k] for axis, k in zip(axes, at, strict=True)}, weights


def _background(axes: Sequence[Points]) -> tuple[dict[str, Vector], Vector]:
    """As `_crossed` or, if that is too many, a Latin hypercube."""
    if len(axes) < 2 or math.prod(len(axis.values) for axis in axes) <= 8 * _MOST_BACKGROUND:
        return _crossed(axes)
    rng, middles = np.random.default_rng(0), (np.arange(_MOST_BACKGROUND) + 0.5) / _MOST_BACKGROUND
    drawn = {
        axis.name: axis.values[axis.shares.cumsum().searchsorted(rng.permutation(middles))]
        for axis in axes
    }
    return drawn, np.full(_MOST_BACKGROUND, 1 / _MOST_BACKGROUND)
