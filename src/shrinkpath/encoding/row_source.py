"""The steps from rows to a table, which are the same whether the rows are held or streamed."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from shrinkpath.encoding import numeric
from shrinkpath.encoding.categorical import Categorical
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.formula.coding import apply_formula
from shrinkpath.encoding.messages import counted, listed
from shrinkpath.encoding.names import match
from shrinkpath.encoding.source import Inputs
from shrinkpath.encoding.sparse import is_sparse
from shrinkpath.encoding.suspects import (
    FEWEST_ROWS_TO_SUSPECT,
    note_suspects,
    patterns,
    row_counters,
)
from shrinkpath.encoding.table import Request, Table, note_outcomes, take_outcomes
from shrinkpath.encoding.terms.base import Rows
from shrinkpath.linalg.arrays import Matrix


class Findings(NamedTuple):
    """What a first look at all the rows tells of the inputs."""

    inputs: Inputs
    factors: dict[int, Categorical]
    moments: Matrix | None
    """Of the numeric inputs, if missing values are to be filled."""
    patterns: Matrix | None
    """Of the numeric inputs, if suspect ones are to be pointed out."""
    ranges: Matrix | None
    """Of the numeric inputs of a frame."""
    notes: list[str]


class RowSource(ABC):
    """Rows that can be gone over again. Data in memory is a single block."""

    request: Request

    @abstractmethod
    def survey(self) -> Findings:
        """The first step, which the other two rely on."""

    @abstractmethod
    def leave_out(self, reasons: dict[str, str]) -> Findings:
        """What the survey would have found without these numeric inputs."""

    @abstractmethod
    def reduce(
        self, encoding: Encoding, function: Callable[[Rows], Any], combine: Callable[..., Any]
    ) -> Any:
        """Combine `function` of the inputs of each block."""

    @abstractmethod
    def encode(self, encoding: Encoding, notes: list[str]) -> Table: ...

    def table(self) -> Table:
        found = self.survey()
        if counters := _unwanted_counters(found, self.request):
            found = self.leave_out(dict.fromkeys(counters, "counts the rows"))
        notes = found.notes + found.inputs.notes
        plain = encoding = _learn_inputs(found, notes)
        if (formula := found.inputs.formula) is not None:
            encoding = apply_formula(formula, plain, lambda *how: self.reduce(plain, *how), notes)
        if found.patterns is not None:
            notes += note_suspects(found.inputs, found.patterns)
        table = self.encode(encoding, notes)
        if not self.request.log_target:
            return table
        names = [f"log({name})" for name in table.response_names]
        note = f"Coefficients and errors are those of {', '.join(names)}; "
        note += "predictions are converted back."
        return replace(table, response_names=names, notes=[*notes, note], log_target=True)


class HeldRows(RowSource):
    """The block is read once and kept. A plain array is neither copied nor scanned."""

    def __init__(self, request: Request, X: Any, y: Any, sample_weight: Any, groups: Any) -> None:
        self.request, self.source = request, request.open(X)
        if self.source.n_rows == 0:
            raise ValueError("X has no rows (0 samples).")
        self.outcomes = take_outcomes(self.source, y, sample_weight, groups, request)
        self.time = None if request.time is None else self.source.order_by(request.time)

    def survey(self) -> Findings:
        request, source, outcomes = self.request, self.source, self.outcomes
        weights, n_kept = outcomes.weights, len(outcomes.Y)
        any_weight = weights is None or weights.any()
        notes = note_outcomes(source, outcomes.names, source.n_rows, n_kept, any_weight)
        notes += outcomes.notes
        with outcomes.renumbering():
            inputs = source.inputs(request.categorical, request.lenient)
            factors = {j: Categorical.learn(coded, weights) for j, coded in inputs.factors.items()}
            if factors or request.imputes or inputs.formula:
                fills = np.empty(0) if request.imputes else None
                replace(inputs.encoding, factors=factors, fills=fills).check(inputs.numbers)
        self.numbers = numbers = inputs.numbers
        self.codes = {place: column.codes for place, column in inputs.factors.items()}
        moments = numeric.moments(numbers, weights) if request.imputes else None
        looks = request.lenient and not is_sparse(numbers) and n_kept >= FEWEST_ROWS_TO_SUSPECT
        found = patterns(numbers, outcomes.positions) if looks else None
        ranges = None if source.frame is None else numeric.ranges(numbers)
        return Findings(inputs, factors, moments, found, ranges, notes)

    def leave_out(self, reasons: dict[str, str]) -> Findings:
        self.source.left_out |= reasons
        return self.survey()

    def reduce(
        self, encoding: Encoding, function: Callable[[Rows], Any], combine: Callable[..., Any]
    ) -> Any:
        weights, positions = self.outcomes.weights, self.outcomes.kept_rows
        with self.outcomes.renumbering():
            return function(encoding.rows(self.numbers, self.codes, weights, positions))

    def encode(self, encoding: Encoding, notes: list[str]) -> Table:
        with self.outcomes.renumbering():
            X = encoding.encode(self.numbers, self.codes)
        grouped = self.outcomes.groups is not None
        return Table(
            X,
            *self.outcomes[:6],
            encoding,
            notes,
            has_groups=grouped,
            source=self.source,
            time=self.time,
            family=self.outcomes.family,
            classes=self.outcomes.classes,
            offset=self.outcomes.offset,
            offset_values=self.outcomes.offset_values,
        )


def _unwanted_counters(found: Findings, request: Request) -> list[str]:
    """Row counters that the user did not ask for, so long as another input is left."""
    inputs = found.inputs
    if found.patterns is None or not inputs.encoding.named:
        return []
    counters = row_counters(inputs, found.patterns)
    asked = [
        *np.ravel(np.array([] if request.keep is None else request.keep, dtype=object)),
        request.time or "",
    ]
    # Positions in `keep` would no longer mean the same columns.
    if len(counters) == inputs.encoding.n_inputs or not all(
        isinstance(name, str) for name in asked
    ):
        return []
    named = match([*asked, *(inputs.formula.places if inputs.formula else ())], counters)
    return [name for position, name in enumerate(counters) if position not in named]


def _learn_inputs(found: Findings, notes: list[str]) -> Encoding:
    """The encoding with a term for each input. Adds to `notes`."""
    inputs, factors, moments = found.inputs, found.factors, found.moments
    encoding = inputs.encoding
    if found.ranges is not None:
        encoding = replace(encoding, ranges=found.ranges)
    if encoding.n_inputs == 0:
        raise ValueError(
            f"X has no inputs: 0 feature(s) (shape={inputs.numbers.shape}) while a minimum of 1 is "
            f"required. {' '.join(inputs.notes)}".strip()
        )
    if factors:
        encoding = replace(encoding, factors=factors)
        names = [encoding.inputs[place] for place in factors]
        n_levels = counted(sum(len(factor.levels) for factor in factors.values()), "level")
        notes.append(f"Gave a column to each of the {n_levels} of {listed(names)}.")
    if lacking := [encoding.inputs[j] for j, factor in factors.items() if None in factor.levels]:
        notes.append(f"Made the missing values in {listed(lacking)} a level of their own.")
    if moments is None:
        return encoding
    n_missing = moments[2]
    columns = np.flatnonzero(n_missing)
    if len(columns):
        notes.append(
            f"Filled {counted(int(n_missing.sum()), 'missing value')} in "
            f"{listed(inputs.numeric_names(columns))} with the training mean, and marked them "
            "in an indicator column."
        )
    positions = np.delete(np.arange(encoding.n_inputs), list(factors))[columns]
    return replace(encoding, fills=numeric.means(moments), indicators=tuple(positions.tolist()))
