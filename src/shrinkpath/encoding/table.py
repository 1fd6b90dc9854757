"""From what a user passes to `fit` to checked numbers, with a record of each change."""

from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.sample import Sample
from shrinkpath.design.stream import StreamedSample
from shrinkpath.encoding import numeric
from shrinkpath.encoding.classes import (
    Labels,
    Response,
    class_marks,
    find_classes,
    mark_classes,
    merge_spellings,
    note_lone_classes,
    read_labels,
    suggested_family,
)
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.formula.expansion import Formula, parse_formula
from shrinkpath.encoding.labels import require_same_labels
from shrinkpath.encoding.messages import HOLDS_DATES, RowError, counted, listed, renumbered
from shrinkpath.encoding.na_values import as_na_values
from shrinkpath.encoding.numeric import Numbers
from shrinkpath.encoding.offsets import Offset, require_suited, take_offset, to_linear
from shrinkpath.encoding.source import Source
from shrinkpath.families.base import Family
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.families.lookup import as_family
from shrinkpath.linalg.arrays import Indices, Matrix, Vector
from shrinkpath.runtime.records import read_only


class Request(NamedTuple):
    """How to read the data. The fields are the parameters of `prepare`."""

    missing: str = "error"
    lenient: bool = False
    categorical: Any = None
    several_responses: bool = False
    log_target: bool = False
    na_values: Any = None
    formula: str | None = None
    time: str | None = None
    keep: Any = None
    family: Any = GAUSSIAN
    offset: Any = None
    exposure: Any = None
    classes: Labels | None = None

    @property
    def named_family(self) -> Family | None:
        """None if the response is to decide."""
        if self.family is GAUSSIAN:
            return GAUSSIAN
        if not (isinstance(self.family, str) and self.family == "auto"):
            return as_family(self.family)
        return GAUSSIAN if self.log_target else None

    def open(self, X: Any) -> Source:
        return Source(X, as_na_values(self.na_values))

    @property
    def imputes(self) -> bool:
        return self.lenient or self.missing == "impute"


@read_only
class Table:
    """The data of one fit."""

    X: Numbers
    """The encoded inputs. This may be the user's own array, and then nobody has scanned it."""
    Y: Matrix
    """(n, responses)"""
    weights: Vector | None
    groups: NDArray[Any] | None
    kept_rows: Indices | None
    """The positions in the user's input of the rows used, or None if all are."""
    response_names: list[str]
    one_response: bool
    encoding: Encoding
    notes: list[str]
    """What was done to the data, a sentence each."""
    row_numbers: Any = None
    """If the input came from a file, the number there of each of its rows."""
    stream: StreamedSample | None = None
    """If the rows are not held, their summaries. X and Y then have a shape, but no values."""
    has_groups: bool = False
    """Whether groups were given. A stream's folds honour them, but it keeps no labels."""
    source: Source | None = None
    """If the rows are held, the columns as they were given."""
    time: str | None = None
    log_target: bool = False
    family: Family = GAUSSIAN
    classes: Labels | None = None
    """If the family has classes. Y then marks the second of two, or else has a column for each."""
    offset: Offset | None = None
    offset_values: Vector | None = None
    """On the scale of the linear predictor."""

    @property
    def is_least_squares(self) -> bool:
        return self.family.name == "gaussian" and self.offset is None

    def with_family(self, family: Family) -> "Table":
        """The same numbers under another loss, which has to suit them."""
        if family == self.family:
            return self
        if family.has_classes or self.family.has_classes or self.stream is not None:
            raise ValueError(f"The data was read for the {self.family} family, not the {family}.")
        if self.offset is not None:
            require_suited(self.offset, family)
        with nullcontext() if self.kept_rows is None else renumbered(self.kept_rows.item):
            _require_suited(self.Y, self.response_names, family)
        means = np.average(self.Y, axis=0, weights=self.weights)
        require_something_to_learn(means, self.response_names[0], family, None)
        return replace(self, family=family)

    def sample(self) -> Sample:
        if self.stream is not None:
            return self.stream
        arrays = self.X, self.Y, self.weights, self.encoding.structure, self.kept_rows
        return Sample(*arrays, self.family, self.offset_values)

    @property
    def dates(self) -> list[str]:
        """The columns that could put the rows in order of time."""
        left_out = self.encoding.left_out if self.source else {}
        return [name for name, reason in left_out.items() if reason == HOLDS_DATES]

    def times(self, name: str) -> Vector:
        """A number for each row that sorts as this column does."""
        assert self.source is not None
        with nullcontext() if self.kept_rows is None else renumbered(self.kept_rows.item):
            return self.source.times(name)

    def refuse_non_finite(self) -> None:
        """Raise for the first NaN or infinity in X, if there is one."""
        if self.stream is None and self.encoding.is_identity:
            self.encoding.check(self.X)


