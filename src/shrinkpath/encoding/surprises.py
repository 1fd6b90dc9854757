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

from shrinkpath.encoding.messages import UnseenLevelWarning, counted, listed

_log = logging.getLogger("shrinkpath.encoding")


@dataclass
class Surprises:
    filled: Counter[str] = field(default_factory=Counter)
    """The number of filled cells in each numeric input."""
    unseen: dict[str, Counter[str]] = field(default_factory=dict)
    """For each factor, the number of rows with each level that training did not have."""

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


def _callers_level() -> int:
    """Python shows a warning once for each line, so that line has to be the user's."""
    for level, (frame, _) in enumerate(traceback.walk_stack(sys._getframe(1)), 1):
        if frame.f_globals.get("__name__", "").split(".")[0] not in ("shrinkpath", "contextlib"):
            return level
    return 1


_current: contextvars.ContextVar[Surprises | None] = contextvars.ContextVar("found", default=None)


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
