"""Small immutable classes that a saved model may hold, each under a tag that never changes."""

from collections.abc import Callable
from typing import TypeVar

Record = TypeVar("Record", bound=type)

BY_TAG: dict[str, type] = {}
TAGS: dict[type, str] = {}


def record(tag: str) -> Callable[[Record], Record]:
    """Let this dataclass or named tuple be saved.

    It may be moved or renamed. Its fields are part of the format, so a new one needs a default
    and any other change needs a migration.
    """

    def register(kind: Record) -> Record:
        BY_TAG[tag], TAGS[kind] = kind, tag
        return kind

    return register
