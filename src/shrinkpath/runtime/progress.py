"""How long work says where it has got to. Nothing is shown unless a watcher is listening."""

import contextvars
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import TypeVar

from shrinkpath.runtime.threads import parallel_map

Item = TypeVar("Item")
Result = TypeVar("Result")

Advance = Callable[[float], None]
"""Adds to the work done in a stage. Any thread may call it."""
Watcher = Callable[[str, float | None], AbstractContextManager[Advance]]

# The pool copies the context into its tasks, so they find the same watcher.
_watcher: contextvars.ContextVar[Watcher | None] = contextvars.ContextVar("watcher", default=None)
_UNWATCHED: AbstractContextManager[Advance] = nullcontext(lambda amount: None)


@contextmanager
def watched_by(watcher: Watcher | None) -> Iterator[None]:
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def stage(label: str, total: float | None) -> AbstractContextManager[Advance]:
    """`with stage("Folds", 10) as advance:` and then `advance(1)`. None is an unknown total."""
    watcher = _watcher.get()
    return _UNWATCHED if watcher is None else watcher(label, total)


def tracked_map(
    label: str,
    function: Callable[[Item], Result],
    items: Sequence[Item],
    work: float = float("inf"),
) -> list[Result]:
    """`parallel_map` as a stage, with a step for each item."""
    with stage(label, len(items)) as advance:

        def step(item: Item) -> Result:
            result = function(item)
            advance(1)
            return result

        return parallel_map(step, items, work)