class Outcomes(NamedTuple):
    """All but the inputs, for the rows that have a response."""

    Y: Matrix
    weights: Vector | None
    groups: NDArray[Any] | None
    kept_rows: Indices | None
    names: list[str]
    one_response: bool
    family: Family = GAUSSIAN
    classes: Labels | None = None
    offset: Offset | None = None
    offset_values: Vector | None = None

    @property
    def notes(self) -> list[str]:
        return [] if self.classes is None else note_lone_classes(self.Y, self.classes)

    @property
    def positions(self) -> Indices:
        return np.arange(len(self.Y)) if self.kept_rows is None else self.kept_rows

    def renumbering(self) -> AbstractContextManager[None]:
        """Errors meanwhile count the rows that were left out too."""
        return nullcontext() if self.kept_rows is None else renumbered(self.kept_rows.item)


def take_outcomes(
    source: Source,
    y: Any,
    sample_weight: Any,
    groups: Any,
    request: Request,
    is_block: bool = False,
) -> Outcomes:
    """Check them, and take the rows without a response out of `source`.

    One block of a stream need not have every class, nor any response above 0.
    """
    has_left_side = request.formula is not None and parse_formula(request.formula).response_columns
    family = request.named_family
    if request.log_target and family is not GAUSSIAN and family and family.link_name != "identity":
        raise ValueError(f"The logarithm of y does not suit the {family} family. Use only one.")
    responses = None if has_left_side else _read_response(source, y, family, request)
    offset = take_offset(source, request.offset, request.exposure)
    weights = None if sample_weight is None else source.weights(sample_weight)
    labels = None if groups is None else source.groups(groups)
    formula = None if request.formula is None else source.apply(request.formula)
    if responses is None:
        assert formula is not None
        if y is not None and not source.names_left_side(y, formula):
            raise ValueError("y is given twice. Leave it out, or start the formula with ~.")
        responses = _left_side(source, formula, request)
    Y, names, one_response = responses[:3]
    family = family or suggested_family(responses)

    def response(column: int) -> str:
        return f"The response {names[column]!r}"

    kept_rows = None
    if np.count_nonzero(np.isfinite(Y)) < Y.size:
        advice = "Leave out the rows without a response."
        numeric.refuse_non_finite(Y, response, allow_missing=request.lenient, advice=advice)
        kept_rows = np.flatnonzero(~np.isnan(Y).any(axis=1))
        source.take(kept_rows)
        Y = Y[kept_rows]
        weights = None if weights is None else weights[kept_rows]
        labels = None if labels is None else labels[kept_rows]

    outcomes = Outcomes(Y, weights, labels, kept_rows, names, one_response, family)
    with outcomes.renumbering():
        if weights is not None:
            numeric.check_weights(weights, source.weights_label)
        if labels is not None:
            numeric.check_groups(
                labels, f"Column {groups!r}" if isinstance(groups, str) else "groups"
            )
        if request.log_target and not (Y > 0).all():
            row, column = np.argwhere(Y <= 0)[0]
            fault = f"{response(column)} is {Y[row, column]:g}"
            raise RowError(fault, row, "Its logarithm needs values above 0.")
        if family.has_classes:
            if (classes := request.classes) is None:
                marks, classes = mark_classes(responses, Y[:, 0], family)
            else:
                codes = find_classes(responses._replace(Y=Y), classes)
                marks = class_marks(codes, len(classes), family)
            single = family.name == "binomial"
            outcomes = outcomes._replace(Y=marks, classes=classes, one_response=single)
        elif family is not GAUSSIAN:
            _require_suited(Y, names, family)
        if offset is not None:
            outcomes = _with_offset(outcomes, *offset)
    if family is not GAUSSIAN and not is_block:
        shares = np.ones(len(Y)) if weights is None else weights
        # BLAS is not held to one thread yet, and its other threads would spin through the fit.
        totals = np.einsum("i,ij->j", shares, outcomes.Y)
        if shares.any():
            require_something_to_learn(totals / shares.sum(), names[0], family, outcomes.classes)
    return outcomes._replace(Y=np.log(Y)) if request.log_target else outcomes


def read_response(source: Source, y: Any, request: Request) -> Response:
    """y alone, or the left side of the formula."""
    if request.formula is not None and parse_formula(request.formula).response_columns:
        return _left_side(source, source.apply(request.formula), request)
    return _read_response(source, y, request.named_family, request)


def _left_side(source: Source, formula: Formula, request: Request) -> Response:
    if not isinstance(formula.response, str):
        return Response(*source.left_side(formula))
    one = request._replace(several_responses=False)
    return _read_response(source, formula.response, request.named_family, one)


def _read_response(source: Source, y: Any, family: Family | None, request: Request) -> Response:
    several = request.several_responses and (family is None or family.name == "gaussian")
    if family is None or family.has_classes:
        response = read_labels(source, y, several, numbers_first=family is None or request.lenient)
        return merge_spellings(response) if request.lenient else response
    try:
        return Response(*source.responses(y, several))
    except RowError as error:
        if not _holds_classes(source, y):
            raise
        advice = 'For classes, use family="binomial" or "multinomial".'
        raise RowError(error.fault, error.row, advice) from None


