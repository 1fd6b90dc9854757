"""Results as frames of the kind that the user gave."""

import importlib
from collections.abc import Mapping, Sequence
from typing import Any


def make_frame(columns: Mapping[str, Any], library: str) -> Any:
    """A pandas or polars frame."""
    return importlib.import_module(library).DataFrame(dict(columns))


def unique_name(name: str, taken: Sequence[str]) -> str:
    """`name`, with underscores added until no column of the user's has it."""
    return unique_name(f"{name}_", taken) if name in taken else name
