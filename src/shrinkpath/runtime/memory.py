"""Refuse work that cannot fit in memory, before any of it is done."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

_ALWAYS_FITS = 2**28
_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_USAGE = Path("/proc/self/statm")


class TooLarge(ValueError):
    """The request is beyond a stated limit."""


def require_memory(doubles: float, what: str, advice: str = "") -> None:
    """Raise unless this many doubles fit in the memory that this process may use."""
    needed = 8 * doubles
    if needed > _ALWAYS_FITS and needed > (limit := memory_limit()):
        raise TooLarge(
            f"{what} would need {gigabytes(needed)} of memory, but there is only "
            f"{gigabytes(limit)}. {advice}".strip()
        )


def gigabytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB"


def memory_limit() -> float:
    """The bytes that this process may use. Infinite where that is unknown."""
    limits = [math.inf, *_resource_limits()]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for file in _cgroup_files():
        with suppress(OSError, ValueError):  # absent, or "max"
            limits.append(int(file.read_text()))
    return min(limit for limit in limits if limit > 0)


def address_space_in_use() -> float:
    """The bytes that already count against the limit, if that is `ulimit -v`. Otherwise 0.

    Libraries and threads reserve gigabytes of address space that they never touch.
    """
    if sys.platform == "linux":
        import resource

        with suppress(OSError):
            if memory_limit() == resource.getrlimit(resource.RLIMIT_AS)[0]:
                return int(_USAGE.read_text().split()[0]) * resource.getpagesize()
    return 0


def _cgroup_files() -> Iterator[Path]:
    """Where a container or job scheduler sets a limit: on our group, or on any group above it."""
    yield _CGROUPS / "memory.max"
    with suppress(OSError):
        for line in _MEMBERSHIP.read_text(errors="surrogateescape").splitlines():
            _, controllers, group = line.split(":", 2)
            path = PurePosixPath(group.lstrip("/"))
            for folder in (path, *path.parents):
                if not controllers:  # version 2
                    yield _CGROUPS / folder / "memory.max"
                elif "memory" in controllers.split(","):
                    yield _CGROUPS / "memory" / folder / "memory.limit_in_bytes"


def _resource_limits() -> list[int]:
    """Those of `ulimit -v` and `ulimit -d`."""
    if sys.platform == "win32":
        return []
    import resource

    limits = (resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA))
    return [limit for limit in limits if limit != resource.RLIM_INFINITY]
