"""The errors and warnings of this layer, and the phrases that they share."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

HOLDS_DATES = "holds dates or times"
DECLARE_CATEGORICAL = "declare it categorical (by its type in a frame, or with --categorical)"


class RowError(ValueError):
    """A fault in one row. A caller that read the rows from a file can name its line instead."""

    def __init__(self, fault: str, row: int, advice: str = "") -> None:
        super().__init__(fault, int(row), advice)
        self.fault, self.row, self.advice = fault, int(row), advice

    def at(self, place: str) -> str:
        return f"{self.fault} in {place}. {self.advice}".strip()

    def __str__(self) -> str:
        return self.at(f"row {self.row} (counting from 0)")


@contextmanager
def renumbered(position_of: Callable[[int], int]) -> Iterator[None]:
    """Let errors about some of the rows give their position among all."""
    try:
        yield
    except RowError as error:
        raise RowError(error.fault, position_of(error.row), error.advice) from None


class UnseenLevelWarning(UserWarning):
    """New rows hold a level that the model was not fitted on."""


class ExtrapolationWarning(UserWarning):
    """New rows hold a value far outside the range that the model was fitted on."""


class DataConversionWarning(UserWarning):
    """The input had another shape than expected. scikit-learn's checks look for this name."""


def listed(items: Iterable[object], limit: int = 6) -> str:
    """The first few items, quoted, and how many more there are."""
    shown = [repr(item) for item in items]
    more = f" and {len(shown) - limit:,} more" if len(shown) > limit else ""
    return ", ".join(shown[:limit]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
