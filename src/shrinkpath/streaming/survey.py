"""What the first pass over a stream learns from each block, in a form that merges."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from shrinkpath.design.sample import Sample
from shrinkpath.design.structure import Structure
from shrinkpath.design.subsample import is_drawn
from shrinkpath.design.sufficient_stats import SufficientStats, merge_folds
from shrinkpath.design.summarising import compute_stats
from shrinkpath.encoding import numeric
from shrinkpath.encoding.encoding import Encoding
from shrinkpath.encoding.numeric import Numbers
from shrinkpath.encoding.offsets import Offset
from shrinkpath.encoding.source import Source
from shrinkpath.encoding.suspects import patterns, shared_patterns
from shrinkpath.encoding.table import Outcomes, Request, read_response, take_outcomes
from shrinkpath.families.gaussian import GAUSSIAN
from shrinkpath.linalg.arrays import Indices, Matrix
from shrinkpath.runtime.memory import require_memory
from shrinkpath.streaming.base import CHANGED, Block, has_rows
from shrinkpath.streaming.excerpt import Excerpt
from shrinkpath.tuning import copies
from shrinkpath.tuning.fold_assignment import by_content, by_position, rows_by_label

if TYPE_CHECKING:
    from shrinkpath.streaming.digest import Tally

# Rows of no fixed order are drawn in this many lots.
_LOTS = 2**30


class Folds(NamedTuple):
    """What a pass keeps of the rows."""

    stats: dict[int, SufficientStats]
    """Of each fold that has rows."""
    excerpt: Excerpt
    few_columns: tuple[Matrix, ...] | None = ()
    """Of each block, to rule out copies. None once there are too many rows for them to matter."""

    def followed_by(self, later: "Folds") -> "Folds":
        first, second = self.few_columns, later.few_columns
        return Folds(
            merge_folds(self.stats, later.stats),
            self.excerpt.followed_by(later.excerpt),
            None if first is None or second is None else first + second,
        )

    def of_columns(self, columns: Indices) -> "Folds":
        """With only these columns of X."""
        p, stats = self.excerpt.X.shape[1], {}
        for fold, old in self.stats.items():
            at = np.append(columns, np.arange(p, len(old.origin)))
            matrix = old.matrix[np.ix_(at, at)]
            stats[fold] = replace(old, origin=old.origin[at], offset=old.offset[at], matrix=matrix)
        responses = self.few_columns and tuple(some[:, -1:] for some in self.few_columns)
        return Folds(stats, self.excerpt._replace(X=self.excerpt.X[:, columns]), responses)


class BlockRows(NamedTuple):
    """The rows of a block that have a response."""

    numbers: Numbers
    codes: dict[int, Indices]
    outcomes: Outcomes
    positions: Indices
    """In the stream."""


class FoldAssigner(NamedTuple):
    """Gives a block's rows the folds that they would have in memory, if they keep their order."""

    n_folds: int
    entropy: int
    keeps_order: bool
    groups: NDArray[Any] | None = None
    """The sorted labels of the user's groups, or else the keys of rows if some are copies."""
    group_folds: Any = None

    def compute_stats(self, sample: Sample, block: BlockRows, factored: bool) -> Folds:
        """`sample` holds the block's rows, encoded."""
        rows, excerpt = sample.rows, Excerpt.of(sample, block.positions)
        if not len(rows):
            return Folds({}, excerpt)
        p = sample.X.shape[1]
        require_memory(3 * self.n_folds * p**2, f"The cross-products of {p:,} columns")
        folds = [rows] if self.n_folds == 1 else rows_by_label(rows, self.folds_of(sample, block))
        present = [fold for fold, members in enumerate(folds) if len(members)]
        # The fit names the column whose values are out of range.
        with np.errstate(over="ignore", invalid="ignore"):
            found = compute_stats(sample, [folds[fold] for fold in present], factored)
        looks = self.n_folds > 1 and copies.copies_matter(block.positions[-1] + 1, p)
        few = (copies.few_columns(sample),) if looks else None
        return Folds(dict(zip(present, found, strict=True)), excerpt, few)

    def draw(self, sample: Sample, block: BlockRows, share: float) -> tuple[Indices, NDArray[Any]]:
        """About this share of the rows that count, and their folds."""
        rows = sample.rows
        if not len(rows):
            return rows, rows
        if self.keeps_order:
            drawn = is_drawn(block.positions[rows], share)
        else:
            drawn = by_content(_contents(block, rows), _LOTS, self.entropy + 1) < share * _LOTS
        return rows[drawn], self.folds_of(sample, block)[drawn]

    def folds_of(self, sample: Sample, block: BlockRows) -> NDArray[Any]:
        """Of the rows that count."""
        rows, given = sample.rows, block.outcomes.groups
        if not len(rows):
            return rows
        if self.groups is not None:
            labels = copies.keys(copies.sketch(sample)) if given is None else given[rows]
            found = self.groups.searchsorted(labels).clip(max=len(self.groups) - 1)
            if (self.groups[found] != labels).any():
                raise ValueError(CHANGED)
            return self.group_folds[found]
        if self.keeps_order:
            return by_position(block.positions[rows], self.n_folds, self.entropy)
        return by_content(_contents(block, rows), self.n_folds, self.entropy)


def _contents(block: BlockRows, rows: Indices) -> Iterator[NDArray[Any]]:
    weights = [] if block.outcomes.weights is None else [block.outcomes.weights]
    columns = *block.numbers.T, *block.codes.values(), *block.outcomes.Y.T, *weights
    return (column[rows] for column in columns)


