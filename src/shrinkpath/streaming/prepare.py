"""From blocks of rows to a table that holds only the summaries of its folds.

One pass surveys the columns and, if they are plain numbers, summarises them. Levels, gaps and
groups have to be known first, so with those the summaries take a second pass.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from operator import add
from typing import Any, NamedTuple, TypeVar

import numpy as np

from shrinkpath.design.sample import Sample, dense
from shrinkpath.design.stream import StreamedSample
from shrinkpath.design.sufficient_stats import SufficientStats, merge_folds
from shrinkpath.encoding.categorical import Categorical
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.source import Inputs
from shrinkpath.encoding.sparse import is_sparse
from shrinkpath.encoding.suspects import FEWEST_ROWS_TO_SUSPECT, note_suspects, patterns
from shrinkpath.encoding.table import (
    Request,
    Table,
    complete,
    encode_inputs,
    note_outcomes,
    take_outcomes,
)
from shrinkpath.linalg.arrays import Indices
from shrinkpath.runtime.threads import cores
from shrinkpath.streaming.blocks import CHANGED, Block, Blocks, as_container
from shrinkpath.streaming.survey import FoldAssigner, Folds, Survey, open_block, survey_block
from shrinkpath.tuning import fold_assignment
from shrinkpath.tuning.fold_assignment import Folding
from shrinkpath.tuning.folds import seeded

Result = TypeVar("Result")


def prepare_blocks(
    blocks: Blocks, request: Request, folding: Folding, n_jobs: int | None = None
) -> Table:
    """As `prepare`, in memory that does not grow with the number of rows."""
    assigner = FoldAssigner(
        folding.n_folds, fold_assignment.draw_entropy(seeded(folding.random_state))
    )
    with cores(n_jobs):
        survey = _survey(blocks, request, assigner, [])
        n_rows, n_kept, n_counting = survey.counts.tolist()
        notes = note_outcomes(survey.source, survey.response_names, n_rows, n_kept, n_counting)
        columns = _Columns.of(survey, request, blocks.merges_spellings)
        if spelt := sorted(set(columns.numeric) - set(survey.numeric)):
            survey = _survey(blocks, request, assigner, spelt)
            columns = _Columns.of(survey, request, blocks.merges_spellings)

        used = np.searchsorted(survey.numeric, columns.numeric)
        moments = survey.moments[:, used] if request.imputes else None
        encoding = complete(columns.inputs, columns.factors, moments, notes)
        if survey.patterns is not None and n_kept >= FEWEST_ROWS_TO_SUSPECT:
            notes += note_suspects(columns.inputs, survey.patterns[:, used])
        encoder = _Encoder(request, encoding, columns.numeric, columns.coded, columns.spellings)
        described = survey.response_names, survey.one_response, encoding, columns.notes + notes
        if n_counting <= fold_assignment.RUN:
            return Table(*_gather(blocks, encoder), *described).finished(request)

        if survey.groups is not None and folding.n_folds > 1:
            labels, sizes = survey.groups
            group_folds = fold_assignment.by_size(
                sizes, folding.n_folds, seeded(folding.random_state)
            )
            assigner = assigner._replace(groups=labels, group_folds=group_folds)
        passes = _Passes(blocks, encoder, assigner, n_counting)
        folds = (
            passes.compute_stats(False) if survey.folds is None else passes.in_order(survey.folds)
        )
    sample = StreamedSample(
        folds, passes, encoding.structure, encoding.fill_values, survey.log_weights
    )
    return Table(sample.X, sample.Y, None, None, None, *described, stream=sample).finished(request)


def _survey(blocks: Blocks, request: Request, assigner: FoldAssigner, spelt: list[int]) -> Survey:
    function = partial(survey_block, request=request, assigner=assigner, spelt=spelt)
    return blocks.reduce(function, Survey.followed_by)


@dataclass
class _Columns:
    """The roles of a stream's columns. Positions are those in a block."""

    inputs: Inputs
    numeric: list[int]
    factors: dict[int, Categorical] = field(default_factory=dict)
    coded: list[tuple[int, bool]] = field(default_factory=list)
    """Each factor's position, and whether it is declared to be one."""
    spellings: dict[int, dict[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, survey: Survey, request: Request, merges_spellings: bool) -> "_Columns":
        source, empty = survey.source, survey.source.frame
        if empty is None:
            return cls(source.inputs(request.categorical, request.lenient), survey.numeric)
        from shrinkpath.encoding.spellings import note_spellings
        from shrinkpath.streaming.digest import Digest

        declared = source.declared(request.categorical)
        digest = source.frame = Digest(empty, survey.tallies, survey.numeric, survey.moments)
        notes = note_spellings(digest.merge_spellings(declared)) if merges_spellings else []
        digest.refuse_stray_cells(declared)
        inputs = source.inputs(request.categorical, request.lenient)
        positions = [digest.names.index(name) for name in inputs.encoding.input_names or []]
        positions = positions or survey.numeric
        factors = {
            place: Categorical.learn(column, digest.level_weights(positions[place], column))
            for place, column in inputs.factors.items()
        }
        coded = [(positions[place], positions[place] in declared) for place in factors]
        numbers = [position for place, position in enumerate(positions) if place not in factors]
        return cls(inputs, numbers, factors, coded, digest.spellings, notes)


class _Encoded(NamedTuple):
    sample: Sample
    positions: Indices
    groups: Any


@dataclass(frozen=True)
class _Encoder:
    request: Request
    encoding: Encoding
    numeric: list[int]
    coded: list[tuple[int, bool]]
    spellings: dict[int, dict[str, str]]

    def __call__(self, block: Block) -> _Encoded:
        source, outcomes, positions = open_block(block, self.request)
        encoding, codes = self.encoding, {}
        for place, (position, declared) in zip(encoding.factors, self.coded, strict=True):
            assert source.frame is not None
            levels, rows = source.frame.levels(position, declared=declared)
            usual = self.spellings.get(position, {})
            found = encoding.factors[place].find(
                [level and usual.get(level, level) for level in levels]
            )
            if (found < 0).any():
                raise ValueError(CHANGED)
            codes[place] = found[rows]
        X = encoding.encode(source.numbers(self.numeric), codes)
        sample = Sample(X, outcomes.Y, outcomes.weights, encoding.structure)
        return _Encoded(sample, positions, outcomes.groups)


@dataclass(frozen=True)
class _Passes:
    blocks: Blocks
    encoder: _Encoder
    assigner: FoldAssigner
    n_counting: int

    def compute_stats(self, factored: bool) -> list[SufficientStats]:
        # The task must not refer to `self`, lest every worker be sent all the blocks.
        encoder, assigner = self.encoder, self.assigner
        return self.in_order(
            self.blocks.reduce(
                lambda rows: assigner.compute_stats(*encoder(rows), factored), merge_folds
            )
        )

    def in_order(self, folds: Folds) -> list[SufficientStats]:
        if sum(fold.count for fold in folds.values()) != self.n_counting:
            raise ValueError(CHANGED)
        return [folds[fold] for fold in range(self.assigner.n_folds)]

    def reduce(
        self, function: Callable[[Sample], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        encoder = self.encoder
        return self.blocks.reduce(lambda block: function(encoder(block).sample), combine)


def _gather(blocks: Blocks, encoder: _Encoder) -> tuple[Any, Any, Any, Any, Indices]:
    """X, Y, the weights, the groups and the positions of the few rows that count."""

    def counting(block: Block) -> list[list[Any]]:
        sample, positions, groups = encoder(block)
        arrays = sample.Y, sample.weights, groups, positions
        rows = sample.rows
        return [[dense(sample.block(rows)), *(a if a is None else a[rows] for a in arrays)]]

    X, Y, weights, groups, positions = (
        None if parts[0] is None else np.concatenate(parts)
        for parts in zip(*blocks.reduce(counting, add), strict=True)
    )
    return X, Y, weights, groups, np.asarray(positions)


def prepare(
    X: Any,
    y: Any,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    missing: str = "error",
    lenient: bool = False,
    categorical: Any = None,
    several_responses: bool = False,
    log_target: bool = False,
    na_values: Any = None,
    folding: Folding | None = None,
    n_jobs: int | None = None,
) -> Table:
    """Check and encode the data of a fit, without modifying it.

    Parameters
    ----------
    X : array-like or data frame
        It may be lazy, memory-mapped or a Dask collection.
    y, sample_weight, groups : array-like or str
        Values, or the name of a column of X, which then is no input. y may be a list of names.
    missing : {"error", "impute"}
        Whether a gap in a numeric input is refused, or filled and given an indicator.
    lenient : bool
        Impute, and leave out rows without a response and columns of no use, instead of refusing.
    categorical : list of str, optional
        Columns to take as categories whatever they hold.
    several_responses : bool
        Whether y may have more than one column.
    log_target : bool
        Whether to take the natural logarithm of each response.
    na_values : text, a number or a list of them, optional
        Further codes for a missing value, in the inputs and the responses.
    folding : Folding, optional
        Lets a large X that is not in memory be summarised in these folds, on `n_jobs` threads.
        Without it, the caller needs the rows.
    """
    if missing not in ("error", "impute"):
        raise ValueError(f'missing must be "error" or "impute", not {missing!r}.')
    request = Request(missing, lenient, categorical, several_responses, log_target, na_values)
    if (container := as_container(X, y, sample_weight, groups)) is not None:
        if folding is not None and not container.is_small:
            return prepare_blocks(container, request, folding, n_jobs)
        _, X, y, sample_weight, groups = container.collect()

    source = request.open(X)
    if source.n_rows == 0:
        raise ValueError("X has no rows (0 samples).")
    outcomes = take_outcomes(source, y, sample_weight, groups, request)
    Y, weights, labels, kept_rows, names, one_response = outcomes
    notes = note_outcomes(source, names, source.n_rows, len(Y), weights is None or weights.any())
    with outcomes.renumbering():
        inputs = source.inputs(categorical, lenient)
        encoded, encoding = encode_inputs(inputs, weights, request, notes)
    if lenient and not is_sparse(inputs.numbers) and len(Y) >= FEWEST_ROWS_TO_SUSPECT:
        rows = np.arange(len(Y)) if kept_rows is None else kept_rows
        notes += note_suspects(inputs, patterns(inputs.numbers, rows))
    table = Table(encoded, Y, weights, labels, kept_rows, names, one_response, encoding, notes)
    return table.finished(request)
