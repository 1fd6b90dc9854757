"""What the results of `compare`, `stability` and `infer` share."""

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from shrinkpath.report.summary import Summary


class Result(ABC):
    """It has a table, and shows itself as its summary."""

    @abstractmethod
    def columns(self) -> dict[str, list[Any]]:
        """The table, as plain lists."""

    def summary(self) -> "Summary":
        """The table, and what it means in words."""
        from shrinkpath.report.words import summarise

        return summarise(self)

    def to_frame(self) -> Any:
        """The table of `columns`: in pandas for pandas input, and in polars otherwise."""
        return self.summary().to_frame()

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()
