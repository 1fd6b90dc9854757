"""From blocks of rows to a table that holds only the summaries of its folds.

One pass surveys the columns and, if they are plain numbers, summarises them. Levels, missing
values, groups and terms have to be known first, so with those the summaries take a later pass.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add
from typing import Any, TypeVar

import numpy as np
from scipy import sparse

from shrinkpath.design.dataset import Dataset
from shrinkpath.design.sample import Sample, dense
from shrinkpath.design.stream import StreamedSample
from shrinkpath.design.subsample import gather
from shrinkpath.design.sufficient_stats import SufficientStats, merge
from shrinkpath.encoding.categorical import Categorical
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.row_source import Findings, RowSource
from shrinkpath.encoding.source import Inputs
from shrinkpath.encoding.suspects import FEWEST_ROWS_TO_SUSPECT
from shrinkpath.encoding.table import Request, Table, note_outcomes, require_something_to_learn
from shrinkpath.encoding.terms.base import Rows
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.linalg.arrays import Indices
from shrinkpath.runtime.memory import require_memory
from shrinkpath.streaming.base import CHANGED, Block, Blocks
from shrinkpath.streaming.survey import (
    BlockRows,
    FoldAssigner,
    Folds,
    Groups,
    Survey,
    open_block,
    survey_block,
)
from shrinkpath.tuning import copies, fold_assignment
from shrinkpath.tuning.fold_assignment import Folding
from shrinkpath.tuning.folds import seeded

Result = TypeVar("Result")

# With more columns, sparse rows are held if they take less room than the folds' summaries.
_WIDEST_SUMMARISED = 4096
# For other losses, so much of a stream is held to start from.
_HELD_CELLS, _FEWEST_HELD = 2**20, 4000


class StreamedRows(RowSource):
    """Each step is a pass. No task may refer to `self`, lest every worker be sent all blocks."""

    def __init__(self, blocks: Blocks, request: Request, folding: Folding) -> None:
        self.blocks, self.request, self.folding = blocks, request, folding
        entropy = fold_assignment.draw_entropy(seeded(folding.random_state))
        self.assigner = FoldAssigner(folding.n_folds, entropy, blocks.keeps_order)

    def survey(self) -> Findings:
        survey, merges_spellings = self._survey([]), self.blocks.merges_spellings
        request = self.request = self.request._replace(family=self.request.named_family or GAUSSIAN)
        counts = survey.counts.tolist()
        self.notes = note_outcomes(survey.source, survey.response_names, *counts)
        columns = _Columns.of(survey, request, merges_spellings)
        if spelt := sorted(set(columns.numeric) - set(survey.numeric)):
            survey = self._survey(spelt)
            columns = _Columns.of(survey, request, merges_spellings)
        self.surveyed, self.columns = survey, columns
        self.notes = columns.notes + self.notes
        return self._findings()

    def leave_out(self, reasons: dict[str, str]) -> Findings:
        """It takes no further pass."""
        survey, spellings = self.surveyed, self.columns.spellings
        survey.source.left_out |= reasons
        self.columns = _Columns.of(survey, self.request, self.blocks.merges_spellings)
        self.columns.spellings = spellings
        if survey.folds is not None:
            used = np.searchsorted(survey.numeric, self.columns.numeric)
            self.surveyed = replace(survey, folds=survey.folds.of_columns(used))
        return self._findings()

    def _findings(self) -> Findings:
        survey, columns = self.surveyed, self.columns
        used = np.searchsorted(survey.numeric, columns.numeric)
        moments = survey.moments[:, used] if self.request.imputes else None
        ranges, patterns = None if survey.ranges is None else survey.ranges[:, used], None
        if survey.patterns is not None and survey.counts[1] >= FEWEST_ROWS_TO_SUSPECT:
            patterns = survey.patterns[:, used]
        return Findings(columns.inputs, columns.factors, moments, patterns, ranges, self.notes)

    def _survey(self, spelt: list[int]) -> Survey:
        function = partial(survey_block, request=self.request, assigner=self.assigner, spelt=spelt)
        return self.blocks.reduce(function, Survey.followed_by)

    def _assigner(self, groups: Groups | None) -> FoldAssigner:
        if groups is None or (count := self.assigner.n_folds) == 1:
            return self.assigner
        folds = fold_assignment.by_size(groups.sizes, count, seeded(self.folding.random_state))
        return self.assigner._replace(groups=groups.labels, group_folds=folds)

    def _encoder(self, encoding: Encoding) -> "_Encoder":
        columns = self.columns
        return _Encoder(self.request, encoding, columns.numeric, columns.coded, columns.spellings)

    def reduce(
        self, encoding: Encoding, function: Callable[[Rows], Any], combine: Callable[..., Any]
    ) -> Any:
        return self.blocks.reduce(partial(self._encoder(encoding).apply, function), combine)

    def encode(self, encoding: Encoding, notes: list[str]) -> Table:
        survey, assigner, encoder = self.surveyed, self.assigner, self._encoder(encoding)
        described = survey.response_names, survey.one_response, encoding, notes
        grouped = survey.groups is not None
        family, classes = self.request.named_family or GAUSSIAN, self.request.classes
        loss: dict[str, Any] = {"family": family, "classes": classes, "offset": survey.offset}
        n, p = int(survey.counts[2]), len(encoding.structure.terms)
        n_entries = p if encoding.is_identity else encoding.layout.n_entries
        is_sparse = p > max(_WIDEST_SUMMARISED, 4 * n_entries)
        if n <= fold_assignment.RUN or (is_sparse and n * n_entries < assigner.n_folds * p**2):
            require_memory(3 * n * (n_entries if is_sparse else p), f"Holding all {n:,} rows")
            held, offset = _gather(self.blocks, encoder, is_sparse)
            return Table(*held, *described, has_groups=grouped, offset_values=offset, **loss)

        passes = _Passes(self.blocks, encoder, self._assigner(survey.groups), n)
        first, copied = survey.folds or passes.read(factored=False), None
        if not grouped and assigner.n_folds > 1 and copies.copies_matter(survey.counts[1], p):
            copied = passes.find_copies(first)
        if copied is not None:
            passes = replace(passes, assigner=self._assigner(copied))
            first = passes.read(factored=False)
        folds = passes.in_order(first)
        passes = replace(passes, first=folds if assigner.keeps_order else None)
        structure, fill_values = encoding.structure, encoding.fill_values
        excerpt = first.excerpt.sample(survey.counts[0] - 1, structure)
        sample = StreamedSample(folds, passes, structure, fill_values, survey.log_weights, excerpt)
        sample.n_copies = 0 if copied is None else n - len(copied.labels)
        if family != GAUSSIAN or survey.offset is not None:
            means = merge(folds).mean[p:]
            require_something_to_learn(means, survey.response_names[0], family, classes)
            sample.set_loss(passes.subsample(max(_HELD_CELLS // p, _FEWEST_HELD) / n))
        arrays = sample.X, sample.Y, None, None, None
        return Table(*arrays, *described, stream=sample, has_groups=grouped, **loss)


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


@dataclass(frozen=True)
class _Encoder:
    request: Request
    encoding: Encoding
    numeric: list[int]
    coded: list[tuple[int, bool]]
    spellings: dict[int, dict[str, str]]

    def _read(self, block: Block) -> BlockRows:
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
        return BlockRows(source.numbers(self.numeric), codes, outcomes, positions)

    def apply(self, function: Callable[[Rows], Result], block: Block) -> Result:
        numbers, codes, outcomes, positions = self._read(block)
        with outcomes.renumbering():
            return function(self.encoding.rows(numbers, codes, outcomes.weights, positions))

    def __call__(self, block: Block) -> tuple[Sample, BlockRows]:
        numbers, codes, outcomes, _ = rows = self._read(block)
        with outcomes.renumbering():
            X = self.encoding.encode(numbers, codes)
        arrays = X, outcomes.Y, outcomes.weights, self.encoding.structure
        return Sample(*arrays, None, outcomes.family, outcomes.offset_values), rows


@dataclass(frozen=True)
class _Passes:
    blocks: Blocks
    encoder: _Encoder
    assigner: FoldAssigner
    n_counting: int
    first: list[SufficientStats] | None = None
    """What any later pass has to agree with."""

    def read(self, factored: bool) -> Folds:
        encoder, assigner = self.encoder, self.assigner
        return self.blocks.reduce(
            lambda block: assigner.compute_stats(*encoder(block), factored), Folds.followed_by
        )

    def find_copies(self, first: Folds) -> Groups | None:
        """It takes a pass, unless the few columns that the first one kept rule them out."""
        if first.few_columns and not copies.any_equal(np.concatenate(first.few_columns)):
            return None
        sketches = self.reduce(lambda part: [copies.sketch(part)] if part.count else [], add)
        keys = copies.copied_keys(np.concatenate(sketches), self.assigner.n_folds)
        return None if keys is None else Groups.of(keys)

    def compute_stats(self, factored: bool) -> list[SufficientStats]:
        folds = self.in_order(self.read(factored))
        for earlier, fold in zip(self.first or (), folds, strict=False):
            size = np.abs(earlier.mean) + np.sqrt(np.abs(earlier.variance))
            if (np.abs(fold.mean - earlier.mean) > 1e-9 * size).any():
                raise ValueError(CHANGED)
        return folds

    def in_order(self, folds: Folds) -> list[SufficientStats]:
        if sum(fold.count for fold in folds.stats.values()) != self.n_counting:
            raise ValueError(CHANGED)
        return [folds.stats[fold] for fold in range(self.assigner.n_folds)]

    def reduce(
        self, function: Callable[[Sample], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        encoder = self.encoder
        return self.blocks.reduce(lambda block: function(encoder(block)[0]), combine)

    def reduce_folds(
        self, function: Callable[[Sample, Any], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        encoder, assigner = self.encoder, self.assigner

        def apply(block: Block) -> tuple[int, Result]:
            sample, read = encoder(block)
            return sample.count, function(sample, assigner.folds_of(sample, read))

        count, found = self.blocks.reduce(apply, lambda a, b: (a[0] + b[0], combine(a[1], b[1])))
        if count != self.n_counting:
            raise ValueError(CHANGED)
        return found

    def subsample(self, share: float) -> Dataset:
        encoder, assigner = self.encoder, self.assigner

        def draw(block: Block) -> list[tuple[Any, ...]]:
            sample, read = encoder(block)
            rows, folds = assigner.draw(sample, read, share)
            X, offset = dense(sample.block(rows)), sample.offset
            offset = None if offset is None else offset[rows]
            return [(X, sample.Y[rows], sample.weights_of(rows), folds, offset)]

        parts = zip(*self.blocks.reduce(draw, add), strict=True)
        X, Y, weights, labels, offset = map(_joined, parts)
        folds = [np.flatnonzero(labels == fold) for fold in range(assigner.n_folds)]
        loss = encoder.request.named_family or GAUSSIAN, offset
        return gather(Sample(X, Y, weights, encoder.encoding.structure, None, *loss), folds)


def _joined(parts: tuple[Any, ...]) -> Any:
    return None if parts[0] is None else np.concatenate(parts)


def _gather(
    blocks: Blocks, encoder: _Encoder, is_sparse: bool
) -> tuple[tuple[Any, Any, Any, Any, Indices], Any]:
    """X, Y, the weights, the groups and the positions of the rows that count; and any offset."""

    def counting(block: Block) -> list[list[Any]]:
        sample, read = encoder(block)
        arrays = sample.Y, sample.weights, read.outcomes.groups, read.positions, sample.offset
        rows = sample.rows
        X = (sparse.csr_array if is_sparse else dense)(sample.block(rows))
        return [[X, *(array if array is None else array[rows] for array in arrays)]]

    X, *others = zip(*blocks.reduce(counting, add), strict=True)
    Y, weights, groups, positions, offset = map(_joined, others)
    joined = sparse.vstack(X, "csr") if is_sparse else np.concatenate(X)
    return (joined, Y, weights, groups, positions), offset
