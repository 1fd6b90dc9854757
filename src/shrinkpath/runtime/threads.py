"""One thread pool for all parallel work, with BLAS held to one thread meanwhile.

Work is cut into tasks by its size, never by the number of threads, so results do not depend on
that number.
"""

import contextvars
import functools
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any, TypeVar

import scipy.linalg  # noqa: F401  (loads SciPy's BLAS, so that the controller finds it)
from threadpoolctl import LibController, ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")

# Below this many multiplications in all, handing over the GIL costs more than threads gain.
SMALLEST_PARALLEL_WORK = 1e7

_threads = contextvars.ContextVar("threads", default=1)
_stop: contextvars.ContextVar[threading.Event | None] = contextvars.ContextVar("stop", default=None)


class _Stopped(BaseException):
    """Ends a task whose sibling failed or was interrupted."""


class _Shared:
    """What all fits in this process share. A forked child starts its own."""

    def __init__(self) -> None:
        self.pool = ThreadPoolExecutor(max(available_cores(), 32), "shrinkpath")
        self.lock = threading.Lock()
        self.fits = 0
        self.blas_threads: list[int] = []


def available_cores() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


_shared = _Shared()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_shared.__init__)  # type: ignore[misc]


@functools.cache
def _blas() -> list[LibController]:
    return ThreadpoolController().select(user_api="blas").lib_controllers


def _set_blas_threads(counts: list[int]) -> None:
    for library, count in zip(_blas(), counts, strict=True):
        library.set_num_threads(count)
        # Otherwise newer versions of threadpoolctl ignore every other thread from now on.
        if hasattr(library, "clear_controlling_thread"):
            library.clear_controlling_thread()


@contextmanager
def cores(n_jobs: int | None) -> Iterator[None]:
    """Let `parallel_map` use `n_jobs` threads: None or -1 is all cores, -2 all but one."""
    if n_jobs is None or n_jobs < 0:
        n_jobs = max(1, available_cores() + 1 + (n_jobs or -1))
    # The limit is process-wide: the first fit to arrive sets it and the last to leave lifts it.
    with _shared.lock:
        if _shared.fits == 0:
            _shared.blas_threads = [library.get_num_threads() for library in _blas()]
            _set_blas_threads([1] * len(_blas()))
        _shared.fits += 1
    token = _threads.set(n_jobs if _stop.get() is None else 1)
    try:
        yield
    finally:
        _threads.reset(token)
        with _shared.lock:
            _shared.fits -= 1
            if _shared.fits == 0:
                _set_blas_threads(_shared.blas_threads)


def checkpoint() -> None:
    """Call between long kernel calls, so that Ctrl-C also ends work on the pool's threads."""
    stop = _stop.get()
    if stop is not None and stop.is_set():
        raise _Stopped


def parallel_map(
    function: Callable[[Item], Result], items: Sequence[Item], work: float = float("inf")
) -> list[Result]:
    """`function` of each item, in order. `work` estimates the multiplications in all.

    A map inside another map's task runs on that task's thread.
    """
    n_threads = min(_threads.get(), len(items))
    if n_threads < 2 or work < SMALLEST_PARALLEL_WORK:
        return [_run(function, item) for item in items]

    results: list[Any] = [None] * len(items)
    waiting = iter(range(len(items)))
    stop = threading.Event()

    def drain() -> None:
        _threads.set(1)
        _stop.set(stop)
        try:
            for position in waiting:
                results[position] = _run(function, items[position])
        except _Stopped:
            pass
        except BaseException:
            stop.set()
            raise

    others = [
        _shared.pool.submit(contextvars.copy_context().run, drain) for _ in range(n_threads - 1)
    ]
    try:
        contextvars.copy_context().run(drain)
        for other in others:
            if not other.cancel():
                other.result()
    finally:
        stop.set()
        wait([other for other in others if not other.cancel()])
    return results


def one_ahead(items: Iterator[Item]) -> Iterator[Item]:
    """The same items, none of them None. Each is made while the caller works on the last."""
    with ThreadPoolExecutor(1, "shrinkpath") as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def _run(function: Callable[[Item], Result], item: Item) -> Result:
    checkpoint()
    return function(item)
