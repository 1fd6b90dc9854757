"""A sample with other weights or responses, whether its rows are in memory or streamed."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np

from shrinkpath.design.sample import Sample
from shrinkpath.design.stream import StreamedSample
from shrinkpath.design.structure import Structure
from shrinkpath.design.sufficient_stats import SufficientStats, merge_folds
from shrinkpath.design.summarising import compute_stats

Result = TypeVar("Result")


def derived(sample: Sample, change: Callable[[Sample], Sample], structure: Structure) -> Sample:
    """`change` works row by row, and gives samples of this structure."""
    if not isinstance(sample, StreamedSample):
        return change(sample)
    passes = _ChangedPasses(sample, change)
    return StreamedSample(passes.compute_stats(False), passes, structure, np.empty(0), np.nan)


@dataclass(frozen=True)
class _ChangedPasses:
    stream: Sample
    change: Callable[[Sample], Sample]

    def compute_stats(self, factored: bool) -> list[SufficientStats]:
        def stats_of(part: Sample) -> dict[int, SufficientStats]:
            return dict(enumerate(compute_stats(part, [part.rows], factored) if part.count else []))

        return [self.reduce(stats_of, merge_folds)[0]]

    def reduce(
        self, function: Callable[[Sample], Result], combine: Callable[[Result, Result], Result]
    ) -> Result:
        # The task must not refer to `self`, lest every worker be sent all the blocks.
        change = self.change
        return self.stream.reduce(lambda part: function(change(part)), combine)
