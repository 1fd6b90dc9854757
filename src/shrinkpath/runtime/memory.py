"""Refuse work that cannot fit in memory, before any of it is done."""

import functools
import math
import os
import sys
from contextlib import suppress
from pathlib import Path

_ALWAYS_FITS = 2**28


class TooLarge(ValueError):
    """The request is beyond a stated limit."""


def require_memory(cells: float, what: str, advice: str = "") -> None:
    """Raise unless this many doubles fit in the memory that this process may use."""
    needed = 8 * cells
    if needed > _ALWAYS_FITS and needed > (limit := min(_installed(), _address_space())):
        raise TooLarge(
            f"{what} would need {gigabytes(needed)} of memory, but there is only "
            f"{gigabytes(limit)}. {advice}".strip()
        )


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


@functools.cache
def _installed() -> float:
    """The machine's memory or, if less, the container's. Infinite where neither is known."""
    limit = math.inf
    with suppress(AttributeError, ValueError):
        limit = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    with suppress(OSError, ValueError):
        limit = min(limit, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return limit


def _address_space() -> float:
    if sys.platform == "win32":
        return math.inf
    import resource

    limit = resource.getrlimit(resource.RLIMIT_AS)[0]
    return math.inf if limit == resource.RLIM_INFINITY else limit