class Groups(NamedTuple):
    labels: NDArray[Any]
    sizes: Indices

    @classmethod
    def of(cls, labels: NDArray[Any], sizes: Indices | None = None) -> "Groups":
        # Asking for the index selects a sort that is quick on sorted runs.
        distinct, _, members = np.unique(labels, return_index=True, return_inverse=True)
        return cls(distinct, np.bincount(members, sizes).astype(np.int64))


@dataclass(frozen=True)
class Survey:
    source: Source
    """With the columns, but none of the rows."""
    response_names: list[str]
    one_response: bool
    counts: Indices
    """The rows: all, those with a response, and those of them with a positive weight."""
    log_weights: float
    numeric: list[int]
    """The positions of the inputs that were read as numbers."""
    moments: Matrix
    patterns: Matrix | None
    ranges: Matrix | None
    tallies: "dict[int, Tally]"
    groups: Groups | None
    offset: Offset | None
    folds: Folds | None
    """None unless the inputs are plain numbers, which need no encoding."""

    def followed_by(self, later: "Survey") -> "Survey":
        if later.source.columns != self.source.columns:
            raise ValueError("The blocks of X differ in the names or the types of their columns.")
        groups, folds = self.groups, None
        if groups is not None and later.groups is not None:
            groups = Groups.of(*map(np.concatenate, zip(groups, later.groups, strict=True)))
        if self.folds is not None and later.folds is not None:
            folds = self.folds.followed_by(later.folds)
        return replace(
            self,
            counts=self.counts + later.counts,
            log_weights=self.log_weights + later.log_weights,
            moments=self.moments + later.moments,
            patterns=shared_patterns(self.patterns, later.patterns),
            ranges=_widest(self.ranges, later.ranges),
            tallies={j: tally.followed_by(later.tallies[j]) for j, tally in self.tallies.items()},
            groups=groups,
            folds=folds,
        )


def _widest(first: Matrix | None, second: Matrix | None) -> Matrix | None:
    if first is None or second is None:
        return None
    return np.array([np.fmin(first[0], second[0]), np.fmax(first[1], second[1])])


def open_block(block: Block, request: Request) -> tuple[Source, Outcomes, Indices]:
    """The block's rows that have a response, and their positions in the stream."""
    source = request.open(block.X)
    at = slice(block.start, block.start + source.n_rows)
    offset, exposure = (v[at] if has_rows(v) else v for v in (request.offset, request.exposure))
    request = request._replace(offset=offset, exposure=exposure)
    outcomes = take_outcomes(source, block.y, block.sample_weight, block.groups, request, True)
    return source, outcomes, block.start + outcomes.positions


class MayHoldClasses(Exception):
    """With the family "auto", it takes more than one block to tell what the response is."""


def _open_as_gaussian(block: Block, request: Request) -> tuple[Source, Outcomes, Indices]:
    """The first block decides, but on a cluster a later one may meet a class's name before it."""
    if block.start == 0:
        _rule_out_classes(block, request)
    try:
        return open_block(block, request._replace(family=GAUSSIAN))
    except ValueError:
        _rule_out_classes(block, request)
        raise


def _rule_out_classes(block: Block, request: Request) -> None:
    response = read_response(request.open(block.X), block.y, request)
    if response.text is not None:
        raise MayHoldClasses
    if block.start == 0 and response.Y.shape[1] == 1:
        known = response.Y[np.isfinite(response.Y)]
        if not len(known) or ((known == known.min()) | (known == known.max())).all():
            raise MayHoldClasses


def survey_block(
    block: Block, request: Request, assigner: FoldAssigner, spelt: list[int]
) -> Survey:
    """The text in the columns `spelt` is known to hold numbers."""
    opener = open_block if request.named_family else _open_as_gaussian
    source, outcomes, positions = opener(block, request)
    weights, labels, tallies = outcomes.weights, outcomes.groups, {}
    declared = source.declared(request.categorical)
    numeric_positions, text = source.by_storage(declared)
    numeric_positions = sorted(numeric_positions + spelt)
    with outcomes.renumbering():
        numbers = source.numbers(numeric_positions)
        with np.errstate(over="ignore", invalid="ignore"):
            moments = numeric.moments(numbers, weights)
        plain = np.isfinite(moments).all() and not moments[2].any()
        if not plain:
            _checker(source, numeric_positions, request).check(numbers)
    if text:
        from shrinkpath.streaming.digest import Tally

        assert source.frame is not None
        shares = np.ones(len(positions)) if weights is None else weights
        tallies = {j: Tally.of(source.frame, j, j in declared, shares, positions) for j in text}

    sample = Sample(numbers, outcomes.Y, weights, Structure(np.arange(numbers.shape[1])))
    folds = None
    is_encoded = plain and not text and numeric_positions and request.formula is None
    if is_encoded and (labels is None or assigner.n_folds == 1):
        folds = assigner.compute_stats(sample, BlockRows(numbers, {}, outcomes, positions), False)
    counts = np.array([source.n_rows, len(positions), sample.count])
    found = patterns(numbers, positions) if request.lenient and len(positions) else None
    ranges = None if source.frame is None else numeric.ranges(numbers)
    source.take(np.arange(0))
    return Survey(
        *(source, outcomes.names, outcomes.one_response, counts, sample.log_weights),
        *(numeric_positions, moments, found, ranges, tallies),
        groups=None if labels is None else Groups.of(labels[sample.rows]),
        offset=outcomes.offset,
        folds=folds,
    )


def _checker(source: Source, positions: list[int], request: Request) -> Encoding:
    """An encoding of these columns alone, whose errors name them."""
    frame = source.frame
    names = [frame.names[position] for position in positions] if frame and frame.named else None
    return Encoding(len(positions), names, fills=np.empty(0) if request.imputes else None)
