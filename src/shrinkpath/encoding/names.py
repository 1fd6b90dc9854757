"""Finding the column that a user means."""

import difflib
import unicodedata
from collections import defaultdict
from collections.abc import Sequence

from shrinkpath.encoding.messages import listed


def tidy(text: str) -> str:
    """`text` with single spaces between its words, and each accent joined to its letter."""
    return " ".join(unicodedata.normalize("NFC", text).split())


def loosely(text: str) -> str:
    """`text` without the differences that people do not mean: letter case and spacing."""
    return tidy(text).casefold()


def match(wanted: Sequence[str], available: Sequence[str]) -> list[int | None]:
    """The position of each name: its exact match, or else its only loose one."""
    exact = {name: position for position, name in enumerate(available)}
    if all(name in exact for name in wanted):
        return [exact[name] for name in wanted]
    taken = set(wanted)
    loose = defaultdict(list)
    for name, position in exact.items():
        if name not in taken:
            loose[_squeezed(name)].append(position)
    only = {name: positions[0] for name, positions in loose.items() if len(positions) == 1}
    # Popping keeps two wanted names from sharing one column.
    return [exact[name] if name in exact else only.pop(_squeezed(name), None) for name in wanted]


def locate(wanted: Sequence[str], available: Sequence[str], argument: str) -> list[int]:
    """The position of each name, or an error that suggests the nearest one."""
    positions = match(wanted, available)
    absent = [name for name, position in zip(wanted, positions, strict=True) if position is None]
    if absent:
        found = set(positions)
        others = [name for position, name in enumerate(available) if position not in found]
        spelling = {loosely(name): name for name in others}
        nearest = difflib.get_close_matches(loosely(absent[0]), spelling, n=1)
        advice = (
            f"Did you mean {spelling[nearest[0]]!r}?"
            if nearest
            else f"The columns are {listed(available, 12)}."
        )
        raise ValueError(f"{argument}: there is no column {listed(absent, 12)}. {advice}")
    return [position for position in positions if position is not None]


def _squeezed(name: str) -> str:
    return loosely(name).replace(" ", "").replace("_", "").removeprefix("#")