def _holds_classes(source: Source, y: Any) -> bool:
    try:
        text = read_labels(Source(source.given), y, False, numbers_first=True).text
    except ValueError:
        return False
    return text is not None and not any(label.lstrip("-.")[:1].isdigit() for label in text)


def _require_suited(Y: Matrix, names: list[str], family: Family) -> None:
    numeric.require_one_response(1 if family.name == "gaussian" else Y.shape[1])
    if found := family.unsuited(Y[:, 0]):
        raise RowError(f"The response {names[0]!r} is {Y[found.row, 0]:g}", *found)


def require_something_to_learn(
    means: Vector, name: str, family: Family, classes: Labels | None
) -> None:
    """From the weighted mean of each column of Y."""
    if family.link_name == "log" and not means.any():
        raise ValueError(f"The response {name!r} is always 0, so its mean has no logarithm.")
    if classes is None:
        return
    shares = np.append(1 - means.sum(), means) if family.name == "binomial" else means
    if np.count_nonzero(shares > 1e-14) < 2:
        only = classes[shares.argmax()].item()
        raise ValueError(f"The response {name!r} has only one class, {only!r}.")


def _with_offset(outcomes: Outcomes, offset: Offset, given: Vector) -> Outcomes:
    """A row without exposure tells nothing, so it gets no weight."""
    require_suited(offset, outcomes.family)
    numeric.require_one_response(len(outcomes.names))
    values, weights = to_linear(offset, given[outcomes.positions]), outcomes.weights
    if (unexposed := np.isinf(values)).any():
        if (impossible := unexposed & (outcomes.Y[:, 0] > 0)).any():
            row = int(impossible.argmax())
            fault = f"{offset.label} is 0, but {outcomes.names[0]!r} is {outcomes.Y[row, 0]:g}"
            raise RowError(fault, row, "Nothing can happen without exposure.")
        values[unexposed], weights = 0.0, ~unexposed * (1.0 if weights is None else weights)
    return outcomes._replace(weights=weights, offset=offset, offset_values=values)


def note_outcomes(
    source: Source, names: list[str], n_rows: int, n_kept: int, any_weight: Any
) -> list[str]:
    """Say how many rows had no response, or refuse if no row is left."""
    if not n_kept:
        raise ValueError(f"No row has a value of {listed(names)}.")
    if not any_weight:
        raise ValueError(f"{source.weights_label}: every weight is zero, so no row is left to fit.")
    if n_kept == n_rows:
        return []
    return [f"Left out {counted(n_rows - n_kept, 'row')} without a value of {listed(names)}."]


def read_outcomes(
    X: Any, y: Any, sample_weight: Any = None, encoding: Encoding | None = None
) -> tuple[Matrix, Vector]:
    """The responses, missing ones included, and the weights of rows that a model is judged on.

    If the model's `encoding` has a formula with a left side, y may be None or name its column.
    """
    require_same_labels(X=X, y=y, sample_weight=sample_weight)
    source = Source(X, encoding.na_values if encoding else ())
    formula = parse_formula(encoding.formula) if encoding and encoding.formula else None
    if formula and formula.response_columns and (y is None or source.names_left_side(y, formula)):
        Y, names, _ = source.left_side(formula)
    else:
        Y, names, _ = source.responses(y, several=True)
    numeric.refuse_non_finite(Y, lambda j: f"The response {names[j]!r}", allow_missing=True)
    weights = source.weights(1.0 if sample_weight is None else sample_weight)
    numeric.check_weights(weights, source.weights_label)
    return Y, weights


def read_judged(
    X: Any,
    y: Any,
    sample_weight: Any,
    encoding: Encoding,
    family: Family,
    classes: Labels | None,
    strict: bool = True,
) -> tuple[Matrix, Vector]:
    """As `read_outcomes`, with Y as the family takes it and no value missing.

    A class that the model does not know is refused or, unless `strict`, marked with NaN.
    """
    name = "y"
    if classes is None:
        Y, weights = read_outcomes(X, y, sample_weight, encoding)
    else:
        require_same_labels(X=X, y=y, sample_weight=sample_weight)
        source = Source(X, encoding.na_values)
        left = parse_formula(encoding.formula).response if encoding.formula else None
        if y is None and left is not None and not isinstance(left, str):
            response = Response(read_outcomes(X, y, None, encoding)[0], [name], True)
        else:
            response = read_labels(
                source, left if y is None else y, False, classes.dtype.kind != "U"
            )
        Y, name = response.Y, response.names[0]
        weights = source.weights(1.0 if sample_weight is None else sample_weight)
        numeric.check_weights(weights, source.weights_label)
    numeric.refuse_non_finite(Y, lambda _: f"The response {name!r}")
    if classes is None:
        if found := family.unsuited(Y[:, 0]):
            raise RowError(f"The response is {Y[found.row, 0]:g}", *found)
        return Y, weights
    codes = find_classes(response, classes, strict)
    return np.where(codes[:, None] < 0, np.nan, class_marks(codes, len(classes), family)), weights
