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
from shrinkpath.design.summary import Summary, merge_cells
from shrinkpath.linalg.arrays import Indices
from shrinkpath.linalg.threads import cores
from shrinkpath.tables.blocks import CHANGED, Block, Blocks
from shrinkpath.tables.encoding import Encoding
from shrinkpath.tables.factor import Factor
from shrinkpath.tables.source import Inputs
from shrinkpath.tables.survey import Dealer, Folds, Survey, open_block, survey_block
from shrinkpath.tables.suspects import FEWEST_ROWS_TO_SUSPECT, note_suspects
from shrinkpath.tables.table import Request, Table, complete, note_outcomes
from shrinkpath.tuning import dealing
from shrinkpath.tuning.dealing import Folding
from shrinkpath.tuning.folds import seeded

Result = TypeVar("Result")


def prepare_blocks(
    blocks: Blocks, request: Request, folding: Folding, n_jobs: int | None = None
) -> Table:
    """As `prepare`, in memory that does not grow with the number of rows."""
    dealer = Dealer(folding.n_folds, dealing.draw_entropy(seeded(folding.random_state)))
    with cores(n_jobs):
        survey = _survey(blocks, request, dealer, [])
        n_rows, n_kept, n_counting = survey.counts.tolist()
        notes = note_outcomes(survey.source, survey.response_names, n_rows, n_kept, n_counting)
        columns = _Columns.of(survey, request, blocks.merges_spellings)
        if spelt := sorted(set(columns.numeric) - set(survey.numeric)):
            survey = _survey(blocks, request, dealer, spelt)
            columns = _Columns.of(survey, request, blocks.merges_spellings)

        used = np.searchsorted(survey.numeric, columns.numeric)
        moments = survey.moments[:, used] if request.imputes else None
        encoding = complete(columns.inputs, columns.factors, moments, notes)
        if survey.patterns is not None and n_kept >= FEWEST_ROWS_TO_SUSPECT:
            notes += note_suspects(columns.inputs, survey.patterns[:, used])
        encoder = _Encoder(request, encoding, columns.numeric, columns.coded, columns.spellings)
        described = survey.response_names, survey.one_response, encoding, columns.notes + notes
        if n_counting <= dealing.RUN:
            return Table(*_gather(blocks, encoder), *described).finished(request)

        if survey.groups is not None and folding.n_folds > 1:
            labels, sizes = survey.groups
            group_folds = dealing.by_size(sizes, folding.n_folds, seeded(folding.random_state))
            dealer = dealer._replace(groups=labels, group_folds=group_folds)
        passes = _Passes(blocks, encoder, dealer, n_counting)
        folds = passes.summarise(False) if survey.folds is None else passes.in_order(survey.folds)
    sample = StreamedSample(
        folds, passes, encoding.structure, encoding.gap_values, survey.log_weights
    )
    return Table(sample.X, sample.Y, None, None, None, *described, stream=sample).finished(request)


def _survey(blocks: Blocks, request: Request, dealer: Dealer, spelt: list[int]) -> Survey:
    function = partial(survey_block, request=request, dealer=dealer, spelt=spelt)
    return blocks.reduce(function, Survey.followed_by)


@dataclass
class _Columns:
    """The roles of a stream's columns. Positions are those in a block."""

    inputs: Inputs
    numeric: list[int]
    factors: dict[int, Factor] = field(default_factory=dict)
    coded: list[tuple[int, bool]] = field(default_factory=list)
    """Each factor's position, and whether it is declared to be one."""
    spellings: dict[int, dict[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, survey: Survey, request: Request, merges_spellings: bool) -> "_Columns":
        source, empty = survey.source, survey.source.frame
        if empty is None:
            return cls(source.inputs(request.categorical, request.lenient), survey.numeric)
        from shrinkpath.tables.digest import Digest
        from shrinkpath.tables.interpret import note_spellings

        declared = source.declared(request.categorical)
        digest = source.frame = Digest(empty, survey.tallies, survey.numeric, survey.moments)
        notes = note_spellings(digest.merge_spellings(declared)) if merges_spellings else []
        digest.refuse_stray_cells(declared)
        inputs = source.inputs(request.categorical, request.lenient)
        positions = [digest.names.index(name) for name in inputs.encoding.input_names or []]
        positions = positions or survey.numeric
        factors = {
            place: Factor.learn(column, digest.level_weights(positions[place], column))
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
    dealer: Dealer
    n_counting: int

    def summarise(self, factored: bool) -> list[Summary]:
        # The task must not refer to `self`, lest every worker be sent all the blocks.
        encoder, dealer = self.encoder, self.dealer
        return self.in_order(
            self.blocks.reduce(lambda rows: dealer.summarise(*encoder(rows), factored), merge_cells)
        )

    def in_order(self, folds: Folds) -> list[Summary]:
        if sum(fold.count for fold in folds.values()) != self.n_counting:
            raise ValueError(CHANGED)
        return [folds[fold] for fold in range(self.dealer.n_folds)]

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
