"""Hold BLAS to one thread during a fit, so that our own pool decides what runs in parallel.

Some libraries have one limit for the whole process. Others, such as MKL and OpenBLAS with OpenMP,
have one for each thread that calls them.
"""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import LibController, ThreadpoolController

Limits = list[tuple[LibController, int]]


class _Libraries(NamedTuple):
    process_wide: list[LibController]
    per_thread: list[LibController]


class _Shared:
    """What all fits in this process share. A forked child starts its own."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.libraries: _Libraries | None = None
        self.fits = 0
        self.before: Limits = []


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.__init__)  # type: ignore[misc]


def hold() -> Limits:
    """Set the limits to one. Give the result to `release` afterwards, on the same thread."""
    with _shared.lock:
        process_wide, per_thread = _libraries()
        # The first fit to arrive sets a process-wide limit, and the last to leave lifts it.
        if _shared.fits == 0:
            _shared.before = _limit(process_wide)
        _shared.fits += 1
        return _limit(per_thread)


def release(own: Limits) -> None:
    with _shared.lock:
        _shared.fits -= 1
        for library, count in own if _shared.fits else own + _shared.before:
            _set(library, count)


def hold_in_worker() -> None:
    """Set this thread's own limits to one, for good."""
    with _shared.lock:
        _limit(_libraries().per_thread)


def _libraries() -> _Libraries:
    if _shared.libraries is None:
        found = _Libraries([], [])
        for library in ThreadpoolController().select(user_api="blas").lib_controllers:
            (found.per_thread if _is_per_thread(library) else found.process_wide).append(library)
        _shared.libraries = found
    return _shared.libraries


def _is_per_thread(library: LibController) -> bool:
    """Found by trial, since it depends on the system and on the version of threadpoolctl."""
    with ThreadPoolExecutor(1) as other:
        here, there = library.get_num_threads(), other.submit(library.get_num_threads).result()
        _set(library, 2 if here == 1 else 1)
        try:
            unchanged_there = other.submit(library.get_num_threads).result() == there
            return unchanged_there and library.get_num_threads() != here
        finally:
            _set(library, here)


def _limit(libraries: list[LibController]) -> Limits:
    """Set each limit to one, and return those that this changed."""
    changed = []
    for library in libraries:
        if (count := library.get_num_threads()) != 1:
            _set(library, 1)
            changed.append((library, count))
    return changed


def _set(library: LibController, count: int) -> None:
    # Newer versions of threadpoolctl obey only the thread that last set OpenBLAS's limit.
    if hasattr(library, "clear_controlling_thread"):
        library.clear_controlling_thread(force=True)
        library.set_num_threads(count)
        library.clear_controlling_thread()
    else:
        library.set_num_threads(count)
