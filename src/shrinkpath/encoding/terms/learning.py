"""Passes over the rows, until no term has anything left to learn."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from shrinkpath.encoding.terms.base import Rows, Summary, Term

Reduce = Callable[[Callable[[Rows], Any], Callable[[Any, Any], Any]], Any]
"""Makes one pass: applies a function to each block of rows, and combines the results in order."""


def learn_terms(terms: Sequence[Term], reduce: Reduce, imputes: bool) -> list[Term]:
    """Each pass serves all terms, and a part that several products share is learnt once."""
    learnt = {part: part for term in terms for part in term.parts}
    while keys := [key for key, part in learnt.items() if not part.is_learnt(imputes)]:
        pending = [learnt[key] for key in keys]
        summaries = reduce(partial(_summarise, pending), _merge)
        for key, part, summary in zip(keys, pending, summaries, strict=True):
            learnt[key] = part.learn(summary)
    return [term.with_parts(tuple(learnt[part] for part in term.parts)) for term in terms]


def _summarise(terms: list[Term], rows: Rows) -> list[Summary]:
    return [term.summarise(rows) for term in terms]


def _merge(earlier: list[Summary], later: list[Summary]) -> list[Summary]:
    return [first.merge(second) for first, second in zip(earlier, later, strict=True)]
