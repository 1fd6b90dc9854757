"""Small immutable classes. A saved model may hold some, each under a tag that never changes."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

Record = TypeVar("Record", bound=type)

BY_TAG: dict[str, type] = {}
TAGS: dict[type, str] = {}


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def read_only(kind: Record) -> Record:
    """A dataclass that only the type checker freezes, as that is far quicker to build."""
    return dataclass(kind)  # type: ignore[return-value]


def record(tag: str) -> Callable[[Record], Record]:
    """Let this dataclass or named tuple be saved.

    It may be moved or renamed. Its fields are part of the format, so a new one needs a default
    and any other change needs a migration.
    """

    def register(kind: Record) -> Record:
        BY_TAG[tag], TAGS[kind] = kind, tag
        return kind

    return register
