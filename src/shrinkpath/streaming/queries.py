"""Lazy polars frames whose rows belong together."""

import math
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from shrinkpath.streaming.base import unmatched

_UNORDERED = "maintain_order: false"
# The steps of a plan that promise no order, though most of them do repeat theirs.
_MAY_REORDER = re.compile(rf"{_UNORDERED}|JOIN|SORT BY|PYTHON")
_ADVICE = (
    "Collect the frame first, sort it by a column without ties, or give y, weights and groups as "
    "the names of its columns."
)


class Queries:
    """They run as one query, in which polars computes the steps that they share once."""

    def __init__(self, queries: dict[str, pl.LazyFrame]) -> None:
        self.queries = queries
        self.names = {key: query.collect_schema().names() for key, query in queries.items()}
        plans = (query.explain(optimized=False) for query in queries.values())
        # A plan is printed from its last step down.
        self.steps = {found[0] for plan in plans if (found := _MAY_REORDER.search(plan))}
        self.keeps_order = not self.steps
        first, *others = queries.values()
        if others:
            apart = (
                query.select(pl.all().name.prefix(f"{key}.")) for key, query in queries.items()
            )
            first = pl.concat(apart, how="horizontal")
        self.joint = first

    def lengths(self) -> dict[str, int]:
        counts = pl.collect_all([query.select(pl.len()) for query in self.queries.values()])
        return {key: count.item() for key, count in zip(self.queries, counts, strict=True)}

    def collect(self) -> dict[str, Any]:
        return self._split(self.joint.collect())

    def batches(self, height: int) -> Iterator[dict[str, Any]]:
        return map(self._split, self.joint.collect_batches(chunk_size=height))

    def _split(self, frame: pl.DataFrame) -> dict[str, Any]:
        parts: dict[str, Any] = {}
        start = 0
        for key, names in self.names.items():
            part = frame if len(self.names) == 1 else frame[:, start : start + len(names)]
            part.columns = names
            # There are no lazy series, but weights and groups have to be one.
            parts[key] = part.to_series() if key not in ("X", "y") and len(names) == 1 else part
            start += len(names)
        return parts

    def require_paired(self) -> None:
        """If the queries do not share the step that reorders them, each reading pairs them anew."""
        if len(self.queries) > 1 and self.steps and not self._repeats(self.joint):
            first, *others = self.queries
            raise unmatched(first, f"those of {' and '.join(others)}", _ADVICE)

    def require_order(self, name: str, other: str) -> None:
        numbered = self.joint.with_row_index("\0position") if self.steps else None
        if _UNORDERED in self.steps or not (numbered is None or self._repeats(numbered)):
            raise unmatched(name, other, _ADVICE)

    @staticmethod
    def _repeats(query: pl.LazyFrame) -> bool:
        """Whether two readings give the same rows, in any order."""
        # A sum's last digits depend on its order. The factor moves round numbers off the ties.
        floats = (pl.selectors.float().as_expr() * math.e).round_sig_figs(6)

        def fingerprint() -> int:
            batches = query.with_columns(floats).collect_batches()
            return sum(int(batch.hash_rows().to_numpy().sum()) for batch in batches) % 2**64

        return fingerprint() == fingerprint()
