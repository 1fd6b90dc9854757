"""What new rows held that a model had no coefficient for, reported once for all their blocks."""

import contextvars
import logging
import sys
import traceback
import warnings
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

import numpy as np

from shrinkpath.encoding.messages import ExtrapolationWarning, UnseenLevelWarning, counted, listed
from shrinkpath.linalg.arrays import Indices

_log = logging.getLogger("shrinkpath.encoding")


@dataclass
class Surprises:
    filled: Counter[str] = field(default_factory=Counter)
    """The number of filled cells in each numeric input."""
    unseen: dict[str, Counter[str]] = field(default_factory=dict)
    """For each factor, the number of rows with each level that training did not have."""
    far: dict[str, list[Indices]] = field(default_factory=dict)
    """For each numeric input, the rows that lie far outside its training range."""

    def add_far(self, name: str, rows: Indices) -> None:
        self.far.setdefault(name, []).append(rows + _first_row.get())

    def report(self) -> None:
        if self.filled:
            cells = counted(self.filled.total(), "missing value")
            _log.info("Filled %s in %s with the training mean.", cells, listed(self.filled))
        if self.unseen:
            found = "; ".join(
                f"{listed(levels)} in {name!r} ({counted(levels.total(), 'row')})"
                for name, levels in self.unseen.items()
            )
            message = f"Levels not seen in training got their column's mean effect: {found}."
            warnings.warn(message, UnseenLevelWarning, stacklevel=_callers_level())
        if self.far:
            rows = {name: np.concatenate(pieces) for name, pieces in self.far.items()}
            places = [
                f"{name!r} in row{'s' * (len(at) > 1)} {listed(at.tolist())}"
                for name, at in rows.items()
            ]
            more = f"; and in {counted(len(places) - 6, 'more column')}" if places[6:] else ""
            message = (
                f"Values far outside the training range make these predictions unreliable: "
                f"{'; '.join(places[:6])}{more} (counting from 0)."
            )
            warnings.warn(message, ExtrapolationWarning, stacklevel=_callers_level())


def _callers_level() -> int:
    """Python shows a warning once for each line, so that line has to be the user's."""
    for level, (frame, _) in enumerate(traceback.walk_stack(sys._getframe(1)), 1):
        if frame.f_globals.get("__name__", "").split(".")[0] not in ("shrinkpath", "contextlib"):
            return level
    return 1


_current: contextvars.ContextVar[Surprises | None] = contextvars.ContextVar("found", default=None)


_first_row = contextvars.ContextVar("first_row", default=0)


@contextmanager
def starting_at(row: int) -> Iterator[None]:
    """Meanwhile, the rows are those of a block that starts here."""
    token = _first_row.set(_first_row.get() + row)
    try:
        yield
    finally:
        _first_row.reset(token)


@contextmanager
def unreported() -> Iterator[Surprises]:
    """Gather surprises, apart from those of any enclosing block."""
    token = _current.set(found := Surprises())
    try:
        yield found
    finally:
        _current.reset(token)


@contextmanager
def reported_once() -> Iterator[Surprises]:
    """Gather surprises, and report them when the outermost such block ends."""
    if (outer := _current.get()) is not None:
        yield outer
        return
    with unreported() as found:
        yield found
    found.report()
